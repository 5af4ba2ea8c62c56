"""Connections to PostgreSQL."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, MutableMapping
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    closing,
    contextmanager,
)
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import asyncpg
from cachetools import TTLCache

from swipewatch.db.admin.backends import BACKENDS, IN_USE, Backend
from swipewatch.db.columnar.client import ColumnarCopy
from swipewatch.db.connection.failover import Failover
from swipewatch.db.connection.pools import Connection as Connection
from swipewatch.db.connection.pools import Pool, acquire, new_pool, transaction
from swipewatch.db.connection.replicas import POSITION, Replicas
from swipewatch.db.connection.shards import at_one_moment, despite_moves, is_outage
from swipewatch.db.connection.turns import Turns
from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal, Unavailable
from swipewatch.settings import Settings

T = TypeVar("T")

_POOL_SIZE = 8
_TURN_SECONDS = 0.5
# PostgreSQL doesn't tell how many cores it has, but this setting is tuned to them.
_CORES = "SELECT greatest(2, current_setting('max_parallel_workers')::int + 1)"
_WAIT_SECONDS = 30
_OUTAGES = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.PostgresSystemError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.TransactionTimeoutError,
    asyncpg.ReadOnlySQLTransactionError,  # A primary that a failover has demoted.
    asyncpg.TransactionRollbackError,  # A replica cancels a report that blocks its replay.
)


@dataclass(frozen=True)
class Database:
    """Separate pools, so that slow reports can't take the connections that look-ups and decisions need."""

    settings: Settings
    backend: Backend
    shard_count: int  # Of the transactions. It is 1 except on Citus.
    # A single connection, which stays warm: a new backend is slow until it has mapped the indexes' pages.
    decisions: Pool
    cases: Pool  # A single connection too, since work on cases takes turns.
    quick: Pool
    reports: Pool
    all_pools: tuple[Pool, ...]  # The replicas' too.
    replicas: Replicas
    copy: ColumnarCopy
    report_turns: Turns
    # About how many rows each rollup has for one bucket.
    rollup_sizes: MutableMapping[str, float] = field(default_factory=lambda: TTLCache(1000, ttl=600))

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator["Database"]:
        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            primary = await enter(Failover(settings.database_url, "primary", settings.limits))
            standbys = [await enter(Failover(url, "any", settings.limits)) for url in settings.replicas]
            make_pool = partial(new_pool, prepare=not settings.pgbouncer)
            decisions, cases = [await enter(make_pool(primary, 1)) for _ in range(2)]
            pools = [make_pool(failover, _POOL_SIZE) for failover in (primary, primary, *standbys)]
            quick, reports, *replicas = [await enter(pool) for pool in pools]
            try:
                backend = BACKENDS[await quick.fetchval(IN_USE)]
                shard_count = await quick.fetchval(backend.count_shards)
                cores = await quick.fetchval(_CORES)
            except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
                reason = str(error.__cause__ or error) or "it did not answer in time"
                raise Unavailable(f"can't connect to PostgreSQL: {reason}") from error
            if backend.has_shards and replicas:
                raise Refusal("a store on Citus can't read from replicas: unset SWIPEWATCH_REPLICA_URLS")
            copy = stack.enter_context(closing(ColumnarCopy(settings)))
            yield cls(
                settings,
                backend,
                shard_count,
                decisions,
                cases,
                quick,
                reports,
                (decisions, cases, *pools),
                Replicas(replicas, settings.limits),
                copy,
                Turns(cores * max(1, len(replicas)), _TURN_SECONDS),
            )

    def hang_up(self) -> None:
        """Cuts every connection at once. A graceful close would wait for a PostgreSQL that may be hung."""
        for pool in self.all_pools:
            pool.terminate()

    async def fetch(self, sql: str, *arguments: object) -> list[asyncpg.Record]:
        async with self.connection() as connection:
            return await connection.fetch(sql, *arguments)

    @asynccontextmanager
    async def connection(self, pool: Pool | None = None) -> AsyncIterator[Connection]:
        """A connection to the primary."""
        with _explaining(self.settings):
            async with acquire(pool or self.quick, _WAIT_SECONDS) as connection:
                yield connection

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Connection]:
        """A read-only snapshot with every acknowledged write, on a replica if one has caught up."""
        settings = (
            # A generic plan can't know how wide a range or how rare a key is, and scans every chunk.
            "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off; SET LOCAL work_mem = '64MB';"
            # Discourages parallel workers for small rollup queries, and encourages them for large scans.
            "SET LOCAL parallel_setup_cost = 10000; SET LOCAL parallel_tuple_cost = 0.02;"
            f"SET LOCAL statement_timeout = {round(self.settings.statement_seconds * 1000)}"
        )
        if self.replicas.any_free() and (position := await self._position()):
            with _explaining(self.settings):
                async with self.replicas.caught_up(position) as replica:
                    if replica is not None:
                        async with self.reading(replica, settings):
                            yield replica
                        return
        async with self.connection(self.reports) as connection, self.reading(connection, settings):
            yield connection

    @asynccontextmanager
    async def moment(self, pool: Pool | None = None, *, writable: bool = False) -> AsyncIterator[Connection]:
        """A connection whose next statement sees one moment of the store. Only Citus needs this."""
        async with self.connection(pool) as connection:
            if not self.backend.has_shards:
                yield connection
                return
            async with self.reading(connection, writable=writable):
                yield connection

    @despite_moves
    async def read_at_one_moment(self, read: Callable[[Connection], Awaitable[T]]) -> T:
        async with self.moment() as connection:
            return await read(connection)

    async def fetch_at_one_moment(self, sql: str, *arguments: object) -> list[asyncpg.Record]:
        return await self.read_at_one_moment(lambda connection: connection.fetch(sql, *arguments))

    def reading(
        self, connection: Connection, settings: str = "SET LOCAL jit = off", *, writable: bool = False
    ) -> AbstractAsyncContextManager[object]:
        """A transaction that sees one moment of the store. `settings` are SET LOCAL statements."""
        mode = "REPEATABLE READ" if writable else "REPEATABLE READ READ ONLY"
        begin = self.backend.begin(mode, settings)
        return at_one_moment(connection, begin) if self.backend.has_shards else transaction(connection, begin)

    async def _position(self) -> asyncpg.Record | None:
        """The primary's WAL position, or None if it doesn't expose one, as on Aurora."""
        try:
            (position,) = await self.fetch(POSITION)
        except asyncpg.PostgresError as error:
            self.replicas.skip_all(f"the primary does not tell its WAL position ({error})")
            return None
        return position


@contextmanager
def _explaining(settings: Settings) -> Iterator[None]:
    """Turns timeouts and outages into errors that a user can act on."""
    try:
        yield
    except asyncpg.QueryCanceledError as error:
        raise timed_out(settings) from error
    except asyncpg.RaiseError as error:  # Our own SQL functions raise only what a user should read.
        raise Refusal(mask_digits(str(error))) from error
    except TimeoutError as error:
        raise Unavailable("the database is too busy: try again shortly") from error
    except asyncpg.DiskFullError as error:
        raise Unavailable("the database's disk is full") from error
    except asyncpg.InternalServerError as error:
        if not is_outage(error):
            raise
        raise Unavailable("the database is unavailable (a worker has failed)") from error
    except _OUTAGES as error:
        raise Unavailable(f"the database is unavailable ({type(error).__name__})") from error


async def backend_of(connection: Connection) -> Backend:
    """For code that has a connection, but not its `Database`."""
    return BACKENDS[await connection.fetchval(IN_USE)]


def timed_out(settings: Settings) -> Refusal:
    limit = f"the query ran past the limit of {settings.statement_seconds:g} seconds"
    return Refusal(f"{limit}: narrow its filter or its time range", code="TIMEOUT")
