"""Card numbers: what little is kept of one, and how they are masked in text."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from swipewatch.domain.secret import Secret

_SHORTEST, _LONGEST, _HIDDEN = 11, 19, 4
_SEPARATOR = r"[\s\-\u2010-\u2015\u2212\u200b-\u200f\u2060\ufeff]"
_SEPARATORS = re.compile(_SEPARATOR)
_DIGIT_RUN = re.compile(rf"\d(?:(?:{_SEPARATOR}{{1,3}}|\.)?\d){{{_SHORTEST - 1},}}")
_DIGIT_GROUP = re.compile(r"\d+")
# As a spreadsheet or a terminal wraps one: '4111..., 4111....0, ;4111...=2512..., %B4111...^NAME.
_WRAPPED = re.compile(r"(?:%B|\W{0,2})(\d{15,16}|\d{4}(?:\W\d{4}){3})(?:[^\w-].*)?", re.ASCII | re.DOTALL)
# A hash is written in letters alone, so nothing can take a part of one for a card number.
_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")

# (network, first prefix, last prefix). The first match wins.
_NETWORKS = (
    ("VISA", "4", "4"),
    ("MASTERCARD", "51", "55"),
    ("MASTERCARD", "2221", "2720"),
    ("AMEX", "34", "34"),
    ("AMEX", "37", "37"),
    ("DISCOVER", "6011", "6011"),
    ("DISCOVER", "644", "659"),
    ("JCB", "3528", "3589"),
    ("DINERS", "300", "305"),
    ("DINERS", "36", "36"),
    ("DINERS", "38", "39"),
    ("UNIONPAY", "62", "62"),
    ("MIR", "2200", "2204"),
    ("RUPAY", "508", "508"),
    ("RUPAY", "60", "60"),
    ("RUPAY", "81", "82"),
    ("MAESTRO", "50", "50"),
    ("MAESTRO", "56", "58"),
    ("MAESTRO", "63", "63"),
    ("MAESTRO", "67", "67"),
)


class KeptCard(NamedTuple):
    """All that is stored of a card. A token has only its `id`."""

    id: str
    bin: str | None = None
    last4: str | None = None
    length: int | None = None


def card_number(text: str) -> str | None:
    """The digits of `text` if it is a card number. For bare digits length alone decides, not Luhn."""
    if len(text) < _SHORTEST:
        return None
    digits = text if text.isdecimal() else _SEPARATORS.sub("", text)
    if digits.isdecimal() and _SHORTEST <= len(digits) <= _LONGEST:
        return _ascii(digits)
    wrapped = _WRAPPED.fullmatch(text.strip())
    number = "".join(_DIGIT_GROUP.findall(wrapped[1])) if wrapped else ""
    return number if is_unmistakable(number) else None


def is_unmistakable(digits: str) -> bool:
    """Of the usual length, with a network's prefix and a valid Luhn digit: no id of another kind."""
    return len(digits) in (15, 16) and network_of(digits[:4]) is not None and _luhn(digits)


def keep_card(text: str, secret: Secret) -> KeptCard:
    """Turns a card number into its keyed hash, BIN and last digits. Anything else is a token."""
    number = card_number(text)
    if number is None:
        return KeptCard(text.strip())
    head = 8 if len(number) >= 16 else 6
    tail = min(4, len(number) - head - _HIDDEN)
    digest = secret.digest("card", number.encode(), 12).hex().translate(_LETTERS)
    return KeptCard(f"card_{digest}", number[:head], number[-tail:], len(number))


def display(card: KeptCard) -> str:
    if card.bin is None or card.last4 is None or card.length is None:
        return card.id
    return card.bin[:6].ljust(card.length - len(card.last4), "*") + card.last4


@lru_cache(maxsize=65_536)
def network_of(bin: str) -> str | None:
    return next((name for name, first, last in _NETWORKS if first <= bin[: len(first)] <= last), None)


def mask_numbers(text: str, own: str | None = None) -> str:
    """Hides `own`, a row's card number, and any number with a network's prefix and a valid Luhn digit."""
    return text if len(text) < _SHORTEST else _DIGIT_RUN.sub(lambda run: _mask_run(run[0], own), text)


def mask_digits(text: str) -> str:
    """Hides every number as long as a card's. For errors and logs, where no row says which is a card."""
    return _DIGIT_RUN.sub(lambda run: re.sub(r"\d", "*", run[0]) if _spans(run[0]) else run[0], text)


def _spans(run: str) -> list[tuple[int, int]]:
    """Where a card number could lie among a run's digits: whole groups, of a card number's length."""
    edges = [0]
    for group in _DIGIT_GROUP.findall(run):
        edges.append(edges[-1] + len(group))
    return [
        (start, end)
        for index, start in enumerate(edges)
        for end in edges[index + 1 : index + 1 + _LONGEST]
        if _SHORTEST <= end - start <= _LONGEST
    ]


def _mask_run(run: str, own: str | None) -> str:
    digits = _ascii("".join(_DIGIT_GROUP.findall(run)))
    hidden: set[int] = set()
    for start, end in _numbers(run, digits, own):
        hidden.update(range(start + 6, max(end - 4, start + 6 + _HIDDEN)))
    places = iter(range(len(digits)))
    return "".join("*" if char.isdecimal() and next(places) in hidden else char for char in run)


def _numbers(run: str, digits: str, own: str | None) -> Iterator[tuple[int, int]]:
    if own:
        yield from (found.span() for found in re.finditer(own, digits))
    for start, end in _spans(run):
        if network_of(digits[start : start + 4]) and _luhn(digits[start:end]):
            yield start, end


def _luhn(number: str) -> bool:
    digits = [int(char) for char in reversed(number)]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _ascii(digits: str) -> str:
    return digits if digits.isascii() else "".join(str(unicodedata.decimal(char)) for char in digits)
