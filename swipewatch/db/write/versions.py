"""The reads that say whether anything has changed."""

from datetime import date
from typing import NamedTuple

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.lookups import row_at
from swipewatch.domain.dimensions import Dimension

PINNED = (Dimension.CARD, Dimension.ACCOUNT, Dimension.MERCHANT)
Pin = tuple[Dimension, str | None]

# The epoch names a stretch of one store's history in which no version is used twice. A restore into the
# same database gives the table another file; a copy of the database has another folder; and after a
# recovery from files, or a failover, the postmaster is one that started at another time.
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
    """The last three are None if the store is as the reader knew it."""

    epoch: str
    version: int
    arrivals: int
    last_alert: int | None
    topics: dict[str, int] | None
    days: list[tuple[date, int]] | None  # Those changed since, the last changed last.


async def changes_since(connection: Connection, epoch: str, version: int) -> Changes:
    (row,) = await connection.fetch(_CHANGES, epoch, version)
    return Changes(*row)


async def alert_pins(db: Database, after: int, through: int) -> set[Pin] | None:
    """Whom the alerts between two cursors concern. None if they are too many to tell."""
    rows = await db.fetch(_PINS, after, through)
    return (
        {pin for row in rows for pin in zip(PINNED, row, strict=True)} if len(rows) < _MOST_ALERTS else None
    )


async def arrivals(db: Database) -> int:
    """How many transactions, statuses and labels have ever been stored."""
    ((count,),) = await db.fetch("SELECT arrivals FROM store")
    return int(count)


async def rollup_backlog(db: Database) -> tuple[float, int]:
    """Seconds since the end of the last bucket handed to the refresher, and the marks that wait for it."""
    (row,) = await db.fetch(_BACKLOG)
    return row[0], row[1]
