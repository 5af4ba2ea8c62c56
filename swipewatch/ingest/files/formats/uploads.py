"""A file that came over HTTP. It may hold card numbers, so no copy of it has a name or outlives its use."""

import os
import sys
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from swipewatch.domain.problems import Refusal

_PART_BYTES = 2**20


class Upload(NamedTuple):
    name: str
    content: IO[bytes]
    most_bytes: int  # What it may unpack to.

    def check_size(self, unpacked_bytes: int) -> None:
        if unpacked_bytes > self.most_bytes:
            raise Refusal(
                f"unpacks to more than the limit of {self.most_bytes / 2**20:g} MiB: "
                "split it, or use `swipewatch import`",
                code="TOO_LARGE",
            )

    def unpack(self, packed: IO[bytes], copy: IO[bytes]) -> None:
        while part := packed.read(_PART_BYTES):
            self.check_size(copy.tell() + len(part))
            copy.write(part)


def private_file() -> IO[bytes]:
    """An empty file that is gone once the last process has closed it, or been killed.

    On Linux it is in memory, so that it leaves nothing in a disk's free blocks.
    """
    if sys.platform == "linux":
        descriptor = os.memfd_create("upload")
        os.fchmod(descriptor, 0o600)
        return os.fdopen(descriptor, "r+b")
    return TemporaryFile()
