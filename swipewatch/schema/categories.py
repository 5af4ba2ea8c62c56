"""Categories. A category's value is its id."""

import strawberry

from swipewatch.resolvers import enrichment
from swipewatch.resolvers.paging import Page
from swipewatch.schema.activity_field import own_key
from swipewatch.schema.fields import Info, serves
from swipewatch.schema.paging import Connection

Id = strawberry.Parent[str]


@strawberry.type(
    description="An id that is a merchant category code is described by the narrowest category that has it."
)
class Category:
    id = own_key(strawberry.ID)

    @serves(str | None, "Null until one is imported or saved.")
    @staticmethod
    async def name(id: Id, info: Info) -> str | None:
        return (await enrichment.category_details(info.context, id)).name

    @serves(str | None)
    @staticmethod
    async def description(id: Id, info: Info) -> str | None:
        return (await enrichment.category_details(info.context, id)).description

    @serves(list[str], "Merchant category codes, of four digits.")
    @staticmethod
    async def codes(id: Id, info: Info) -> list[str]:
        return (await enrichment.category_details(info.context, id)).codes or []


@strawberry.type
class Query:
    @serves(Connection[Category], "Those that have been imported or saved, in order of id.")
    async def categories(self, info: Info, first: int = 50, after: str | None = None) -> Page[str]:
        return await enrichment.categories(info.context, first, after)
