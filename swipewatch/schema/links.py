"""Linked cards, and the ring that they form. `link_fields` has the fields that lead here."""

import strawberry

from swipewatch.domain import links as domain
from swipewatch.domain.links import Link
from swipewatch.resolvers import entities
from swipewatch.schema.accounts import Account
from swipewatch.schema.cards import Card, card_with_id
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.scalars import Count

Found = strawberry.Parent[domain.RingMember]

_FRAUD = "Its transactions that are labelled FRAUD, in or outside `where`."
_SHARED = "What joins it to the others, the nearest first."


@strawberry.type(description="An account, device, IP address or email that several cards have used.")
class SharedValue:
    via: Link
    value: str
    hops: int = described("The hop that goes through it: 1 if the search began at a card that has it.")
    holder_count: Count = described("The cards that have used it, and the accounts that have with no card.")


@strawberry.type
class LinkedCard:
    hops: int
    fraud_count: Count = described(_FRAUD)
    shared: list[SharedValue] = described(_SHARED)

    @serves(Card)
    @staticmethod
    async def card(member: Found, info: Info) -> entities.Card:
        return await card_with_id(info, member.holder.card or "")


@strawberry.type(description="A card, or else an account in place of its transactions that have no card.")
class RingMember:
    hops: int = described("0 for the card that the search began at, or for the account's own cards.")
    fraud_count: Count = described(_FRAUD)
    shared: list[SharedValue] = described(_SHARED)

    @serves(Card | None)
    @staticmethod
    async def card(member: Found, info: Info) -> entities.Card | None:
        return await card_with_id(info, member.holder.card) if member.holder.card else None

    @serves(Account | None)
    @staticmethod
    def account(member: Found) -> str | None:
        return member.holder.account


@strawberry.type
class Ring:
    members: list[RingMember] = described("The nearest first, and of those, the ones with the most fraud.")
    passed_over: list[SharedValue] = described("The values over `maxHolders`, the most shared first.")
    truncated: bool = described("More than `first` others are within `hops`.")
