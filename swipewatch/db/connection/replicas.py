"""Sends a report to a streaming replica, but only to one that has every acknowledged write."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from time import monotonic

import asyncpg

from swipewatch.db.connection.pools import Connection, Pool, acquire
from swipewatch.limits import Limits

log = logging.getLogger(__name__)

# The timeline is compared too: after a failover, a replica of the old primary may have a later LSN.
POSITION = """
    SELECT system_identifier, ('x' || left(pg_walfile_name(lsn), 8))::bit(32)::int AS timeline, lsn
    FROM pg_control_system(), LATERAL (
        SELECT CASE current_setting('synchronous_commit')
            WHEN 'off' THEN pg_current_wal_insert_lsn() ELSE pg_current_wal_flush_lsn() END AS lsn
    ) AS written
"""
_HAS_REPLAYED = """
    SELECT pg_last_wal_replay_lsn() >= $3
    FROM pg_control_system(), pg_control_checkpoint(), pg_control_recovery()
    WHERE pg_is_in_recovery() AND system_identifier = $1
        AND greatest(timeline_id, min_recovery_end_timeline) = $2
"""
_ANSWER_SECONDS = 2
_SKIP_SECONDS_IF_BROKEN = 10


@dataclass
class _Replica:
    number: int
    pool: Pool
    skipped_until: float = 0
    fault: str | None = None

    def skip(self, fault: str) -> None:
        """Skips this replica for a while. Each fault is logged once, however long it lasts."""
        if fault != self.fault:
            log.warning("Replica %d is passed over: %s", self.number, fault)
        self.fault, self.skipped_until = fault, monotonic() + _SKIP_SECONDS_IF_BROKEN

    def is_free(self) -> bool:
        in_use = self.pool.get_size() - self.pool.get_idle_size()
        return self.skipped_until <= monotonic() and in_use < self.pool.get_max_size()


class Replicas:
    def __init__(self, pools: Iterable[Pool], limits: Limits) -> None:
        self._limits = limits
        self._replicas = deque(_Replica(number, pool) for number, pool in enumerate(pools, 1))

    def any_free(self) -> bool:
        return any(replica.is_free() for replica in self._replicas)

    def skip_all(self, fault: str) -> None:
        for replica in self._replicas:
            replica.skip(fault)

    @asynccontextmanager
    async def caught_up(self, position: asyncpg.Record) -> AsyncIterator[Connection | None]:
        """A connection to the next replica that has reached the primary's `POSITION`, if any has."""
        self._replicas.rotate()
        for replica in filter(_Replica.is_free, list(self._replicas)):
            async with AsyncExitStack() as stack:
                try:
                    connection = await stack.enter_async_context(acquire(replica.pool, _ANSWER_SECONDS))
                    current = await _catches_up(connection, position, self._limits)
                except Exception as error:  # Whatever is wrong with a replica, the primary can answer.
                    replica.skip(repr(error.__cause__ or error))
                    continue
                replica.fault = None
                if current:
                    yield connection
                    return
                replica.skipped_until = monotonic() + self._limits.replica_rest_seconds
        yield None


async def _catches_up(connection: Connection, position: asyncpg.Record, limits: Limits) -> bool:
    # The connection is closed on a timeout, because cancelling a statement would wait for the hung server.
    deadline = asyncio.get_running_loop().call_later(_ANSWER_SECONDS, connection.terminate)
    try:
        for pause in limits.replica_pause_seconds:
            await asyncio.sleep(pause)
            if (replayed := await connection.fetchval(_HAS_REPLAYED, *position)) is not False:
                return bool(replayed)
        return False
    finally:
        deadline.cancel()
