"""Saved lists, and what it means for a text to match an item. `db.conditions` says the same in SQL."""

import re
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct

from swipewatch.domain.cards import card_number, display, keep_card, mask_numbers
from swipewatch.domain.secret import Secret

SPACES = " \t\r\n\u00a0"
LONG_NUMBER = "[0-9]([ -]?[0-9]){10,18}"
_LONG_NUMBER = re.compile(LONG_NUMBER)


class SavedList(Struct, frozen=True):
    name: str
    saved_at: datetime
    saved_by: str


class ListItem(Struct, frozen=True):
    key: str
    value: str
    added_at: datetime
    expires_at: datetime | None


class KeptItem(NamedTuple):
    """All that is stored of an item."""

    key: str  # The folded text, or a card's id.
    value: str  # As it is shown.
    number_key: str | None = None


def lower(text: str) -> str:
    """Letter by letter, as PostgreSQL's pg_c_utf8 does it, and with one sigma."""
    return text.lower() if text.isascii() else text.replace("\u0130", "i").lower().replace("\u03c2", "\u03c3")


def fold(text: str) -> str:
    return lower(text.strip(SPACES))


def list_salt(secret: Secret) -> bytes:
    return secret.derive("list numbers")


def number_key(digits: str, salt: bytes) -> str:
    """How a long number in a list is found from a field other than `card`.

    An item that looks like a card number is never kept, yet it may be an account's or a merchant's number.
    Those are stored in the clear, and PostgreSQL can compute this hash of them, which a card's id is not.
    """
    return sha256(salt + digits.encode()).hexdigest()[:32]


def match_key(text: str, salt: bytes) -> str:
    """The `key` or `number_key` of the item that a field's text matches."""
    folded = fold(text)
    if len(folded) > 10 and _LONG_NUMBER.fullmatch(folded):
        return number_key(folded.replace(" ", "").replace("-", ""), salt)
    return folded


def keep_item(text: str, secret: Secret, salt: bytes) -> KeptItem:
    text = text.strip(SPACES)
    if number := card_number(text):
        card = keep_card(number, secret)
        return KeptItem(card.id, display(card), number_key(number, salt))
    text = mask_numbers(text)
    return KeptItem(lower(text), text)
