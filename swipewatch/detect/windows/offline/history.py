"""Evaluates expressions for the stored rows that a filter picks, as they stood when each row arrived."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Sequence
from contextlib import aclosing
from datetime import datetime

import numpy as np

from swipewatch.db.connection.database import Database
from swipewatch.db.history.key_indexes import ALWAYS_INDEXED
from swipewatch.db.history.offline import PICKED, HistoryPage, read_pages, scope_of
from swipewatch.db.history.versions import ANSWERS
from swipewatch.db.reports.snapshots import Snapshot, reading
from swipewatch.detect.evaluation.column_table import ColumnTable, leaves
from swipewatch.detect.windows.functions import tallies_of
from swipewatch.detect.windows.labels import with_label_versions
from swipewatch.detect.windows.offline.spill import KeptPage, PageStore
from swipewatch.detect.windows.offline.sweep import sweep
from swipewatch.detect.windows.online.key_cache import cache_key
from swipewatch.domain.calendar import Grain, ceil
from swipewatch.domain.conditions import Expression, Kind, kind_of, reads_own
from swipewatch.domain.filter import Filter
from swipewatch.domain.problems import Refusal
from swipewatch.domain.tallies import (
    BY_ITSELF,
    BY_OTHERS,
    FIRST,
    FRAUD_KNOWN,
    FROM_SEQ,
    MAX_SHIFT,
    NEVER,
    OCCURRED,
    SEEN_FROM,
    SEEN_UNTIL,
    SEQ,
    TIME,
    TO_SEQ,
    VERSIONS,
    Column,
    Stamp,
    Tally,
)
from swipewatch.domain.time import MICROSECOND
from swipewatch.limits import Limits

_USUAL_BYTES = 64
# Each part of a condition takes a column, so conditions are evaluated this many rows at a time.
_BLOCK_ROWS = 10_000


async def scan(
    db: Database, expressions: Sequence[Expression], filter: Filter, *, exact: bool = True
) -> AsyncGenerator[ColumnTable, None]:
    """Yields tables with a column for each expression, oldest rows first.

    With `exact`, a window that reaches into history dropped by retention is refused, not cut short.
    """
    async with (
        reading(db) as snapshot,
        aclosing(scan_snapshot(snapshot, expressions, filter, exact=exact)) as tables,
    ):
        async for table in tables:
            yield table


async def scan_snapshot(
    snapshot: Snapshot,
    expressions: Sequence[Expression],
    filter: Filter,
    *,
    exact: bool = True,
    sample: Callable[[Column], Column] | None = None,
) -> AsyncGenerator[ColumnTable, None]:
    """`sample` takes some rows' `seq`s, and says which to judge. The others still count in windows."""
    tallies = {tally for node in expressions for tally in tallies_of(node)}
    reach = max((tally.reach for tally in tallies), default=0)
    scope = await scope_of(snapshot.connection, filter, _anchors(tallies), reach)
    if exact and reach:
        _require_history(snapshot, scope.span.start, reach)
    snapshot.require_kept(filter)
    columns = leaves([OCCURRED, *expressions], hashed=True) + [FRAUD_KNOWN] * any(
        t.fraud is not None for t in tallies
    )

    width = sum(1 if kind_of(leaf) is Kind.TRUTH and not isinstance(leaf, Stamp) else 8 for leaf in columns)
    own = any(reads_own(node, ANSWERS) for node in expressions)
    limits = snapshot.limits
    page_rows = _scaled(limits.history_page_rows, width)
    pages = read_pages(snapshot.connection, scope, columns, page_rows, own=own)
    if sample:
        pages = _sampled(pages, sample)
    slice_rows = _scaled(limits.history_slice_rows, width + 8 * len(tallies))

    working: asyncio.Future[ColumnTable] | None = None
    page_store, loop = (
        PageStore([*leaves(tallies, hashed=True), *VERSIONS], limits),
        asyncio.get_running_loop(),
    )
    try:
        async for older, fresh in _slices(_in_judged_order(pages), page_store, reach, slice_rows):
            done = await working if working else None
            # PostgreSQL reads the next pages while a thread works on these.
            working = loop.run_in_executor(None, _judge, older, fresh, tallies, expressions, limits)
            if done is not None:
                yield done
        if working:
            yield await working
    finally:
        if working:
            working.cancel()
        page_store.close()


def _require_history(snapshot: Snapshot, start: datetime, reach: int) -> None:
    if max(start, snapshot.stored.start) < snapshot.kept_from:
        whole = ceil(snapshot.kept_from + reach * MICROSECOND, Grain.DAY)
        raise Refusal(
            f"the windows need transactions from before {snapshot.kept_from:%F}, which retention has "
            f"dropped: start `from` {whole:%F}",
            code="BEHIND_RETENTION",
        )


