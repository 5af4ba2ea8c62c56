"""Reads the store's versions, which tell caches and subscriptions whether anything has changed."""

from datetime import date
from typing import NamedTuple

from swipewatch.db.connection.database import Connection, Database
from swipewatch.domain.events import Stream

# Versions can be compared only within one epoch. The epoch changes whenever versions might be reused: a
# restore or a copy of the database changes the table's file path, and a recovery or failover changes the
# server's start time.
EPOCH = (
    "concat(id, pg_relation_filepath(store.tableoid), '@', date_part('epoch', pg_postmaster_start_time()))"
)


def head_of(stream: Stream) -> str:
    """SQL for the `seq` of the stream's last event."""
    return "last_alert_seq()" if stream is Stream.ALERTS else f"(SELECT coalesce(max(seq), 0) FROM {stream})"


_CHANGES = f"""
    SELECT epoch, version, arrivals,
        ARRAY[{", ".join(map(head_of, Stream))}],
        CASE WHEN version > since THEN topics END,
        CASE WHEN version > since THEN ARRAY(
            SELECT (day, d.version) FROM day_versions AS d WHERE d.version > since ORDER BY d.version
        ) END
    FROM store, {EPOCH} AS epoch,
        LATERAL (SELECT CASE WHEN epoch = $1 THEN $2::bigint ELSE -1 END AS since) AS known
"""
_BACKLOG = "SELECT date_part('epoch', now() - watermark), (SELECT count(*) FROM stale) FROM store"


class Changes(NamedTuple):
    """The last two fields are None if nothing has changed since the reader's version."""

    epoch: str
    version: int
    arrivals: int
    heads: list[int]  # The last `seq` of each `Stream`. Cases change without a new version.
    topics: dict[str, int] | None
    days: list[tuple[date, int]] | None  # The changed days and their versions, oldest version first.


async def changes_since(connection: Connection, epoch: str, version: int) -> Changes:
    (row,) = await connection.fetch(_CHANGES, epoch, version)
    return Changes(*row)


class StoreState(NamedTuple):
    epoch: str
    topics: dict[str, int]
    arrivals: int


async def store_state(db: Database) -> StoreState:
    (row,) = await db.fetch(f"SELECT {EPOCH}, topics, arrivals FROM store")
    return StoreState(*row)


async def arrivals(db: Database) -> int:
    """How many transactions, statuses and labels have ever been stored."""
    ((count,),) = await db.fetch("SELECT arrivals FROM store")
    return int(count)


async def rollup_backlog(db: Database) -> tuple[float, int]:
    """The watermark's age in seconds, and the number of stale ranges waiting for a refresh."""
    (row,) = await db.fetch(_BACKLOG)
    return row[0], row[1]
