"""The one way to change what queries can see: a transaction under the write lock.

The lock orders all writes. So `seq` and `store.version` go up in the order of commit, a cursor on either
misses nothing, and a decision sees every transaction that arrived before it.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from enum import Enum
from itertools import chain

import asyncpg

from swipewatch.db.admin.backends import BACKENDS
from swipewatch.db.connection.database import Connection, Database, backend_of
from swipewatch.db.connection.pools import Pool, transaction
from swipewatch.db.connection.shards import wait_for_shards
from swipewatch.db.rollups.declarations import FRAUD, LOSSES, PAYMENTS, ROLLUPS, Rollup
from swipewatch.db.sql import Parameters
from swipewatch.db.write.deciders import CONFIGURATION, until_held
from swipewatch.db.write.versions import EPOCH
from swipewatch.domain.calendar import Grain, buckets, coarsen
from swipewatch.domain.time import Span

_SETTINGS = (
    # A process that freezes or vanishes must not keep the lock from everyone else. No write uses COPY,
    # because this timeout doesn't apply during one.
    "SET LOCAL idle_in_transaction_session_timeout = '30s';"
    # The `stale` table replaces TimescaleDB's invalidation log, which would grow for ever with labels that
    # most rollups ignore.
    "SET LOCAL timescaledb.skip_cagg_invalidation = on"
)
# The lock is taken in a statement of its own, so that the next one's snapshot has the last write in it.
_LOCK = "SELECT pg_advisory_xact_lock(hashtext('swipewatch'), 1)"
# For statements that only ever look rows up by index, so that each can be planned once.
_BY_INDEX = (
    "SET LOCAL jit = off; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;"
    # Such a plan expects `seq > $1` of a third of the store, and sets up a hash table for that each time.
    "SET LOCAL enable_hashagg = off; SET LOCAL enable_memoize = off"
)
# With fewer rows than this PostgreSQL can't tell which index is best, so plans are not cached.
_TOO_FEW_TO_PLAN_BY = 1_000
_STATE = f"""
    SELECT {EPOCH} AS epoch, version, topics, arrivals, watermark, kept_from, latest_judged, upgraded_through,
        backend, currency, adjustments_wait()
    FROM store
"""
_FROM_RAW_ROWS = [rollup for rollup in ROLLUPS if rollup.source is None]

_locked_write: ContextVar["Write | None"] = ContextVar("the write that a `preparing` ended with")

Steps = Callable[[Parameters], Mapping[str, str]]


class Affects(Enum):
    """The rollups that a change to transactions leaves stale."""

    EVERYTHING = tuple(_FROM_RAW_ROWS)
    LABELS = tuple(rollup for rollup in _FROM_RAW_ROWS if rollup.family.total_set in (FRAUD, LOSSES))
    AMOUNTS = tuple(rollup for rollup in _FROM_RAW_ROWS if rollup.family.total_set in (PAYMENTS, LOSSES))
    NO_TOTAL = ()


class Write:
    """A write in progress. `version`, `topics` and `arrivals` begin as the last write left them."""

    def __init__(self, connection: Connection, store: asyncpg.Record) -> None:
        self.connection = connection
        self.now = datetime.now(UTC)
        self.epoch: str = store["epoch"]
        self.version: int = store["version"] + 1
        self.topics: dict[str, int] = store["topics"]
        self.arrivals: int = store["arrivals"]
        self.watermark: datetime = store["watermark"]
        self.kept_from: datetime = store["kept_from"]
        self.latest_judged: datetime = store["latest_judged"]
        self.upgraded_through: int = store["upgraded_through"]
        self.backend = BACKENDS[store["backend"]]
        self.currency: str = store["currency"]
        self.adjustments_wait: bool = store["adjustments_wait"]  # Some came before their transactions.
        self._times: dict[Affects, list[datetime]] = defaultdict(list)
        self._last_steps: list[Steps] = []

    @classmethod
    async def _begin(cls, connection: Connection) -> "Write":
        (store,) = await connection.fetch(_STATE)
        return cls(connection, store)

    def take_seqs(self, count: int) -> range:
        self.arrivals += count
        return range(self.arrivals - count + 1, self.arrivals + 1)

    def changed(self, topic: str) -> None:
        """Records a change to something other than transactions. See `domain.topics`."""
        self.topics[topic] = self.version

    def touched(self, times: Iterable[datetime], affects: Affects = Affects.EVERYTHING) -> None:
        """Records that transactions which occurred at these times were added, changed or removed."""
        self._times[affects].extend(times)

    async def advance_watermark(self, watermark: datetime) -> None:
        """Moves the watermark forward, and marks the buckets that it passes as stale."""
        if watermark > self.watermark:
            passed = [Span(self.watermark, watermark)]
            await mark_stale(self.connection, _closed_over(passed, _FROM_RAW_ROWS, watermark), passed)
            await self.connection.execute("UPDATE store SET watermark = $1", watermark)

    def at_the_end(self, steps: Steps) -> None:
        """Adds these steps to the write's last statement, which saves a round trip under the lock."""
        self._last_steps.append(steps)

    async def _finish(self) -> None:
        p = Parameters()
        steps = {name: step for last in self._last_steps for name, step in last(p).items()}
        for affects, times in self._times.items():
            if affects.value and (late := [time for time in times if time < self.watermark]):
                spans = coarsen(buckets(late, Grain.TEN_SECONDS))
                rollups = _closed_over(spans, affects.value, self.watermark)
                steps[f"stale_{affects.name}"] = _insert_stale_sql(rollups, spans, p)
        times, version = [*chain(*self._times.values())], p(self.version, "bigint")
        days = p({time.date() for time in times}, "date[]")
        steps["days"] = f"""INSERT INTO day_versions SELECT unnest({days}), {version}
            ON CONFLICT (day) DO UPDATE SET version = excluded.version"""
        steps["versioned"] = f"""UPDATE store SET version = {version}, topics = {p(self.topics, "jsonb")},
            arrivals = {p(self.arrivals, "bigint")}, latest_judged = {p(self.latest_judged, "timestamptz")},
            earliest = least(earliest, {p(min(times, default=None), "timestamptz")}),
            latest = greatest(latest, {p(max(times, default=None), "timestamptz")})"""
        await self.connection.execute(together(steps | self.backend.mark_commit(version)), *p.values)


