"""Amounts: exact decimals of four places."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal

from swipewatch.domain.problems import Refusal

PLACES = Decimal("0.0001")
ZERO = Decimal("0.0000")
LIMIT = Decimal(10) ** 14
GREATEST = LIMIT - PLACES
# Wide enough that no sum of stored amounts is ever rounded.
EXACT = Context(prec=60, rounding=ROUND_HALF_UP)

_NUMBER = re.compile(r"\s*[+-]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][+-]?\d{1,3})?\s*", re.ASCII)
_FLOAT_DIGITS = 15


class RoundedFloat(Decimal):
    """A binary float, rounded to four places. It keeps its other digits, which an exchange rate needs."""

    unrounded: Decimal


def to_decimal(value: object) -> Decimal:
    """Reads text or a number exactly. A binary float is rounded to four places."""
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        return Decimal(value)
    if isinstance(value, Decimal) and value.is_finite():
        return value
    if isinstance(value, int) and not isinstance(value, bool):
        return Decimal(value)
    if isinstance(value, float) and abs(value) < 1e40:
        rounded = RoundedFloat(Decimal(repr(value)).quantize(PLACES, context=EXACT))
        rounded.unrounded = Decimal(repr(value))
        if abs(value) >= 1e11 and len(rounded.normalize(EXACT).as_tuple().digits) > _FLOAT_DIGITS:
            raise Refusal("has more digits than a JSON number holds exactly: send it as a string")
        return rounded
    raise Refusal('is not a decimal number, such as "12.50"')


def to_amount(value: object) -> Decimal:
    """An amount as it is stored. One that would have to be changed to fit is refused."""
    number = to_decimal(value)
    if number.copy_abs() >= LIMIT:
        raise Refusal("has more than 14 digits before the decimal point")
    amount = number.quantize(PLACES)
    if amount != number:
        raise Refusal("has more than four decimal places")
    return amount or ZERO


def mean(total: Decimal, count: int) -> Decimal:
    """Rounded to four places, half away from zero."""
    return EXACT.divide(total, count).quantize(PLACES, context=EXACT) or ZERO
