"""Every transaction, however it came, is checked and normalised here, and loses its card number here."""

import re
import sys
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from functools import lru_cache, partial
from operator import attrgetter
from time import time
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from swipewatch.domain import cards, money
from swipewatch.domain.addresses import read_address
from swipewatch.domain.card_numbers import could_be_issued, find_own, has_long_number
from swipewatch.domain.countries import read_country
from swipewatch.domain.currencies import read_currency
from swipewatch.domain.fields import Field, Origin, ValueType
from swipewatch.domain.masking import fingerprint_salt, mask_numbers, mask_value
from swipewatch.domain.networks import network_of
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import normalise
from swipewatch.domain.time import MAX_AHEAD, to_instant
from swipewatch.domain.transaction import (
    API_NAMES,
    SENT,
    ItemInput,
    Label,
    Receipt,
    ReceiptState,
    Status,
    Transaction,
    TransactionInput,
)
from swipewatch.domain.words import searchable
from swipewatch.ingest.sensitive import without_spelt_secrets
from swipewatch.ingest.texts import (
    Mask,
    kept_name,
    read_attributes,
    read_id,
    read_key,
    read_name,
    read_note,
    read_text,
)

MAX_WORDS = 200_000  # Characters. Past a megabyte, PostgreSQL's index fails the row's whole commit.
NAMES = [
    name
    for name, field in SENT.items()
    if field.value_type in (ValueType.KEY, ValueType.TEXT) and not field.free_text and name != "bin"
]
# What tells a retry from another transaction with the same id.
CONTENT = [name for name, field in SENT.items() if field.origin is Origin.CONTENT and name != "id"]
# Stored digests are of these fields, in this order. Any other joins a digest only where it is set.
_FIRST_CONTENT = (
    *("occurred_at", "amount", "currency", "card", "bin", "network", "account", "merchant", "category"),
    *("type", "location", "latitude", "longitude", "risk_score", "tags", "notes", "items", "attributes"),
)
LATER_CONTENT = [name for name in CONTENT if name not in _FIRST_CONTENT]

_OTHER_SIGN = Problem("INVALID", "billingAmount must have the sign of amount", "billingAmount")
_BIN = re.compile("[0-9]{6,8}")
_AHEAD_SECONDS = MAX_AHEAD.total_seconds()
_content = msgspec.json.Encoder(order="sorted").encode
_first_content = attrgetter(*_FIRST_CONTENT)
_place_words = lru_cache(maxsize=100_000)(searchable)
_CHECKS: dict[ValueType, Callable[[Any], Any]] = {
    ValueType.ID: read_id,
    ValueType.CARD: read_name,
    ValueType.TIME: to_instant,
    ValueType.AMOUNT: money.to_amount,
    ValueType.STATUS: Status,
    ValueType.LABEL: Label,
}


class Draft(Struct, gc=False):
    """A transaction fit to be stored, and the digest by which a retry of it is known."""

    transaction: Transaction
    digest: int
    warnings: tuple[Problem, ...] = ()
    billing_currency: str | None = None  # What its file says that the billing amount is in.
    exported: bool = False  # It comes from a file that Swipewatch wrote.
    former_card: str | None = None  # The id that release 0.1.0 gave its card, if that was another.


class Rejection(Struct, gc=False):
    transaction_id: str | None
    errors: tuple[Problem, ...]
    adjustment_id: str | None = None

    @property
    def receipt(self) -> Receipt:
        return Receipt(self.transaction_id, ReceiptState.REJECTED, None, self.errors, (), self.adjustment_id)


class _Row(Struct, gc=False):
    """What a field's reader needs to know of the rest of its transaction."""

    own: str | None  # The card's number, which no other field may keep.
    mask: Mask
    dropped: list[str]  # The names of the attributes that are left out.


_Reader = Callable[[Any, _Row], Any]  # Gives the value to store, or refuses.


