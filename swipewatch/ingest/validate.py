"""The door: every transaction, however it came, is checked here and loses its card number here."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from swipewatch.domain import cards, money
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import to_instant
from swipewatch.domain.transaction import ItemInput, Transaction, TransactionInput
from swipewatch.domain.words import searchable
from swipewatch.ingest.sensitive import any_secret, is_secret, scrub

MAX_NAME = 500  # Characters. Four bytes each, it must fit a B-tree entry.
MAX_NOTES = 10_000
MAX_TAGS = 100
MAX_ITEMS = 1_000
MAX_WORDS = 200_000  # Characters. Past a megabyte, PostgreSQL's index fails the row's whole commit.
MAX_ATTRIBUTES_BYTES = 65_536
MAX_ATTRIBUTES_DEPTH = 16
# Follows a mask in a rejected row. Sent again as it is, that would be a new card, account or merchant.
MASKED = "[masked]"

T = TypeVar("T")
V = TypeVar("V")

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_UNSTORABLE_TEXT = "holds a NUL character or half of a surrogate pair"
_TOO_DEEP = f"is nested deeper than the limit of {MAX_ATTRIBUTES_DEPTH}"
_CURRENCY = re.compile("[A-Z]{3}")
_BIN = re.compile("[0-9]{6,8}")
# In JSON: nesting, an escape, a NaN (written as null), an exponent, or a long run of digits.
_TELLING = re.compile(rb"[\[{\\]|null|0e|0(?:[ .-]{0,3}0){10}")
_SHAPES = bytes.maketrans(b"123456789", b"0" * 9)
_content = msgspec.json.Encoder(order="sorted").encode
_place_words = lru_cache(maxsize=100_000)(searchable)


class Draft(Struct, gc=False):
    """A transaction fit to be stored, and the digest by which a retry of it is known."""

    transaction: Transaction
    digest: int


class Rejection(Struct, gc=False):
    transaction_id: str | None
    errors: tuple[Problem, ...]


class _Problems(list[Problem]):
    def read(self, field: str, check: Callable[[V], T], value: V) -> T | None:
        """What `check` makes of the value. If it refuses, that is noted here."""
        try:
            return check(value)
        except Refusal as refusal:
            self.append(Problem(refusal.problem.code, f"{field} {refusal}", field))
            return None


class Validator:
    def __init__(self, secret: Secret, currency: str) -> None:
        self._secret = secret
        self._currency = currency

    def __call__(self, sent: TransactionInput) -> Draft | Rejection:
        problems = _Problems()
        read = problems.read
        id = read("id", read_id, sent.id)
        occurred_at = read("occurredAt", to_instant, sent.occurred_at)
        amount = read("amount", money.to_amount, sent.amount)
        t = Transaction(latitude=sent.latitude, longitude=sent.longitude, risk_score=sent.risk_score)
        for field, check in _NAMES:
            if (value := getattr(sent, field)) is not None:
                setattr(t, field, read(field, check, value))
        if t.latitude is not None or t.longitude is not None or t.risk_score is not None:
            problems += _out_of_range(t)
        own = t.card and cards.card_number(t.card)
        if own and (exposed := _exposing(own, id=id, account=t.account, merchant=t.merchant)):
            problems += exposed
            id = None if exposed[0].field == "id" else id
        if sent.tags:
            t.tags = read("tags", lambda tags: _tags(tags, own), sent.tags)
        if sent.notes is not None:
            t.notes = read("notes", lambda notes: read_note(notes, own), sent.notes)
        if sent.items:
            t.items = read("items", lambda items: _items(items, own), sent.items)
        if sent.attributes is not None:
            t.attributes = read("attributes", lambda values: read_attributes(values, own), sent.attributes)
        labelled_at = sent.labelled_at and read("labelledAt", to_instant, sent.labelled_at)
        if problems or id is None or occurred_at is None or amount is None:
            return Rejection(id, tuple(problems))

        t.id, t.occurred_at, t.amount = id, occurred_at, amount
        if t.card is not None:
            t.card, own_bin, t.last4, t.card_length = cards.keep_card(t.card, self._secret)
            t.bin = own_bin or t.bin
        digest = self._digest(t)
        t.status, t.label, t.labelled_at = sent.status, sent.label, labelled_at if sent.label else None
        self._fill_in(t)
        if t.words and len(t.words) > MAX_WORDS:
            message = (
                f"items and notes hold more than the limit of {MAX_WORDS:,} characters of different words"
            )
            return Rejection(id, (Problem("TOO_LARGE", message, "items"),))
        return Draft(t, digest)

    def _digest(self, t: Transaction) -> int:
        """Of the content as sent. Stored digests must hold, so a new field joins only where it is set."""
        content = (
            *(t.occurred_at, t.amount, t.currency or None, t.card, t.bin, t.network, t.account, t.merchant),
            *(t.category, t.type, t.location, t.latitude, t.longitude, t.risk_score),
            *(t.tags, t.notes, t.items, t.attributes),
        )
        return int.from_bytes(self._secret.digest("content", _content(content), 8), signed=True)

    def _fill_in(self, t: Transaction) -> None:
        t.currency = t.currency or self._currency
        if t.network is None and t.bin is not None:
            t.network = cards.network_of(t.bin)
        if t.notes or t.items:
            t.words = searchable(t.merchant, t.location, t.notes, *(item["name"] for item in t.items or ()))
        else:
            t.words = (_place_words(t.merchant) or "") + (_place_words(t.location) or "") or None


def read_text(text: str, longest: int = MAX_NAME) -> str:
    """Text that PostgreSQL can hold."""
    if len(text) > longest:
        raise Refusal(f"is longer than the limit of {longest:,} characters", code="TOO_LARGE")
    if not text.isprintable() and _UNSTORABLE.search(text):
        raise Refusal(_UNSTORABLE_TEXT)
    return text


def read_note(text: str, own: str | None = None) -> str | None:
    """Free text, with card numbers masked. `own` is the card number of the row that it belongs to."""
    return scrub(read_text(text, MAX_NOTES), own).strip() or None


def read_attributes(attributes: object, own: str | None = None) -> dict[str, Any] | None:
    if not isinstance(attributes, dict):
        raise Refusal("must be a JSON object")
    try:
        text = msgspec.json.encode(attributes)
    except UnicodeError as error:
        raise Refusal(_UNSTORABLE_TEXT) from error
    except RecursionError as error:
        raise Refusal(_TOO_DEEP, code="TOO_LARGE") from error
    if len(text) > MAX_ATTRIBUTES_BYTES:
        raise Refusal(f"is larger than the limit of {MAX_ATTRIBUTES_BYTES:,} bytes", code="TOO_LARGE")
    # Most attributes are flat, with nothing to mask or refuse. One look at their text shows it.
    plain = text.isascii() and not _TELLING.search(text.translate(_SHAPES), 1)
    if plain and not any_secret(tuple(attributes)):
        return attributes or None
    cleaned: dict[str, Any] = _json(attributes, own, MAX_ATTRIBUTES_DEPTH)
    return cleaned or None


def _json(value: object, own: str | None, depth: int) -> Any:
    if isinstance(value, str):
        return scrub(read_text(value, MAX_ATTRIBUTES_BYTES), own)
    if isinstance(value, dict | list):
        if not depth:
            raise Refusal(_TOO_DEEP, code="TOO_LARGE")
        if isinstance(value, list):
            return [_json(item, own, depth - 1) for item in value]
        kept = ((key, item) for key, item in value.items() if not is_secret(key))
        return {_json(key, own, 0): _json(item, own, depth - 1) for key, item in kept}
    if isinstance(value, int | float) and not abs(value) < 1e10:
        if not abs(value) < 1e300:
            raise Refusal("holds a number that is too large, or is not a number")
        digits = str(int(value))
        masked = cards.mask_numbers(digits, own)
        return value if masked == digits else masked
    return value


def read_name(value: str | int) -> str | None:
    """Outer spaces are dropped, and a blank is a missing value."""
    if MASKED in (text := str(value)):
        raise Refusal("was masked when its row was rejected: put the original value back")
    return read_text(text).strip() or None


def read_id(value: str | int) -> str:
    if (id := read_name(value)) is None:
        raise Refusal("is empty")
    return id


def _description(value: str) -> str | None:
    """A shifted column can put a card number anywhere. Other long numbers are codes, and stay whole."""
    name = read_name(value)
    number = cards.card_number(name) if name and not name[0].isalpha() else None
    return cards.mask_numbers(number) if number and cards.is_unmistakable(number) else name


def _capitals(value: str) -> str | None:
    return _description(value.upper())


def read_currency(value: str) -> str | None:
    if (code := _capitals(value)) and not _CURRENCY.fullmatch(code):
        raise Refusal("must be three letters (ISO 4217), such as USD")
    return code


def _bin(value: str) -> str | None:
    if (digits := read_name(value)) and not _BIN.fullmatch(digits):
        raise Refusal("must be six to eight digits")
    return digits


_NAMES: tuple[tuple[str, Callable[[Any], str | None]], ...] = (
    ("currency", read_currency),
    ("card", read_name),
    ("bin", _bin),
    ("network", _capitals),
    ("account", read_name),
    ("merchant", read_name),
    ("category", _description),
    ("type", _description),
    ("location", _description),
)


def _exposing(own: str, **identifiers: str | None) -> list[Problem]:
    """These are never rewritten, so one that would store the row's card number whole is refused."""
    return [
        Problem(
            "INVALID", f"{field} holds the card's number, which is never stored: send another value", field
        )
        for field, text in identifiers.items()
        if text and own in text and cards.is_unmistakable(own)
    ]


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


def _tags(tags: list[str], own: str | None) -> list[str] | None:
    _check_count(tags, MAX_TAGS)
    return list(dict.fromkeys(scrub(tag, own) for tag in map(read_name, tags) if tag)) or None


def _items(items: list[ItemInput], own: str | None) -> list[dict[str, str]]:
    _check_count(items, MAX_ITEMS)
    try:
        amounts = [str(money.to_amount(item.amount)) for item in items]
    except Refusal as refusal:
        raise Refusal(f"has an amount that {refusal}") from refusal
    names = [scrub(read_text(item.name), own) for item in items]
    return [{"name": name, "amount": amount} for name, amount in zip(names, amounts, strict=True)]


def _check_count(values: list[Any], most: int) -> None:
    if len(values) > most:
        raise Refusal(f"has more than the limit of {most:,} entries", code="TOO_LARGE")
