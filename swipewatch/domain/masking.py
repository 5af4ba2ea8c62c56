"""Hides card numbers in text.

A stored value that was masked ends in a fingerprint, a keyed hash of what was sent. So it still equals itself
and nothing else, and it matches the list item that it would have matched unmasked. Tests of its parts and its
length leave the fingerprint out.
"""

import re
from collections.abc import Iterable
from hashlib import sha256
from itertools import chain

from swipewatch.domain.card_numbers import (
    Found,
    digit_places,
    digits_of,
    find_cards,
    find_long_numbers,
    has_long_number,
)
from swipewatch.domain.cards import HIDDEN_DIGITS
from swipewatch.domain.secret import Secret, in_letters
from swipewatch.domain.text import fold, lower, normalise, stored_id

FINGERPRINT_LETTERS = 16
# How a masked value ends. Python and PostgreSQL both use this pattern.
FINGERPRINTED = f" ~([a-s]{{{FINGERPRINT_LETTERS}}})$"
# A number with its middle starred: its first six digits, the stars, and its last digits.
MASKED_NUMBER = re.compile(r"(?:\d[^\w*]{0,6}){6}(?:\*[^\w*]{0,6}){4,20}\d(?:[^\w*]{0,6}\d){0,3}")

_FINGERPRINTED = re.compile(FINGERPRINTED, re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"-?[0-9]+")
# What follows the card number on track 2 or track 1: the expiry, a service code and the issuer's secrets.
_REST_OF_TRACK = re.compile(r"(?:[=Dd]|\^[^^]{0,26}\^)\d{7}\w*")


def fingerprint_salt(secret: Secret) -> bytes:
    return secret.derive("list numbers")


def fingerprint(folded: str, salt: bytes) -> str:
    """The same whatever the text's spaces and dashes. PostgreSQL can compute it too, unlike a card's id."""
    digest = sha256(salt + folded.replace(" ", "").replace("-", "").encode()).digest()
    return in_letters(digest[: FINGERPRINT_LETTERS // 2])


def split_fingerprint(text: str) -> tuple[str, str | None]:
    """The text before its fingerprint, and the fingerprint if it has one."""
    found = _FINGERPRINTED.search(text, max(0, len(text) - FINGERPRINT_LETTERS - 2))
    return (text[: found.start()], found[1]) if found else (text, None)


def without_fingerprint(text: str) -> str:
    return split_fingerprint(text)[0] if "~" in text else text


def is_masked_form(text: str) -> bool:
    """Whether it shows a masked number with no fingerprint, and so stands for every value masked alike."""
    return "*" in text and MASKED_NUMBER.search(text) is not None and not split_fingerprint(text)[1]


def mask_value(text: str, salt: bytes, own: str | None = None) -> str:
    """A value as it is stored: as it is, or masked and fingerprinted. `own` is its row's card number."""
    if not (found := find_cards(text, own)):
        return text
    clear, masked = _masked(text, found)
    return f"{masked} ~{fingerprint(fold(clear), salt)}"


def stored_name(field: str, text: str, salt: bytes, own: str | None = None) -> str:
    """A text as a transaction's field would hold it.

    Real ids, accounts and merchant numbers often pass for card numbers, so those are never masked.
    """
    if field == "id":
        return stored_id(text)
    name = lower(normalise(text)) if field == "email" else normalise(text)
    if field != "account" and not (field == "merchant" and _WHOLE_NUMBER.fullmatch(name)):
        name = mask_value(name, salt, own)
    return name.upper() if field in ("network", "currency") else name


def mask_numbers(text: str, own: str | None = None) -> str:
    """With no fingerprint: for text that is only ever read, such as an analyst's note."""
    return _masked(text, found)[1] if (found := find_cards(text, own)) else text


def mask_digits(text: str) -> str:
    """Hides every number as long as a card's. For errors and logs, where no row says which is a card."""
    if not has_long_number(text):
        return text
    runs = (Found(*run.span(), digits_of(run[0])) for run in find_long_numbers(text))
    numbers = chain(runs, find_cards(text, expected=True))
    return _starred(text, (at for found in numbers for at in digit_places(text, found)))


def mask_in_place(text: str, found: Iterable[Found]) -> str:
    """Stars the middle of each number, and leaves every other character where it is."""
    middles = (digit_places(text, each)[6 : max(len(each.digits) - 4, 6 + HIDDEN_DIGITS)] for each in found)
    return _starred(text, chain.from_iterable(middles))


def _starred(text: str, places: Iterable[int]) -> str:
    chars = list(text)
    for at in places:
        chars[at] = "*"
    return "".join(chars)


def _masked(text: str, found: list[Found]) -> tuple[str, str]:
    """The text without the rest of any track data; and the same with the middle of each number starred."""
    clear, masked = list(text), list(mask_in_place(text, found))
    for _, end, _ in found:
        if rest := _REST_OF_TRACK.match(text, end, end + 120):
            clear[end : rest.end()] = masked[end : rest.end()] = [""] * len(rest[0])
    return "".join(clear), "".join(masked)
