"""The review queue."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import strawberry

from swipewatch.db.tables.alerts import AlertSelection
from swipewatch.domain import rules as domain
from swipewatch.domain.cases import Case as StoredCase
from swipewatch.domain.ordering import TransactionOrder
from swipewatch.domain.rules import AlertState
from swipewatch.resolvers import alerts, cases
from swipewatch.schema.adjustments import Adjustment
from swipewatch.schema.decisions import Decision
from swipewatch.schema.fields import Info, Problem, described, serves
from swipewatch.schema.filters import TransactionFilter, read_filter
from swipewatch.schema.paging import Edge, PageInfo
from swipewatch.schema.scalars import Count
from swipewatch.schema.transactions import Transaction

if TYPE_CHECKING:
    from swipewatch.schema.cases import Case

LazyCase = Annotated["Case", strawberry.lazy("swipewatch.schema.cases")]

strawberry.enum(AlertState, description="A label resolves an alert, and taking it back reopens the alert.")


@strawberry.type(
    description="One for each transaction or increment decided REVIEW or BLOCK, unless by silent rules alone."
)
class Alert:
    id: strawberry.ID
    cursor: str = described("For the subscription's `after`.")
    raised_at: datetime
    state: AlertState
    resolved_at: datetime | None = described("When it was resolved or dismissed.")
    resolved_by: str | None = described("The name of the key that resolved or dismissed it.")
    note: str | None = described("What was said with the label or the dismissal.")
    transaction: Transaction
    adjustment: Adjustment | None = described("The increment that raised it. Null if its transaction did.")
    decision: Decision = described("The increment's, or else the transaction's.")

    @serves(LazyCase | None, "Null if it was labelled or dismissed before it could join one.")
    @staticmethod
    async def case(alert: strawberry.Parent[domain.Alert], info: Info) -> StoredCase | None:
        return await cases.case_of(info.context, alert)


@strawberry.type
class AlertConnection:
    nodes: list[Alert]
    edges: list[Edge[Alert]]
    page_info: PageInfo
    live_cursor: str = described("Subscribe after this, and nothing falls between the list and the stream.")

    @serves(Count)
    @staticmethod
    async def total_count(page: strawberry.Parent[alerts.AlertPage], info: Info) -> int:
        return await alerts.total_count(info.context, page)

    @serves(Count, "How many `dismissAlerts` would close, with this `where` and `through: liveCursor`.")
    @staticmethod
    async def dismissable_count(page: strawberry.Parent[alerts.AlertPage], info: Info) -> int:
        return await alerts.dismissable_count(info.context, page)


@strawberry.type
class DismissalPayload:
    dismissed_count: Count
    errors: list[Problem]


@strawberry.type
class Query:
    @serves(Alert | None)
    async def alert(self, info: Info, id: strawberry.ID) -> domain.Alert | None:
        return await alerts.alert(info.context, id)

    @serves(AlertConnection, "By default, the last raised comes first. With `orderBy`, the greatest.")
    async def alerts(
        self,
        info: Info,
        where: TransactionFilter | None = None,
        state: AlertState | None = None,
        order_by: TransactionOrder | None = None,
        first: int = 50,
        after: str | None = None,
    ) -> alerts.AlertPage:
        selection = AlertSelection(await read_filter(where, info.context), state)
        return await alerts.alerts(info.context, selection, order_by, first, after)


@strawberry.type
class Mutation:
    @serves(
        DismissalPayload,
        "Closes the open alerts that match, and labels nothing: for a bad rule's flood. With `where.rule`, "
        "only those that these rules raised while live, and that no other live rule raised. With `through`, "
        "a `liveCursor` or an alert's `cursor`, none that was raised after it.",
    )
    async def dismiss_alerts(
        self, info: Info, where: TransactionFilter, note: str | None = None, through: str | None = None
    ) -> alerts.DismissalPayload:
        return await alerts.dismiss(info.context, await read_filter(where, info.context), note, through)
