"""Saved lists, and what it means for a text to match an item.

`db.reports.conditions` says the same in SQL.
"""

import re
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from swipewatch.domain.addresses import as_range
from swipewatch.domain.card_numbers import digits_of
from swipewatch.domain.cards import card_number, display, keep_number
from swipewatch.domain.countries import country_code
from swipewatch.domain.masking import (
    fingerprint,
    is_masked_form,
    mask_value,
    split_fingerprint,
    without_fingerprint,
)
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import fold, lower, normalise

# Found in every folded text that could hold a card number. Python and PostgreSQL both use this pattern.
LONG_NUMBER = "[0-9]([^0-9a-z]{0,3}[0-9]){10}"
# Begins the `number_key` of an item that was typed in masked form. No folded text begins with a space.
MASKED_FORM = " "

# An item such as "USA" or "840" has this and the country's two letters as its `number_key`.
COUNTRY_PREFIX = "country_"

_LONG_NUMBER = re.compile(LONG_NUMBER)
_BARE_NUMBER = re.compile(r"[\d -]+")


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
    """All that is stored of an item. A text matches it if one of its `match_keys` is either key."""

    key: str  # The folded text; or, where that can't be kept, a card's id or a fingerprint.
    value: str  # As it is shown.
    number_key: str | None = None
    # The range that `ip` is tested against, if the item is an address or a range.
    addresses: str | None = None

    @property
    def own_keys(self) -> tuple[str, ...]:
        """The keys unique to this item. A card's id is not one, as other items may mention that card."""
        if self.number_key is None or self.number_key.startswith(("card_", COUNTRY_PREFIX)):
            return (self.key,)
        return self.key, self.number_key


def match_key(text: str, salt: bytes) -> str:
    """The key to look a text up by: its fingerprint if it has a long number, else the folded text."""
    folded = fold(text)
    if len(folded) <= 10:
        return folded
    masked = split_fingerprint(folded)[1]
    return masked or (fingerprint(folded, salt) if _LONG_NUMBER.search(folded) else folded)


def match_keys(text: str, salt: bytes) -> tuple[str, ...]:
    """A masked value also matches an item that was typed as the value is shown, less its fingerprint."""
    shown = without_fingerprint(text)
    return (match_key(text, salt),) if shown == text else (match_key(text, salt), MASKED_FORM + fold(shown))


def keep_item(text: str, secret: Secret, salt: bytes) -> KeptItem:
    """A number may be meant as a card, or as an account, a merchant or an attribute, so it matches each."""
    text = normalise(text)
    number = card_number(text)
    card = number and keep_number(number, secret)
    if card and number == digits_of(text) and _BARE_NUMBER.fullmatch(text):
        return KeptItem(card.id, display(card), fingerprint(digits_of(text), salt))
    shown = mask_value(text, salt)
    if masked := split_fingerprint(lower(shown))[1]:
        return KeptItem(masked, shown, card.id if card else None)
    key, matched = lower(text), match_key(text, salt)
    if is_masked_form(text):
        return KeptItem(matched, text, MASKED_FORM + key)
    if len(text) == 3 and (country := country_code(text)):
        return KeptItem(key, text, COUNTRY_PREFIX + country)
    return KeptItem(key, text, None if matched == key else matched, as_range(text))
