"""What stays the same from day to day: the cards, their holders' habits, and the merchants."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from swipewatch.simulator import catalogue
from swipewatch.simulator.catalogue import CITIES, HOMES, TRADE, TRADES

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

NOWHERE = -1  # In place of a city: online, or for a card, on its way somewhere.
NATIONAL = len(CITIES)  # In place of a city: a merchant that sells to the whole country.


class World:
    """Cards and merchants are numbered from 0, and each array has an element for each."""

    def __init__(self, seed: int, cards: int, merchants: int) -> None:
        self.seed = seed
        self.cards = cards
        self._issue_cards(np.random.default_rng([seed, 0]))
        self._open_merchants(np.random.default_rng([seed, 1]), merchants)

    def _issue_cards(self, random: np.random.Generator) -> None:
        self.account = np.cumsum(random.random(self.cards) < 0.8, dtype=np.int64)
        self.account -= self.account[0]
        accounts = int(self.account[-1]) + 1
        self.accounts = pl.DataFrame(
            {
                "id": "acct-" + pl.Series(np.arange(accounts) + 100_001).cast(pl.String),
                "name": _pick(random, catalogue.FIRST_NAMES, accounts) + " " + _place_names(random, accounts),
            }
        )
        self.home = draw(_zipf(len(HOMES), 0.6), random.random(accounts))[self.account]
        self.spending = random.lognormal(0, 0.35, accounts)[self.account]
        self.card_shares = shares(random.lognormal(0, 0.7, self.cards))

        issuers = min(400, 12 + self.cards // 200)
        bins = np.resize(catalogue.ISSUER_PREFIXES, issuers) * 10_000 + random.permutation(10_000)[:issuers]
        troubled = np.arange(issuers) % 9 == 5
        declines = np.where(
            troubled, random.uniform(0.15, 0.35, issuers), random.uniform(0.02, 0.06, issuers)
        )
        issuer = draw(_zipf(issuers, 0.8), random.random(self.cards))
        self.decline_rate = declines[issuer]
        self.numbers = _card_numbers(random, bins[issuer])

    def _open_merchants(self, random: np.random.Generator, count: int) -> None:
        index = np.arange(count)
        national = max(2 * len(TRADES), count // 10)
        self.trade = draw(shares([trade.share for trade in TRADES]), random.random(count))
        self.trade[: 2 * len(TRADES)] = np.tile(np.arange(len(TRADES)), 2)
        self.city = np.where(index < national, NATIONAL, index % len(CITIES))
        self.online = (self.city == NATIONAL) & np.array([trade.online for trade in TRADES])[self.trade]
        self.price = np.array([trade.usual for trade in TRADES])[self.trade] * random.lognormal(
            0, 0.25, count
        )

        signs = pl.Series([trade.signs for trade in TRADES]).gather(self.trade)
        sign = signs.list.get(pl.Series(random.integers(0, 12, count)) % signs.list.len())
        name, branch = pl.col("name"), pl.int_range(1, pl.len() + 1).over("name")
        self.merchants = (
            pl.DataFrame({"name": _place_names(random, count) + " " + sign})
            .select(pl.when(branch == 1).then(name).otherwise(pl.format("{} #{}", name, branch)))
            .to_series()
        )

        # City c's merchants share the interval (c, c + 1], so that one search serves every city.
        self._by_city = np.argsort(self.city, kind="stable")
        sizes = np.bincount(self.city).tolist()
        self._merchant_shares = np.concatenate(
            [city + _zipf(size, 1.0 if city == NATIONAL else 0.6) for city, size in enumerate(sizes)]
        )

    def merchant_in(self, city: Ints, chance: Floats) -> Ints:
        return self._by_city[draw(self._merchant_shares, city + chance)]

    def online_merchants(self, *trades: str) -> Ints:
        return np.flatnonzero(self.online & np.isin(self.trade, [TRADE[trade] for trade in trades]))

    def whereabouts(self, card: Ints, day: int) -> Ints:
        """A trip takes a week, and its first and last days are spent on the way: no card outruns a plane."""
        week, weekday = divmod(day - 1, 7)
        luck = self.habit(self.account[card], -week)
        away = NOWHERE if weekday in (0, 6) else (luck * 1e6).astype(np.int64) % len(CITIES)
        return np.where(luck < 0.03, away, self.home[card])

    def habit(self, holder: Ints, topic: Ints | int) -> Floats:
        """A number in [0, 1) that looks random, and is the same whenever it is asked for."""
        mixed = (holder * 1_000_003 + topic * 7_919_000_001 + self.seed).astype(np.uint64)
        for _ in range(3):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
        return (mixed >> np.uint64(24)) / 2.0**40


def shares(weights: Any) -> Floats:
    """Running shares that end at exactly 1, for `draw`."""
    running = np.cumsum(weights, dtype=np.float64)
    return np.asarray(running / running[-1])


def draw(running_shares: Floats, chance: Floats) -> Ints:
    return np.searchsorted(running_shares, chance, side="right").clip(max=len(running_shares) - 1)


def _zipf(count: int, steepness: float) -> Floats:
    return shares(np.arange(1, count + 1) ** -steepness)


def _pick(random: np.random.Generator, words: tuple[str, ...], count: int) -> pl.Series:
    return pl.Series(words).gather(random.integers(0, len(words), count))


def _place_names(random: np.random.Generator, count: int) -> pl.Series:
    return _pick(random, catalogue.NAME_HEADS, count) + _pick(random, catalogue.NAME_TAILS, count)


def _card_numbers(random: np.random.Generator, bins: Ints) -> pl.Series:
    """All different, with a valid Luhn digit. American Express has 15 digits, and the rest 16."""
    serial = random.choice(10**7, len(bins), replace=False)
    product = random.integers(0, 3, len(bins))
    body = (bins * np.where(bins // 10_000 == 37, 10, 100) + product) * 10**7 + serial
    digits = (body // 10**place % 10 * (2 - place % 2) for place in range(15))
    check = -sum(digit // 10 + digit % 10 for digit in digits) % 10
    return pl.Series(body * 10 + check).cast(pl.String)
