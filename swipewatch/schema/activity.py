"""`Activity`: the one type that every report is composed from."""

from datetime import datetime, timedelta
from enum import Enum

import strawberry

from swipewatch.domain import calendar
from swipewatch.domain import metrics as computed
from swipewatch.domain import transaction as stored
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.metrics import Measure
from swipewatch.domain.ordering import Direction, TransactionOrder
from swipewatch.resolvers import activity as answer
from swipewatch.resolvers import entities
from swipewatch.resolvers.paging import Page
from swipewatch.schema.accounts import Account
from swipewatch.schema.activity_field import LazyActivity, read_activity
from swipewatch.schema.cards import Bin, Card, find_card
from swipewatch.schema.categories import Category
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.filters import FloatRange, TransactionFilter
from swipewatch.schema.lookahead import lookahead
from swipewatch.schema.merchants import Merchant
from swipewatch.schema.metrics import Metrics, Point, wanted
from swipewatch.schema.paging import Connection
from swipewatch.schema.transactions import Transaction, columns_for


@strawberry.enum(description="Weeks begin on Monday.")
class Grain(Enum):
    MINUTE = calendar.Grain.MINUTE
    HOUR = calendar.Grain.HOUR
    DAY = calendar.Grain.DAY
    WEEK = calendar.Grain.WEEK
    MONTH = calendar.Grain.MONTH
    YEAR = calendar.Grain.YEAR


_for_metrics = lookahead(wanted)
_below_metrics = lookahead(lambda selected: wanted(selected.below("metrics")))
_for_groups = lookahead(lambda selected: wanted(selected.nodes().below("metrics")))
_for_transactions = lookahead(lambda selected: columns_for(selected.nodes()))


@strawberry.input(description="Keeps the groups whose measure is in the range.")
class Threshold:
    measure: Measure
    range: FloatRange


def _link(graphql_type: object, *dimensions: Dimension) -> object:
    def resolve(group: strawberry.Parent[answer.Group]) -> str | None:
        return group.key_of(*dimensions)

    return strawberry.field(
        resolve, graphql_type=graphql_type, description="Set where `by` has that dimension."
    )


@strawberry.type
class Group:
    key: list[str | None] = described("One value for each dimension of `by`.")
    metrics: Metrics
    activity: LazyActivity = described("This group's transactions, to drill into.")
    merchant = _link(Merchant | None, Dimension.MERCHANT)
    account = _link(Account | None, Dimension.ACCOUNT)
    bin = _link(Bin | None, Dimension.BIN, Dimension.BIN8)
    category = _link(Category | None, Dimension.CATEGORY)

    @serves(Card | None, "Set where `by` has that dimension.")
    @staticmethod
    async def card(group: strawberry.Parent[answer.Group], info: Info) -> entities.Card | None:
        id = group.key_of(Dimension.CARD)
        return None if id is None else await find_card(info, id)


@strawberry.type(
    description="Totals, and what it takes to list or export the very transactions that they count, "
    "while more keep arriving."
)
class Snapshot:
    metrics: Metrics
    as_of: str = described(
        "Put it in the filter, to leave out what has arrived since. Labels and statuses are always today's."
    )
    to: datetime | None = described(
        "Where the range ended. Put it in the filter, so that `last` holds still."
    )


@strawberry.type(
    description="A set of transactions. Fields that can be refused are nullable, so that one refused panel "
    "doesn't blank a dashboard."
)
class Activity:
    @serves(Metrics)
    @staticmethod
    async def metrics(of: strawberry.Parent[answer.Activity], info: Info) -> computed.Metrics:
        return await answer.metrics(info.context, of, _for_metrics(info))

    @serves(Snapshot)
    @staticmethod
    async def snapshot(of: strawberry.Parent[answer.Activity], info: Info) -> answer.MetricsSnapshot:
        return await answer.snapshot(info.context, of, _below_metrics(info))

    @serves(
        list[Point] | None,
        "A point for every bucket of the filter's time range, empty ones too, oldest first. An open "
        "end of the range stops at the first or last match. A point at the "
        "edge keeps its bucket's bounds and "
        "counts only what matches. With `rolling`, a point's metrics cover that span up to the point's end, "
        "even where it reaches back before `from`.",
    )
    @staticmethod
    async def series(
        of: strawberry.Parent[answer.Activity], info: Info, every: Grain, rolling: timedelta | None = None
    ) -> list[computed.Point]:
        return await answer.series(info.context, of, every.value, rolling, _below_metrics(info))

    @serves(
        Connection[Group] | None,
        "A null measure comes last. Ties go by key: text by code point, hours and bands by number, "
        "null (a missing value) last.",
    )
    @staticmethod
    async def groups(
        of: strawberry.Parent[answer.Activity],
        info: Info,
        by: list[Dimension],
        attribute: str | None = None,
        order_by: Measure = Measure.COUNT,
        direction: Direction = Direction.DESC,
        having: list[Threshold] | None = None,
        first: int = 20,
        after: str | None = None,
    ) -> Page[answer.Group]:
        facets = answer.facets(by, attribute, of.zone)
        bounds = tuple(
            computed.Bound(each.measure, *bound) for each in having or () for bound in each.range.bounds()
        )
        return await answer.groups(
            info.context, of, facets, order_by, direction, bounds, first, after, _for_groups(info)
        )

    @serves(Connection[Transaction] | None)
    @staticmethod
    async def transactions(
        of: strawberry.Parent[answer.Activity],
        info: Info,
        order_by: TransactionOrder = TransactionOrder.OCCURRED_AT,
        direction: Direction = Direction.DESC,
        first: int = 50,
        after: str | None = None,
    ) -> Page[stored.Transaction]:
        columns = _for_transactions(info)
        return await answer.transactions(info.context, of.filter, order_by, direction, first, after, columns)


@strawberry.type
class Query:
    @serves(
        Activity,
        "The transactions that match, and all that can be computed from them. `timeZone` (IANA) "
        "sets where hours, days, weeks, months and years begin.",
    )
    def activity(
        self, info: Info, where: TransactionFilter | None = None, time_zone: str = "UTC"
    ) -> answer.Activity:
        return read_activity(info.context, where, time_zone)
