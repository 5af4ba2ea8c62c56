"""Reads monitors and incidents, and runs what must be computed of them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import NamedTuple, TypeVar

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.tables import incidents as stored
from swipewatch.db.tables.monitors import current_monitors
from swipewatch.detect.subprocess import apart_if_large
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.events import Stream
from swipewatch.domain.filter import Filter
from swipewatch.domain.monitors import Cause, ChartPoint, Incident, Monitor, Watch
from swipewatch.domain.problems import Problem, Refusal, about
from swipewatch.domain.time import Span, format_duration, to_instant
from swipewatch.monitors import evaluation, explaining, saving
from swipewatch.resolvers.activity import Activity
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import Page, Time, Whole, cursor_time, page_size, read_cursor, read_seq
from swipewatch.resolvers.payloads import refusals_in
from swipewatch.resolvers.runtime import Runtime
from swipewatch.resolvers.subscriptions import EventSource

T = TypeVar("T")


class MonitorPayload(NamedTuple):
    monitor: Monitor | None = None
    errors: Sequence[Problem] = ()


@dataclass(slots=True)
class IncidentPage(Page[Incident]):
    selection: stored.Selection
    live_cursor: str


@refusals_in(MonitorPayload)
async def save(
    context: Context, name: str, read: Callable[[], Awaitable[Watch]], version: int | None
) -> MonitorPayload:
    """The definition is read here, so that a mistake in it is among the payload's errors."""
    definition = (await read()).definition
    return MonitorPayload(
        await saving.save_monitor(context.runtime.db, context.caller.name, name, definition, version=version)
    )


@refusals_in(MonitorPayload)
async def delete(context: Context, name: str, version: int | None) -> MonitorPayload:
    return MonitorPayload(
        await saving.delete_monitor(context.runtime.db, context.caller.name, name.strip(), version)
    )


async def monitors(context: Context) -> list[Monitor]:
    async with context.runtime.db.connection() as connection:
        return await current_monitors(connection)


async def open_count(context: Context, monitor: Monitor) -> int:
    return await context.runtime.batch_loader.load(stored.fetch_open_counts, None, monitor.id)


async def incident(context: Context, id: str) -> Incident | None:
    async with context.runtime.db.connection() as connection:
        return await stored.find(connection, read_seq(id.strip()) or 0)


@despite_moves
async def incidents(
    context: Context, monitor: str | None, open: bool | None, first: int, after: str | None
) -> IncidentPage:
    selection, limit = stored.Selection(monitor and monitor.strip(), open), page_size(first) + 1
    before = None if after is None else _read_place(after)
    async with context.runtime.db.snapshot() as connection:
        last = await stored.last_event(connection)
        found = await stored.page(connection, selection, before, limit)

    def place_of(incident: Incident) -> object:
        return incident.started_at, incident.id

    more, cursor = len(found) > first, last.cursor if last else "0"
    return IncidentPage(found[:first], more, after is not None, place_of, selection, cursor)


def _read_place(cursor: str) -> tuple[datetime, int]:
    time, id = read_cursor(cursor, tuple[Time, Whole])
    return cursor_time(time), id


async def total_count(context: Context, page: IncidentPage) -> int:
    return await stored.count(context.runtime.db, page.selection)


def follow(monitor: str | None, after: str | None) -> EventSource:
    find = partial(stored.events_between, monitor=monitor and monitor.strip())
    return EventSource(Stream.INCIDENTS, after, find)


async def backtest(
    context: Context, watch: Watch, start: datetime, end: datetime, skip: int, first: int | None
) -> list[Incident]:
    if skip < 0:
        raise Refusal("`skip` is 0 or more", field="skip")
    limit = None if first is None else page_size(first)
    with about("from"):
        start = to_instant(start)
    with about("to"):
        end = to_instant(end)
    if end <= start:
        raise Refusal("`to` must be after `from`", field="to")
    span = Span(start, min(end, context.now()))  # Every key would look silent in the future.
    if span.end - span.start > evaluation.LONGEST_BACKTEST:
        longest = format_duration(evaluation.LONGEST_BACKTEST)
        raise Refusal(f"a monitor's backtest may cover {longest}", code="LIMIT", field="from")
    found = await _computed(context, partial(evaluation.backtest, watch=watch, span=span))
    return found[skip:][:limit]


async def chart(context: Context, watch: Watch, of: Incident) -> list[ChartPoint]:
    return await _computed(context, partial(explaining.chart, watch=watch, incident=of, now=context.now()))


async def causes(context: Context, watch: Watch, of: Incident, by: Dimension, first: int) -> list[Cause]:
    saving.check_dimension(by)
    work = partial(explaining.causes, watch=watch, incident=of, by=by, first=page_size(first))
    return await _computed(context, work)


def activity(context: Context, watch: Watch, of: Incident) -> Activity:
    span = Span(of.started_at - of.definition.over, of.ended_at or context.now())
    filter = Filter(span, watch.of_key(of.key).tests)
    return Activity(filter, of.definition.time_zone, open_start=False, open_end=False)


async def _computed(context: Context, work: Callable[[Database], Awaitable[T]]) -> T:
    context.count_analysis()
    async with context.runtime.shared(_two_at_a_time):
        return await apart_if_large(context.runtime.db, work)


def _two_at_a_time(_: Runtime) -> asyncio.Semaphore:
    return asyncio.Semaphore(2)
