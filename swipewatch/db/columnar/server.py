"""The process that owns the copy. Whoever needs it starts it, and it ends when nobody is connected."""

import asyncio
import fcntl
import logging
import os
import pickle
import shutil
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import duckdb
import msgspec

from swipewatch.db.columnar.columns import COLUMNS, ENUMS
from swipewatch.db.columnar.file import CopyFile, Position
from swipewatch.db.columnar.folders import LOCK, SOCKET, delete_idle_copies, folder_of, make_home
from swipewatch.db.columnar.follower import Diverged, Follower
from swipewatch.db.columnar.protocol import Begin, Contents, CopyUnavailable, Query, receive, send
from swipewatch.db.connection.database import Database
from swipewatch.domain.problems import Unavailable
from swipewatch.locks import holding
from swipewatch.priority import give_way
from swipewatch.settings import Settings

_POLL_SECONDS = 5  # Every step has a fixed cost, and a report takes one of its own anyway.
_QUERIES_AT_ONCE = 4
_FIRST_CLIENT_SECONDS = 5
# DuckDB raises these for a query that it can't run. Any other error means that the file is not to be trusted.
_OF_THE_QUERY = (
    *(duckdb.DataError, duckdb.ProgrammingError, duckdb.NotSupportedError),
    *(duckdb.OutOfMemoryException, duckdb.InterruptException),
)

log = logging.getLogger(__name__)


class NoRoom(Exception):
    """The disk is nearly full. PostgreSQL may share it, and needs the rest more than a cache does."""


# After one of these the copy is deleted. The last two come from reading a damaged file.
_OF_THE_COPY = (Diverged, NoRoom, FileNotFoundError, duckdb.Error, UnicodeDecodeError, msgspec.DecodeError)


