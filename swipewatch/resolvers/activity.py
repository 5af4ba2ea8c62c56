"""Resolves `activity`: the metrics, series, groups and pages of a filtered set of transactions."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from swipewatch.db.reports.dimensions import facet
from swipewatch.db.reports.filter_batches import split
from swipewatch.db.reports.groups import GroupsQuery, fetch_groups
from swipewatch.db.reports.metrics import MetricsQuery, fetch_metrics_and_arrivals
from swipewatch.db.reports.page_sql import PageQuery
from swipewatch.db.reports.series import ExtentQuery, SeriesQuery, fetch_extents, fetch_series
from swipewatch.db.tables.rates import fetch_billing
from swipewatch.domain.amounts import billing_amount
from swipewatch.domain.calendar import LONGEST, Grain
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import AnyOf, Facet, Filter, In
from swipewatch.domain.metrics import Bound, Measure, Metrics, Point
from swipewatch.domain.money import to_amount
from swipewatch.domain.ordering import Direction, Position, TransactionOrder
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import ALWAYS, MAX_AHEAD, Span, to_instant
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import Transaction
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.filters import resolved
from swipewatch.resolvers.pages import load_page
from swipewatch.resolvers.paging import MAX_PAGE, Page, Time, Whole, bad_cursor, page_size, read_cursor

MAX_POINTS = 50_000
MAX_REQUEST_POINTS = 200_000
MAX_DIMENSIONS = 8


class _ByAmount(NamedTuple):
    order: Literal["AMOUNT"]
    amount: Decimal
    seq: Whole
    unconverted_in: Annotated[str, Meta(pattern="^[A-Z]{0,3}$")] = ""


_POSITIONS: dict[TransactionOrder, Any] = {
    TransactionOrder.OCCURRED_AT: tuple[Literal["OCCURRED_AT"], Time, Whole],
    TransactionOrder.AMOUNT: _ByAmount,
    TransactionOrder.RISK_SCORE: tuple[Literal["RISK_SCORE"], float | None, Whole],
}


@dataclass(slots=True)
class Activity:
    filter: Filter
    zone: str = "UTC"
    open_start: bool = True
    open_end: bool = True


class MetricsSnapshot(NamedTuple):
    metrics: Metrics
    as_of: str
    to: datetime | None


class Group(NamedTuple):
    key: tuple[str | None, ...]
    metrics: Metrics
    by: tuple[Facet, ...]
    within: Activity
    rank: int

    @property
    def activity(self) -> Activity:
        tests = (In(facet, (key,)) for facet, key in zip(self.by, self.key, strict=True))
        return replace(self.within, filter=self.within.filter.narrowed(*tests))

    def key_of(self, *dimensions: Dimension) -> str | None:
        return next(
            (key for facet, key in zip(self.by, self.key, strict=True) if facet.dimension in dimensions), None
        )


async def metrics(context: Context, activity: Activity, wanted: frozenset[str]) -> Metrics:
    return (await snapshot(context, activity, wanted)).metrics


async def snapshot(context: Context, activity: Activity, wanted: frozenset[str]) -> MetricsSnapshot:
    filters, filter_key = split(await _read(context, activity.filter))
    query = MetricsQuery(filters, wanted)
    measured, arrivals = await context.runtime.batch_loader.load(
        fetch_metrics_and_arrivals, query, filter_key
    )
    return MetricsSnapshot(measured, str(arrivals), None if activity.open_end else activity.filter.span.end)


async def series(
    context: Context, activity: Activity, grain: Grain, rolling: timedelta | None, wanted: frozenset[str]
) -> list[Point]:
    if rolling is not None and not rolling:
        raise Refusal("`rolling` must be longer than zero", field="rolling")
    filter = await resolved(context, activity.filter)
    if rolling and context.scope and context.scope.span != ALWAYS:
        # A rolling point reaches back past the start of its filter's span, but it can't get past a test.
        filter = filter.narrowed(AnyOf((Filter(context.scope.span),)))
    load, reach = context.runtime.batch_loader.load, filter.reach()
    context.footprint.spans.add(Span(reach.start - (rolling or timedelta()), reach.end))
    filters, filter_key = split(filter)
    extent = activity.filter.span
    if activity.open_start or activity.open_end:
        query = ExtentQuery(filters, grain, activity.zone, activity.open_start, activity.open_end)
        found = await load(fetch_extents, query, filter_key)
        if activity.open_end and found.end > datetime.now(UTC) + MAX_AHEAD:
            # Release 0.1.0 accepted any date, and one mistyped year would stretch the series by decades.
            credible = filter.span & Span(end=context.now() + MAX_AHEAD)
            filters_until_then = filters._replace(shared=Filter(credible, filters.shared.tests))
            found = await load(fetch_extents, query._replace(filters=filters_until_then), filter_key)
        # An end that the caller gave stands, even where a scope's range stops short of it.
        extent = Span(
            found.start if activity.open_start else extent.start,
            found.end if activity.open_end else extent.end,
        )
    if extent.empty:
        return []
    _count_points(context, (extent.end - extent.start) // LONGEST[grain])
    return await load(
        fetch_series, SeriesQuery(filters, grain, activity.zone, rolling, wanted), (filter_key, extent)
    )


async def groups(
    context: Context,
    activity: Activity,
    by: tuple[Facet, ...],
    order: Measure,
    direction: Direction,
    thresholds: tuple[Bound, ...],
    first: int,
    after: str | None,
    wanted: frozenset[str],
) -> Page[Group]:
    filters, filter_key = split(await _read(context, activity.filter))
    offset = 0 if after is None else read_cursor(after, tuple[Whole])[0]
    salt = context.order_salt
    query = GroupsQuery(filters, by, order, direction, thresholds, offset, page_size(first) + 1, wanted, salt)
    if query.compares_money:
        context.footprint.topics.add(Topic.ENRICHMENT)
        query = query._replace(billing=await context.runtime.batch_loader.load(fetch_billing, None, None))
    found = await context.runtime.batch_loader.load(fetch_groups, query, filter_key)
    nodes = [Group(key, metrics, by, activity, rank) for rank, (key, metrics) in enumerate(found, offset + 1)]
    return Page.of(nodes, first, after, lambda group: [group.rank])


async def commonest(context: Context, of: Dimension, filter: Filter) -> list[str]:
    """The keys of a dimension among the matching transactions, the commonest first."""
    found = await groups(
        context,
        Activity(filter),
        by=(Facet(of),),
        order=Measure.COUNT,
        direction=Direction.DESC,
        thresholds=(),
        first=MAX_PAGE,
        after=None,
        wanted=frozenset({"count"}),
    )
    return [key for group in found.nodes if (key := group.key[0]) is not None]


async def transactions(
    context: Context,
    filter: Filter,
    order: TransactionOrder,
    direction: Direction,
    first: int,
    after: str | None,
    columns: frozenset[str],
) -> Page[Transaction]:
    filters, filter_key = split(await _read(context, filter))
    query = PageQuery(filters, direction, page_size(first) + 1, columns, order, read_position(after, order))
    found = await load_page(context, query, filter_key)
    return Page.of(found, first, after, lambda t: place_in(order, t, t.seq))


def place_in(order: TransactionOrder, t: Transaction, seq: int) -> object:
    """What the cursor of a transaction, or of its alert, holds."""
    if order is not TransactionOrder.AMOUNT:
        return order, getattr(t, order.column), seq
    return (order, t.amount, seq, t.currency) if t.unconverted else (order, billing_amount(t), seq)


def read_position(after: str | None, order: TransactionOrder) -> Position | None:
    if after is None:
        return None
    _, value, seq, *rest = read_cursor(after, _POSITIONS[order])
    try:
        if order is TransactionOrder.AMOUNT:
            value = to_amount(value)
        elif order is TransactionOrder.OCCURRED_AT:
            value = to_instant(value)
    except Refusal as refusal:
        raise bad_cursor() from refusal
    return Position(value, seq, *rest)


def facets(dimensions: list[Dimension], attribute: str | None, zone: str) -> tuple[Facet, ...]:
    if not 1 <= len(dimensions) <= MAX_DIMENSIONS:
        raise Refusal(f"`by` takes from 1 to {MAX_DIMENSIONS} dimensions", field="by")
    if Dimension.ATTRIBUTE in dimensions and attribute is None:
        raise Refusal("the dimension ATTRIBUTE needs `attribute`, the name to read", field="attribute")
    return tuple(facet(dimension, attribute, zone) for dimension in dimensions)


async def _read(context: Context, filter: Filter) -> Filter:
    """The resolved filter. The answer now depends on the days that it reaches."""
    filter = await resolved(context, filter)
    context.footprint.spans.add(filter.reach())
    return filter


def _count_points(context: Context, points: int) -> None:
    context.points += points
    advice = "take a coarser `every` or a shorter range"
    if points > MAX_POINTS:
        context.points -= points
        raise Refusal(
            f"a series of {points:,} points is over the limit of {MAX_POINTS:,}: {advice}", code="LIMIT"
        )
    if context.points > MAX_REQUEST_POINTS:
        raise Refusal(
            f"a request's series may have {MAX_REQUEST_POINTS:,} points in all: {advice}", code="LIMIT"
        )
