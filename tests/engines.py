"""Runs a test's reports in the columnar copy, which only large stores use otherwise."""

import socket
import struct

import pytest

from swipewatch.db.columnar.folders import SOCKET
from swipewatch.sockets import addressable

in_the_copy = pytest.mark.limits(few_report_rows=0, copy_wait_seconds=60)
both_engines = pytest.mark.parametrize(
    "engine", ["postgresql", pytest.param("copy", marks=in_the_copy)], indirect=True
)


def copy_pid(folder):
    """The process that owns the copy in this folder. Raises OSError if there is none."""
    with socket.socket(socket.AF_UNIX) as probe, addressable(folder, SOCKET) as short:
        probe.connect(str(short / SOCKET))
        return struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
