"""Runs an upload's work in a low-priority process, which ends with the request or with the server.

The process is never reused, so the file's card numbers don't stay in any memory. It inherits the file's
descriptor, reads its job from standard input, and prints events. This module is its program too.
"""

import asyncio
import logging
import os
import pickle
import resource
import sys
import traceback
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from swipewatch.detect.subprocess import run_in_background
from swipewatch.server.logs import configure_logs
from swipewatch.settings import Settings

if TYPE_CHECKING:
    from swipewatch.server.uploads.events import Event
    from swipewatch.server.uploads.job import Job

_PART_BYTES = 2**16

log = logging.getLogger("swipewatch.uploads")


class ProcessFailed(Exception):
    pass


async def output_of(settings: Settings, job: "Job", content: IO[bytes]) -> AsyncGenerator[bytes]:
    """Yields what the process prints. While it is silent, blank lines keep a proxy from hanging up."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__, str(os.getpid()), str(content.fileno())),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        pass_fds=[content.fileno()],
    )
    assert process.stdin
    assert process.stdout
    try:
        process.stdin.write(pickle.dumps((settings, job)))
        process.stdin.close()
        unfinished_line = b""
        while not process.stdout.at_eof():
            try:
                async with asyncio.timeout(settings.limits.upload_silence_seconds):
                    part = await process.stdout.read(_PART_BYTES)
            except TimeoutError:
                yield b"\n"
                continue
            lines, newline, unfinished_line = (unfinished_line + part).rpartition(b"\n")
            if newline:
                yield lines + newline
        if status := await process.wait():
            raise ProcessFailed(f"the process that read an upload ended with the status {status}")
    finally:
        with suppress(ProcessLookupError):
            process.kill()


def _main(server: int, descriptor: int) -> None:
    run_in_background(server)
    # A core dump would hold the file. And if memory runs out, Linux is to end this process before any other.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # These take a second to import, which now happens at low priority.
    from swipewatch.server.uploads.work import run_job

    settings, job = pickle.load(sys.stdin.buffer)
    configure_logs(settings)
    try:
        with open(descriptor, "rb") as content:
            asyncio.run(run_job(settings, job, content, _print))
    except BaseException as error:
        # The exception's message is left out, since it may quote the file.
        log.error("%s in\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        sys.exit(1)


def _print(event: "Event") -> None:
    sys.stdout.buffer.write(event.as_line())
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
