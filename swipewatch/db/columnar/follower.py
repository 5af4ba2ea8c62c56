"""Brings the copy up to date with PostgreSQL: first every row by time, then new rows and logged changes."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path

import duckdb
from asyncpg import Record
from msgspec.structs import replace

from swipewatch.db.columnar.columns import SOURCES
from swipewatch.db.columnar.file import CopyFile
from swipewatch.db.columnar.protocol import Contents, CopyUnavailable
from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.connection.shards import confirm_shards
from swipewatch.db.lookups import row_at
from swipewatch.db.write.versions import EPOCH
from swipewatch.domain.fields import Privacy
from swipewatch.domain.time import LATEST, from_micros
from swipewatch.domain.transaction import names_with

# A snapshot that a frozen process left open would hold up vacuum and the building of indexes.
_SETTINGS = """
    SET LOCAL jit = off; SET LOCAL statement_timeout = 0;
    SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL plan_cache_mode = force_custom_plan;
    SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 1;
    SET LOCAL idle_in_transaction_session_timeout = '60s'
"""
_STORE = f"""
    SELECT {EPOCH} AS epoch, arrivals, earliest, latest, kept_from, change, last.token::text,
        (SELECT token::text FROM row_changes WHERE id = $1) AS known_token
    FROM store, (SELECT id AS change, token FROM row_changes ORDER BY id DESC LIMIT 1) AS last
"""
# The next entries of the log, up to about $2 rows in all.
_CHANGES = """
    SELECT id, token::text, columns, times, seqs FROM (
        SELECT *, sum(cardinality(seqs)) OVER (ORDER BY id) - cardinality(seqs) AS before
        FROM (SELECT * FROM row_changes WHERE id > $1 ORDER BY id LIMIT $2) AS next
    ) AS counted WHERE before < $2 ORDER BY id
"""
# The first test of each pair is redundant, but TimescaleDB can't exclude chunks by a row comparison.
_FROM = "occurred_at >= $1 AND (occurred_at, seq) >= ($1, $2)"
_BEFORE = "occurred_at <= $3 AND (occurred_at, seq) < ($3, $4)"
_STEP_END = f"SELECT occurred_at, seq FROM transactions WHERE {_FROM} ORDER BY 1, 2 OFFSET $3 LIMIT 1"
_BY_TIME = f"""
    SELECT {SOURCES} FROM transactions AS t WHERE {_FROM} AND {_BEFORE} AND seq <= $5
    ORDER BY t.occurred_at, t.seq
"""
# A transaction has several entries in the ledger if several imports gave it an id.
_ARRIVED = f"""
    SELECT {SOURCES} FROM (
        SELECT DISTINCT occurred_at, seq FROM ledger WHERE seq > $1 AND seq <= $2 AND occurred_at >= $3
            ORDER BY 1, 2
    ) AS new, {row_at("new")} AS t
"""
_AT = f"""
    SELECT {SOURCES} FROM unnest($1::timestamptz[], $2::bigint[]) AS changed (occurred_at, seq),
        {row_at("changed")} AS t
"""


class Diverged(Exception):
    """The copy can't be brought up to date: the store was restored, or the copy was left too long."""


