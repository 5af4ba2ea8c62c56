"""Quick look-ups before a search, where PostgreSQL's estimate would send it down the wrong index.

A page in time order is found either by walking back until it is full, or by fetching every match and
sorting. Walking is right for a common term, and for a rare one reads the whole table.
"""

from swipewatch.db.database import Connection
from swipewatch.db.filters import where
from swipewatch.db.sql import Parameters
from swipewatch.domain.filter import CardHas, Compare, Dimension, Facet, Filter, In, Test

_FEW = 5_000
# A walk along one of these keys' own index is short, whatever else is asked.
_NARROW = (Dimension.CARD, Dimension.ACCOUNT, Dimension.MERCHANT, Dimension.BIN)


async def with_cards_listed(connection: Connection, filter: Filter) -> Filter:
    """The same filter, with a list of cards for each `cardHas` that picks few."""
    return Filter(filter.span, tuple([await _listed(connection, test) for test in filter.tests]))


async def has_rare_amounts(connection: Connection, filter: Filter) -> bool:
    """To the statistics, every range within the top 1% of amounts looks about as common as that 1%."""
    bounds = tuple(
        test
        for test in filter.tests
        if isinstance(test, Compare) and test.column == "amount" and test.operator != "="
    )
    if not bounds:
        return False
    p = Parameters()
    matches = f"SELECT FROM transactions AS t WHERE {where(Filter(tests=bounds), p)} ORDER BY t.amount"
    return not await connection.fetch(f"{matches} OFFSET {_FEW} LIMIT 1", *p.values)


def may_be_correlated(filter: Filter) -> bool:
    """PostgreSQL takes terms to be independent, but two common ones may never meet: a declined refund."""
    if any(isinstance(test, In) and test.facet.dimension in _NARROW for test in filter.tests):
        return False
    return len({test.column if isinstance(test, Compare) else test for test in filter.tests}) > 1


async def _listed(connection: Connection, test: Test) -> Test:
    if not isinstance(test, CardHas):
        return test
    p = Parameters()
    sql = f"SELECT t.card FROM transactions AS t WHERE {where(test.filter, p)} LIMIT {_FEW}"
    cards = [card for (card,) in await connection.fetch(sql, *p.values)]
    return In(Facet(Dimension.CARD), tuple(set(filter(None, cards)))) if len(cards) < _FEW else test
