"""Reads the store's versions, which tell caches and subscriptions whether anything has changed."""

from datetime import date
from typing import NamedTuple

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.lookups import row_at
from swipewatch.domain.dimensions import Dimension

PINNED = (Dimension.CARD, Dimension.ACCOUNT, Dimension.MERCHANT)
Pin = tuple[Dimension, str | None]

# Versions can be compared only within one epoch. The epoch changes whenever versions might be reused: a
# restore or a copy of the database changes the table's file path, and a recovery or failover changes the
# server's start time.
EPOCH = (
    "concat(id, pg_relation_filepath(store.tableoid), '@', date_part('epoch', pg_postmaster_start_time()))"
)
_CHANGES = f"""
    SELECT epoch, version, arrivals,
        CASE WHEN version > since THEN (SELECT max(seq) FROM alerts) END,
        CASE WHEN version > since THEN topics END,
        CASE WHEN version > since THEN ARRAY(
            SELECT (day, d.version) FROM day_versions AS d WHERE d.version > since ORDER BY d.version
        ) END
    FROM store, {EPOCH} AS epoch,
        LATERAL (SELECT CASE WHEN epoch = $1 THEN $2::bigint ELSE -1 END AS since) AS known
"""
_MOST_ALERTS = 2_000
_PINS = f"""
    SELECT t.card, t.account, t.merchant
    FROM (SELECT * FROM alerts WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT {_MOST_ALERTS}) AS a
    LEFT JOIN {row_at("a")} AS t ON true
"""
_BACKLOG = "SELECT date_part('epoch', now() - watermark), (SELECT count(*) FROM stale) FROM store"


class Changes(NamedTuple):
    """The last three fields are None if nothing has changed since the reader's version."""

    epoch: str
    version: int
    arrivals: int
    last_alert: int | None
    topics: dict[str, int] | None
    days: list[tuple[date, int]] | None  # The changed days and their versions, oldest version first.


async def changes_since(connection: Connection, epoch: str, version: int) -> Changes:
    (row,) = await connection.fetch(_CHANGES, epoch, version)
    return Changes(*row)


async def alert_pins(db: Database, after: int, through: int) -> set[Pin] | None:
    """The cards, accounts and merchants of the alerts between two cursors. None if there are too many."""
    rows = await db.fetch(_PINS, after, through)
    return (
        {pin for row in rows for pin in zip(PINNED, row, strict=True)} if len(rows) < _MOST_ALERTS else None
    )


async def arrivals(db: Database) -> int:
    """How many transactions, statuses and labels have ever been stored."""
    ((count,),) = await db.fetch("SELECT arrivals FROM store")
    return int(count)


async def rollup_backlog(db: Database) -> tuple[float, int]:
    """The watermark's age in seconds, and the number of stale ranges waiting for a refresh."""
    (row,) = await db.fetch(_BACKLOG)
    return row[0], row[1]
