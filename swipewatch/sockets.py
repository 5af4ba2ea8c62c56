"""Unix sockets in folders that the user chose."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SOCKET_PATH_BYTES = 103  # 107 on Linux, and this on macOS.


@contextmanager
def addressable(folder: Path, socket: str) -> Iterator[Path]:
    """The folder, by a path that fits in a socket's address and in PostgreSQL's list of hosts."""
    if len(bytes(folder / socket)) <= _SOCKET_PATH_BYTES and not {",", ":"} & set(str(folder)):
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="swipewatch-", dir="/tmp") as private:
        link = Path(private, "data")
        link.symlink_to(folder)
        yield link
