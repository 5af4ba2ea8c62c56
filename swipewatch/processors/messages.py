"""What an adapter turns a processor's calls into, and what it must provide."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple, Protocol

from iso4217 import Currency

from swipewatch.domain.adjustments import AdjustmentInput
from swipewatch.domain.transaction import Outcome, Transaction, TransactionInput

_USUAL_PLACES = 2


class Reply(NamedTuple):
    body: Mapping[str, object]
    headers: Mapping[str, str] = {}


class Request(NamedTuple):
    """A real-time authorisation request, which waits for its answer."""

    payment: TransactionInput
    # Given the payment as it is stored, the increment that is asked for. None if it is the payment itself.
    increment: Callable[[Transaction], AdjustmentInput | None]
    # Takes the outcome and the response code. An outcome of None declines what could not be decided.
    reply: Callable[[Outcome | None, str | None], Reply]


class Increment(NamedTuple):
    """The processor's last word on a request to raise a payment."""

    adjustment: AdjustmentInput
    approved: bool


class Reversed(NamedTuple):
    """For a processor that tells only how much of a payment has been reversed so far."""

    total: Decimal
    at: datetime


class News(NamedTuple):
    """What a later event tells. Events repeat each other, and come in any order."""

    payment: TransactionInput | None = None  # With its status.
    increments: Sequence[Increment] = ()
    reversed: Reversed | None = None
    # In these, `transaction_id` may be the id of the payment's clearing.
    adjustments: Sequence[AdjustmentInput] = ()


class Adapter(Protocol):
    def is_signed(self, body: bytes, headers: Mapping[str, str], secret: str) -> bool:
        """Whether it was signed with this secret in the last few minutes. Headers are in lower case."""

    def read(self, body: bytes) -> Request | News | Reply:
        """A `Reply` is for a call of which nothing is to be stored. Raises `msgspec.DecodeError`."""


IGNORED = Reply({"ignored": True})


def request_id(payment: object, name: object = "") -> str:
    """The id of an increment that came as a request. With no name, it is how all such ids begin."""
    return f"{payment}:request:{name}"


def from_minor_units(amount: int, currency: str, exceptions: Mapping[str, int] = {}) -> Decimal:
    """`exceptions` has the decimal places of the currencies in which a processor departs from ISO 4217."""
    code = currency.upper()
    try:
        places = exceptions[code] if code in exceptions else Currency(code).exponent or 0
    except ValueError:
        places = _USUAL_PLACES
    return Decimal(amount).scaleb(-places)


def place(*parts: str | None) -> str | None:
    return ", ".join(part.strip() for part in parts if part and part.strip()) or None


def given(**attributes: object) -> dict[str, object]:
    return {name: value for name, value in attributes.items() if value is not None}
