"""Pages of transactions, from a position, not an offset: a deep page costs what the first does."""

from functools import lru_cache
from typing import NamedTuple

from swipewatch.db.cohorts import Cohort, Member
from swipewatch.db.cover import reading
from swipewatch.db.database import Connection, Database
from swipewatch.db.facets import READINGS, has_key
from swipewatch.db.filters import where
from swipewatch.db.lookups import COLUMNS, as_transactions, column_list
from swipewatch.db.planner import key_names
from swipewatch.db.probes import has_rare_amounts, may_be_correlated, with_cards_listed
from swipewatch.db.sql import Parameters
from swipewatch.domain.filter import Dimension, Facet, Filter
from swipewatch.domain.ordering import Direction, Position, TransactionOrder
from swipewatch.domain.time import ALWAYS, EARLIEST
from swipewatch.domain.transaction import Transaction

_TYPES = {
    TransactionOrder.OCCURRED_AT: "timestamptz",
    TransactionOrder.AMOUNT: "numeric",
    TransactionOrder.RISK_SCORE: "float8",
}
# Each has an index in time order, which is the best plan whatever the key.
_TIMELINES = {(Facet(dimension),) for dimension in (Dimension.MERCHANT, Dimension.CARD, Dimension.ACCOUNT)}
_FEW_PAGES, _BATCH_ROWS = 3, 400
_WALK_ROWS = 200_000
_HOPEFUL_SHARE = 0.2  # A walk that finds this much of a page is worth going on with.


class PageQuery(NamedTuple):
    cohort: Cohort
    direction: Direction
    limit: int
    columns: frozenset[str] = frozenset()
    order: TransactionOrder = TransactionOrder.OCCURRED_AT
    after: Position | None = None

    @property
    def batch_size(self) -> int:
        """Long pages go in several statements, so that PostgreSQL reads one while we write out another."""
        return max(_FEW_PAGES, _BATCH_ROWS // self.limit) if _is_timeline(self) else _BATCH_ROWS


async def fetch_pages(db: Database, query: PageQuery, members: list[Member]) -> list[list[Transaction]]:
    if _is_timeline(query):
        async with db.connection() as connection:
            return await read_pages(connection, query, members)
    shared = query.cohort.shared
    # With no `from`, a list is of the transactions that are kept, so retention has nothing to refuse.
    if shared.span == ALWAYS and not shared.card_filters():
        async with db.snapshot() as connection:
            return await read_pages(connection, query, members)
    async with reading(db) as snapshot:
        if shared.span.start > EARLIEST or shared.span.end <= snapshot.kept_from:
            snapshot.require_rows(shared.span.start)
        snapshot.require_cards(shared)
        return await read_pages(snapshot.connection, query, members)


async def read_pages(
    connection: Connection, query: PageQuery, members: list[Member]
) -> list[list[Transaction]]:
    if len(members) == 1 and not _is_timeline(query):
        return [await _search(connection, query, query.cohort.covering(members))]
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
    column, seq = f"t.{order.column}", p(after.seq, "bigint")
    beyond = "<" if direction is Direction.DESC else ">"
    if after.value is None:
        return f"{column} IS NULL AND t.seq {beyond} {seq}"
    value = p(after.value, _TYPES[order])
    # The first half says it again for TimescaleDB, which rules out no chunk by a comparison of rows.
    later = f"{column} {beyond}= {value} AND ({column}, t.seq) {beyond} ({value}, {seq})"
    return f"({later} OR {column} IS NULL)" if order is TransactionOrder.RISK_SCORE else later


async def _search(connection: Connection, query: PageQuery, filter: Filter) -> list[Transaction]:
    """With its keys in plain sight, PostgreSQL can tell a rare one from a common one."""
    filter = await with_cards_listed(connection, filter)
    rare = query.order is not TransactionOrder.AMOUNT and await has_rare_amounts(connection, filter)
    if not rare and query.order is TransactionOrder.OCCURRED_AT and may_be_correlated(filter):
        found = await _walk(connection, query, filter)
        if len(found) == query.limit:
            return found
        rare = len(found) < _HOPEFUL_SHARE * query.limit
    p = Parameters()
    # OFFSET hides the order from the inner query, which then takes the cheapest way to every match.
    fence = "OFFSET 0" if rare else ""
    matches = f"(SELECT * FROM transactions AS t WHERE {where(filter, p)} {fence})"
    return as_transactions(await connection.fetch(_page_sql(query, "true", p, matches), *p.values))


async def _walk(connection: Connection, query: PageQuery, filter: Filter) -> list[Transaction]:
    """As much of the page as the first stretch of its time range holds."""
    p = Parameters()
    stretch = _page_sql(query._replace(limit=_WALK_ROWS, columns=COLUMNS), where(Filter(filter.span), p), p)
    sql = _page_sql(query, where(Filter(tests=filter.tests), p), p, f"({stretch})")
    return as_transactions(await connection.fetch(sql, *p.values))


def _is_timeline(query: PageQuery) -> bool:
    return (
        query.cohort.pinned in _TIMELINES
        and query.order is TransactionOrder.OCCURRED_AT
        and query.cohort.shared == Filter()
    )


def _page_sql(query: PageQuery, matching: str, p: Parameters, table: str = "transactions") -> str:
    columns = column_list(query.columns | {"seq", "occurred_at", query.order.column})
    return (
        f"SELECT {columns} FROM {table} AS t "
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
