"""Fetches a page of transactions for each filter of a batch."""

from functools import lru_cache

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.lookups import as_transactions
from swipewatch.db.reports.cover import reading
from swipewatch.db.reports.dimensions import DIMENSION_SQL, TIMELINES, has_key
from swipewatch.db.reports.filter_batches import FilterKey
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.page_sql import PageQuery, page_sql
from swipewatch.db.reports.planner import key_names
from swipewatch.db.reports.searches import search
from swipewatch.db.sql import Parameters
from swipewatch.domain.filter import Filter
from swipewatch.domain.ordering import TransactionOrder
from swipewatch.domain.time import ALWAYS
from swipewatch.domain.transaction import Transaction
from swipewatch.limits import Limits

_FEW_PAGES, _BATCH_ROWS = 3, 400
_EVERYTHING = Filter()


def batch_size(query: PageQuery) -> int:
    """How many filters share a statement. Long pages get several, so reading overlaps serialising."""
    return max(_FEW_PAGES, _BATCH_ROWS // query.limit) if _is_timeline(query) else _BATCH_ROWS


async def fetch_pages(
    db: Database, query: PageQuery, filter_keys: list[FilterKey]
) -> list[list[Transaction]]:
    if _is_timeline(query):
        async with db.connection() as connection:
            return await read_pages(connection, query, filter_keys, db.settings.limits)
    shared = query.filters.shared
    # With no `from`, a list is of the transactions that are kept, so retention has nothing to refuse.
    if shared.span == ALWAYS and not shared.card_filters():
        async with db.snapshot() as connection:
            return await read_pages(connection, query, filter_keys, db.settings.limits)
    async with reading(db) as snapshot:
        snapshot.require_kept(shared)
        return await read_pages(snapshot.connection, query, filter_keys, db.settings.limits)


async def read_pages(
    connection: Connection, query: PageQuery, filter_keys: list[FilterKey], limits: Limits
) -> list[list[Transaction]]:
    if len(filter_keys) == 1 and not _is_timeline(query):
        return [await search(connection, query, query.filters.covering(filter_keys), limits.search_walk_rows)]
    sql, arguments = _pages_sql(query)
    pages: list[list[Transaction]] = [[] for _ in filter_keys]
    rows = await connection.fetch(sql, *arguments, *zip(*filter_keys, strict=True))
    for row, transaction in zip(rows, as_transactions(rows), strict=True):
        pages[row[0] - 1].append(transaction)
    return pages


def _is_timeline(query: PageQuery) -> bool:
    shared, pinned = query.filters
    in_time_order = query.order is TransactionOrder.OCCURRED_AT
    return in_time_order and len(pinned) == 1 and pinned[0] in TIMELINES and shared == _EVERYTHING


@lru_cache(maxsize=256)
def _pages_sql(query: PageQuery) -> tuple[str, list[object]]:
    """SQL for a page for each filter. The caller appends an array parameter for each pinned facet."""
    p, pinned = Parameters(), query.filters.pinned
    names = key_names(len(pinned))
    pins = [has_key(facet, f"asked.{name}", p) for facet, name in zip(pinned, names, strict=True)]
    page = page_sql(query, " AND ".join([where(query.filters.shared, p), *pins]), p)
    arguments = list(p.values)
    # A sub-select hides each array's length from PostgreSQL, so one plan serves any batch size.
    arrays = ", ".join(
        f"(SELECT {p(None, DIMENSION_SQL[facet.dimension].sql_type + '[]')})" for facet in pinned
    )
    asked = f"unnest({arrays}) WITH ORDINALITY AS asked({', '.join(names)}, place)"
    return f"SELECT asked.place, page.* FROM {asked}, LATERAL ({page}) AS page", arguments