class Follower:
    def __init__(self, db: Database, file: CopyFile, scratch: Path) -> None:
        self._db, self._file, self._scratch = db, file, scratch
        self._rows = db.settings.limits.copy_step_rows
        self._epoch = ""

    async def step(self) -> Contents | None:
        """Does a bounded amount of work. If that leaves the copy current, it says what the copy holds."""
        try:
            contents = await self._step()
        except duckdb.OutOfMemoryException:
            if self._rows == 1:
                raise
            # The rows are wide, or reports hold the memory for now. Neither is a reason to start again.
            self._rows = max(1, self._rows // 4)
            raise CopyUnavailable("it is out of memory") from None
        if contents:
            self._rows = self._db.settings.limits.copy_step_rows
        return contents

    async def _step(self) -> Contents | None:
        async with self._snapshot() as connection:
            position = self._file.position
            (store,) = await connection.fetch(_STORE, position.change)
            if not position.change:  # The file is new.
                start = replace(position, change=store["change"], token=store["token"], seq=store["arrivals"])
                await asyncio.to_thread(self._file.save_position, start)
                self._epoch = store["epoch"]
            elif store["known_token"] != position.token or store["kept_from"] < position.kept_from:
                raise Diverged
            for work in (self._revise, self._drop_old, self._verify, self._load, self._append):
                if not await work(connection, store):
                    return None
        position = self._file.position
        return Contents(
            store["arrivals"],
            store["earliest"],
            store["latest"],
            store["kept_from"],
            position.numbers,
            position.structures,
        )

    async def load_lists(self, names: Collection[str]) -> None:
        """Lists are copied only when a report reads them."""
        async with self._snapshot() as connection:
            versions = await connection.fetch("SELECT name, version FROM lists WHERE name = ANY($1)", names)
            if len(versions) < len(names):
                raise CopyUnavailable("a list has been deleted")
            for name, version in versions:
                if self._file.list_versions.get(name) != version:
                    items = "SELECT key, number_key, expires_at FROM list_items WHERE list = $1"
                    async with self._csv(connection, items, name) as csv:
                        await asyncio.to_thread(self._file.replace_list, name, version, csv)

    # Each of the next five returns whether it has left nothing to do.

    async def _revise(self, connection: Connection, store: Record) -> bool:
        """Applies the changes to stored rows that `row_changes` has logged."""
        position = self._file.position
        if position.change == store["change"]:
            return True
        entries = await connection.fetch(_CHANGES, position.change, self._rows)
        times, seqs = zip(
            *{place for entry in entries for place in zip(entry["times"], entry["seqs"], strict=True)},
            strict=True,
        )
        columns = {column for entry in entries for column in entry["columns"]}
        deletes = any(not entry["columns"] for entry in entries)
        erases = deletes or not columns.isdisjoint(names_with(Privacy.IDENTITY))
        position = replace(
            position,
            change=entries[-1]["id"],
            token=entries[-1]["token"],
            erasures=position.erasures + erases,
        )
        async with self._csv(connection, _AT, times, seqs) as csv:
            await asyncio.to_thread(self._file.revise, seqs, columns, csv, position)
        return bool(position.change == store["change"])

    async def _verify(self, connection: Connection, store: Record) -> bool:
        """After a restart, a failover or a restore, PostgreSQL may have lost rows that the copy has."""
        if store["epoch"] != self._epoch:
            seq, occurred_at, received_at = await asyncio.to_thread(self._file.last_row)
            times = from_micros(occurred_at), from_micros(received_at)
            same = "SELECT FROM transactions WHERE seq = $1 AND occurred_at = $2 AND received_at = $3"
            if seq and not await connection.fetch(same, seq, *times):
                raise Diverged
            # Later numbers may be given out again, as may the versions of lists.
            await asyncio.to_thread(self._file.save_position, replace(self._file.position, seq=seq))
            self._file.list_versions.clear()
            self._epoch = store["epoch"]
        return True

    async def _drop_old(self, _: Connection, store: Record) -> bool:
        """Follows retention."""
        position = self._file.position
        if store["kept_from"] > position.kept_from:
            position = replace(position, kept_from=store["kept_from"], erasures=position.erasures + 1)
            await asyncio.to_thread(self._file.drop_before, position)
        return True

    async def _load(self, connection: Connection, _: Record) -> bool:
        """Builds the copy in order of time, so that DuckDB can skip most of it for a range of time."""
        position = self._file.position
        if position.unloaded is None:
            return True
        start = max(position.unloaded, (position.kept_from, 0))
        row = await connection.fetchrow(_STEP_END, *start, self._rows)
        end = (row["occurred_at"], row["seq"]) if row else None
        async with self._csv(connection, _BY_TIME, *start, *(end or (LATEST, 0)), position.seq) as csv:
            await asyncio.to_thread(self._file.append, csv, replace(position, unloaded=end))
        return end is None

    async def _append(self, connection: Connection, store: Record) -> bool:
        """Adds the rows that have arrived since the last step."""
        position = self._file.position
        through = min(store["arrivals"], position.seq + self._rows)
        if through > position.seq:
            async with self._csv(connection, _ARRIVED, position.seq, through, position.kept_from) as csv:
                await asyncio.to_thread(self._file.append, csv, replace(position, seq=through))
        return bool(through == store["arrivals"])

    @asynccontextmanager
    async def _snapshot(self) -> AsyncIterator[Connection]:
        """Always on the primary: one replica may be behind what another has already given."""
        async with self._db.connection() as connection, self._db.reading(connection, _SETTINGS):
            yield connection

    @asynccontextmanager
    async def _csv(self, connection: Connection, sql: str, *arguments: object) -> AsyncIterator[Path]:
        try:
            with self._scratch.open("wb") as csv:

                async def write(data: bytes) -> None:
                    csv.write(data)

                await connection.copy_from_query(sql, *arguments, output=write, format="csv")
            await confirm_shards(connection)
            yield self._scratch
        finally:
            self._scratch.unlink(missing_ok=True)
