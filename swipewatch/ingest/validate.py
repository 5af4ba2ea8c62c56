"""Every transaction, however it came, is checked and normalised here, and loses its card number here."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from operator import attrgetter
from time import time
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from swipewatch.domain import cards, money
from swipewatch.domain.card_numbers import could_be_issued, find_own
from swipewatch.domain.currencies import read_currency
from swipewatch.domain.masking import fingerprint_salt, mask_numbers, mask_value, stored_name
from swipewatch.domain.networks import network_of
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import normalise
from swipewatch.domain.time import to_instant
from swipewatch.domain.transaction import ItemInput, Transaction, TransactionInput
from swipewatch.domain.words import searchable
from swipewatch.ingest.sensitive import without_spelt_secrets
from swipewatch.ingest.texts import Mask, read_attributes, read_id, read_key, read_name, read_note, read_text

MAX_TAGS = 100
MAX_ITEMS = 1_000
MAX_WORDS = 200_000  # Characters. Past a megabyte, PostgreSQL's index fails the row's whole commit.
# A local time that was sent as UTC is less than a day ahead. Anything beyond this is a mistake.
MAX_AHEAD = timedelta(days=2)
NAMES = ("network", "account", "merchant", "category", "type", "location")
# What tells a retry from another transaction with the same id, in the order in which it is digested.
CONTENT = (
    *("occurred_at", "amount", "currency", "card", "bin", *NAMES),
    *("latitude", "longitude", "risk_score", "tags", "notes", "items", "attributes"),
)

T = TypeVar("T")

_BIN = re.compile("[0-9]{6,8}")
_AHEAD_SECONDS = MAX_AHEAD.total_seconds()
_content = msgspec.json.Encoder(order="sorted").encode
_after_currency = attrgetter(*CONTENT[3:])
_place_words = lru_cache(maxsize=100_000)(searchable)


class Draft(Struct, gc=False):
    """A transaction fit to be stored, and the digest by which a retry of it is known."""

    transaction: Transaction
    digest: int
    warnings: tuple[Problem, ...] = ()
    exported: bool = False  # It comes from a file that Swipewatch wrote.


class Rejection(Struct, gc=False):
    transaction_id: str | None
    errors: tuple[Problem, ...]


class _Problems(list[Problem]):
    def read(self, field: str, check: Callable[..., T], *arguments: Any) -> T | None:
        """What `check` makes of the value. If it refuses, that is noted here."""
        try:
            return check(*arguments)
        except Refusal as refusal:
            self.append(Problem(refusal.problem.code, f"{field} {refusal}", field))
            return None


class Validator:
    def __init__(self, secret: Secret, currency: str) -> None:
        self._secret = secret
        self._salt = fingerprint_salt(secret)
        self._currency = currency

    def __call__(self, sent: TransactionInput) -> Draft | Rejection:
        problems = _Problems()
        read = problems.read
        id = read("id", read_id, sent.id)
        occurred_at = read("occurredAt", _occurred_at, sent.occurred_at)
        amount = read("amount", money.to_amount, sent.amount)
        t = Transaction(latitude=sent.latitude, longitude=sent.longitude, risk_score=sent.risk_score)
        if sent.currency is not None:
            currency = read("currency", self._read_currency, sent.currency)
            t.currency = currency or ""
        card = None if sent.card is None else read("card", read_name, sent.card)
        own = card and cards.card_number(card)
        if sent.bin is not None:
            t.bin = read("bin", _bin, sent.bin)
        for field in NAMES:
            if (value := getattr(sent, field)) is not None:
                setattr(t, field, read(field, self._name, field, value, own))
        if t.latitude is not None or t.longitude is not None or t.risk_score is not None:
            problems += _out_of_range(t)
        if own and (exposed := exposing(own, id=id, account=t.account, merchant=t.merchant)):
            problems += (_holds_own_card(field) for field in exposed)
            id = None if "id" in exposed else id
        dropped: list[str] = []
        mask = partial(mask_value, salt=self._salt, own=own)
        if sent.tags:
            t.tags = read("tags", read_tags, sent.tags, mask)
        if sent.notes is not None:
            t.notes = read("notes", read_note, sent.notes, mask)
        if sent.items:
            t.items = read("items", _items, sent.items, mask)
        if sent.attributes is not None:
            t.attributes = read("attributes", read_attributes, sent.attributes, mask, dropped)
        labelled_at = sent.labelled_at and read("labelledAt", to_instant, sent.labelled_at)
        if problems or id is None or occurred_at is None or amount is None:
            return Rejection(id, tuple(problems))

        t.id, t.occurred_at, t.amount = id, occurred_at, amount
        if own:
            set_card_number(t, own, self._secret)
        else:
            t.card = card
        digest = self._digest(t)
        t.status, t.label, t.labelled_at = sent.status, sent.label, labelled_at if sent.label else None
        t.label_dated = bool(t.labelled_at) or None
        t.currency = t.currency or self._currency
        fill_in(t, self._secret)
        if t.words and len(t.words) > MAX_WORDS:
            message = (
                f"items and notes hold more than the limit of {MAX_WORDS:,} characters of different words"
            )
            return Rejection(id, (Problem("TOO_LARGE", message, "items"),))
        return Draft(t, digest, _not_stored(dropped) if dropped else ())

    def _name(self, field: str, value: str | int, own: str | None) -> str | None:
        return stored_name(field, read_key(value), self._salt, own) or None

    def _read_currency(self, value: str | int) -> str | None:
        return (text := read_name(value)) and read_currency(text, self._currency)

    def _digest(self, t: Transaction) -> int:
        """Of the content as sent. Stored digests must hold, so a new field joins only where it is set."""
        content = (t.occurred_at, t.amount, t.currency or None, *_after_currency(t))
        return int.from_bytes(self._secret.digest("content", _content(content), 8), signed=True)


def set_card_number(t: Transaction, number: str, secret: Secret) -> None:
    """Digits that no network would issue may be the sender's token, so a BIN that came with them stands."""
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
    """Which of these fields hold their row's card number. One that no network would issue is no secret."""
    holding = [
        field for field, text in names.items() if text and len(text) >= len(own) and any(find_own(text, own))
    ]
    return holding if holding and could_be_issued(own) else []


