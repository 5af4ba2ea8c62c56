"""Backtests the rules that a file would change, as they are and as they would be."""

from collections.abc import AsyncIterator, Collection
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.reports.snapshots import reading
from swipewatch.db.tables.lists import expiring_items
from swipewatch.detect.backtest import backtest
from swipewatch.detect.language.parse import saved_condition
from swipewatch.domain import conditions as c
from swipewatch.domain.filter import Filter
from swipewatch.domain.lists import COUNTRY_PREFIX, KeptItem
from swipewatch.domain.problems import Refusal, Unavailable
from swipewatch.domain.rules import Backtest
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import fold
from swipewatch.domain.time import Span
from swipewatch.rules_file.file import RulesFile
from swipewatch.rules_file.section import Change, Verb


class Comparison(NamedTuple):
    """A refusal stands for a backtest that can't be run, as one of the score can't with no model."""

    rule: str
    before: Backtest | Refusal | None  # None if the rule is new, or would hit the same transactions.
    after: Backtest | Refusal | None  # None if it is deleted.


@despite_moves
async def latest_span(db: Database, length: timedelta) -> Span | None:
    """It ends with the newest transaction, since a store may hold only history. None for an empty store."""
    async with reading(db) as snapshot:
        if snapshot.stored.empty:
            return None
        end = min(snapshot.stored.end, datetime.now(UTC))
        return Span(end - length, end)


async def comparisons(
    db: Database, secret: Secret, file: RulesFile, changes: Collection[Change], span: Span
) -> AsyncIterator[Comparison]:
    """For a file that has been planned. A rule whose list would change counts as changed."""

    async def run(condition: c.Expression | None) -> Backtest | Refusal | None:
        try:
            return None if condition is None else await backtest(db, condition, Filter(span), amounts=False)
        except Unavailable:
            raise
        except Refusal as refusal:
            return refusal

    verbs = {change.name: change.verb for change in changes if change.kind == "rule"}
    lists = await _lists_after(db, file)
    for name, rule in (file.rules.stored | file.rules.rules).items():
        stored = file.rules.stored.get(name)
        before = saved_condition(stored.condition, secret).expression if stored else None
        after = saved_condition(rule.condition, secret).expression
        unsaved: dict[c.Expression, c.Expression] = {
            test: _spelled_out(test, lists[test.name], file.lists.texts.get(test.name, []))
            for test in c.lists_in(after)
            if test.name in lists
        }
        if verbs.get(name) is Verb.DELETE:
            yield Comparison(name, await run(before), None)
        elif name in verbs or unsaved:
            after = c.rewritten(after, unsaved)
            yield Comparison(name, await run(None if before == after else before), await run(after))


@despite_moves
async def _lists_after(db: Database, file: RulesFile) -> dict[str, list[KeptItem]]:
    """The items that each changed list would have."""
    async with db.snapshot() as connection:
        return {
            name: [*(file.lists.items[name] or {}).values(), *await expiring_items(connection, name)]
            for name in file.lists.edits
        }


def _spelled_out(test: c.InList, items: list[KeptItem], written: list[str]) -> c.Expression:
    """A test of a list that is not saved yet, which the database therefore can't look up."""
    if test.value == c.IP:
        return c.InRanges(c.IP, frozenset(item.addresses for item in items if item.addresses))
    texts = {text for item in items for text in (item.key, fold(item.value))} | set(map(fold, written))
    if test.value == c.COUNTRY:
        codes = (item.number_key or "" for item in items)
        texts |= {
            fold(code.removeprefix(COUNTRY_PREFIX)) for code in codes if code.startswith(COUNTRY_PREFIX)
        }
    return c.Among(test.value, frozenset(texts))
