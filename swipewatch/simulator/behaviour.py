"""What cardholders and thieves do in a day. Days are ordinals, and times are seconds from UTC midnight."""

from datetime import date
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from swipewatch.simulator.catalogue import ABROAD, CITIES, HOMES, HOURS, TRADE
from swipewatch.simulator.world import NATIONAL, NOWHERE, Floats, Ints, World, draw, shares

DAY = 86_400
BREACH_DAYS = 28  # How long one merchant leaks card numbers, before another does.
RESALE_DAYS = 3  # From a number's theft to its use.

_COLUMNS = {
    "second": pl.Float64,
    "card": pl.Int64,
    "merchant": pl.Int64,
    "city": pl.Int64,
    "amount": pl.Float64,
    "decline_rate": pl.Float64,
    "fraud": pl.Boolean,
    "recurring": pl.Boolean,
}
_RESALEABLE = ("electronics", "gifts", "jewelry", "travel")


def purchases(world: World, random: Generator, day: int, count: int) -> pl.DataFrame:
    card = draw(world.card_shares, random.random(count))
    city = world.whereabouts(card, day)
    # Most purchases are at one of the account's dozen favourite merchants.
    favourite = world.habit(world.account[card], random.integers(0, 12, count))
    taste = np.where(random.random(count) < 0.75, favourite, random.random(count))
    merchant = world.merchant_in(
        np.where((taste < 0.45) | (city == NOWHERE), NATIONAL, city), taste * 1000 % 1
    )
    offset = np.array([place.utc_offset for place in CITIES])[
        np.where(city == NOWHERE, world.home[card], city)
    ]
    hour = draw(shares(HOURS), random.random(count)) + random.random(count) - offset
    return _honest(world, random, day, hour % 24 * 3600, card, merchant)


def subscriptions(world: World, day: int, subscribers: int) -> pl.DataFrame:
    """The first cards each pay one merchant the same amount on the same day of every month."""
    card = np.arange(subscribers)
    card = card[card % 28 + 1 == date.fromordinal(day).day]
    sellers = world.online_merchants("entertainment", "utilities")[:12]
    merchant = sellers[(world.habit(card, 100) * len(sellers)).astype(np.int64)]
    amount = np.ceil(world.price[merchant]) - 0.01
    return _events(world.habit(card, 101) * DAY, card, merchant, NOWHERE, amount, 0.0, recurring=True)


def card_testing(world: World, random: Generator, count: int) -> pl.DataFrame:
    """A burst of tiny online payments, mostly declined, then a large one."""
    attack, second = _bursts(random, random.integers(6, 13, count), pause=15)
    last = np.diff(attack, append=count) > 0
    merchant = random.choice(world.online_merchants("entertainment", "shopping", "gifts"), len(attack))
    amount = np.where(last, random.uniform(200, 900, len(attack)), random.uniform(0.5, 3, len(attack)))
    card = _victims(world, random, count)[attack]
    return _events(second, card, merchant, NOWHERE, amount, np.where(last, 0.3, 0.65), fraud=True)


def takeovers(world: World, random: Generator, count: int) -> pl.DataFrame:
    """Someone who holds an account's password buys what can be resold, with each of its cards."""
    attack, second = _bursts(random, random.integers(3, 7, count), pause=240)
    account = world.account[_victims(world, random, count)][attack]
    card = random.integers(world.account.searchsorted(account), world.account.searchsorted(account + 1))
    return _spree(world, random, second, card, usual=600)


def cloned_cards(world: World, random: Generator, day: int, count: int) -> pl.DataFrame:
    """The holder pays where they are, and minutes later a copy of the card pays on another continent."""
    attack, second = _bursts(random, random.integers(2, 5, count), pause=300)
    card = _victims(world, random, count)[attack]
    first = np.diff(attack, prepend=-1) > 0
    here = world.whereabouts(card, day)
    abroad = len(HOMES) + random.integers(0, len(ABROAD), count)[attack]
    city = np.where(first, here.clip(0), np.where(abroad == here, 0, abroad))
    merchant = world.merchant_in(city, random.random(len(card)))
    amount = random.lognormal(np.log(220), 0.6, len(card))
    copies = _events(second, card, merchant, city, amount, 0.25, fraud=True).filter(~first)
    return pl.concat([_honest(world, random, day, second[first], card[first], merchant[first]), copies])


def breached_merchant(world: World, day: int) -> int:
    shops = world.online_merchants("clothing", "shopping", "transport")[2:40]
    return int(shops[int(world.habit(np.array([day // BREACH_DAYS]), 102)[0] * len(shops))])


def breach(world: World, random: Generator, day: int, rate: float) -> pl.DataFrame:
    """Honest purchases at the merchant that leaks, and fraud on the cards that it leaked some days ago."""

    def leaked(on: int) -> Ints:
        dice = np.random.default_rng([world.seed, 2, on])
        return _victims(world, dice, dice.poisson(rate))

    today, earlier = leaked(day), leaked(day - RESALE_DAYS)
    shop = np.full(len(today), breached_merchant(world, day))
    visits = _honest(world, random, day, random.random(len(today)) * DAY, today, shop)
    attack, second = _bursts(random, random.integers(1, 4, len(earlier)), pause=400)
    return pl.concat([visits, _spree(world, random, second, earlier[attack], usual=250)])


def _honest(
    world: World, random: Generator, day: int, second: Floats, card: Ints, merchant: Ints
) -> pl.DataFrame:
    city = np.where(world.online[merchant], NOWHERE, world.whereabouts(card, day))
    amount = world.price[merchant] * world.spending[card] * random.lognormal(0, 0.55, len(card))
    refund = (random.random(len(card)) < 0.015) & (world.trade[merchant] != TRADE["cash"])
    declines = np.where(refund, 0, world.decline_rate[card])
    return _events(second, card, merchant, city, np.where(refund, -amount, amount), declines)


def _spree(world: World, random: Generator, second: Floats, card: Ints, usual: float) -> pl.DataFrame:
    merchant = random.choice(world.online_merchants(*_RESALEABLE)[:60], len(card))
    amount = random.lognormal(np.log(usual), 0.6, len(card))
    return _events(second, card, merchant, NOWHERE, amount, 0.2, fraud=True)


def _victims(world: World, random: Generator, count: int) -> Ints:
    return draw(world.card_shares, random.random(count))


def _bursts(random: Generator, sizes: Ints, pause: float) -> tuple[Ints, Floats]:
    """For each transaction of some attacks: which attack, and when. An attack ends on the day it began."""
    attack = np.repeat(np.arange(len(sizes)), sizes)
    step = np.arange(len(attack)) - (np.cumsum(sizes) - sizes)[attack]
    start = random.random(len(sizes)) * (DAY - sizes * pause)
    return attack, start[attack] + (step + random.uniform(0, 0.8, len(attack))) * pause


def _events(second: Floats, *rest: Any, fraud: bool = False, recurring: bool = False) -> pl.DataFrame:
    """Takes `_COLUMNS` in order, each an array or one value for all."""
    return pl.DataFrame(list(np.broadcast_arrays(second, *rest, fraud, recurring)), _COLUMNS, orient="col")