class Server:
    def __init__(self, db: Database, file: CopyFile, home: Path, store_id: str) -> None:
        self._settings, self._home, self._store_id = db.settings, home, store_id
        self._file, self._follower = file, Follower(db, file, home / f"{os.getpid()}.csv")
        self._is_open = True
        self._clients = 0
        self._no_clients, self._no_snapshots = asyncio.Event(), asyncio.Event()
        self._snapshots: set[duckdb.DuckDBPyConnection] = set()
        self._changing = asyncio.Lock()  # Held to change the file, and to take a snapshot of it.
        self._turns = asyncio.Semaphore(_QUERIES_AT_ONCE)
        self._steps = 0
        self._current: Contents | None = None  # None if the last step left the copy behind.
        self._compacting: asyncio.Task[None] | None = None
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        """Returns when nobody needs it and no compaction is left. Raises if the file has to be built anew."""
        async with self._tasks:
            listener = await asyncio.start_unix_server(self._accept, SOCKET)
            asyncio.get_running_loop().call_later(_FIRST_CLIENT_SECONDS, self._note_clients, 0)
            try:
                while not self._no_clients.is_set():
                    pause: float = _POLL_SECONDS
                    with suppress(Unavailable, CopyUnavailable):
                        async with self._changing:
                            pause = _POLL_SECONDS if await self._step() else 0
                    with suppress(TimeoutError):
                        async with asyncio.timeout(pause):
                            await self._no_clients.wait()
            finally:
                self._is_open = False
                listener.close()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._is_open:
            self._note_clients(1)
            self._tasks.create_task(self._serve(reader, writer))
        else:  # It connected just as the listener closed, and must start another process.
            writer.close()

    def _note_clients(self, change: int) -> None:
        self._clients += change
        if self._clients:
            self._no_clients.clear()
        else:
            self._no_clients.set()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """One report, or else a client that sends nothing and only keeps this process alive."""
        try:
            async with self._snapshot(await receive(reader)) as (duck, contents):
                send(writer, contents)
                # A frozen client's snapshot would hold up compaction, and every step behind that, for ever.
                cut_off = asyncio.get_running_loop().call_later(
                    self._settings.statement_seconds, writer.transport.abort
                )
                try:
                    await self._run_queries(duck, reader, writer)
                finally:
                    cut_off.cancel()
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        except (CopyUnavailable, Unavailable, *_OF_THE_QUERY) as error:
            send(writer, CopyUnavailable(str(error).partition("\n")[0]))
        finally:
            self._note_clients(-1)
            writer.close()

    async def _run_queries(
        self, duck: duckdb.DuckDBPyConnection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        query: Query | None = await receive(reader)
        while query is not None:
            next_query = asyncio.create_task(_receive_or_interrupt(reader, duck))
            async with self._turns:
                if not next_query.done():  # Or else the client has hung up.
                    send(writer, await asyncio.to_thread(_fetch, duck, *query))
            query = await next_query

    @asynccontextmanager
    async def _snapshot(self, begin: Begin) -> AsyncIterator[tuple[duckdb.DuckDBPyConnection, Contents]]:
        if self._file.position.unloaded and self._steps > 1:
            raise CopyUnavailable("it is being built")
        earlier_steps = self._steps
        async with self._changing:
            # Only a step that began after the request arrived is sure to have every acknowledged write.
            contents = self._current if self._steps > earlier_steps else None
            while contents is None:
                if (contents := await self._step()) is None and self._file.position.unloaded:
                    raise CopyUnavailable("it is being built")
            if begin.lists:
                await self._follower.load_lists(begin.lists)
            self._snapshots.add(duck := self._file.snapshot())
            self._no_snapshots.clear()
        try:
            yield duck, contents
        finally:
            duck.close()
            self._snapshots.remove(duck)
            if not self._snapshots:
                self._no_snapshots.set()

    async def _step(self) -> Contents | None:
        self._steps, self._current = self._steps + 1, None
        self._check_disk()
        try:
            self._current = await self._follower.step()
        finally:  # A step that fails may have applied an erasure first.
            if self._file.position.erasures and (self._compacting is None or self._compacting.done()):
                self._compacting = self._tasks.create_task(self._compact())
        return self._current

    async def _compact(self) -> None:
        """Replaces the file by one with no trace of what was erased."""
        await asyncio.to_thread(delete_idle_copies, self._settings, self._store_id)
        while erasures := self._file.position.erasures:
            self._check_disk(needed=self._file.size_in_bytes())
            await asyncio.to_thread(self._file.write_compacted)
            async with self._changing:
                if self._snapshots:
                    await self._no_snapshots.wait()
                # The new file may have missed a later erasure, and this process may end before its next step.
                if self._file.position.erasures == erasures:
                    await asyncio.to_thread(self._file.use_compacted)
                    self._current = None

    def _check_disk(self, needed: int = 0) -> None:
        """Raises `FileNotFoundError` if the folder that this process began in has been deleted."""
        Path(LOCK).stat()
        if shutil.disk_usage(self._home).free < needed + self._settings.limits.copy_spare_bytes:
            raise NoRoom


async def _receive_or_interrupt(
    reader: asyncio.StreamReader, duck: duckdb.DuckDBPyConnection
) -> Query | None:
    """The next query. If the client hangs up instead, the one that is running is stopped."""
    try:
        query: Query = await receive(reader)
    except (asyncio.IncompleteReadError, ConnectionError):
        with suppress(duckdb.ConnectionException):
            duck.interrupt()
        return None
    return query


def _fetch(
    duck: duckdb.DuckDBPyConnection, sql: str, arguments: dict[str, object]
) -> list[tuple[object, ...]]:
    return duck.execute(sql, arguments).fetchall()


async def _own(settings: Settings, folder: Path) -> None:
    async with Database.open(settings) as db:
        sql = "SELECT id::text, ARRAY(SELECT name FROM migrations ORDER BY 1) FROM store"
        ((store_id, migrations),) = await db.fetch(sql)
        enums = [list(enum) for enum in ENUMS.values()]
        shape = repr((migrations, COLUMNS, enums, Position.__annotations__, duckdb.__version__))
        home = make_home(folder, store_id, shape)
        delete_idle_copies(settings, store_id)
        try:
            with closing(CopyFile(home / "rows.duckdb", settings.columnar_megabytes)) as file:
                await Server(db, file, home, store_id).run()
        except* _OF_THE_COPY as errors:
            # DuckDB's own message may quote a transaction.
            error = errors.exceptions[0]
            reason = "its disk is nearly full" if isinstance(error, NoRoom) else type(error).__name__
            log.warning("the columnar copy is dropped, and will be built anew (%s)", reason)
            # By its relative path, since if the folder was deleted, another process may own the new one.
            shutil.rmtree(home.name, ignore_errors=True)


def main() -> None:
    settings: Settings = pickle.load(sys.stdin.buffer)
    folder = folder_of(settings)
    assert folder
    logging.basicConfig(format="%(message)s")
    give_way()
    os.umask(0o077)
    try:
        os.chdir(folder)  # A socket's address is too short for some folders' paths.
        with holding(folder / LOCK, fcntl.LOCK_EX | fcntl.LOCK_NB):
            asyncio.run(_own(settings, folder))
    except* (BlockingIOError, Unavailable):  # Another process owns the copy, or PostgreSQL is away.
        pass
    except* OSError as errors:
        log.warning("reports will be slower, since the columnar copy can't be kept: %s", errors.exceptions[0])


if __name__ == "__main__":
    main()
