"""Reading monitors. `db.write.monitoring` changes them."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import msgspec

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.domain.monitors import Monitor

_COLUMNS = ", ".join(Monitor.__struct_fields__)
_NEWS = """
    SELECT arrivals, (SELECT max(id) FROM row_changes), ARRAY(
        SELECT date_bin('1 minute', occurred_at, 'epoch') FROM ledger WHERE seq > $1 AND occurred_at >= $3
        UNION
        SELECT date_bin('1 minute', time, 'epoch') FROM row_changes, unnest(times) AS time
        WHERE id > $2 AND time >= $4
        ORDER BY 1
    ) FROM store
"""


class News(NamedTuple):
    """What has been written since a monitor's last review."""

    arrivals: int
    change: int  # The last entry of `row_changes`.
    minutes: list[datetime]  # In order, those with a transaction that was added, changed or removed.


async def _read(connection: Connection, test: str, *arguments: object) -> list[Monitor]:
    rows = await connection.fetch(f"SELECT {_COLUMNS} FROM monitors WHERE {test} ORDER BY name", *arguments)
    return [msgspec.convert(dict(row), Monitor) for row in rows]


async def current_monitors(connection: Connection) -> list[Monitor]:
    return await _read(connection, "retired_at IS NULL")


async def all_monitors(connection: Connection) -> list[Monitor]:
    """With those that were changed or deleted."""
    return await _read(connection, "true")


async def by_ids(connection: Connection, ids: Collection[int]) -> dict[int, Monitor]:
    return {monitor.id: monitor for monitor in await _read(connection, "id = ANY($1)", list(ids))}


@despite_moves
async def news_for(db: Database, monitor: Monitor, added_since: datetime, changed_since: datetime) -> News:
    """Transactions that occurred before these times are passed over."""
    marks = monitor.reviewed_arrivals, monitor.reviewed_change
    async with db.snapshot() as connection:
        (row,) = await connection.fetch(_NEWS, *marks, added_since, changed_since)
    return News(*row)
