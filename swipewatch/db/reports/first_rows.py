"""Fills a page in time order from the rows with which its range begins, if enough of those match.

For a common term that is quicker than asking the columnar copy.
"""

from swipewatch.db.connection.database import Database
from swipewatch.db.lookups import as_transactions
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.page_sql import PageQuery, after_sql, page_sql
from swipewatch.db.reports.snapshots import Snapshot
from swipewatch.db.sql import Parameters, in_each_shard
from swipewatch.domain.filter import Filter
from swipewatch.domain.ordering import Direction, TransactionOrder
from swipewatch.domain.time import MICROSECOND, Span
from swipewatch.domain.transaction import Transaction

# Testing this many times `few_report_rows` still takes less time than the copy does to catch up.
_CATCH_UP = 8
_SPARE = 2  # The second look is this many times as long as the first says that it needs to be.


async def from_first_rows(
    db: Database, snapshot: Snapshot, query: PageQuery, filter: Filter
) -> list[Transaction] | None:
    """It takes a short look, and under live traffic a longer one, if that promises to fill the page."""
    few = snapshot.limits.few_report_rows
    short, longest = few // 2, few * _CATCH_UP if snapshot.is_live else 0
    if query.order is not TransactionOrder.OCCURRED_AT or query.limit > short or filter.card_filters():
        return None
    page = await _among_first(short // db.shard_count, snapshot, query, filter)
    if 0 < len(page) < query.limit and (needed := short * query.limit // len(page)) < longest:
        page = await _among_first(min(longest, _SPARE * needed) // db.shard_count, snapshot, query, filter)
    return page if len(page) == query.limit else None


async def _among_first(rows: int, snapshot: Snapshot, query: PageQuery, filter: Filter) -> list[Transaction]:
    """It looks no further than this many rows of any shard."""
    p, span = Parameters(), filter.span
    ahead = f"{where(Filter(span), p)} AND {after_sql(query.order, query.direction, query.after, p)}"
    source = f"(SELECT * FROM transactions AS t WHERE {ahead}) AS t"
    edges = in_each_shard("*", source, f"ORDER BY occurred_at {query.direction} OFFSET {rows} LIMIT 1")
    for (edge,) in await snapshot.fetch(f"SELECT occurred_at FROM {edges}", p):
        span &= Span(end=edge) if query.direction is Direction.ASC else Span(start=edge + MICROSECOND)
    p = Parameters()
    return as_transactions(await snapshot.fetch(page_sql(query, where(Filter(span, filter.tests), p), p), p))
