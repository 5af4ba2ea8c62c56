"""Runs a report in PostgreSQL if it needs few rows there, and else in the columnar copy."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from swipewatch.db.columnar.client import Session
from swipewatch.db.columnar.dialect import CopyParameters
from swipewatch.db.columnar.folders import delete_idle_copies
from swipewatch.db.columnar.protocol import Contents, CopyUnavailable
from swipewatch.db.connection.database import Database, timed_out
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.reports.costs import CostLimitedSnapshot, ManyRows
from swipewatch.db.reports.snapshots import Engine, reading, stored_span
from swipewatch.db.sql import Parameters
from swipewatch.db.write.versions import arrivals
from swipewatch.domain.conditions import lists_in
from swipewatch.domain.filter import Filter, Holds

T = TypeVar("T")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _InCopy(Engine):
    session: Session
    contents: Contents

    def parameters(self) -> Parameters:
        return CopyParameters(self.stored, self.contents)

    async def fetch(self, sql: str, p: Parameters) -> Sequence[Any]:
        assert isinstance(p, CopyParameters)
        for statement in p.preamble:
            await self.session.fetch(statement, p.values)
        return await self.session.fetch(sql, p.values)


@despite_moves
async def run_report(db: Database, report: Callable[[Engine], Awaitable[T]], *filters: Filter) -> T:
    """The report may be begun in both engines, but its answer comes from one.

    `filters` are all that it reads by. They tell which saved lists the copy needs.
    """
    with suppress(ManyRows):
        async with reading(db) as snapshot:
            large = db.copy.folder and snapshot.arrivals > db.settings.limits.few_report_rows
            return await report(CostLimitedSnapshot(**vars(snapshot), db=db) if large else snapshot)
    conditions = (test.condition for each in filters for test in each.walk() if isinstance(test, Holds))
    lists = frozenset(test.name for condition in conditions for test in lists_in(condition))
    try:
        async with asyncio.timeout(db.settings.statement_seconds), db.copy.session(lists) as (session, has):
            answer = await report(
                _InCopy(stored_span(has.earliest, has.latest), has.kept_from, has.arrivals, session, has)
            )
    except TimeoutError:
        raise timed_out(db.settings) from None
    except CopyUnavailable as reason:
        db.copy.declined += 1
        log.debug("PostgreSQL answers in place of the columnar copy: %s", reason)
    else:
        db.copy.answered += 1
        return answer
    async with reading(db) as snapshot:
        return await report(snapshot)


async def keep_copy(db: Database) -> None:
    """A background job. It has the copy built as soon as the store is large enough to need one."""
    if not db.copy.folder:
        await purge_copies(db)  # One may be left from before the copy was turned off.
        await asyncio.Event().wait()
    elif await arrivals(db) > db.settings.limits.few_report_rows:
        await db.copy.keep_running()
    else:
        await asyncio.sleep(10)


async def purge_copies(db: Database) -> None:
    """Call after an erasure or an undo. Each copy on this machine takes it in, or else is deleted."""
    await db.copy.catch_up()
    ((store_id,),) = await db.fetch("SELECT id::text FROM store")
    await asyncio.to_thread(delete_idle_copies, db.settings, store_id)
