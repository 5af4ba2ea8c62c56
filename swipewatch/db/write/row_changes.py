"""The log of changes to stored transactions. New rows need no entry, since the ledger lists them by `seq`."""

from collections.abc import Sequence

from swipewatch.db.connection.database import Database
from swipewatch.db.write.lock import Write
from swipewatch.domain.rules import Place

# A reader that is further behind than this starts again from the rows. The newest old entry stays, since a
# reader that has seen it has missed nothing.
_TRIM = """
    DELETE FROM row_changes
    WHERE id < (SELECT max(id) FROM row_changes WHERE changed_at < now() - interval '3 days')
"""


async def log_changes(write: Write, places: Sequence[Place], columns: Sequence[str] = ()) -> None:
    """With no columns, the rows were deleted."""
    if places:
        sql = "INSERT INTO row_changes (columns, times, seqs) VALUES ($1, $2, $3)"
        await write.connection.execute(sql, columns, *zip(*places, strict=True))


async def trim_changes(db: Database) -> None:
    await db.fetch(_TRIM)
