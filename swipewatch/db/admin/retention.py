"""Compresses old transactions and, if retention is set, deletes them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from typing import NoReturn, cast

from swipewatch.db.admin.backends import literal
from swipewatch.db.admin.case_retention import drop_old_cases
from swipewatch.db.connection.database import Database
from swipewatch.db.connection.upkeep import run_upkeep
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.db.write.deciders import HISTORY
from swipewatch.db.write.lock import writing
from swipewatch.db.write.monitoring import drop_old_incidents
from swipewatch.db.write.row_changes import trim_changes
from swipewatch.domain.calendar import Grain, floor

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 3600
_DEPENDENT_TABLES = ("status_changes", "field_changes", "verdicts", "alerts")
# A transaction may arrive two days before it occurs, and needs the changes that came after its arrival.
_DROP_ACCOUNT_CHANGES = "DELETE FROM account_changes WHERE changed_at + interval '2 days' < $1"
_UNSETTLED = "SELECT EXISTS (SELECT FROM stale WHERE spans && tstzrange(NULL, $1))"


async def keep_tidy(db: Database, longest_window: Callable[[], Awaitable[timedelta]]) -> NoReturn:
    """The background job that does both."""
    freed_for = None  # Freeing ids reads the whole ledger, so it is done only when another day has gone.
    while True:
        if days := db.settings.retention_days:
            kept = max(timedelta(days=days), await longest_window())
            if kept.days > days:
                log.warning(
                    "keeping %d days, not %d: a rule or the model looks back that far", kept.days, days
                )
            await close_history(db, datetime.now(UTC) - kept)
            # TimescaleDB drops a chunk under running queries, so those that began before must end first.
            await asyncio.sleep(db.settings.statement_seconds)
            await drop_closed_history(db)
            if (kept_from := await first_kept(db)) != freed_for:
                await free_ids(db, kept)
                freed_for = kept_from
        await asyncio.sleep(_PAUSE_SECONDS)
        await trim_changes(db)
        await compress_old_chunks(db)


async def close_history(db: Database, before: datetime) -> None:
    """Refuses changes to the whole UTC days before a time, once the rollups hold all of them."""
    cutoff = floor(before, Grain.DAY)
    while True:
        await refresh_all(db)
        async with writing(db) as write:
            if cutoff <= write.kept_from or cutoff > write.watermark:
                return
            if not await write.connection.fetchval(_UNSETTLED, cutoff):
                await write.connection.execute("UPDATE store SET kept_from = $1", cutoff)
                write.changed(HISTORY)
                return


async def first_kept(db: Database) -> datetime | None:
    """None unless retention has closed a day that had transactions."""
    ((kept_from,),) = await db.fetch("SELECT CASE WHEN earliest < kept_from THEN kept_from END FROM store")
    return cast(datetime | None, kept_from)


async def drop_closed_history(db: Database) -> None:
    ((kept_from,),) = await db.fetch("SELECT kept_from FROM store")
    before = f"< {literal(kept_from)}"
    # An adjustment goes with its transaction. One that still waits for it goes by its own time.
    old = f"transaction_occurred_at {before} OR (seq IS NULL AND occurred_at {before})"
    await run_upkeep(db, db.backend.delete("adjustments", old))
    await db.fetch(_DROP_ACCOUNT_CHANGES, kept_from)
    if has_rows := await db.fetch("SELECT FROM transactions WHERE occurred_at < $1 LIMIT 1", kept_from):
        for table in _DEPENDENT_TABLES:
            await run_upkeep(db, db.backend.delete(table, f"occurred_at {before}"))
    await drop_old_cases(db, kept_from)
    await drop_old_incidents(db, kept_from)
    if has_rows:
        await run_upkeep(db, db.backend.forget("transactions", kept_from))
        async with writing(db) as write:
            write.changed(HISTORY)


async def free_ids(db: Database, kept: timedelta) -> None:
    """A dropped transaction's id stays taken for as long again as it was `kept`, for its late adjustments."""
    if kept_from := await first_kept(db):
        old = f"occurred_at < {literal(kept_from - kept)}"
        # Otherwise undoing the import that added an id would take it from the next transaction to have it.
        await run_upkeep(db, db.backend.delete("added_ids", f"id IN (SELECT id FROM ledger WHERE {old})"))
        await run_upkeep(db, db.backend.delete("ledger", old))


async def compress_old_chunks(db: Database) -> None:
    before = datetime.now(UTC) - timedelta(days=db.settings.columnstore_after_days)
    await run_upkeep(db, db.backend.compress(before))
