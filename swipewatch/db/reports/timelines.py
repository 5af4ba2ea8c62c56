"""Pages of one card, account or merchant in time order.

This is the commonest read, so many requests share one statement, each with its own time bounds and cursor.
"""

from datetime import datetime
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.lookups import as_transactions, column_list
from swipewatch.db.reports.dimensions import TIMELINES, has_key
from swipewatch.db.reports.filter_batches import FilterKey
from swipewatch.db.reports.page_sql import PageQuery, order_sql
from swipewatch.db.sql import Parameters, lateral
from swipewatch.domain.filter import Facet
from swipewatch.domain.ordering import Direction, TransactionOrder
from swipewatch.domain.time import EARLIEST
from swipewatch.domain.transaction import Transaction

_FEW_PAGES, _BATCH_ROWS = 3, 400


class Timeline(NamedTuple):
    facet: Facet
    direction: Direction
    limit: int
    columns: frozenset[str]

    @property
    def batch_size(self) -> int:
        """Long pages get several statements, so that reading one overlaps serialising another."""
        return max(_FEW_PAGES, _BATCH_ROWS // self.limit)


class Stretch(NamedTuple):
    key: str | None
    start: datetime
    end: datetime
    seq: int  # The page begins beyond this `seq` at whichever of the two times it begins at.


def as_timeline(query: PageQuery, filter_key: FilterKey) -> tuple[Timeline, Stretch] | None:
    (shared, pinned), after = query.filters, query.after
    if (
        query.order is not TransactionOrder.OCCURRED_AT
        or shared.tests
        or len(pinned) != 1
        or pinned[0] not in TIMELINES
    ):
        return None
    (start, end), seq = shared.span, 0
    if after and isinstance(after.value, datetime):
        if query.direction is Direction.DESC:
            end, seq = min((end, 0), (after.value, after.seq))
        else:
            start, seq = max((start, 0), (after.value, after.seq))
    return Timeline(pinned[0], query.direction, query.limit, query.columns), Stretch(
        filter_key[0], start, end, seq
    )


@despite_moves
async def fetch_timelines(
    db: Database, timeline: Timeline, stretches: list[Stretch]
) -> list[list[Transaction] | None]:
    """None for a stretch of which retention may have dropped a part."""
    async with db.moment() as connection:
        rows = await connection.fetch(_sql(timeline), *zip(*stretches, strict=True))
    pages: list[list[Transaction]] = [[] for _ in range(len(stretches) + 1)]
    for row, transaction in zip(rows, as_transactions(rows), strict=True):
        pages[row[0]].append(transaction)
    for page in pages if db.backend.has_shards else ():  # Each shard has given a page.
        page.sort(key=attrgetter("occurred_at", "seq"), reverse=timeline.direction is Direction.DESC)
        del page[timeline.limit :]
    if not pages[0]:
        return [*pages[1:]]
    kept_from = pages[0][0].occurred_at
    return [
        None if EARLIEST < each.start < kept_from or each.end <= kept_from else page
        for each, page in zip(stretches, pages[1:], strict=True)
    ]


@lru_cache(maxsize=256)
def _sql(timeline: Timeline) -> str:
    """Each row begins with its stretch's number.

    If retention has dropped any rows, number 0 says up to when.
    """
    facet, direction, limit, columns = timeline
    selected = column_list(columns | {"seq", "occurred_at"})
    kept_from = ", ".join("kept_from" if name == "t.occurred_at" else "NULL" for name in selected.split(", "))
    beyond = "< (asked.until, asked.seq)" if direction is Direction.DESC else "> (asked.since, asked.seq)"
    before = "<=" if direction is Direction.DESC else "<"
    page = lateral(f"""
        SELECT {selected} FROM transactions AS t
        WHERE {has_key(facet, "asked.key", Parameters())} AND (t.occurred_at, t.seq) {beyond}
            AND t.occurred_at >= asked.since AND t.occurred_at {before} asked.until
        ORDER BY {order_sql(TransactionOrder.OCCURRED_AT, direction)} LIMIT {int(limit)}""")
    # A sub-select hides each array's length from PostgreSQL, so one plan serves any batch size.
    return f"""
        SELECT asked.place, {selected} FROM unnest(
            (SELECT $1::text[]), (SELECT $2::timestamptz[]), (SELECT $3::timestamptz[]), (SELECT $4::bigint[])
        ) WITH ORDINALITY AS asked (key, since, until, seq, place), {page} AS t
        UNION ALL SELECT 0, {kept_from} FROM store WHERE earliest < kept_from"""
