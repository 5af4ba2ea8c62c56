"""Accounts. An account's value is its id."""

from typing import Any

import strawberry
from strawberry.scalars import JSON

from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.links import Holder
from swipewatch.domain.text import normalise
from swipewatch.resolvers import enrichment
from swipewatch.resolvers.paging import Page
from swipewatch.resolvers.recurring import RecurringSelection
from swipewatch.schema.activity_field import activity_of, own_key
from swipewatch.schema.fields import Info, serves
from swipewatch.schema.link_fields import linked_to, ring_around
from swipewatch.schema.paging import Connection
from swipewatch.schema.recurring import RecurringFilter, RecurringPayments, select

Id = strawberry.Parent[str]


@strawberry.type
class Account:
    id = own_key(strawberry.ID)
    activity = activity_of(Dimension.ACCOUNT)
    linked = linked_to(lambda id: Holder(account=id))
    ring = ring_around(lambda id: Holder(account=id))

    @serves(str | None, "Null until one is imported or saved.")
    @staticmethod
    async def name(id: Id, info: Info) -> str | None:
        return (await enrichment.account_details(info.context, id)).name

    @serves(JSON | None, "Whatever else was imported or saved with it.")
    @staticmethod
    async def attributes(id: Id, info: Info) -> dict[str, Any] | None:
        return (await enrichment.account_details(info.context, id)).attributes

    @serves(RecurringPayments)
    @staticmethod
    def recurring_payments(id: Id, info: Info, where: RecurringFilter | None = None) -> RecurringSelection:
        return select(info.context, where, id)


@strawberry.type
class Query:
    @serves(Account | None, "Null unless it has been saved, or has a transaction or a recurring payment.")
    async def account(self, info: Info, id: strawberry.ID) -> str | None:
        return await enrichment.account(info.context, normalise(id))

    @serves(
        Connection[Account],
        "In order of id. `search` keeps those whose name has each of its words, "
        "or beginnings of words, whatever their case, accents and apostrophes. An email finds the "
        "accounts that have it among their attributes, or on a transaction.",
    )
    async def accounts(
        self, info: Info, search: str | None = None, first: int = 50, after: str | None = None
    ) -> Page[str]:
        return await enrichment.accounts(info.context, search, first, after)
