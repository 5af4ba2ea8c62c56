"""Programs from conda-forge, downloaded once into the cache folder."""

import asyncio
import ctypes
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs

from swipewatch.domain.problems import Refusal
from swipewatch.embedded.locks import holding

POSTGRES = "postgresql 18.*"
REDIS = "redis-server 8.*"
NODE = "nodejs 24.*"
OPENMP = "libgcc"  # It brings libgomp.so.1.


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
    """LightGBM's wheel needs the system's OpenMP library, which a Linux with no compiler lacks."""
    if sys.platform != "linux":
        return
    try:
        ctypes.CDLL("libgomp.so.1")
    except OSError:
        folder = programs(OPENMP).with_name("lib")
        ctypes.CDLL(str(folder / "libgomp.so.1"))
        paths = filter(None, [os.environ.get("LD_LIBRARY_PATH"), str(folder)])
        os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(paths)  # For the processes that this one starts.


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
