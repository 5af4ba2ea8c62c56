"""Fetches a page of transactions for each filter of a batch."""

from collections.abc import Sequence
from functools import lru_cache

from asyncpg import Record

from swipewatch.db.columnar.protocol import CopyUnavailable
from swipewatch.db.connection.database import Database
from swipewatch.db.lookups import as_transactions, transactions_at
from swipewatch.db.reports.costs import ManyRows
from swipewatch.db.reports.dimensions import DIMENSION_SQL, TIMELINES, has_key
from swipewatch.db.reports.engines import run_report
from swipewatch.db.reports.filter_batches import FilterKey
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.first_rows import from_first_rows
from swipewatch.db.reports.page_sql import PageQuery, order_sql, page_sql
from swipewatch.db.reports.planner import key_names
from swipewatch.db.reports.snapshots import Engine, Read, Snapshot
from swipewatch.db.sql import Parameters, lateral
from swipewatch.domain.filter import Compare
from swipewatch.domain.ordering import TransactionOrder
from swipewatch.domain.time import from_micros
from swipewatch.domain.transaction import Transaction


async def fetch_pages(
    db: Database, query: PageQuery, filter_keys: list[FilterKey], *, whole_range: bool = True
) -> list[list[Transaction]]:
    """With `whole_range`, it refuses a range of which retention has dropped a part."""

    async def report(engine: Engine) -> list[list[Transaction]]:
        if whole_range:
            engine.require_kept(query.filters.shared)
        if isinstance(engine, Snapshot):
            return await _from_postgresql(db, engine, query, filter_keys)
        return [await _from_copy(db, engine, query, filter_key) for filter_key in filter_keys]

    return await run_report(db, report, query.filters.shared)


async def _from_postgresql(
    db: Database, snapshot: Snapshot, query: PageQuery, filter_keys: list[FilterKey]
) -> list[list[Transaction]]:
    filter, p = query.filters.covering(filter_keys), Parameters()
    if not _has_an_index(query, len(filter_keys)):
        snapshot.will_read([Read(None, [filter.span], filter)])
    if len(filter_keys) == 1:
        try:
            return [as_transactions(await snapshot.fetch(page_sql(query, where(filter, p), p), p))]
        except ManyRows:
            if page := await from_first_rows(db, snapshot, query, filter):
                return [page]
            raise
    sql, arguments = _pages_sql(query)
    p.values = [*arguments, *zip(*filter_keys, strict=True)]
    return [page[: query.limit] for page in _pages(await snapshot.fetch(sql, p), filter_keys)]


async def _from_copy(
    db: Database, engine: Engine, query: PageQuery, filter_key: FilterKey
) -> list[Transaction]:
    """The copy says which rows are on the page, and PostgreSQL has all their columns."""
    p, by = engine.parameters(), query.order.columns
    page = page_sql(query._replace(columns=frozenset()), where(query.filters.covering([filter_key]), p), p)
    found = await engine.fetch(f"SELECT occurred_at, seq FROM ({page}) AS t", p)
    async with db.moment() as connection:
        places = [(from_micros(micros), seq) for micros, seq in found]
        rows = await transactions_at(connection, places, {*query.columns, *by})
    if len(rows) < len(places):
        raise CopyUnavailable("a row was deleted meanwhile")
    return rows


def _pages(rows: Sequence[Record], filter_keys: list[FilterKey]) -> list[list[Transaction]]:
    pages: list[list[Transaction]] = [[] for _ in filter_keys]
    for row, transaction in zip(rows, as_transactions(rows), strict=True):
        pages[row[0] - 1].append(transaction)
    return pages


def _has_an_index(query: PageQuery, filters: int) -> bool:
    """Whether PostgreSQL finds the pages with little more reading than they hold, or than their keys have."""
    shared, pinned = query.filters
    if filters > 1 and TIMELINES.intersection(pinned):
        return True
    # A test of arrival, as an export has, leaves out only the last few rows.
    tests = [test for test in shared.tests if not (isinstance(test, Compare) and test.column == "seq")]
    in_time_order = query.order is TransactionOrder.OCCURRED_AT
    return in_time_order and not tests and len(pinned) <= 1 and TIMELINES.issuperset(pinned)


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
    order = order_sql(query.order, query.direction)
    return f"SELECT asked.place, t.* FROM {asked}, {lateral(page)} AS t ORDER BY place, {order}", arguments
