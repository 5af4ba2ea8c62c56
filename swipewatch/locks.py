"""File locks. The kernel frees one when its holder dies, so none outlives a kill -9."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def holding(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[int]:
    """Yields the locked descriptor. A process that inherits it goes on holding the lock."""
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, mode)
        yield descriptor
    finally:
        os.close(descriptor)


def is_held(path: Path) -> bool:
    """Whether someone holds it exclusively."""
    try:
        with holding(path, fcntl.LOCK_SH | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True
