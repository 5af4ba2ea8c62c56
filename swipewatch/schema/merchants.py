"""Merchants. A merchant's value is its name."""

import strawberry

from swipewatch.domain.dimensions import Dimension
from swipewatch.resolvers import entities
from swipewatch.schema.activity_field import activity_of, own_key
from swipewatch.schema.fields import Info, serves
from swipewatch.schema.filters import read_key


@strawberry.type
class Merchant:
    name = own_key(str)
    activity = activity_of(Dimension.MERCHANT)


@strawberry.type
class Query:
    @serves(Merchant | None, "Null if no transaction has this merchant.")
    async def merchant(self, info: Info, name: str) -> str | None:
        return await entities.existing(
            info.context, Dimension.MERCHANT, read_key(info.context, Dimension.MERCHANT, name)
        )
