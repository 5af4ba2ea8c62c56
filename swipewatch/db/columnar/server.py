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
from hashlib import blake2b
from pathlib import Path

import duckdb

from swipewatch.db.columnar.columns import COLUMNS, ENUMS
from swipewatch.db.columnar.file import CopyFile
from swipewatch.db.columnar.follower import Diverged, Follower
from swipewatch.db.columnar.protocol import (
    LOCK,
    SOCKET,
    Begin,
    Contents,
    CopyUnavailable,
    Query,
    folder_of,
    receive,
    send,
)
from swipewatch.db.connection.database import Database
from swipewatch.domain.problems import Unavailable
from swipewatch.locks import holding, is_held
from swipewatch.settings import Settings

_NICENESS = 10
_POLL_SECONDS = 5  # Every step has a fixed cost, and a report takes one of its own anyway.
_QUERIES_AT_ONCE = 4
_FIRST_CLIENT_SECONDS = 5
# DuckDB raises these for a query that it can't run. Any other error means that the file is not to be trusted.
_OF_THE_QUERY = (
    *(duckdb.DataError, duckdb.ProgrammingError, duckdb.NotSupportedError),
    *(duckdb.OutOfMemoryException, duckdb.InterruptException),
)

log = logging.getLogger(__name__)


class Server:
    def __init__(self, db: Database, file: CopyFile, folder: Path) -> None:
        self._file, self._follower = file, Follower(db, file, folder / "rows.csv")
        self._clients = 0
        self._unwanted, self._unread = asyncio.Event(), asyncio.Event()
        self._snapshots: set[duckdb.DuckDBPyConnection] = set()
        self._changing = asyncio.Lock()  # Held to change the file, and to take a snapshot of it.
        self._turns = asyncio.Semaphore(_QUERIES_AT_ONCE)
        self._steps = 0
        self._current: Contents | None = None  # None if the last step left the copy behind.
        self._compacting: asyncio.Task[None] | None = None
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        """Returns when nobody needs it. Raises if the file has to be built anew."""
        async with self._tasks:
            listener = await asyncio.start_unix_server(self._accept, SOCKET)
            asyncio.get_running_loop().call_later(_FIRST_CLIENT_SECONDS, self._note_clients, 0)
            try:
                while not self._unwanted.is_set():
                    pause: float = _POLL_SECONDS
                    with suppress(Unavailable):
                        async with self._changing:
                            pause = _POLL_SECONDS if await self._step() else 0
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._unwanted.wait(), pause)
            finally:
                listener.close()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._tasks.create_task(self._serve(reader, writer))

    def _note_clients(self, change: int) -> None:
        self._clients += change
        (self._unwanted.clear if self._clients else self._unwanted.set)()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """One report, or else a client that sends nothing and only keeps this process alive."""
        self._note_clients(1)
        try:
            async with self._snapshot(await receive(reader)) as (duck, contents):
                send(writer, contents)
                query = await receive(reader)
                while True:
                    following = asyncio.create_task(_receive_or_interrupt(reader, duck))
                    async with self._turns:
                        if not following.done():
                            send(writer, await asyncio.to_thread(_fetch, duck, *query))
                    if (query := await following) is None:
                        return
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        except (CopyUnavailable, Unavailable, *_OF_THE_QUERY) as error:
            send(writer, CopyUnavailable(str(error).partition("\n")[0]))
        finally:
            self._note_clients(-1)
            writer.close()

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
            self._unread.clear()
        try:
            yield duck, contents
        finally:
            duck.close()
            self._snapshots.remove(duck)
            if not self._snapshots:
                self._unread.set()

    async def _step(self) -> Contents | None:
        self._steps, self._current = self._steps + 1, None
        self._current = await self._follower.step()
        if self._file.position.has_remnants and (self._compacting is None or self._compacting.done()):
            self._compacting = self._tasks.create_task(self._compact())
        return self._current

    async def _compact(self) -> None:
        await asyncio.to_thread(self._file.write_compacted)
        async with self._changing:
            if self._snapshots:
                await self._unread.wait()
            await asyncio.to_thread(self._file.use_compacted)
            self._current = None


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


def _home(folder: Path, store: str, migrations: list[str]) -> Path:
    """The folder for this store's copy in today's shape. Earlier copies are deleted."""
    shape = repr((migrations, COLUMNS, [list(enum) for enum in ENUMS.values()], duckdb.__version__))
    home = folder / f"{store}-{blake2b(shape.encode(), digest_size=4).hexdigest()}"
    # This address may have had another store, and this store another address.
    for old in {*folder.glob("*-*"), *folder.parent.glob(f"*/{store}-*")} - {home}:
        if old.parent == folder or not is_held(old.parent / LOCK):
            shutil.rmtree(old)
    home.mkdir(exist_ok=True)
    return home


async def _own(settings: Settings, folder: Path) -> None:
    async with Database.open(settings) as db:
        sql = "SELECT id::text, ARRAY(SELECT name FROM migrations ORDER BY 1) FROM store"
        home = _home(folder, *(await db.fetch(sql))[0])
        try:
            with closing(CopyFile(home / "rows.duckdb", settings.columnar_megabytes)) as file:
                await Server(db, file, home).run()
        except* (Diverged, duckdb.Error) as errors:
            log.warning("the columnar copy will be built anew (%s)", type(errors.exceptions[0]).__name__)
            shutil.rmtree(home)


def main() -> None:
    settings: Settings = pickle.load(sys.stdin.buffer)
    folder = folder_of(settings)
    assert folder
    logging.basicConfig(format="%(message)s")
    os.nice(_NICENESS)
    os.umask(0o077)
    os.chdir(folder)  # A socket's address is too short for some folders' paths.
    with suppress(BlockingIOError, Unavailable), holding(folder / LOCK, fcntl.LOCK_EX | fcntl.LOCK_NB):
        asyncio.run(_own(settings, folder))


if __name__ == "__main__":
    main()