class Validator:
    def __init__(self, secret: Secret, currency: str, copied: Collection[str] = ()) -> None:
        """`copied` are the API's names of the fields whose values are among the attributes too.

        Such a field adds nothing to a row's digest, and is left out where its value is unfit. So a file that
        was imported before the field existed is read as the same rows.
        """
        self._secret = secret
        self._salt = fingerprint_salt(secret)
        self._currency = currency
        self._later_content = [name for name in LATER_CONTENT if API_NAMES[name] not in copied]
        readers = {name: self._reader(name, field) for name, field in SENT.items()}
        self._readers = [
            (name, SENT[name].required, _forgiving(read) if API_NAMES[name] in copied else read)
            for name, read in readers.items()
        ]

    def __call__(self, sent: TransactionInput) -> Draft | Rejection:
        own = None if sent.card is None else cards.card_number(normalise(str(sent.card)))
        row = _Row(own, partial(mask_value, salt=self._salt, own=own), [])
        t, problems = Transaction(), []
        for (name, required, read), value in zip(self._readers, astuple(sent), strict=True):
            if value is not None or required:
                try:
                    setattr(t, name, read(value, row))
                except Refusal as refusal:
                    problems.append(refusal.about(API_NAMES[name]).problem)
        if t.billing_amount and not problems and t.billing_amount * t.amount <= 0:
            t.billing_amount = None
            problems += [_OTHER_SIGN] * ("billing_amount" in self._later_content)
        id = t.id or None
        if own and (exposed := exposing(own, id=id, account=t.account, merchant=t.merchant)):
            problems += (_holds_own_card(field) for field in exposed)
            id = None if "id" in exposed else id
        if problems:
            return Rejection(id, tuple(problems))

        if own:
            set_card_number(t, own, self._secret)
        digest = self._digest(t)
        t.labelled_at = t.labelled_at if t.label else None
        t.label_dated = bool(t.labelled_at) or None
        t.currency = t.currency or self._currency
        fill_in(t, self._secret)
        if t.words and len(t.words) > MAX_WORDS:
            message = (
                f"items and notes hold more than the limit of {MAX_WORDS:,} characters of different words"
            )
            return Rejection(id, (Problem("TOO_LARGE", message, "items"),))
        former_card = own and cards.former_id(str(sent.card), own, self._secret)
        return Draft(t, digest, _not_stored(row.dropped) if row.dropped else (), former_card=former_card)

    def _reader(self, name: str, field: Field) -> _Reader:
        match name, field.value_type:
            case "occurred_at", _:
                return lambda value, _: read_occurred_at(value)
            case "bin", _:
                return lambda value, _: _bin(value)
            case "items", _:
                return lambda value, row: _items(_limited(value, field), row.mask)
            case _, ValueType.JSON:
                return lambda value, row: read_attributes(value, row.mask, row.dropped)
            case _, ValueType.LIST:
                return lambda value, row: read_tags(_limited(value, field), row.mask)
            case _, ValueType.TEXT if field.free_text:
                return lambda value, row: read_note(value, row.mask)
            case _, ValueType.TEXT | ValueType.KEY:
                return lambda value, row: kept_name(name, read_key(value), self._salt, row.own) or None
            case _, ValueType.CURRENCY:
                return lambda value, _: (
                    read_currency(text, self._currency) if (text := read_name(value)) else ""
                )
            case _, ValueType.COUNTRY:
                return lambda value, _: (text := read_name(value)) and read_country(text)
            case _, ValueType.IP:
                return lambda value, _: read_address(value) if value.strip() else None
            case _, ValueType.NUMBER:
                return lambda value, _: _bounded(value, field)
        check = _CHECKS[field.value_type]
        return lambda value, _: check(value)

    def _digest(self, t: Transaction) -> int:
        """Of the content as it was sent, before any default is filled in."""
        time, amount, currency, *rest = _first_content(t)
        content = [time, amount, currency or None, *rest]
        content += ((name, value) for name in self._later_content if (value := getattr(t, name)) is not None)
        return int.from_bytes(self._secret.digest("content", _content(content), 8), signed=True)


