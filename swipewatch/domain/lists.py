"""Saved lists, and what it means for a text to match an item. `db.conditions` says the same in SQL."""

import re
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct

from swipewatch.domain.cards import card_number, display, keep_card, mask_numbers
from swipewatch.domain.secret import Secret

SPACES = " \t\r\n\u00a0"
# Found in every folded text that could hold a card number.
LONG_NUMBER = "[0-9]([^0-9a-z]{0,3}[0-9]){10}"
# A hash is written in letters alone, so that it is never itself taken for such a text.
DIGITS, LETTERS = "0123456789", "ghjkmnpqrs"

_LONG_NUMBER = re.compile(LONG_NUMBER)
_IN_LETTERS = str.maketrans(DIGITS, LETTERS)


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
    """All that is stored of an item. A text matches it if its `match_key` is either key."""

    key: str  # The folded text; or, where that can't be kept, a card's id or a hash.
    value: str  # As it is shown.
    number_key: str | None = None

    @property
    def own_keys(self) -> tuple[str, ...]:
        """The keys of this item alone. A masked item shares its `number_key` with all masked alike."""
        masked = self.key != lower(self.value)
        return (self.key,) if masked or self.number_key is None else (self.key, self.number_key)


def lower(text: str) -> str:
    """Letter by letter, as PostgreSQL's pg_c_utf8 does it, and with one sigma."""
    return text.lower() if text.isascii() else text.replace("\u0130", "i").lower().replace("\u03c2", "\u03c3")


def fold(text: str) -> str:
    return lower(text.strip(SPACES))


def list_salt(secret: Secret) -> bytes:
    return secret.derive("list numbers")


def number_key(folded: str, salt: bytes) -> str:
    """How an item with a long number in it is found from a field other than `card`.

    What looks like a card number is never kept, yet it may be an account's, a merchant's or part of an IBAN.
    Those are stored in the clear, and PostgreSQL can compute this hash of them, which a card's id is not.
    """
    digest = sha256(salt + folded.replace(" ", "").replace("-", "").encode())
    return digest.hexdigest()[:32].translate(_IN_LETTERS)


def match_key(text: str, salt: bytes) -> str:
    folded = fold(text)
    return number_key(folded, salt) if len(folded) > 10 and _LONG_NUMBER.search(folded) else folded


def keep_item(text: str, secret: Secret, salt: bytes) -> KeptItem:
    text = text.strip(SPACES)
    if number := card_number(text):
        card = keep_card(number, secret)
        return KeptItem(card.id, display(card), number_key(number, salt))
    shown, key = mask_numbers(text), lower(text)
    if shown != text:  # An account holds the text as it is, and an attribute holds it masked.
        return KeptItem(number_key(key, salt), shown, match_key(shown, salt))
    matched = match_key(text, salt)
    return KeptItem(key, text, None if matched == key else matched)
