"""Exchange rates into the store's currency."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from swipewatch.domain.enrichment import Entry
from swipewatch.domain.money import EXACT, LIMIT, RoundedFloat, to_decimal
from swipewatch.domain.problems import Refusal

# A topic that a store has once it has been sent a billing amount for another currency.
BILLED = "billed"

_MOST_DIGITS = 30


class Rate(Entry, frozen=True, kw_only=True):
    """One unit of `currency` in the store's, from `start` until the next rate."""

    currency: str
    start: datetime
    rate: Decimal

    @classmethod
    def of(cls, currency: str, start: datetime, rate: Decimal) -> "Rate":
        return cls(id=f"{currency} {start.isoformat()}", currency=currency, start=start, rate=rate)


def to_rate(value: object) -> Decimal:
    """Unlike an amount, a rate may have many decimal places: a rupiah is about 0.00006 dollars."""
    number = to_decimal(value)
    rate = (number.unrounded if isinstance(number, RoundedFloat) else number).normalize(EXACT)
    if not 1 / LIMIT <= rate < LIMIT:
        raise Refusal("must be a positive number, within 14 digits of the decimal point")
    if len(rate.as_tuple().digits) > _MOST_DIGITS:
        raise Refusal(f"has more than {_MOST_DIGITS} digits")
    return Decimal(f"{rate:f}")


class Billing(NamedTuple):
    """How a store bills."""

    currency: str
    converts: bool  # It has rates, or has been sent a billing amount for another currency.
