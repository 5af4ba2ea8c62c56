"""Suggests rules: learns them on earlier days, and backtests them on later ones."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from datetime import UTC, datetime

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.reports.snapshots import Snapshot, reading
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.hit_totals import HitTotals, needed_columns
from swipewatch.detect.language.parse import saved_condition
from swipewatch.detect.language.references import references
from swipewatch.detect.suggestions.days import choose_days
from swipewatch.detect.suggestions.learning import learn
from swipewatch.detect.suggestions.live_rules import LiveRules
from swipewatch.detect.windows.offline.history import scan_snapshot
from swipewatch.domain import conditions as c
from swipewatch.domain.filter import Filter
from swipewatch.domain.rules import Backtest
from swipewatch.domain.secret import Secret
from swipewatch.domain.suggestions import Suggestion, SuggestionRequest


@despite_moves
async def suggest(db: Database, request: SuggestionRequest) -> list[Suggestion]:
    """The later days have no say in what is suggested, so a rule that did badly on them is still returned."""
    secret = Secret(db.settings.secret_key)
    async with reading(db) as snapshot:
        snapshot.require_kept(request.where)
        days = await choose_days(snapshot, request, datetime.now(UTC))
        live = await LiveRules.load(snapshot.connection, secret)
        if not (learned := await learn(snapshot, request, days, live)):
            return []
        conditions = [saved_condition(each.condition, secret).expression for each in learned]
        records = await _records(snapshot, conditions, live, Filter(days.later, request.where.tests))
    return [
        Suggestion(text, days.earlier.start, *days.later, target_count, target_hit_count, *record)
        for (text, target_count, target_hit_count), record in zip(learned, records, strict=True)
    ]


async def _records(
    snapshot: Snapshot, conditions: Sequence[c.Expression], live: LiveRules, filter: Filter
) -> list[tuple[Backtest, Backtest, Backtest]]:
    """For each condition: its hits, those that it adds, and all the hits so far.

    One sweep serves them all.
    """
    changes = await references(snapshot.connection, conditions)
    conditions = [c.rewritten(condition, changes) for condition in conditions]
    totals = [[HitTotals(amounts=True) for _ in range(3)] for _ in conditions]

    def take(table: ColumnTable) -> None:
        flagged, open_to_a_rule = live.decide(table)
        for condition, (alone, added, together) in zip(conditions, totals, strict=True):
            new = table[condition] & open_to_a_rule & ~flagged
            flagged = flagged | new
            alone.add(table, table[condition])
            added.add(table, new)
            together.add(table, flagged)

    if not filter.span.empty:
        columns = [*conditions, *live.inputs, *needed_columns(amounts=True)]
        async with aclosing(scan_snapshot(snapshot, columns, filter, exact=False)) as tables:
            async for table in tables:
                await asyncio.to_thread(take, table)
    connection = snapshot.connection
    return [
        (await alone.result(connection), await added.result(connection), await together.result(connection))
        for alone, added, together in totals
    ]