def set_card_number(t: Transaction, number: str, secret: Secret) -> None:
    """Sets the card's hash and digits. If the number may really be a token, the BIN sent with it stays."""
    t.card, own_bin, t.last4, t.card_length = cards.keep_number(number, secret)
    if t.bin is None or number.startswith(t.bin) or (len(number) > 12 and could_be_issued(number)):
        t.bin = own_bin


def fill_in(t: Transaction, secret: Secret) -> None:
    """Sets what follows from other fields: a masked card's digits, the network and the words to search."""
    if t.card and t.last4 is None and t.card[-1].isdecimal():
        _, shown_bin, t.last4, _ = cards.keep_card(t.card, secret)
        t.bin = t.bin or shown_bin
    if t.network is None and t.bin is not None:
        t.network = network_of(t.bin)
    if t.notes or t.items:
        t.words = searchable(t.merchant, t.location, t.notes, *(item["name"] for item in t.items or ()))
    else:
        t.words = (_place_words(t.merchant) or "") + (_place_words(t.location) or "") or None


def exposing(own: str, **names: str | None) -> list[str]:
    """The fields that contain their row's card number, unless no network could have issued it."""
    holding = [
        field
        for field, text in names.items()
        if text and len(text) >= len(own) and has_long_number(text) and any(find_own(text, own))
    ]
    return holding if holding and could_be_issued(own) else []


def read_tags(tags: list[str], mask: Mask) -> list[str] | None:
    return (
        list(dict.fromkeys(mask(without_spelt_secrets(tag)) for tag in map(read_name, tags) if tag)) or None
    )


def read_item_name(name: str, mask: Mask) -> str:
    return mask(without_spelt_secrets(normalise(read_text(name))))


def _forgiving(read: _Reader) -> _Reader:
    def read_or_leave_out(value: Any, row: _Row) -> Any:
        try:
            return read(value, row)
        except Refusal:
            return None

    return read_or_leave_out


def read_occurred_at(value: datetime) -> datetime:
    instant = to_instant(value)
    if instant.timestamp() - time() > _AHEAD_SECONDS:
        today = datetime.now(UTC)
        raise Refusal(f"is on {instant:%F}, more than {MAX_AHEAD.days} days after today, {today:%F}")
    return instant


def _bin(value: str) -> str | None:
    if (digits := read_name(value)) and not _BIN.fullmatch(digits):
        raise Refusal("must be six to eight digits")
    return digits


def _holds_own_card(field: str) -> Problem:
    return Problem(
        "INVALID", f"{field} holds the card's number, which is never stored: send another value", field
    )


def _not_stored(names: list[str]) -> tuple[Problem, ...]:
    return tuple(
        Problem(
            "DROPPED",
            f'the attribute "{mask_numbers(name)[:100]}" was left out, as a CVV, PIN or track data',
            "attributes",
        )
        for name in list(dict.fromkeys(names))[:10]
    )


def _bounded(number: float, field: Field) -> float:
    low, high = field.bounds or (-sys.float_info.max, sys.float_info.max)
    if not low <= number <= high:
        raise Refusal(f"must be from {low} to {high}")
    return number


def _items(items: list[ItemInput], mask: Mask) -> list[dict[str, str]] | None:
    try:
        amounts = [str(money.to_amount(item.amount)) for item in items]
    except Refusal as refusal:
        raise Refusal(f"has an amount that {refusal}") from refusal
    names = [read_item_name(item.name, mask) for item in items]
    return [{"name": name, "amount": amount} for name, amount in zip(names, amounts, strict=True)] or None


def _limited(values: list[Any], field: Field) -> list[Any]:
    if len(values) > field.max_entries:
        raise Refusal(f"has more than the limit of {field.max_entries:,} entries", code="TOO_LARGE")
    return values
