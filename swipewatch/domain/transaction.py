"""A transaction: as it is sent, as it is stored, and the receipt for it."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from itertools import starmap
from typing import TYPE_CHECKING, Any

from msgspec import Struct, defstruct
from pydantic.alias_generators import to_camel

from swipewatch.domain.dimensions import Dimension as By
from swipewatch.domain.fields import Field, Origin, Privacy
from swipewatch.domain.fields import ValueType as Type
from swipewatch.domain.problems import Problem
from swipewatch.domain.time import EARLIEST

CLEAR, IDENTITY, PERSONAL = Privacy.CLEAR, Privacy.IDENTITY, Privacy.PERSONAL
CARD_DETAIL, INTERNAL = Privacy.CARD_DETAIL, Privacy.INTERNAL
NEWS, OURS = Origin.NEWS, Origin.OURS
ERASED = "erased_"  # Begins each id that an erasure puts in place of a person's own.

HIGH_RISK = 60  # A risk score above this is high.


class Status(StrEnum):
    APPROVED = "APPROVED"
    DECLINED = "DECLINED"


class Label(StrEnum):
    FRAUD = "FRAUD"
    LEGITIMATE = "LEGITIMATE"


class Outcome(StrEnum):
    ALLOW = "ALLOW"
    CHALLENGE = "CHALLENGE"
    REVIEW = "REVIEW"
    BLOCK = "BLOCK"


class ReceiptState(StrEnum):
    RECORDED = "RECORDED"
    DUPLICATE = "DUPLICATE"
    REJECTED = "REJECTED"


class ItemInput(Struct, forbid_unknown_fields=True):
    name: str
    amount: Any


_declared: list[Field] = []


def _field(*arguments: Any, default: object = None, **named: Any) -> Any:
    _declared.append(Field(*arguments, **named))
    return default


class Transaction(Struct, gc=False, omit_defaults=True):
    """A row of `transactions`. Each field is declared here, and nowhere else: see `domain.fields`.

    Every field has a default because a read fetches only the columns that were asked for. Rows are inserted
    as JSON, without the fields that still hold the very object that is their default.
    """

    id: str = _field(Type.ID, IDENTITY, default="", required=True, rule="The sender's id.")
    occurred_at: datetime = _field(
        Type.TIME,
        CLEAR,
        default=EARLIEST,
        required=True,
        rule='Compare it with a time such as "2024-05-01T00:00:00Z".',
    )
    amount: Decimal = _field(
        Type.AMOUNT,
        CLEAR,
        default=Decimal(),  # Not `money.ZERO`, which a real amount can be.
        required=True,
        ranged=True,
        rule="Signed, in the transaction's own currency.",
    )
    currency: str = _field(Type.CURRENCY, CLEAR, default="", dimension=By.CURRENCY, rule="The ISO 4217 code.")
    # None if it equals `amount` in the store's currency, or if it is `unconverted`: see `domain.amounts`.
    billing_amount: Decimal | None = _field(
        Type.AMOUNT,
        CLEAR,
        ranged=True,
        rule="The amount in the store's currency. Missing if there is no rate.",
    )
    # A token, or a card number's keyed hash.
    card: str | None = _field(
        Type.CARD, IDENTITY, dimension=By.CARD, rule="Compare it with a card number, a token or a card's id."
    )
    bin: str | None = _field(Type.KEY, CLEAR, dimension=By.BIN, rule="The card's first six digits.")
    network: str | None = _field(Type.TEXT, CLEAR, dimension=By.NETWORK, rule="VISA, MASTERCARD, AMEX, ...")
    account: str | None = _field(Type.KEY, IDENTITY, dimension=By.ACCOUNT, rule="The account's id.")
    merchant: str | None = _field(Type.KEY, CLEAR, dimension=By.MERCHANT, rule="The merchant's name.")
    category: str | None = _field(
        Type.KEY, CLEAR, dimension=By.CATEGORY, rule="The category's id or its name."
    )
    type: str | None = _field(Type.TEXT, CLEAR, dimension=By.TYPE, rule="The sender's type of transaction.")
    location: str | None = _field(Type.TEXT, CLEAR, dimension=By.LOCATION, rule="The place, in words.")
    latitude: float | None = _field(Type.NUMBER, PERSONAL, bounds=(-90, 90), rule="In degrees.")
    longitude: float | None = _field(Type.NUMBER, PERSONAL, bounds=(-180, 180), rule="In degrees.")
    country: str | None = _field(
        Type.COUNTRY, CLEAR, dimension=By.COUNTRY, rule='The merchant\'s, as an ISO 3166 code such as "US".'
    )
    device: str | None = _field(Type.KEY, PERSONAL, dimension=By.DEVICE, rule="The id of the buyer's device.")
    ip: str | None = _field(
        Type.IP, PERSONAL, dimension=By.IP, rule='The buyer\'s address, as in: ip in ["203.0.113.0/24"].'
    )
    email: str | None = _field(Type.TEXT, PERSONAL, dimension=By.EMAIL, rule="The buyer's, in lower case.")
    status: Status | None = _field(
        Type.STATUS, CLEAR, NEWS, dimension=By.STATUS, rule="APPROVED or DECLINED, as it stood at the time."
    )
    decline_reason: str | None = _field(
        Type.TEXT, CLEAR, NEWS, dimension=By.DECLINE_REASON, rule="Why it was declined, as known at the time."
    )
    three_d_secure: str | None = _field(
        Type.TEXT,
        CLEAR,
        NEWS,
        dimension=By.THREE_D_SECURE,
        rule="The 3-D Secure result, as known at the time.",
    )
    label: Label | None = _field(Type.LABEL, CLEAR, NEWS, dimension=By.LABEL)
    labelled_at: datetime | None = _field(Type.TIME, CLEAR, NEWS)
    risk_score: float | None = _field(
        Type.NUMBER,
        CLEAR,
        bounds=(0, 100),
        ranged=True,
        rule="The sender's score, or else the model's: 0 to 100.",
    )
    tags: list[str] | None = _field(
        Type.LIST, CLEAR, max_entries=100, dimension=By.TAG, rule='As in: "Suspicious" in tags.'
    )
    notes: str | None = _field(Type.TEXT, PERSONAL, free_text=True, rule='As in: "refund" in notes.')
    items: list[dict[str, str]] | None = _field(
        Type.JSON, CLEAR, max_entries=1_000, rule='The names of the items, as in: "gift card" in items.'
    )
    attributes: dict[str, Any] | None = _field(Type.JSON, PERSONAL)

    # The order of arrival, which is also the order of commit.
    seq: int = _field(Type.NUMBER, CLEAR, OURS, default=0)
    received_at: datetime = _field(Type.TIME, CLEAR, OURS, default=EARLIEST)
    last4: str | None = _field(
        Type.TEXT, CARD_DETAIL, OURS, dimension=By.LAST4, rule="The card's last four digits."
    )
    card_length: int | None = _field(Type.NUMBER, CARD_DETAIL, OURS)
    score: float | None = _field(
        Type.NUMBER, CLEAR, OURS, rule="The active model's chance of fraud: 0 to 100."
    )
    # The model that gave `score`. Release 0.1.0 kept it only in a flagged transaction's `explanation`.
    model_id: int | None = _field(Type.NUMBER, INTERNAL, OURS)
    # The model that scored it in shadow, and that score, which no rule reads.
    challenger_id: int | None = _field(Type.NUMBER, INTERNAL, OURS)
    challenger_score: float | None = _field(Type.NUMBER, INTERNAL, OURS)
    # How its score and features compare with those that the model was tested on: see `domain.drift`.
    drift_marks: int | None = _field(Type.NUMBER, INTERNAL, OURS)
    # True if it is in another currency than the store's, and has no billing amount yet.
    unconverted: bool | None = _field(Type.FLAG, CLEAR, OURS)
    # The saved rate that gave the billing amount. None if the sender gave it.
    billing_rate: Decimal | None = _field(Type.AMOUNT, INTERNAL, OURS)
    # These four follow from its adjustments. Each is None where it has its default: see `domain.amounts`.
    net_amount: Decimal | None = _field(
        Type.AMOUNT,
        CLEAR,
        OURS,
        ranged=True,
        rule="What is paid or held, less refunds, as known at the time.",
    )
    chargeback_total: Decimal | None = _field(Type.AMOUNT, CLEAR, OURS, ranged=True)
    billing_net_amount: Decimal | None = _field(
        Type.AMOUNT, CLEAR, OURS, rule="net_amount in the store's currency. Missing if there is no rate."
    )
    billing_chargeback_total: Decimal | None = _field(Type.AMOUNT, CLEAR, OURS)
    # None for imported history, which is not decided.
    outcome: Outcome | None = _field(
        Type.OUTCOME,
        CLEAR,
        OURS,
        dimension=By.OUTCOME,
        rule="Inside a window: how an earlier one was decided.",
    )
    # The names of the rules that hit, live or in shadow.
    rules: list[str] | None = _field(Type.LIST, CLEAR, OURS, dimension=By.RULE)
    # Why it was decided so: written and read by `detect`.
    explanation: dict[str, Any] | None = _field(Type.JSON, INTERNAL, OURS)
    import_id: int | None = _field(Type.NUMBER, INTERNAL, OURS)
    # What the `text` filter searches: see `domain.words`.
    words: str | None = _field(Type.TEXT, INTERNAL, OURS)
    # True if a file said when the label that it gave became known.
    label_dated: bool | None = _field(Type.FLAG, INTERNAL, OURS)
    # The judged time, if it differs from `occurred_at`: see `detect.windows.judged_times`.
    judged_at: datetime | None = _field(Type.TIME, INTERNAL, OURS)


FIELDS = dict(zip(Transaction.__struct_fields__, _declared, strict=True))
SENT = {name: field for name, field in FIELDS.items() if field.origin is not OURS}
API_NAMES = {name: to_camel(name) for name in FIELDS}


# Texts that may come with a transaction or after it. `field_changes` logs what they held before.
LATE_FIELDS = ("decline_reason", "three_d_secure")
# With its cards, these can tell that two transactions are one person's.
TRACES = ("device", "ip", "email")


def names_with(privacy: Privacy) -> list[str]:
    return [name for name, field in FIELDS.items() if field.privacy is privacy]


def _as_sent(name: str, field: Field) -> tuple[Any, ...]:
    types: dict[Type, Any] = {
        **dict.fromkeys([Type.ID, Type.CARD, Type.CURRENCY, Type.COUNTRY], str | int),
        **dict.fromkeys([Type.KEY, Type.TEXT], str | int if name in ("account", "device") else str),
        Type.AMOUNT: Any,  # Text, a whole number, a Decimal or a float: `money.to_amount` tells them apart.
        Type.JSON: list[ItemInput] if name == "items" else Any,
    }
    type_: Any = types.get(field.value_type, Transaction.__annotations__[name])
    return (name, type_) if field.required else (name, type_ | None, None)


if TYPE_CHECKING:

    class TransactionInput(Struct):
        """What a sender gives us, unchecked: `card` may still be a card number. It has the SENT fields."""

        def __init__(self, *values: Any, **named: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...

else:
    TransactionInput = defstruct(
        "TransactionInput",
        starmap(_as_sent, SENT.items()),
        module=__name__,
        rename=API_NAMES,
        forbid_unknown_fields=True,
        omit_defaults=True,
        gc=False,
    )


class Receipt(Struct, gc=False):
    transaction_id: str | None
    state: ReceiptState
    stored: Transaction | None = None  # Holds the decision, which for a duplicate is the first one.
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()  # What was left out of a transaction that was accepted.
    adjustment_id: str | None = None  # Set for an adjustment. It is "" if that had no readable id.
