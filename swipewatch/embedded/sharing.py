"""Shares a data folder's servers between commands: the first in starts them, the last out stops them."""

import fcntl
import logging
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from swipewatch.domain.problems import Refusal
from swipewatch.embedded.servers import LONGEST_SOCKET, Postgres, Redis
from swipewatch.locks import holding
from swipewatch.sockets import addressable

Server = Postgres | Redis

log = logging.getLogger(__name__)
_WATCH_SECONDS = 0.25


@contextmanager
def running(folder: Path, kinds: Sequence[type[Server]]) -> Iterator[dict[type[Server], str]]:
    """Keeps these servers running, and yields the URL of each."""
    with ExitStack() as stack:
        folder = stack.enter_context(addressable(folder, LONGEST_SOCKET))
        stack.enter_context(_leaving(folder))
        stack.enter_context(holding(folder / "users.lock", fcntl.LOCK_SH))
        servers = [kind(folder) for kind in kinds]
        for server in servers:
            _start(server, folder)
        stack.enter_context(_watching(servers, folder))
        yield {type(server): server.url for server in servers}


def _start(server: Server, folder: Path) -> None:
    with holding(folder / "start.lock"):
        server.start()


def _stop_if_unused(folder: Path) -> None:
    # A command that arrives meanwhile waits for its share of the lock, and then starts them again.
    with (
        suppress(BlockingIOError, FileNotFoundError),
        holding(folder / "users.lock", fcntl.LOCK_EX | fcntl.LOCK_NB),
    ):
        Redis(folder).process.stop()
        Postgres(folder).process.stop()


@contextmanager
def _leaving(folder: Path) -> Iterator[None]:
    """Stops unused servers at the end. If we are killed first, a shell sees its input close and does it."""
    stop = [sys.executable, "-P", "-m", __name__, str(folder.resolve())]
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _; exec "$@"', "swipewatch-cleanup", *stop],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as shell:
        try:
            yield
        finally:
            _stop_if_unused(folder)
            shell.kill()


@contextmanager
def _watching(servers: Sequence[Server], folder: Path) -> Iterator[None]:
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_WATCH_SECONDS):
            try:
                for server in servers:
                    if not server.process.is_alive():
                        log.warning("The embedded %s has stopped: starting it", server.process.home.name)
                        _start(server, folder)
            except (Refusal, OSError) as error:
                log.error("%s", error)
                done.wait(2)

    watcher = threading.Thread(target=watch, name="embedded", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


if __name__ == "__main__":
    _stop_if_unused(Path(sys.argv[1]))
