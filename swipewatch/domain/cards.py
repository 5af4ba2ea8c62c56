"""What little is kept of a card."""

import re
from typing import NamedTuple

from swipewatch.domain.card_numbers import (
    LONGEST,
    SEPARATOR,
    SHORTEST,
    could_be_issued,
    digits_of,
    find_cards,
)
from swipewatch.domain.secret import Secret, in_letters
from swipewatch.domain.text import normalise

HIDDEN_DIGITS = 4  # At least this many of a number's digits are never kept.
UNKNOWN_STAND_IN = (
    "this is a card's hash or masked number, and no card in this store has it, so it would never match: "
    "give the card's whole number"
)

_SEPARATORS = re.compile(SEPARATOR)
_IN_FOURS = re.compile(r"(?<!\d)\d{4}(\W)\d{4}\1\d{4}\1\d{4}(?!\d)")
_STAND_IN = re.compile(r"card_[a-s]{24}|[0-9 -]{0,10}(?:[*xX\u2022][ -]?){4,19}[0-9]{1,5}")
# As a statement prints one: 453201******5770, XXXX-XXXX-XXXX-5770, Visa ****5770.
_MASKED = re.compile(
    r"(?:[A-Za-z][A-Za-z ]{0,30} )?(?P<head>[0-9]{4}[ -]?[0-9]{0,4})?[ -]?"
    r"(?:(?:[*xX#\u2022\u25cf\u00b7.][ -]?){2,19}|[*\u2026\u2022] ?)(?P<tail>[0-9]{4,5})"
)


class KeptCard(NamedTuple):
    """All that is stored of a card. Only a card number has a `length`."""

    id: str
    bin: str | None = None
    last4: str | None = None
    length: int | None = None


def card_number(text: str) -> str | None:
    """The card number that a value of `card` holds, however it is wrapped. None for a token.

    Bare digits need only the right length, since made-up numbers in test data fail the Luhn check.
    """
    if len(text) < SHORTEST:
        return None
    if text.isdecimal() and len(text) <= LONGEST:
        return digits_of(text)
    packed = _SEPARATORS.sub("", text)
    bare = digits_of(packed) if packed.isdecimal() and SHORTEST <= len(packed) <= LONGEST else None
    found = find_cards(_IN_FOURS.sub(lambda groups: digits_of(groups[0]), text), expected=True)
    # Bare digits that hold a shorter number are that number and its expiry, as in 3782 822463 10005 1227.
    if found and not (bare and (could_be_issued(bare) or len(found[0].digits) < 14)):
        return found[0].digits
    return bare


def keep_card(text: str, secret: Secret) -> KeptCard:
    """Turns a card number into its keyed hash, BIN and last digits. Anything else is a token."""
    if number := card_number(text):
        return keep_number(number, secret)
    token = normalise(text)
    if masked := _MASKED.fullmatch(token):
        head = digits_of(masked["head"] or "")
        return KeptCard(token, head if len(head) >= 6 else None, masked["tail"][-4:])
    return KeptCard(token)


def keep_number(number: str, secret: Secret) -> KeptCard:
    head = 8 if len(number) >= 16 else 6
    tail = min(4, len(number) - head - HIDDEN_DIGITS)
    id = f"card_{in_letters(secret.digest('card', number.encode(), 12))}"
    return KeptCard(id, number[:head], number[-tail:], len(number))


def is_stand_in(text: str) -> bool:
    """Whether this is a card's hash or its masked number, which mean nothing outside their own store."""
    return _STAND_IN.fullmatch(text) is not None


def display(card: KeptCard) -> str:
    if card.bin is None or card.last4 is None or card.length is None:
        return card.id
    return card.bin[:6].ljust(card.length - len(card.last4), "*") + card.last4
