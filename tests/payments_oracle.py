"""What a payment's amounts should be, said plainly. It imports nothing of the product."""

import math
from decimal import Decimal
from fractions import Fraction

GREATEST = Decimal("99999999999999.9999")


def total(amount, adjustments, kind):
    """`adjustments` are pairs of a kind and a size, without the increments that were blocked."""
    return (-1 if amount < 0 else 1) * sum(
        (Decimal(size) for each, size in adjustments if each == kind), Decimal()
    )


def net_amount(amount, went_through, adjustments):
    if any(kind == "CLEARING" for kind, _ in adjustments):
        paid = total(amount, adjustments, "CLEARING")
    elif went_through:
        paid = held(amount + total(amount, adjustments, "INCREMENT") - total(amount, adjustments, "REVERSAL"))
    else:
        paid = 0
    return held(paid - total(amount, adjustments, "REFUND"))


def chargeback_total(amount, adjustments):
    return held(total(amount, adjustments, "CHARGEBACK") - total(amount, adjustments, "CHARGEBACK_REVERSAL"))


def billed(value, amount, billing_amount):
    """At the payment's own rate."""
    return rounded(Fraction(value) * Fraction(billing_amount) / Fraction(amount))


def rounded(exact):
    """To four places, half away from zero."""
    units = math.floor(abs(exact) * 10_000 + Fraction(1, 2))
    return held(Decimal(units if exact >= 0 else -units).scaleb(-4))


def held(value):
    return max(-GREATEST, min(GREATEST, value))
