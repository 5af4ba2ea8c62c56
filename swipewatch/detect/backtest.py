"""What a condition would have hit in stored history."""

import asyncio
from contextlib import aclosing

import numpy as np

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.reports.snapshots import reading
from swipewatch.detect.caveats import DECIDED, CaveatCounts
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.hit_totals import HitTotals, needed_columns
from swipewatch.detect.language.references import references
from swipewatch.detect.rescoring import rescorer_for
from swipewatch.detect.windows.offline.history import scan_snapshot
from swipewatch.domain import conditions as c
from swipewatch.domain.filter import Filter
from swipewatch.domain.rules import Backtest


@despite_moves
async def backtest(
    db: Database, condition: c.Expression, filter: Filter, model: int | None = None, *, amounts: bool
) -> Backtest:
    """With no `model`, any score is by the active one."""
    totals, caveat_counts = HitTotals(amounts=amounts), CaveatCounts()
    async with reading(db) as snapshot:
        condition = c.rewritten(condition, await references(snapshot.connection, [condition]))
        rescorer = await rescorer_for(snapshot.connection, condition, model)
        parts = [*(rescorer.inputs if rescorer else [condition]), DECIDED, *needed_columns(amounts=amounts)]

        def take(table: ColumnTable) -> None:
            if rescorer:
                fair = np.flatnonzero(rescorer.rescore(table))
                caveat_counts.skipped += table.size - len(fair)
                table = table.take(fair)
            caveat_counts.add(table)
            totals.add(table, table[condition])

        async with aclosing(scan_snapshot(snapshot, parts, filter)) as tables:
            async for table in tables:
                await asyncio.to_thread(take, table)
        caveats = caveat_counts.caveats(condition, rescorer, totals.pending)
        return await totals.result(snapshot.connection, caveat_counts.skipped, caveats)
