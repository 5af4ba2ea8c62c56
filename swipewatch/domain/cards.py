"""What little is kept of a card."""

import re
from typing import NamedTuple

from swipewatch.domain.card_numbers import (
    EXPIRY,
    LONGEST,
    SEPARATOR,
    SHORTEST,
    SHORTEST_CUT,
    digits_of,
    likeliest_card,
)
from swipewatch.domain.secret import Secret, in_letters
from swipewatch.domain.text import normalise

HIDDEN_DIGITS = 4  # At least this many of a number's digits are never kept.
UNKNOWN_STAND_IN = (
    "this is a card's hash or masked number, and no card in this store has it, so it would never match: "
    "give the card's whole number"
)

_SEPARATORS = re.compile(SEPARATOR)
_USUAL_LENGTH = 16
_HASH = re.compile("card_[a-s]{24}", re.IGNORECASE)
_HIDING = r"[*x#\u2022\u25cf\u00b7.]"
# As a statement prints one: 453201******5770, XXXX-XXXX-XXXX-5770, Visa ****5770 12/27, Visa ending in 5770.
_MASKED = re.compile(
    r"(?P<words>[a-z][a-z ]{0,30}?)??[ :-]{0,3}(?P<head>[0-9][0-9 -]{0,9})?"
    rf"(?:(?:{_HIDING}[ -]?){{2,19}}|[*\u2026\u2022] ?|\bending (?:in )?)"
    rf"(?P<tail>[0-9]{{4,5}}|(?<={_HIDING}{{4}})[0-9]{{1,3}})(?:\W{{1,3}}(?:exp[a-z]*\W{{0,3}})?{EXPIRY})?",
    re.IGNORECASE,
)
_CARD_WORDS = re.compile(
    r"card|visa|\bmc\b|amex|american express|discover|diners|jcb|maestro|unionpay|debit|credit", re.IGNORECASE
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
    if (bare := bare_number(text)) is None:
        return likeliest_card(text)
    # Only unusual digits can be a card number and something more, as in 3782 822463 10005 1227.
    within = likeliest_card(text) if len(bare) > _USUAL_LENGTH or bare.startswith("0") else None
    return within if within and len(within) >= SHORTEST_CUT else bare


def bare_number(text: str) -> str | None:
    """The digits of a text that has as many as a card can, and otherwise only spaces and dashes."""
    packed = text if text.isdecimal() else _SEPARATORS.sub("", text)
    return digits_of(packed) if packed.isdecimal() and SHORTEST <= len(packed) <= LONGEST else None


def keep_card(text: str, secret: Secret) -> KeptCard:
    """Turns a card number into its keyed hash, BIN and last digits. Anything else is a token."""
    if number := card_number(text):
        return keep_number(number, secret)
    token = normalise(text)
    if masked := _MASKED.fullmatch(token):
        head, tail = digits_of(masked["head"] or ""), masked["tail"]
        return KeptCard(token, head[:8] if len(head) >= 6 else None, tail[-4:] if len(tail) >= 4 else None)
    return KeptCard(token)


def keep_number(number: str, secret: Secret) -> KeptCard:
    head = 8 if len(number) >= 16 else 6
    tail = min(4, len(number) - head - HIDDEN_DIGITS)
    id = f"card_{in_letters(secret.digest('card', number.encode(), 12))}"
    return KeptCard(id, number[:head], number[-tail:], len(number))


def former_id(text: str, number: str, secret: Secret) -> str | None:
    """The id that release 0.1.0 gave a text which holds this number, if it hashed more digits than those."""
    bare = None if len(text) == len(number) else bare_number(text)
    return keep_number(bare, secret).id if bare and bare != number else None


def card_ids(text: str, secret: Secret) -> list[str]:
    """Each id under which this card may be stored, today's first."""
    former = (number := card_number(text)) and former_id(text, number, secret)
    return [keep_card(text, secret).id, *([former] if former else [])]


def is_stand_in(text: str, *, expected: bool = True) -> bool:
    """Whether this is a card's hash or its masked number, which mean nothing outside their own store.

    Unless a card is `expected`, any words before the number must speak of one: PAYPAL *1234 is a merchant.
    """
    if masked := _MASKED.fullmatch(text):
        return expected or not masked["words"] or _CARD_WORDS.search(masked["words"]) is not None
    return _HASH.fullmatch(text) is not None


def display(card: KeptCard) -> str:
    if card.bin is None or card.last4 is None or card.length is None:
        return card.id
    return card.bin[:6].ljust(card.length - len(card.last4), "*") + card.last4
