"""A transaction's amounts besides the one that was sent: billed, net and charged back.

The row stores each only where it differs from its default, so read them through these functions.
`db.amounts` says the same in SQL.
"""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import NamedTuple

from swipewatch.domain.money import EXACT, GREATEST, PLACES, ZERO
from swipewatch.domain.transaction import Outcome, Status, Transaction


def went_through(t: Transaction) -> bool:
    """False if it was declined, or blocked and never approved."""
    return t.status is Status.APPROVED or (t.status is None and t.outcome is not Outcome.BLOCK)


def billing_amount(t: Transaction) -> Decimal | None:
    return None if t.unconverted else _first(t.billing_amount, t.amount)


def net_amount(t: Transaction) -> Decimal:
    return _first(t.net_amount, t.amount if went_through(t) else ZERO)


def chargeback_total(t: Transaction) -> Decimal:
    return _first(t.chargeback_total, ZERO)


def billing_net_amount(t: Transaction) -> Decimal | None:
    if t.unconverted or (t.net_amount is None and went_through(t)):
        return billing_amount(t)
    return _first(t.billing_net_amount, net_amount(t))


class Derived(NamedTuple):
    read: Callable[[Transaction], Decimal | None]
    columns: frozenset[str]  # Those that `read` needs.


_BILLING = frozenset({"amount", "billing_amount", "unconverted"})
_NET = frozenset({"amount", "net_amount", "status", "outcome"})
DERIVED: Mapping[str, Derived] = {
    "billing_amount": Derived(billing_amount, _BILLING),
    "net_amount": Derived(net_amount, _NET),
    "chargeback_total": Derived(chargeback_total, frozenset({"chargeback_total"})),
    "billing_net_amount": Derived(billing_net_amount, _BILLING | _NET | {"billing_net_amount"}),
}


def billed(t: Transaction, amount: Decimal | None) -> Decimal | None:
    """An amount of the transaction's currency in the store's, at the transaction's own rate.

    None if there is nothing to convert, or no rate to convert by.
    """
    if amount is None or t.billing_amount is None:
        return None
    if t.amount:
        return capped(EXACT.divide(EXACT.multiply(amount, t.billing_amount), t.amount))
    return None if t.billing_rate is None else capped(EXACT.multiply(amount, t.billing_rate))


def capped(amount: Decimal) -> Decimal:
    """Rounded to four places, half away from zero, and held within what an amount can be."""
    return max(-GREATEST, min(GREATEST, amount)).quantize(PLACES, context=EXACT) or ZERO


def _first(stored: Decimal | None, default: Decimal) -> Decimal:
    return default if stored is None else stored
