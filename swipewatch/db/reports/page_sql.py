"""The SQL of one page of transactions. Keyset pagination makes a deep page as cheap as the first."""

from typing import NamedTuple

from swipewatch.db.lookups import column_list
from swipewatch.db.reports.filter_batches import FilterBatch
from swipewatch.db.sql import SQL_TYPES, Parameters
from swipewatch.domain.ordering import Direction, Position, TransactionOrder

_SIGNS = {Direction.DESC: "<", Direction.ASC: ">"}
_AMOUNT = "coalesce(t.billing_amount, t.amount)"
_UNCONVERTED_IN = "(CASE WHEN t.unconverted IS NULL THEN '' ELSE t.currency END)"


class PageQuery(NamedTuple):
    filters: FilterBatch
    direction: Direction
    limit: int
    columns: frozenset[str] = frozenset()
    order: TransactionOrder = TransactionOrder.OCCURRED_AT
    after: Position | None = None


def page_sql(query: PageQuery, matching: str, p: Parameters) -> str:
    order, direction = query.order, query.direction
    return f"""
        SELECT {column_list(query.columns | {"occurred_at", *order.columns})} FROM transactions AS t
        WHERE {matching} AND {after_sql(order, direction, query.after, p)}
        ORDER BY {order_sql(order, direction)} LIMIT {int(query.limit)}"""


def order_sql(order: TransactionOrder, direction: Direction) -> str:
    if order is TransactionOrder.AMOUNT:
        return f"{_UNCONVERTED_IN}, {_AMOUNT} {direction}, t.seq {direction}"
    nulls = " NULLS LAST" if order is TransactionOrder.RISK_SCORE else ""
    return f"t.{order.column} {direction}{nulls}, t.seq {direction}"


def after_sql(order: TransactionOrder, direction: Direction, after: Position | None, p: Parameters) -> str:
    """A condition that the row comes after this position."""
    if after is None:
        return "true"
    if after.value is None:
        return f"t.{order.column} IS NULL AND t.seq {_SIGNS[direction]} {p(after.seq, 'bigint')}"
    later = _beyond(order, direction, after, p)
    if order is TransactionOrder.AMOUNT:
        currency = p(after.unconverted_in, "text")
        return f"({_UNCONVERTED_IN} > {currency} OR ({_UNCONVERTED_IN} = {currency} AND {later}))"
    return f"({later} OR t.risk_score IS NULL)" if order is TransactionOrder.RISK_SCORE else later


def _beyond(order: TransactionOrder, direction: Direction, after: Position, p: Parameters) -> str:
    column, sign = _AMOUNT if order is TransactionOrder.AMOUNT else f"t.{order.column}", _SIGNS[direction]
    value, seq = p(after.value, SQL_TYPES[order.column]), p(after.seq, "bigint")
    # The first test is redundant, but TimescaleDB can't exclude chunks by a row comparison.
    return f"{column} {sign}= {value} AND ({column}, t.seq) {sign} ({value}, {seq})"
