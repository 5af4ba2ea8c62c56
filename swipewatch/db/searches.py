"""One page of the transactions that match any filter.

A page in time order is found either by walking back until it is full, or by fetching every match and
sorting. PostgreSQL chooses by an estimate, and where that is wrong reads the whole table: two common terms
may never meet, and all rare words look alike. So this walks a little, and what that finds says how long a
stretch of time to fetch the matches of.
"""

from math import inf, sqrt

from swipewatch.db.database import Connection
from swipewatch.db.facets import TIMELINES
from swipewatch.db.filters import where
from swipewatch.db.lookups import COLUMNS, as_transactions
from swipewatch.db.page_sql import PageQuery, after_sql, page_sql
from swipewatch.db.sql import Parameters
from swipewatch.domain.filter import CardHas, Dimension, Facet, Filter, In, Test
from swipewatch.domain.ordering import Direction, TransactionOrder
from swipewatch.domain.time import EARLIEST, LATEST, MICROSECOND, Span
from swipewatch.domain.transaction import Transaction

_WALK_ROWS = 2_000
_FURTHER_WALK = 24  # Up to this many times as far, walking on is the quicker way.
# The most by which each stretch outgrows the last. After these, it is the whole range.
_GROWTHS = (128, 8, 8, 8, 8)
_FEW_CARDS = 5_000


async def search(connection: Connection, query: PageQuery, filter: Filter) -> list[Transaction]:
    filter = Filter(filter.span, tuple([await _with_cards_listed(connection, test) for test in filter.tests]))
    if query.order is not TransactionOrder.OCCURRED_AT or _has_an_index_in_order(filter):
        p = Parameters()
        return as_transactions(await connection.fetch(page_sql(query, where(filter, p), p), *p.values))
    rows = _WALK_ROWS
    found = await _walk(connection, query, filter, rows)
    if len(found) < query.limit and (growth := _growth(query, found)) <= _FURTHER_WALK:
        rows = int(rows * growth)
        found = await _walk(connection, query, filter, rows)
    if len(found) == query.limit or not (pace := await _later_half_of_walk(connection, query, filter.span)):
        return found
    length = (pace.end - pace.start) * 2 * rows / _WALK_ROWS
    for most in _GROWTHS:
        length = min(length * min(most, _growth(query, found)), LATEST - EARLIEST)
        stretch = filter.span & (
            Span(start=pace.end - length)
            if query.direction is Direction.DESC
            else Span(end=pace.start + length)
        )
        found = await _fetch_and_sort(connection, query, Filter(stretch, filter.tests))
        if len(found) == query.limit or stretch == filter.span:
            return found
    return await _fetch_and_sort(connection, query, filter)


def _growth(query: PageQuery, found: list[Transaction]) -> float:
    """How many times as far to look for a full page, if those found so far were lucky finds."""
    expected = len(found) - sqrt(len(found))
    return 1.5 * query.limit / expected if expected else inf


def _has_an_index_in_order(filter: Filter) -> bool:
    match filter.tests:
        case [In(facet, [str()])]:
            return facet in TIMELINES
    return not filter.tests


async def _walk(connection: Connection, query: PageQuery, filter: Filter, rows: int) -> list[Transaction]:
    p = Parameters()
    first = page_sql(query._replace(limit=rows, columns=COLUMNS), where(Filter(filter.span), p), p)
    sql = page_sql(query, where(Filter(tests=filter.tests), p), p, f"({first})")
    return as_transactions(await connection.fetch(sql, *p.values))


async def _later_half_of_walk(connection: Connection, query: PageQuery, span: Span) -> Span | None:
    """The pace of the traffic, which a few stray dates would spoil. None if the first walk saw every row."""
    p, half = Parameters(), _WALK_ROWS // 2
    times = page_sql(query._replace(limit=half, columns=frozenset()), where(Filter(span), p), p)
    sql = f"SELECT min(occurred_at), max(occurred_at), count(*) FROM ({times} OFFSET {half}) AS t"
    ((first, last, count),) = await connection.fetch(sql, *p.values)
    return Span(first, last + MICROSECOND) if count == half else None


async def _fetch_and_sort(connection: Connection, query: PageQuery, filter: Filter) -> list[Transaction]:
    p = Parameters()
    # OFFSET hides the order from the inner query, which then takes the cheapest way to every match.
    later = after_sql(query.order, query.direction, query.after, p)
    matches = f"(SELECT * FROM transactions AS t WHERE {where(filter, p)} AND {later} OFFSET 0)"
    return as_transactions(await connection.fetch(page_sql(query, "true", p, matches), *p.values))


async def _with_cards_listed(connection: Connection, test: Test) -> Test:
    """A `cardHas` that picks few cards, as a list of them, whose index PostgreSQL then sees."""
    if not isinstance(test, CardHas):
        return test
    p = Parameters()
    sql = f"SELECT t.card FROM transactions AS t WHERE {where(test.filter, p)} LIMIT {_FEW_CARDS}"
    cards = [card for (card,) in await connection.fetch(sql, *p.values)]
    return In(Facet(Dimension.CARD), tuple(set(filter(None, cards)))) if len(cards) < _FEW_CARDS else test
