"""Programs from conda-forge, downloaded once into the cache folder."""

import asyncio
import ctypes
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from swipewatch.domain.problems import Refusal
from swipewatch.locks import holding

POSTGRES = "postgresql 18.*"
REDIS = "redis-server 8.*"
NODE = "nodejs 24.*"


class OpenMp(NamedTuple):
    """The OpenMP library that LightGBM's wheel needs on one system."""

    package: str
    file: str
    installed: tuple[str, ...]  # Where the wheel looks for it.
    search_variable: str  # The one that adds a folder to the loader's search.


_OPENMP = {
    "linux": OpenMp("libgcc", "libgomp.so.1", ("libgomp.so.1",), "LD_LIBRARY_PATH"),
    "darwin": OpenMp(
        "llvm-openmp",
        "libomp.dylib",
        ("/opt/homebrew/opt/libomp/lib/libomp.dylib", "/opt/local/lib/libomp/libomp.dylib"),
        "DYLD_FALLBACK_LIBRARY_PATH",
    ),
}


def programs(package: str) -> Path:
    """The `bin` folder of a conda-forge package, such as "postgresql 18.*"."""
    # Root's servers run as another user, to whom root's home is closed: so root uses /var/cache.
    cache = platformdirs.user_cache_path("swipewatch", use_site_for_root=True)
    prefix = cache / re.sub(r"\W+", "-", package).strip("-")
    complete = prefix / ".complete"
    if not complete.exists():
        umask = os.umask(0o022)
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with holding(cache / "download.lock"):
                if not complete.exists():
                    _download(package, prefix)
                    complete.touch()
        finally:
            os.umask(umask)
    return prefix / "bin"


def supply_openmp() -> None:
    """Fetches the library where the machine lacks it: a Linux with no compiler, or a Mac with no Homebrew."""
    if (needed := _OPENMP.get(sys.platform)) is None:
        return
    for name in needed.installed:
        with suppress(OSError):
            ctypes.CDLL(name)
            return
    folder = programs(needed.package).with_name("lib")
    # LightGBM will use a library that is loaded already. The variable is for the processes that we start.
    ctypes.CDLL(str(folder / needed.file))
    paths = filter(None, [os.environ.get(needed.search_variable), str(folder)])
    os.environ[needed.search_variable] = os.pathsep.join(paths)


def _download(package: str, prefix: Path) -> None:
    import rattler  # Slow to import, and needed only once.

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [package],
            gateway=rattler.Gateway(cache_dir=prefix.parent / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)

    print(f"Downloading {package} from conda-forge into {prefix.parent} (once)", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        with ThreadPoolExecutor() as thread:  # The caller's own thread may be running an event loop.
            thread.submit(asyncio.run, install()).result()
    except Exception as error:  # rattler's errors have no common base.
        raise Refusal(f"could not download {package} from conda-forge: {error}") from error
