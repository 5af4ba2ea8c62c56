"""Finds one page of the transactions that match an arbitrary filter.

PostgreSQL either walks the time index until the page is full, or fetches every match and sorts. It chooses by
an estimate, and a wrong one makes it read the whole table: two common terms may never occur together, and all
rare words look alike to it. So we walk a short stretch of time first, and use the matches found there to size
the next stretches.
"""

from collections.abc import Iterable
from math import inf, sqrt
from typing import NamedTuple

from swipewatch.db.connection.database import Connection
from swipewatch.db.lookups import as_transactions
from swipewatch.db.reports.dimensions import TIMELINES
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.page_sql import PageQuery, after_sql, page_sql
from swipewatch.db.sql import Parameters
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import CardHas, Compare, Facet, Filter, In, Not, Test, Words
from swipewatch.domain.ordering import Direction, TransactionOrder
from swipewatch.domain.time import ALWAYS, EARLIEST, LATEST, MICROSECOND, Span, subtract
from swipewatch.domain.transaction import Transaction

_FURTHEST_WALK = 17  # Up to this many times the first stretch, walking beats fetching and sorting.
# The most that each stretch may grow over the one before. After these, the rest of the range is read.
_GROWTHS = (256, 8, 8, 8, 8)
_COMMON = 20  # A word with this many matches in the first stretch is common.
_FEW_CARDS = 5_000
# PostgreSQL plans a test for one key of these well. LAST4 qualifies because its values are evenly spread.
_PLANNED_WELL = TIMELINES | {Facet(Dimension.LAST4)}


class _Density(NamedTuple):
    half: Span  # The time covered by the first stretch's far half, which stray dates affect least.
    stored: Span

    def stretch(self, reach: float, direction: Direction) -> Span:
        """The span, from the page's start, that should hold `reach` times the first stretch's rows."""
        length = self.half.end - self.half.start
        beyond = length * min(2 * reach - 2, (LATEST - EARLIEST) / length)
        if direction is Direction.DESC:
            start = self.half.start - beyond
            return Span(start=start) if start > self.stored.start else ALWAYS
        end = self.half.end + beyond
        return Span(end=end) if end < self.stored.end else ALWAYS


async def search(
    connection: Connection, query: PageQuery, filter: Filter, walk_rows: int
) -> list[Transaction]:
    span, tests = filter.span, [await _with_cards_listed(connection, test) for test in filter.tests]
    if _is_planned_well(query, tests) or not (density := await _density(connection, query, span, walk_rows)):
        return await _page(connection, query, span, tests)
    first = span & density.stretch(1, query.direction)
    for place, test in enumerate(tests):
        # The word index is slow for a common word, but PostgreSQL doesn't know which are common.
        if len(tests) > 1 and isinstance(test, Words):
            alone = await _page(connection, query._replace(limit=_COMMON), first, [_unindexed(test)])
            tests[place] = _unindexed(test) if len(alone) == _COMMON else test
    found: list[Transaction] = []
    reach, left, limits = 1.0, [span], iter(_GROWTHS)
    while left and len(found) < query.limit:
        stretch = left[0] & density.stretch(reach, query.direction)
        rest = query._replace(limit=query.limit - len(found))
        if reach <= _FURTHEST_WALK:
            found += await _page(connection, rest, stretch, map(_unindexed, tests))
        else:
            found += await _fetch_and_sort(connection, rest, stretch, tests)
        left, most = subtract(left, [stretch]), next(limits, None)
        reach = reach * min(most, _growth(query, found)) if most else inf
    return found


def _is_planned_well(query: PageQuery, tests: list[Test]) -> bool:
    # A bound on `seq` excludes only the newest few rows, so it doesn't affect the plan.
    tests = [test for test in tests if not (isinstance(test, Compare) and test.column == "seq")]
    match tests:
        case [In(facet, [str()])] if facet in _PLANNED_WELL:
            return True
    return query.order is not TransactionOrder.OCCURRED_AT or not tests


def _unindexed(test: Test) -> Test:
    """The same test, in a form that no index serves. `cardHas` must stay a join."""
    return test if isinstance(test, CardHas) else Not(Filter(tests=(Not(Filter(tests=(test,))),)))


def _growth(query: PageQuery, found: list[Transaction]) -> float:
    """How many times further to look to fill the page, allowing for luck in the matches so far."""
    expected = len(found) - sqrt(len(found)) / 2
    return 1.5 * query.limit / expected if expected else inf


async def _density(connection: Connection, query: PageQuery, span: Span, walk_rows: int) -> _Density | None:
    """Samples how densely rows lie in time. None if there are too few to fill a first stretch."""
    p, half = Parameters(), walk_rows // 2
    times = page_sql(query._replace(limit=half, columns=frozenset()), where(Filter(span), p), p)
    far = f"SELECT min(occurred_at), max(occurred_at), count(*) FROM ({times} OFFSET {half}) AS t"
    sql = f"SELECT far.*, earliest, latest FROM store, ({far}) AS far"
    ((first, last, count, earliest, latest),) = await connection.fetch(sql, *p.values)
    if count < half:
        return None
    return _Density(Span(first, last + MICROSECOND), Span(earliest, latest + MICROSECOND))


async def _page(
    connection: Connection, query: PageQuery, span: Span, tests: Iterable[Test]
) -> list[Transaction]:
    p = Parameters()
    sql = page_sql(query, where(Filter(span, tuple(tests)), p), p)
    return as_transactions(await connection.fetch(sql, *p.values))


async def _fetch_and_sort(
    connection: Connection, query: PageQuery, span: Span, tests: Iterable[Test]
) -> list[Transaction]:
    p = Parameters()
    matching = where(Filter(span, tuple(tests)), p)
    later = after_sql(query.order, query.direction, query.after, p)
    # OFFSET hides the order from the inner query, which then takes the cheapest way to every match.
    matches = f"(SELECT * FROM transactions AS t WHERE {matching} AND {later} OFFSET 0)"
    return as_transactions(
        await connection.fetch(page_sql(query._replace(after=None), "true", p, matches), *p.values)
    )


async def _with_cards_listed(connection: Connection, test: Test) -> Test:
    """Replaces a `cardHas` that matches few cards with a list of them, so the card index is used."""
    if not isinstance(test, CardHas):
        return test
    p = Parameters()
    sql = f"SELECT t.card FROM transactions AS t WHERE {where(test.filter, p)} LIMIT {_FEW_CARDS}"
    cards = [card for (card,) in await connection.fetch(sql, *p.values)]
    return In(Facet(Dimension.CARD), tuple(set(filter(None, cards)))) if len(cards) < _FEW_CARDS else test
