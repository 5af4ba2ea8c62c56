"""Reads cases, their timelines and a lead's figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from swipewatch.cases.actions import caseworkers as read_caseworkers
from swipewatch.cases.gathering import catch_up
from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.tables import alerts as stored_alerts
from swipewatch.db.tables import case_alerts, case_events, case_members, case_metrics
from swipewatch.db.tables import cases as stored
from swipewatch.db.tables import exemptions as stored_exemptions
from swipewatch.domain.cases import (
    Case,
    CaseAmount,
    CaseDimension,
    CaseEvent,
    CaseFilter,
    CaseGroup,
    CaseMetrics,
    CaseOrder,
    CasePriority,
    CaseState,
    Exemption,
)
from swipewatch.domain.events import EventType, Stream
from swipewatch.domain.filter import Filter
from swipewatch.domain.links import Holder
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rules import Alert
from swipewatch.domain.time import ALWAYS, Span
from swipewatch.domain.topics import Topic
from swipewatch.resolvers.alerts import AlertPage, seq_before
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import (
    Page,
    Text,
    Time,
    Whole,
    bad_cursor,
    cursor_time,
    number_after,
    page_size,
    read_cursor,
    read_seq,
)
from swipewatch.resolvers.subscriptions import EventSource


@dataclass(slots=True)
class CasePage(Page[Case]):
    filter: CaseFilter
    live_cursor: str


def case_id(id: str) -> int:
    """0, which no case has, for anything that is not a case's id."""
    return read_seq(id.strip()) or 0


async def _up_to_date(context: Context) -> None:
    """Every way into the cases starts here."""
    context.footprint.topics.add(Topic.CASES)
    context.now()  # Cases fall due and wake with no write, and a live query must notice.
    await context.runtime.batch_loader.load(_catch_up, None, None)


async def _catch_up(db: Database, _: None, __: list[None]) -> list[None]:
    await catch_up(db)
    return [None]


async def case(context: Context, id: str) -> Case | None:
    await _up_to_date(context)
    return await linked_case(context, case_id(id))


async def linked_case(context: Context, id: int | None) -> Case | None:
    found = await context.runtime.batch_loader.load(stored.fetch_cases, None, id) if id else None
    accounts = _visible_accounts(context)
    return found if found and (accounts is None or found.account in accounts) else None


def _visible_accounts(context: Context) -> frozenset[str] | None:
    """A case tells of all its account's alerts, so a scope has it only if it has all their transactions."""
    return frozenset() if context.scope and context.scope.span != ALWAYS else context.own_accounts


async def case_of(context: Context, alert: Alert) -> Case | None:
    await _up_to_date(context)
    id = await context.runtime.batch_loader.load(case_alerts.fetch_case_ids, None, alert.seq)
    return await linked_case(context, id)


@despite_moves
async def cases(
    context: Context, filter: CaseFilter, order: CaseOrder, first: int, after: str | None
) -> CasePage:
    if order is CaseOrder.LAST_CLOSED and filter.state is not CaseState.CLOSED:
        raise Refusal("only closed cases have this order: give `state: CLOSED`", field="orderBy")
    limit, place = page_size(first) + 1, None if after is None else _read_place(after, order)
    filter = filter._replace(accounts=_visible_accounts(context))
    await _up_to_date(context)
    async with context.runtime.db.snapshot() as connection:
        last = await case_events.last_event(connection)
        found = await stored.page(connection, filter, order, place, limit) if first else []

    def place_of(case: Case) -> object:
        return order, *stored.place_of(case, order)

    more = len(found) > first if first else await total_count(context, filter) > 0
    return CasePage(found[:first], more, after is not None, place_of, filter, last.cursor if last else "0")


def _read_place(cursor: str, order: CaseOrder) -> stored.Place:
    its_order, priority, time, id = read_cursor(cursor, tuple[CaseOrder, CasePriority, Time, Whole])
    if its_order is not order:
        raise bad_cursor()
    return priority, cursor_time(time), id


@despite_moves
async def total_count(context: Context, filter: CaseFilter) -> int:
    async with context.runtime.db.snapshot() as connection:
        return await stored.count(connection, filter)


async def alerts(context: Context, of: Case, first: int, after: str | None) -> AlertPage:
    query, load = (
        case_alerts.AlertsQuery(seq_before(after), page_size(first) + 1),
        context.runtime.batch_loader.load,
    )
    last, found = await load(case_alerts.fetch_alerts_of, query, of.id)
    selection = stored_alerts.AlertSelection(Filter(), None)
    counts = of.alert_count, of.open_alert_count
    return AlertPage(
        found[:first], len(found) > first, after is not None, lambda a: a.id, selection, last, counts
    )


async def members(context: Context, of: Case, first: int) -> list[Holder]:
    limit, load = page_size(first), context.runtime.batch_loader.load
    return await load(case_members.fetch_members, limit, of.id) if of.member_count else []


async def amounts(context: Context, of: Case, *, only_approved: bool) -> list[CaseAmount]:
    return await context.runtime.batch_loader.load(case_alerts.fetch_amounts, only_approved, of.id)


async def timeline(
    context: Context, of: Case, types: Sequence[EventType] | None, first: int, after: str | None
) -> Page[CaseEvent]:
    query = case_events.TimelineQuery(_case_types(types), number_after(after), page_size(first) + 1)
    found = await context.runtime.batch_loader.load(case_events.fetch_timelines, query, of.id)
    return Page.of(found, first, after, lambda event: [event.seq])


def follow(types: Sequence[EventType] | None, id: str | None, after: str | None) -> EventSource:
    number = None if id is None else case_id(id)
    find = partial(case_events.events_between, types=_case_types(types), case_id=number)
    return EventSource(Stream.CASES, after, find, () if id is None else [("case", str(number))])


def _case_types(types: Sequence[EventType] | None) -> tuple[EventType, ...] | None:
    if others := [each.name for each in types or () if each.stream is not Stream.CASES]:
        raise Refusal(f"{others[0]} is not an event of a case", field="types")
    return None if types is None else tuple(types)


@despite_moves
async def groups(context: Context, by: CaseDimension | None, closed: Span) -> list[CaseGroup]:
    await _up_to_date(context)
    async with context.runtime.db.snapshot() as connection:
        return await case_metrics.case_groups(connection, by, closed)


async def metrics(context: Context, closed: Span) -> CaseMetrics:
    return next((group.metrics for group in await groups(context, None, closed)), CaseMetrics())


async def caseworkers(context: Context) -> list[str]:
    async with context.runtime.db.connection() as connection:
        return await read_caseworkers(connection)


async def exemptions_of(context: Context, of: Case) -> list[Exemption]:
    return await context.runtime.batch_loader.load(stored_exemptions.fetch_of_cases, None, of.id)


async def exemptions(context: Context, rule: str | None, first: int, after: str | None) -> Page[Exemption]:
    place = None
    if after is not None:
        time, *rest = read_cursor(after, tuple[Time, Text, Text])
        place = cursor_time(time), rest[0], rest[1]
    await _up_to_date(context)
    found = await stored_exemptions.page(context.runtime.db, rule, place, page_size(first) + 1)
    return Page.of(found, first, after, lambda each: [each.expires_at, each.rule, each.card])
