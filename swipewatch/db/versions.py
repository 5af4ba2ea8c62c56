"""The one read that says whether anything has changed."""

from datetime import date
from typing import NamedTuple

from swipewatch.db.database import Connection, Database

# The epoch names a stretch of one store's history, in which no version is ever used twice. A restore
# into the same database gives the table another file; a copy of the database has another folder; and a
# recovery from files, or a failover, is served by a postmaster that started at another time.
_READ = """
SELECT epoch, version, arrivals,
       CASE WHEN version > since THEN 0 END,
       CASE WHEN version > since THEN topics END,
       CASE WHEN version > since THEN ARRAY(
           SELECT (day, days.version) FROM day_versions AS days WHERE days.version > since ORDER BY days.version
       ) END
FROM store,
     concat(id, pg_relation_filepath(store.tableoid), date_part('epoch', pg_postmaster_start_time())) AS epoch,
     LATERAL (SELECT CASE WHEN epoch = $1 THEN $2::bigint ELSE -1 END AS since) AS known
"""


class Changes(NamedTuple):
    """The last three are None if the store is as the reader knew it."""

    epoch: str
    version: int
    arrivals: int
    last_alert: int | None
    topics: dict[str, int] | None
    days: list[tuple[date, int]] | None  # Those changed since, the last changed last.


async def changes_since(connection: Connection, epoch: str, version: int) -> Changes:
    (row,) = await connection.fetch(_READ, epoch, version)
    return Changes(*row)


async def rollup_backlog(db: Database) -> tuple[float, int]:
    """Seconds since the end of the last bucket handed to the refresher, and the marks that wait for it."""
    (row,) = await db.fetch(
        "SELECT date_part('epoch', now() - horizon), (SELECT count(*) FROM stale) FROM store"
    )
    return row[0], row[1]
