"""Fetches metrics for each time bucket of a series."""

from datetime import timedelta
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.reports.engines import run_report
from swipewatch.db.reports.filter_batches import FilterBatch, FilterKey
from swipewatch.db.reports.metrics import fetch_cells
from swipewatch.db.reports.page_sql import PageQuery
from swipewatch.db.reports.pages import fetch_pages
from swipewatch.db.reports.planner import facts, key_names
from swipewatch.db.reports.snapshots import reading
from swipewatch.db.sql import Parameters
from swipewatch.domain.calendar import Grain, edges
from swipewatch.domain.metrics import Point
from swipewatch.domain.ordering import Direction
from swipewatch.domain.time import EARLIEST, LATEST, MICROSECOND, Span


class SeriesQuery(NamedTuple):
    filters: FilterBatch
    grain: Grain
    zone: str
    rolling: timedelta | None
    wanted: frozenset[str]


class ExtentQuery(NamedTuple):
    filters: FilterBatch
    grain: Grain
    zone: str
    open_start: bool
    open_end: bool


@despite_moves
async def fetch_extents(db: Database, query: ExtentQuery, filter_keys: list[FilterKey]) -> list[Span]:
    """Each filter's time range, with an open start or end replaced by its first or last match."""
    filters, (start, end) = query.filters, query.filters.shared.span
    starts, ends = dict.fromkeys(filter_keys, start), dict.fromkeys(filter_keys, end)
    if query.open_start:
        oldest = await fetch_pages(db, PageQuery(filters, Direction.ASC, 1), filter_keys, whole_range=False)
        starts = {
            key: page[0].occurred_at if page else LATEST
            for key, page in zip(filter_keys, oldest, strict=True)
        }
    if query.open_end:
        newest = await fetch_pages(db, PageQuery(filters, Direction.DESC, 1), filter_keys, whole_range=False)
        ends = {
            key: page[0].occurred_at + MICROSECOND if page else EARLIEST
            for key, page in zip(filter_keys, newest, strict=True)
        }
    async with reading(db) as snapshot:
        # Where retention has dropped the rows, a match is dated by the start of its rollup bucket.
        dropped = Span(start, min(end, snapshot.kept_from))
        if not (dropped & snapshot.stored).empty:
            p, names = Parameters(), key_names(len(filters.pinned))
            if query.grain in (Grain.MINUTE, Grain.HOUR):
                snapshot.require_rows(start)
            cuts = edges(dropped & snapshot.stored, query.grain, query.zone)
            source = facts(snapshot, p, filters.covering(filter_keys, dropped), filters.pinned, (), cuts)
            sql = (
                "SELECT "
                f"{', '.join([*names, 'min(occurred_at)', 'max(occurred_at)'])} FROM ({source}) AS facts "
                f"GROUP BY {', '.join(names) or '()'} HAVING count(*) > 0"
            )
            for *key, first, last in await snapshot.connection.fetch(sql, *p.values):
                if (filter_key := tuple(key)) in starts:
                    starts[filter_key] = min(starts[filter_key], first)
                    ends[filter_key] = max(ends[filter_key], last + MICROSECOND)
    return [Span(starts[filter_key], ends[filter_key]) for filter_key in filter_keys]


async def fetch_series(
    db: Database, query: SeriesQuery, asked: list[tuple[FilterKey, Span]]
) -> list[list[Point]]:
    """For each filter, a point for every bucket that its time range touches."""
    points = {extent: list(pairwise(edges(extent, query.grain, query.zone))) for _, extent in asked}
    windows = {
        extent: [(end - query.rolling if query.rolling else start, end) for start, end in bounds]
        for extent, bounds in points.items()
    }
    cuts = sorted({cut for each in windows.values() for window in each for cut in window})
    start, end = query.filters.shared.span
    span = Span(cuts[0] if query.rolling else max(start, cuts[0]), min(end, cuts[-1]))
    filter = query.filters.covering([filter_key for filter_key, _ in asked], span)
    report = partial(
        fetch_cells,
        filter=filter,
        keys=query.filters.pinned,
        wanted=query.wanted,
        cuts=cuts,
        overlapping=bool(query.rolling),
    )
    cells = await run_report(db, report, filter)
    cell_at = {cut: index for index, cut in enumerate(cuts, start=1)}
    runs = {
        extent: [(cell_at[start], cell_at[end]) for start, end in each] for extent, each in windows.items()
    }
    return [
        [
            Point(*bounds, metrics)
            for bounds, metrics in zip(points[extent], cells[filter_key].over(runs[extent]), strict=True)
        ]
        for filter_key, extent in asked
    ]