def _scaled(rows: int, width: int) -> int:
    return max(1, rows * _USUAL_BYTES // max(_USUAL_BYTES, width))


async def _sampled(
    pages: AsyncIterator[HistoryPage], sample: Callable[[Column], Column]
) -> AsyncIterator[HistoryPage]:
    async for page in pages:
        page.rows.columns[PICKED] &= sample(page.rows.columns[SEQ])
        yield page


async def _in_judged_order(pages: AsyncIterator[HistoryPage]) -> AsyncIterator[ColumnTable]:
    """Re-sorts pages from occurrence time to judged time, which can move rows across a page's end."""
    held_back: list[ColumnTable] = []

    def split(page: HistoryPage) -> tuple[ColumnTable, ColumnTable]:
        table = ColumnTable.joined([*held_back, _versions(page)])
        time, seq = table.time, table.seq
        moved = (time != table[OCCURRED]).any()
        order = np.lexsort((seq, time)) if moved else np.arange(table.size)
        settled = time[order].searchsorted(page.rows.columns[OCCURRED][-1] - MAX_SHIFT // MICROSECOND)
        return table.take(order[:settled]), table.take(order[settled:])

    async for page in pages:
        ready, rest = await asyncio.to_thread(split, page)
        held_back = [rest]
        if ready.size:
            yield ready
    for table in held_back:
        yield table


async def _slices(
    tables: AsyncIterator[ColumnTable], page_store: PageStore, reach: int, most_fresh: int
) -> AsyncIterator[tuple[list[KeptPage], list[ColumnTable]]]:
    """Yields the older pages that windows can reach, with the next pages to judge."""
    older: list[KeptPage] = []
    fresh: list[ColumnTable] = []
    async for table in tables:
        if not fresh:
            page_store.forget(table.time[0] - reach)
            older = page_store.pages.copy()
        await asyncio.to_thread(page_store.add, table)
        if fresh or table[PICKED].any():
            fresh.append(table)
        if fresh and _size(fresh) >= min(_size(older), most_fresh):
            yield older, fresh
            fresh = []
    if fresh:
        yield older, fresh


def _size(pages: Sequence[ColumnTable | KeptPage]) -> int:
    return sum(page.size for page in pages)


def _anchors(tallies: Collection[Tally]) -> list[Expression] | None:
    keys = {cache_key(tally, ALWAYS_INDEXED).parts for tally in tallies}
    anchors: list[Expression] = [name for name in ALWAYS_INDEXED if (name,) in keys]
    return anchors if len(anchors) == len(keys) else None


def _versions(page: HistoryPage) -> ColumnTable:
    """Copies each row for each state and label that it has had. Only the first copy stays PICKED."""
    table = ColumnTable(page.rows.size, page.rows.columns.items())
    if page.earlier:
        table = _with_earlier_versions(table, ColumnTable(len(page.earlier[SEQ]), page.earlier.items()))
    if FRAUD_KNOWN in table:
        table, _ = with_label_versions(table, page.rows.label_changes)
        table[PICKED] = table[PICKED] & table[FIRST]
    return table


def _with_earlier_versions(table: ColumnTable, earlier: ColumnTable) -> ColumnTable:
    by_seq = table.seq.argsort()
    rows = by_seq[table.seq[by_seq].searchsorted(earlier.seq).clip(max=table.size - 1)]
    here = np.flatnonzero(table.seq[rows] == earlier.seq)
    rows = rows[here]
    table[FROM_SEQ] = table[SEEN_FROM] = np.zeros(table.size, np.int64)
    table[TO_SEQ] = table[SEEN_UNTIL] = np.full(table.size, NEVER)
    table[BY_ITSELF] = np.zeros(table.size, bool)
    changed = table.take(rows)
    changed.update(earlier.take(here))
    unchanged = np.setdiff1d(np.arange(table.size), rows[~changed[BY_ITSELF]])
    both = ColumnTable.joined([changed, table.take(unchanged)])
    order = both[SEEN_FROM], both[FROM_SEQ], ~both[BY_ITSELF], np.append(rows, unchanged)
    versions = both.take(np.lexsort(order))
    versions[PICKED] &= np.diff(versions.seq, prepend=0) != 0
    own = versions[BY_ITSELF]
    versions[BY_OTHERS] = np.isin(versions.seq, versions.seq[own]) & ~own
    return versions


def _judge(
    older: list[KeptPage],
    fresh: list[ColumnTable],
    tallies: Collection[Tally],
    expressions: Sequence[Expression],
    limits: Limits,
) -> ColumnTable:
    table = sweep(older, fresh, tallies, limits.distinct_share_rows)
    blocks = map(table.take, np.array_split(np.arange(table.size), table.size // _BLOCK_ROWS + 1))
    wanted = (TIME, OCCURRED, SEQ, *expressions)
    return ColumnTable.joined(
        [ColumnTable(block.size, ((node, block[node]) for node in wanted)) for block in blocks]
    )
