"""Accounts. An account's value is its id."""

import strawberry

from swipewatch.domain.filter import Dimension
from swipewatch.resolvers import entities
from swipewatch.schema.fields import Info
from swipewatch.schema.scopes import activity_of, own_key


@strawberry.type
class Account:
    id = own_key(strawberry.ID)
    activity = activity_of(Dimension.ACCOUNT)


@strawberry.type
class Query:
    @strawberry.field(graphql_type=Account | None)
    async def account(self, info: Info, id: strawberry.ID) -> str | None:
        return await entities.existing(info.context, Dimension.ACCOUNT, id.strip())
