"""The SQL of one page of transactions. Keyset pagination makes a deep page as cheap as the first."""

from typing import NamedTuple

from swipewatch.db.lookups import column_list
from swipewatch.db.reports.filter_batches import FilterBatch
from swipewatch.db.sql import Parameters
from swipewatch.domain.ordering import Direction, Position, TransactionOrder

_TYPES = {
    TransactionOrder.OCCURRED_AT: "timestamptz",
    TransactionOrder.AMOUNT: "numeric",
    TransactionOrder.RISK_SCORE: "float8",
}
_SIGNS = {Direction.DESC: "<", Direction.ASC: ">"}


class PageQuery(NamedTuple):
    filters: FilterBatch
    direction: Direction
    limit: int
    columns: frozenset[str] = frozenset()
    order: TransactionOrder = TransactionOrder.OCCURRED_AT
    after: Position | None = None


def page_sql(query: PageQuery, matching: str, p: Parameters, table: str = "transactions") -> str:
    order, direction, after, limit = query.order, query.direction, query.after, int(query.limit)
    columns = column_list(query.columns | {"seq", "occurred_at", order.column})
    rows = f"SELECT {columns} FROM {table} AS t WHERE {matching}"
    ordered = f"ORDER BY {order_sql(order, direction)} LIMIT {limit}"
    if order is not TransactionOrder.RISK_SCORE:
        return f"{rows} AND {after_sql(order, direction, after, p)} {ordered}"
    # Unscored rows come last in both directions, so scored and unscored rows need an index scan each.
    nulls = "LAST" if direction is Direction.DESC else "FIRST"
    as_indexed = f"ORDER BY t.risk_score {direction} NULLS {nulls}, t.seq {direction} LIMIT {limit}"
    if after and after.value is None:
        return f"{rows} AND {after_sql(order, direction, after, p)} {as_indexed}"
    scored = _beyond(order, direction, after, p) if after else "t.risk_score IS NOT NULL"
    unscored = f"t.risk_score IS NULL AND (SELECT count(*) FROM scored) < {limit}"
    return (
        f"WITH scored AS ({rows} AND {scored} {as_indexed}) "
        f"SELECT * FROM (TABLE scored UNION ALL ({rows} AND {unscored} {as_indexed})) AS t {ordered}"
    )


def order_sql(order: TransactionOrder, direction: Direction) -> str:
    nulls = " NULLS LAST" if order is TransactionOrder.RISK_SCORE else ""
    return f"t.{order.column} {direction}{nulls}, t.seq {direction}"


def after_sql(order: TransactionOrder, direction: Direction, after: Position | None, p: Parameters) -> str:
    """A condition that the row comes after this position."""
    if after is None:
        return "true"
    if after.value is None:
        return f"t.{order.column} IS NULL AND t.seq {_SIGNS[direction]} {p(after.seq, 'bigint')}"
    later = _beyond(order, direction, after, p)
    return f"({later} OR t.risk_score IS NULL)" if order is TransactionOrder.RISK_SCORE else later


def _beyond(order: TransactionOrder, direction: Direction, after: Position, p: Parameters) -> str:
    column, sign = f"t.{order.column}", _SIGNS[direction]
    value, seq = p(after.value, _TYPES[order]), p(after.seq, "bigint")
    # The first test is redundant, but TimescaleDB can't exclude chunks by a row comparison.
    return f"{column} {sign}= {value} AND ({column}, t.seq) {sign} ({value}, {seq})"
