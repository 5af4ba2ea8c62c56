"""Reaches the process that owns the copy, and starts it if it is not running."""

import asyncio
import logging
import pickle
import re
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

from swipewatch.db.columnar.folders import LOCK, SOCKET, folder_of
from swipewatch.db.columnar.protocol import Begin, Contents, CopyUnavailable, Query, receive, send
from swipewatch.locks import is_held
from swipewatch.settings import Settings
from swipewatch.sockets import addressable

# The wait before each start of a process that keeps ending without an answer. A start may read the whole
# store again, so a lasting fault, such as a full disk, must not cause one after another.
_START_PAUSE_SECONDS = (0, 0, 0, 5, 15, 60, 300, 900)
_CATCH_UP_SECONDS = 30

log = logging.getLogger(__name__)

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Session:
    """One snapshot of the copy."""

    def __init__(self, streams: Streams) -> None:
        self._reader, self._writer = streams

    async def fetch(self, sql: str, arguments: Sequence[object]) -> list[Any]:
        # DuckDB refuses an argument that the statement has no place for.
        used = {number: arguments[int(number) - 1] for number in re.findall(r"\$(\d+)::", sql)}
        rows: list[Any] = await self.ask(Query(sql, used))
        return rows

    async def ask(self, request: Begin | Query) -> Any:
        with _lost_as_unavailable():
            send(self._writer, request)
            reply = await receive(self._reader)
        if isinstance(reply, CopyUnavailable):
            raise reply
        return reply


class ColumnarCopy:
    def __init__(self, settings: Settings) -> None:
        self._settings, self.folder = settings, folder_of(settings)
        self._process: subprocess.Popen[bytes] | None = None
        self._starts = 0  # Since the copy last answered.
        self._next_start: float | None = None
        self._hold: Streams | None = None  # A silent connection, which keeps the process from ending.
        self._holding = asyncio.Lock()
        self.answered = self.declined = 0  # How many reports it ran, and how many it left to PostgreSQL.

    def close(self) -> None:
        if self._hold:
            self._hold[1].close()

    @asynccontextmanager
    async def session(
        self, lists: frozenset[str] = frozenset(), wait_seconds: float | None = None
    ) -> AsyncIterator[tuple[Session, Contents]]:
        """Raises `CopyUnavailable` unless the copy has every write that was acknowledged before the call."""
        with ExitStack() as stack:
            try:
                async with asyncio.timeout(wait_seconds or self._settings.limits.copy_wait_seconds):
                    await self._held()
                    reader, writer = await self._connect()
                    stack.callback(writer.close)
                    session = Session((reader, writer))
                    contents = await session.ask(Begin(lists))
            except TimeoutError:
                raise CopyUnavailable("it is behind") from None
            self._starts, self._next_start = 0, None
            yield session, contents

    async def keep_running(self) -> None:
        """Returns if the process ends."""
        with suppress(CopyUnavailable), _lost_as_unavailable():
            await (await self._held()).read()

    async def catch_up(self) -> None:
        """Has a copy that exists take in the latest writes now, though no server may be running."""
        with suppress(CopyUnavailable, OSError):
            if self.folder and self.folder.exists():
                async with self.session(wait_seconds=_CATCH_UP_SECONDS):
                    pass

    async def _held(self) -> asyncio.StreamReader:
        async with self._holding:
            if self._hold is None or self._hold[0].at_eof():
                self.close()
                self._hold = await self._connect()
            return self._hold[0]

    async def _connect(self) -> Streams:
        with _lost_as_unavailable():
            while folder := self.folder:
                with suppress(OSError), addressable(folder, SOCKET) as short:
                    return await asyncio.open_unix_connection(short / SOCKET)
                if not self._is_starting(folder):
                    self._start_when_due(folder)
                await asyncio.sleep(0.02)
        raise CopyUnavailable("it is turned off")

    def _is_starting(self, folder: Path) -> bool:
        """Whether a process, ours or another's, has the folder or is about to take it."""
        if not folder.exists():
            return False
        return (self._process is not None and self._process.poll() is None) or is_held(folder / LOCK)

    def _start_when_due(self, folder: Path) -> None:
        if self._next_start is None:
            pause = _START_PAUSE_SECONDS[min(self._starts, len(_START_PAUSE_SECONDS) - 1)]
            self._next_start = time.monotonic() + pause
        if time.monotonic() < self._next_start:
            raise CopyUnavailable("it keeps failing")
        self._starts, self._next_start = self._starts + 1, None
        self._start(folder)

    def _start(self, folder: Path) -> None:
        try:
            for each in (folder.parents[1], folder.parent, folder):
                each.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            log.warning("reports will be slower, since there is nowhere for the columnar copy: %s", error)
            self.folder = None
            raise
        command = [sys.executable, "-P", "-m", "swipewatch.db.columnar.server"]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
        )
        assert self._process.stdin
        # The settings hold secrets, which a command line would show to every user.
        with self._process.stdin as pipe:
            pickle.dump(self._settings, pipe)


@contextmanager
def _lost_as_unavailable() -> Iterator[None]:
    try:
        yield
    except (OSError, asyncio.IncompleteReadError) as error:
        raise CopyUnavailable(type(error).__name__) from error