def read_tags(tags: list[str], mask: Mask) -> list[str] | None:
    _check_count(tags, MAX_TAGS)
    return (
        list(dict.fromkeys(mask(without_spelt_secrets(tag)) for tag in map(read_name, tags) if tag)) or None
    )


def read_item_name(name: str, mask: Mask) -> str:
    return mask(without_spelt_secrets(normalise(read_text(name))))


def _occurred_at(value: datetime) -> datetime:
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


def _out_of_range(t: Transaction) -> list[Problem]:
    limits = (
        ("latitude", t.latitude, -90, 90),
        ("longitude", t.longitude, -180, 180),
        ("riskScore", t.risk_score, 0, 100),
    )
    return [
        Problem("INVALID", f"{field} must be from {low} to {high}", field)
        for field, value, low, high in limits
        if value is not None and not low <= value <= high
    ]


def _items(items: list[ItemInput], mask: Mask) -> list[dict[str, str]]:
    _check_count(items, MAX_ITEMS)
    try:
        amounts = [str(money.to_amount(item.amount)) for item in items]
    except Refusal as refusal:
        raise Refusal(f"has an amount that {refusal}") from refusal
    names = [read_item_name(item.name, mask) for item in items]
    return [{"name": name, "amount": amount} for name, amount in zip(names, amounts, strict=True)]


def _check_count(values: list[Any], most: int) -> None:
    if len(values) > most:
        raise Refusal(f"has more than the limit of {most:,} entries", code="TOO_LARGE")
