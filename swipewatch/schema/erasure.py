"""Erasing a person."""

import strawberry

from swipewatch.domain.text import normalise
from swipewatch.ingest import erasure
from swipewatch.schema.accounts import Account
from swipewatch.schema.fields import Info, Problem, described, serves
from swipewatch.schema.scalars import Count


@strawberry.type
class ErasurePayload:
    account: Account | None = described("What is left, under a random id. Null if it had no transactions.")
    transaction_count: Count
    changed_rules: list[str] = described(
        "The rules that named the account or a card of it, and no longer do."
    )
    changed_lists: list[str] = described("The lists that it, or a card of it, was taken off.")
    changed_monitors: list[str] = described("The monitors whose filters named the person, and no longer do.")
    errors: list[Problem]


@strawberry.type
class Mutation:
    @serves(
        ErasurePayload,
        "Removes the account's id, name, cards, devices, IP addresses, emails, notes, attributes and "
        "coordinates everywhere, and keeps every total. It can't be undone.",
    )
    async def erase_account(self, info: Info, id: strawberry.ID) -> erasure.Erasure:
        return await erasure.erase_account(info.context.runtime.db, normalise(id), info.context.caller.name)
