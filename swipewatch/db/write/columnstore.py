"""Splits changes to rows that may be compressed in TimescaleDB's columnstore.

An UPDATE there decompresses every batch within its time bounds, even those that it doesn't change. Two labels
a year apart, in one statement, would decompress the whole year while decisions wait.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from swipewatch.db.connection.database import Connection, backend_of
from swipewatch.domain.rules import Place

_BATCH_ROWS = 1_000
_NEAR = timedelta(hours=1)
_NEVER_COMPRESSED = timedelta(days=1)  # The setting `columnstore_after_days` is at least this.
_COMPRESSED_UNTIL = """
    SELECT max(range_end) FROM timescaledb_information.chunks
    WHERE hypertable_name = 'transactions' AND is_compressed
"""


async def runs(connection: Connection, places: Sequence[Place]) -> list[slice]:
    """Splits rows, given in time order, into runs that are close enough to share one statement."""
    compressed = await _compressed_until(connection, places)
    breaks = [
        index
        for index, ((time, seq), (next_time, next_seq)) in enumerate(pairwise(places), 1)
        if compressed
        and time < compressed
        and (next_time - time > _NEAR or abs(next_seq - seq) > _BATCH_ROWS)
    ]
    return [slice(start, end) for start, end in pairwise([0, *breaks, len(places)]) if start < end]


async def _compressed_until(connection: Connection, places: Sequence[Place]) -> datetime | None:
    if len(places) < 2 or places[0][0] > datetime.now(UTC) - _NEVER_COMPRESSED:
        return None
    backend = await backend_of(connection)
    return await connection.fetchval(_COMPRESSED_UNTIL) if backend.has_chunks else None