def together(steps: Mapping[str, str]) -> str:
    """Joins named statements into one. Each can read an earlier one's result, but not its changes."""
    return f"WITH {', '.join(f'{name} AS ({step})' for name, step in steps.items())} SELECT"


@asynccontextmanager
async def writing(db: Database, *, deciding: bool = False) -> AsyncIterator[Write]:
    """Runs a write under the lock. A `deciding` write uses the connection reserved for decisions."""
    pool, planning = (db.decisions, f"{db.backend.plan_once}; {_BY_INDEX}") if deciding else (db.quick, "")
    begin = db.backend.begin("READ COMMITTED", f"{_SETTINGS}; {planning}", _LOCK)
    async with db.connection(pool) as connection, transaction(connection, begin):
        if db.backend.has_shards:
            await wait_for_shards(connection)
        write = await Write._begin(connection)
        if deciding and write.arrivals < _TOO_FEW_TO_PLAN_BY:
            await connection.execute("SET LOCAL plan_cache_mode = force_custom_plan")
        yield write
        await write._finish()
    if not deciding:
        await _until_in_force(db, write)


@asynccontextmanager
async def rehearsing(db: Database, pool: Pool | None = None) -> AsyncIterator[Write]:
    """A read-only view of what a deciding write would see now, without taking the lock."""
    planning = f"{db.backend.plan_once}; {_BY_INDEX}"
    async with db.connection(pool or db.decisions) as connection, db.reading(connection, planning):
        yield await Write._begin(connection)


@asynccontextmanager
async def preparing(db: Database, pool: Pool | None = None) -> AsyncIterator[Connection]:
    """Begins a write whose slow part needs no lock. End it with `locked`, to commit under the lock."""
    _locked_write.set(None)
    begin = db.backend.begin("READ COMMITTED", _SETTINGS)
    async with db.connection(pool or db.reports) as connection, transaction(connection, begin):
        yield connection
    if write := _locked_write.get():
        await _until_in_force(db, write)


@asynccontextmanager
async def locked(connection: Connection) -> AsyncIterator[Write]:
    await connection.execute(_LOCK)
    if (await backend_of(connection)).has_shards:
        await wait_for_shards(connection)
    _locked_write.set(write := await Write._begin(connection))
    yield write
    await write._finish()


async def _until_in_force(db: Database, write: Write) -> None:
    if write.version in map(write.topics.get, CONFIGURATION):
        await until_held(db, write.version)


def _closed_over(spans: list[Span], rollups: Iterable[Rollup], watermark: datetime) -> list[Rollup]:
    """Those with a closed bucket in the spans. An open one is marked stale when the watermark closes it."""
    held = [(rollup, rollup.held(watermark)) for rollup in rollups]
    return [rollup for rollup, own in held if not (own & Span(spans[0].start, spans[-1].end)).empty]


async def mark_stale(connection: Connection, rollups: list[Rollup], spans: list[Span]) -> None:
    if rollups and spans:
        p = Parameters()
        await connection.execute(_insert_stale_sql(rollups, spans, p), *p.values)


def _insert_stale_sql(rollups: list[Rollup], spans: list[Span], p: Parameters) -> str:
    names = p([rollup.name for rollup in rollups], "text[]")
    ranges = p([asyncpg.Range(start, end) for start, end in spans], "tstzmultirange")
    return f"INSERT INTO stale (rollup, spans) SELECT unnest({names}), {ranges}"
