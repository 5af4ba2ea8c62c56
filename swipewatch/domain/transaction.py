"""A transaction: as it is sent, as it is stored, and the receipt for it."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any

from msgspec import Struct

from swipewatch.domain.money import ZERO
from swipewatch.domain.problems import Problem
from swipewatch.domain.time import EARLIEST


class Status(StrEnum):
    APPROVED = "APPROVED"
    DECLINED = "DECLINED"


class Label(StrEnum):
    FRAUD = "FRAUD"
    LEGITIMATE = "LEGITIMATE"


class Outcome(StrEnum):
    ALLOW = "ALLOW"
    REVIEW = "REVIEW"
    BLOCK = "BLOCK"


class ReceiptState(StrEnum):
    RECORDED = "RECORDED"
    DUPLICATE = "DUPLICATE"
    REJECTED = "REJECTED"


class ItemInput(Struct, forbid_unknown_fields=True):
    name: str
    amount: Any


class TransactionInput(Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """What a sender gives us, unchecked: `card` may still be a card number."""

    id: str | int
    occurred_at: datetime
    amount: Any  # Text, a whole number, a Decimal or a float: `money.to_amount` tells them apart.
    currency: str | int | None = None
    card: str | int | None = None
    bin: str | None = None
    network: str | None = None
    account: str | int | None = None
    merchant: str | None = None
    category: str | None = None
    type: str | None = None
    location: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    status: Status | None = None
    label: Label | None = None
    labelled_at: datetime | None = None
    risk_score: float | None = None
    tags: list[str] | None = None
    notes: str | None = None
    items: list[ItemInput] | None = None
    attributes: Any = None


class Transaction(Struct, gc=False):
    """A row of `transactions`, a field for each column.

    Every field has a default because a read fetches only the columns that were asked for.
    """

    seq: int = 0  # Order of arrival, which is also the order of commit.
    occurred_at: datetime = EARLIEST
    received_at: datetime = EARLIEST
    labelled_at: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    risk_score: float | None = None
    score: float | None = None  # The model's. `risk_score` is the sender's own, or else this.
    status: Status | None = None
    label: Label | None = None
    outcome: Outcome | None = None  # None for imported history, which is not decided.
    import_id: int | None = None
    card_length: int | None = None
    id: str = ""
    amount: Decimal = ZERO
    currency: str = ""
    card: str | None = None  # A token, or a card number's keyed hash.
    bin: str | None = None
    last4: str | None = None
    network: str | None = None
    account: str | None = None
    merchant: str | None = None
    category: str | None = None
    type: str | None = None
    location: str | None = None
    words: str | None = None  # What `text` searches: see `domain.words`.
    tags: list[str] | None = None
    rules: list[str] | None = None  # The names of the rules that hit, live or in shadow.
    notes: str | None = None
    items: list[dict[str, str]] | None = None
    attributes: dict[str, Any] | None = None
    explanation: dict[str, Any] | None = None  # Why it was decided so: written and read by `detect`.
    label_dated: bool | None = None  # True if a file said when the label that it gave became known.
    judged_at: datetime | None = None  # When windows see it, if not at `occurred_at`.


class Receipt(Struct, gc=False):
    transaction_id: str | None
    state: ReceiptState
    stored: Transaction | None = None  # Holds the decision, which for a duplicate is the first one.
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()  # What was left out of a transaction that was accepted.
