"""Metrics over time."""

from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

from swipewatch.db.connection.database import Database
from swipewatch.db.reports.cover import reading
from swipewatch.db.reports.filter_batches import FilterBatch, Member
from swipewatch.db.reports.metrics import measure
from swipewatch.db.reports.page_sql import PageQuery
from swipewatch.db.reports.pages import read_pages
from swipewatch.db.reports.planner import facts, key_names
from swipewatch.db.sql import Parameters
from swipewatch.domain.calendar import Grain, edges
from swipewatch.domain.metrics import Point
from swipewatch.domain.ordering import Direction
from swipewatch.domain.time import EARLIEST, LATEST, MICROSECOND, Span


class SeriesQuery(NamedTuple):
    batch: FilterBatch
    grain: Grain
    zone: str
    rolling: timedelta | None
    wanted: frozenset[str]


class ExtentQuery(NamedTuple):
    batch: FilterBatch
    grain: Grain
    zone: str
    open_start: bool
    open_end: bool


async def fetch_extents(db: Database, query: ExtentQuery, members: list[Member]) -> list[Span]:
    """Each member's time range, with an open end stopped at its first or last match."""
    batch, (start, end) = query.batch, query.batch.shared.span
    starts, ends = dict.fromkeys(members, start), dict.fromkeys(members, end)
    async with reading(db) as snapshot:
        if query.open_start:
            oldest = await read_pages(
                snapshot.connection, PageQuery(batch, Direction.ASC, 1), members, snapshot.limits
            )
            starts = {
                m: page[0].occurred_at if page else LATEST for m, page in zip(members, oldest, strict=True)
            }
        if query.open_end:
            newest = await read_pages(
                snapshot.connection, PageQuery(batch, Direction.DESC, 1), members, snapshot.limits
            )
            ends = {
                m: page[0].occurred_at + MICROSECOND if page else EARLIEST
                for m, page in zip(members, newest, strict=True)
            }
        # Behind retention only the rollups remember a match, and its bucket's start must stand for it.
        dropped = Span(start, min(end, snapshot.kept_from))
        if not (dropped & snapshot.stored).empty:
            p, names = Parameters(), key_names(len(batch.pinned))
            if query.grain in (Grain.MINUTE, Grain.HOUR):
                snapshot.require_rows(start)
            cuts = edges(dropped & snapshot.stored, query.grain, query.zone)
            source = facts(snapshot, p, batch.covering(members, dropped), batch.pinned, (), cuts)
            sql = (
                "SELECT "
                f"{', '.join([*names, 'min(occurred_at)', 'max(occurred_at)'])} FROM ({source}) AS facts "
                f"GROUP BY {', '.join(names) or '()'} HAVING count(*) > 0"
            )
            for *key, first, last in await snapshot.connection.fetch(sql, *p.values):
                if (member := tuple(key)) in starts:
                    starts[member] = min(starts[member], first)
                    ends[member] = max(ends[member], last + MICROSECOND)
    return [Span(starts[member], ends[member]) for member in members]


async def fetch_series(
    db: Database, query: SeriesQuery, asked: list[tuple[Member, Span]]
) -> list[list[Point]]:
    """A point for every bucket that each member's extent touches."""
    points = {extent: list(pairwise(edges(extent, query.grain, query.zone))) for _, extent in asked}
    windows = {
        extent: [(end - query.rolling if query.rolling else start, end) for start, end in bounds]
        for extent, bounds in points.items()
    }
    cuts = sorted({cut for each in windows.values() for window in each for cut in window})
    start, end = query.batch.shared.span
    span = Span(cuts[0] if query.rolling else max(start, cuts[0]), min(end, cuts[-1]))
    filter = query.batch.covering([member for member, _ in asked], span)
    async with reading(db) as snapshot:
        cells = await measure(
            snapshot, filter, query.batch.pinned, query.wanted, cuts, overlapping=bool(query.rolling)
        )
    cell_at = {cut: index for index, cut in enumerate(cuts, start=1)}
    runs = {
        extent: [(cell_at[start], cell_at[end]) for start, end in each] for extent, each in windows.items()
    }
    return [
        [
            Point(*bounds, metrics)
            for bounds, metrics in zip(points[extent], cells[member].over(runs[extent]), strict=True)
        ]
        for member, extent in asked
    ]
