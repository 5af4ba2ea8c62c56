"""Pages of transactions, from a position, not an offset: a deep page costs what the first does."""

from functools import lru_cache
from typing import NamedTuple

from swipewatch.db.cohorts import Cohort, Member
from swipewatch.db.cover import reading
from swipewatch.db.database import Connection, Database
from swipewatch.db.facets import READINGS, has_key
from swipewatch.db.filters import where
from swipewatch.db.lookups import as_transactions, column_list
from swipewatch.db.planner import key_names
from swipewatch.db.sql import Parameters
from swipewatch.domain.filter import CardHas, Dimension, Facet, Filter, In
from swipewatch.domain.ordering import Direction, Position, TransactionOrder
from swipewatch.domain.time import EARLIEST
from swipewatch.domain.transaction import Transaction

_TYPES = {
    TransactionOrder.OCCURRED_AT: "timestamptz",
    TransactionOrder.AMOUNT: "numeric",
    TransactionOrder.RISK_SCORE: "float8",
}
# Each has an index in time order, which is the best plan whatever the key.
_TIMELINES = {(Facet(dimension),) for dimension in (Dimension.MERCHANT, Dimension.CARD, Dimension.ACCOUNT)}
_FEW_MATCHES = 5_000


class PageQuery(NamedTuple):
    cohort: Cohort
    direction: Direction
    limit: int
    columns: frozenset[str] = frozenset()
    order: TransactionOrder = TransactionOrder.OCCURRED_AT
    after: Position | None = None


async def fetch_pages(db: Database, query: PageQuery, members: list[Member]) -> list[list[Transaction]]:
    if _is_timeline(query):
        async with db.connection() as connection:
            return await read_pages(connection, query, members)
    async with reading(db) as snapshot:
        # With no `from`, a list is of the transactions that are kept.
        if (start := query.cohort.shared.span.start) > EARLIEST:
            snapshot.require_rows(start)
        snapshot.require_cards(query.cohort.shared)
        return await read_pages(snapshot.connection, query, members)


async def read_pages(
    connection: Connection, query: PageQuery, members: list[Member]
) -> list[list[Transaction]]:
    if query.cohort.shared.card_filters():
        query = query._replace(
            cohort=query.cohort._replace(shared=await _name_cards(connection, query.cohort.shared))
        )
    if len(members) == 1 and not _is_timeline(query):
        # With its keys in plain sight, PostgreSQL can tell a rare one from a common one.
        p = Parameters()
        sql = _page_sql(query, where(query.cohort.covering(members), p), p)
        return [as_transactions(await connection.fetch(sql, *p.values))]
    sql, arguments = _pages_sql(query)
    pages: list[list[Transaction]] = [[] for _ in members]
    rows = await connection.fetch(sql, *arguments, *zip(*members, strict=True))
    for row, transaction in zip(rows, as_transactions(rows), strict=True):
        pages[row[0] - 1].append(transaction)
    return pages


def order_sql(order: TransactionOrder, direction: Direction) -> str:
    nulls = " NULLS LAST" if order is TransactionOrder.RISK_SCORE else ""
    return f"t.{order.column} {direction}{nulls}, t.seq {direction}"


def after_sql(order: TransactionOrder, direction: Direction, after: Position | None, p: Parameters) -> str:
    """The row comes after this position."""
    if after is None:
        return "true"
    column, beyond, seq = (
        f"t.{order.column}",
        "<" if direction is Direction.DESC else ">",
        p(after.seq, "bigint"),
    )
    if after.value is None:
        return f"{column} IS NULL AND t.seq {beyond} {seq}"
    value = p(after.value, _TYPES[order])
    # The first half says it again for TimescaleDB, which rules out no chunk by a comparison of rows.
    later = f"{column} {beyond}= {value} AND ({column}, t.seq) {beyond} ({value}, {seq})"
    return f"({later} OR {column} IS NULL)" if order is TransactionOrder.RISK_SCORE else later


async def _name_cards(connection: Connection, filter: Filter) -> Filter:
    """Where `cardHas` picks few cards, lists them. PostgreSQL would try one recent card after another."""
    tests = list(filter.tests)
    for index, test in enumerate(tests):
        if isinstance(test, CardHas):
            p = Parameters()
            sql = f"SELECT t.card FROM transactions AS t WHERE {where(test.filter, p)} LIMIT {_FEW_MATCHES}"
            if len(rows := await connection.fetch(sql, *p.values)) < _FEW_MATCHES:
                tests[index] = In(
                    Facet(Dimension.CARD), tuple({card for (card,) in rows if card is not None})
                )
    return Filter(filter.span, tuple(tests))


def _is_timeline(query: PageQuery) -> bool:
    return (
        query.cohort.pinned in _TIMELINES
        and query.order is TransactionOrder.OCCURRED_AT
        and query.cohort.shared == Filter()
    )


def _page_sql(query: PageQuery, matching: str, p: Parameters) -> str:
    columns = column_list(query.columns | {"seq", "occurred_at", query.order.column})
    return (
        f"SELECT {columns} FROM transactions AS t "
        f"WHERE {matching} AND {after_sql(query.order, query.direction, query.after, p)} "
        f"ORDER BY {order_sql(query.order, query.direction)} LIMIT {int(query.limit)}"
    )


@lru_cache(maxsize=256)
def _pages_sql(query: PageQuery) -> tuple[str, list[object]]:
    """A page for each member. The caller adds the last parameters: an array for each pinned facet."""
    p, pinned = Parameters(), query.cohort.pinned
    names = key_names(len(pinned))
    pins = [has_key(facet, f"member.{name}", p) for facet, name in zip(pinned, names, strict=True)]
    page = _page_sql(query, " AND ".join([where(query.cohort.shared, p), *pins]), p)
    arguments = list(p.values)
    # Behind a sub-select the arrays' length is hidden, so one plan serves a batch of any size.
    arrays = ", ".join(f"(SELECT {p(None, READINGS[facet.dimension].sql_type + '[]')})" for facet in pinned)
    members = f"unnest({arrays}) WITH ORDINALITY AS member({', '.join(names)}, place)"
    return f"SELECT member.place, page.* FROM {members}, LATERAL ({page}) AS page", arguments
