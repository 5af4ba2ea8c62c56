"""Recurring payments, such as subscriptions."""

from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

import strawberry

from swipewatch.domain import enrichment as domain
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.enrichment import RecurringDimension
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import EARLIEST, LATEST
from swipewatch.resolvers import recurring
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import Page
from swipewatch.schema.categories import Category
from swipewatch.schema.fields import Info, described, optional, serves
from swipewatch.schema.filters import read_key
from swipewatch.schema.merchants import Merchant
from swipewatch.schema.paging import Connection
from swipewatch.schema.scalars import Count

if TYPE_CHECKING:
    from swipewatch.schema.accounts import Account

LazyAccount = Annotated["Account", strawberry.lazy("swipewatch.schema.accounts")]
RecurringSelection = strawberry.Parent[recurring.RecurringSelection]

strawberry.enum(RecurringDimension)


@strawberry.input(description="Fields combine with AND; the values of a list with OR.")
class RecurringFilter:
    account: list[strawberry.ID] | None = None
    merchant: list[str] | None = None
    category: list[str] | None = None
    currency: list[str] | None = None
    active: bool | None = optional("True: it has started and not ended. False: it has ended.")
    at: datetime | None = optional("The time that `active` is about. Default: now.")


def select(
    context: Context, where: RecurringFilter | None, account: str | None = None
) -> recurring.RecurringSelection:
    where = where or RecurringFilter()
    keys = tuple(
        (dimension.lower(), tuple(read_key(context, dimension, value) for value in values))
        for dimension in (Dimension.ACCOUNT, Dimension.MERCHANT, Dimension.CATEGORY, Dimension.CURRENCY)
        if (values := getattr(where, dimension.lower())) is not None
    )
    if (accounts := context.own_accounts) is not None:
        keys += (("account", tuple(sorted(accounts))),)
    if where.active is None:
        if where.at:
            raise Refusal("`at` says when `active` holds: give both", field="at")
        return recurring.RecurringSelection(domain.RecurringFilter(keys), account)
    at = min(max(where.at, EARLIEST), LATEST) if where.at else context.now()
    return recurring.RecurringSelection(
        domain.RecurringFilter(keys, *((at, None) if where.active else (None, at))), account
    )


@strawberry.type
class RecurringPayment:
    id: strawberry.ID
    account: LazyAccount
    merchant: Merchant | None
    category: Category | None
    amount: Decimal = described("Of each payment.")
    currency: str
    start: datetime
    end: datetime | None = described("Exclusive. Null while it goes on.")


@strawberry.type(
    description="The payments of one currency that share the dimensions of `by`. The others are null."
)
class RecurringTotal:
    account: LazyAccount | None
    merchant: Merchant | None
    category: Category | None
    currency: str
    count: Count
    total: Decimal = described("One payment of each, added up.")


@strawberry.type(description="A selection of recurring payments.")
class RecurringPayments:
    @serves(Connection[RecurringPayment], "In order of id.")
    @staticmethod
    async def payments(
        selection: RecurringSelection, info: Info, first: int = 50, after: str | None = None
    ) -> Page[domain.RecurringPayment]:
        return await recurring.payments(info.context, selection, first, after)

    @serves(
        Connection[RecurringTotal],
        "By currency, then the largest first. With no `by`, one for each currency.",
    )
    @staticmethod
    async def totals(
        selection: RecurringSelection,
        info: Info,
        by: list[RecurringDimension] | None = None,
        first: int = 20,
        after: str | None = None,
    ) -> Page[domain.RecurringTotal]:
        return await recurring.totals(info.context, selection, by or (), first, after)


@strawberry.type
class Query:
    @serves(RecurringPayments)
    def recurring_payments(
        self, info: Info, where: RecurringFilter | None = None
    ) -> recurring.RecurringSelection:
        return select(info.context, where)


@strawberry.type
class Subscription:
    @serves(
        RecurringPayments, "The current answer, then a new one whenever it changes, at most once a second."
    )
    def recurring_payments(
        self, info: Info, where: RecurringFilter | None = None
    ) -> recurring.RecurringSelection:
        return select(info.context, where)
