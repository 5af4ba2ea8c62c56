"""Saved lists, which conditions read as `lists.NAME`."""

from collections.abc import Sequence
from datetime import datetime

import strawberry

from swipewatch.domain import lists as domain
from swipewatch.resolvers import lists
from swipewatch.resolvers.paging import Page
from swipewatch.schema.fields import Info, Problem, described, serves
from swipewatch.schema.paging import Connection
from swipewatch.schema.scalars import Count

Saved = strawberry.Parent[domain.SavedList]


@strawberry.type
class ListItem:
    value: str = described("As it was sent. A card number is masked.")
    key: str = described("What `removeListItems` takes: the text in lower case, or a hash if it is masked.")
    added_at: datetime
    expires_at: datetime | None


@strawberry.type(description="Its items match in any letter case, and whatever the outer spaces.")
class List:
    name: str
    saved_at: datetime = described("When its items last changed.")
    saved_by: str = described("A key's name.")

    @serves(Count, "Expired items are not counted.")
    @staticmethod
    async def size(saved: Saved, info: Info) -> int:
        return await lists.size(info.context, saved.name)

    @serves(Connection[ListItem], "In order of key. `search` is an item's beginning, or a whole card number.")
    @staticmethod
    async def items(
        saved: Saved, info: Info, search: str | None = None, first: int = 50, after: str | None = None
    ) -> Page[domain.ListItem]:
        return await lists.items(info.context, saved.name, search or "", first, after)


@strawberry.type
class ListPayload:
    list_: List | None = strawberry.field(name="list")
    errors: list[Problem]


@strawberry.type
class Query:
    @serves(list[List], "By name.")
    async def lists(self, info: Info) -> Sequence[domain.SavedList]:
        return [*(await lists.lists(info.context)).values()]

    @serves(List | None)
    async def list(self, info: Info, name: str) -> domain.SavedList | None:
        return (await lists.lists(info.context)).get(name.strip())


@strawberry.type
class Mutation:
    @serves(ListPayload, "Creates the list, or replaces its items.")
    async def save_list(self, info: Info, name: str, items: list[str]) -> lists.ListPayload:
        return await lists.edit(info.context, "saveList", name, items)

    @serves(
        ListPayload, "They stop matching at `expiresAt`. An item that is there already takes the new expiry."
    )
    async def add_list_items(
        self, info: Info, name: str, items: list[str], expires_at: datetime | None = None
    ) -> lists.ListPayload:
        return await lists.edit(info.context, "addListItems", name, items, expires_at)

    @serves(ListPayload, "By what was sent, or by `ListItem.key`.")
    async def remove_list_items(self, info: Info, name: str, items: list[str]) -> lists.ListPayload:
        return await lists.edit(info.context, "removeListItems", name, items)

    @serves(ListPayload, "Refused while a rule reads it.")
    async def delete_list(self, info: Info, name: str) -> lists.ListPayload:
        return await lists.edit(info.context, "deleteList", name)
