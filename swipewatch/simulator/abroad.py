"""Merchants' countries, their currencies, and what those are worth from day to day."""

import math
from datetime import UTC, date, datetime, time

import numpy as np
import polars as pl

from swipewatch.simulator.catalogue import CITIES, CURRENCIES, UNRATED
from swipewatch.simulator.world import NOWHERE, Ints

_PRICES = {currency.code: currency.price for currency in CURRENCIES.values()}
_SELLING_ONLINE = ("GB", "FR", "JP")
_SENT_WITH_BILLING = 0.9  # The others are left to saved rates.


def rate(code: str, day: int) -> float:
    """It drifts by a few percent over some months."""
    return float(f"{_PRICES[code] * (1 + 0.03 * math.sin(day / 40 + ord(code[0]))):.5g}")


def rates(days: range) -> pl.DataFrame:
    """With `RateInput`'s names for columns."""
    rows = [
        (code, datetime.combine(date.fromordinal(day), time(), UTC), str(rate(code, day)))
        for day in days
        for code in _PRICES
        if code != UNRATED
    ]
    return pl.DataFrame(rows, ["currency", "from", "rate"], orient="row")


def countries(merchant: Ints, city: Ints) -> pl.Series:
    """One online merchant in fifteen is abroad."""
    online = np.where(
        merchant % 15 == 11, np.array(_SELLING_ONLINE)[merchant // 15 % len(_SELLING_ONLINE)], "US"
    )
    return pl.Series(np.where(city == NOWHERE, online, np.array([each.country for each in CITIES])[city]))


def priced(country: pl.Series, cost: pl.Expr, day: int, random: np.random.Generator) -> dict[str, pl.Expr]:
    """The amount, currency and billing amount of purchases that cost so much at home."""

    def by_country(values: dict[str, object], default: float | None, dtype: type[pl.DataType]) -> pl.Expr:
        return pl.lit(country.replace_strict(values, default=default, return_dtype=dtype))

    price = by_country({name: rate(each.code, day) for name, each in CURRENCIES.items()}, 1, pl.Float64)
    currency = by_country({name: each.code for name, each in CURRENCIES.items()}, None, pl.String)
    whole = pl.lit(country.is_in([name for name, each in CURRENCIES.items() if not each.places]))
    amount = pl.when(whole).then((cost / price).round()).otherwise((cost / price).round(2))
    billed = currency.is_not_null() & pl.lit(pl.Series(random.random(len(country)) < _SENT_WITH_BILLING))
    return {
        "amount": amount.cast(pl.Decimal(18, 2)),
        "currency": currency,
        "billingAmount": pl.when(billed).then((amount * price).round(2).cast(pl.Decimal(18, 2))),
    }
