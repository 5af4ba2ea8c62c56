"""Where copies are kept: `<data folder>/columnar/<folder>/<home>/rows.duckdb`.

A folder belongs to one database URL and one release, and holds the lock and the socket of the process that
owns it. The home inside it belongs to one store and one shape of table.
"""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path

from swipewatch.locks import holding
from swipewatch.settings import Settings

SOCKET, LOCK = "socket", "lock"

_version = cache(version)


def folder_of(settings: Settings) -> Path | None:
    """None if there is to be no copy. During an upgrade, old and new servers each have their own."""
    if settings.data_dir is None or not settings.columnar_megabytes:
        return None
    return settings.data_dir / "columnar" / _short_hash(settings.database_url + _version("swipewatch"))


def make_home(folder: Path, store_id: str, shape: str) -> Path:
    """Deletes the folder's copies of any other store or shape. The caller holds the folder's lock."""
    home = folder / f"{store_id}-{_short_hash(shape)}"
    for other in set(folder.glob("*-*")) - {home}:
        shutil.rmtree(other)
    home.mkdir(exist_ok=True)
    return home


def delete_idle_copies(settings: Settings, store_id: str) -> None:
    """Deletes this store's copies that no process is following, since no erasure would reach them."""
    for home in _homes(settings, store_id):
        with suppress(OSError), holding(home.parent / LOCK, fcntl.LOCK_EX | fcntl.LOCK_NB):
            shutil.rmtree(home)


def _homes(settings: Settings, store_id: str) -> Iterator[Path]:
    if settings.data_dir is not None:
        with suppress(OSError):
            yield from list(settings.data_dir.glob(f"columnar/*/{store_id}-*"))


def _short_hash(text: str) -> str:
    return blake2b(text.encode(), digest_size=4).hexdigest()
