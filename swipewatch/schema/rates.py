"""The store's currency, and the rates into it."""

from datetime import datetime
from decimal import Decimal

import strawberry

from swipewatch.domain import rates as domain
from swipewatch.resolvers import payments
from swipewatch.resolvers.enrichment import Changed
from swipewatch.schema.enrichment import ChangePayload
from swipewatch.schema.fields import Info, described, serves

_FROM = "It holds from this instant until the next rate."
_RATE = "One unit, in the store's currency."


@strawberry.input
class RateInput:
    currency: str
    start: datetime = strawberry.field(name="from", description=_FROM)
    rate: Decimal = described(_RATE)


@strawberry.type
class Rate:
    currency: str
    start: datetime = strawberry.field(name="from", description=_FROM)
    rate: Decimal = described(_RATE)


@strawberry.type
class Query:
    @serves(str, "The currency of every billing amount.")
    async def store_currency(self, info: Info) -> str:
        return await payments.store_currency(info.context)

    @serves(bool, "Whether the store has rates, or has been sent a billing amount for another currency.")
    async def converts_currencies(self, info: Info) -> bool:
        return (await payments.billing(info.context)).converts

    @serves(list[Rate], "The rate of each currency at a time, by default now.")
    async def rates(self, info: Info, at: datetime | None = None) -> list[domain.Rate]:
        return await payments.rates_at(info.context, at)


@strawberry.type
class Mutation:
    @serves(
        ChangePayload,
        "Saves each rate, in place of any with the same `currency` and `from`. Stored transactions that "
        "lack a billing amount then get one. Those that have one keep it.",
    )
    async def save_rates(self, info: Info, rates: list[RateInput]) -> Changed:
        return await payments.save_rates(info.context, rates)
