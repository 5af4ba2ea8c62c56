"""Normalises a condition's text literals as their fields are stored, and removes card numbers."""

import ast
import json
import re
from collections.abc import Callable

from swipewatch.detect.language.source import ConditionText, Fault
from swipewatch.domain import conditions as c
from swipewatch.domain.addresses import read_address, read_range
from swipewatch.domain.card_numbers import SHORTEST, Found, find_cards
from swipewatch.domain.cards import card_number, is_stand_in, keep_card
from swipewatch.domain.conditions import Expression
from swipewatch.domain.countries import read_country
from swipewatch.domain.currencies import currency_code
from swipewatch.domain.masking import (
    MASKED_NUMBER,
    fingerprint_salt,
    is_masked_form,
    mask_value,
    split_fingerprint,
    stored_name,
    without_fingerprint,
)
from swipewatch.domain.problems import Refusal
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import lower, tidy
from swipewatch.domain.transaction import ERASED, Outcome, Status

Span = tuple[int, int]  # Of characters in the condition.

_NOTES, _ID = c.Field("notes"), c.Field("id")
_NEVER_MASKED = (_ID, c.Field("card"), c.Field("account"))
_NEVER_KEPT = (
    "this looks like a card number, and those are never kept: only a whole value in quotes can be one"
)


class Literals:
    def __init__(self, source: ConditionText, secret: Secret) -> None:
        self._source, self._secret = source, secret
        self._own_numbers: set[str] = set()
        self._replacements: dict[Span, str] = {}
        self._checked: set[Span] = set()
        # The hashes and masked numbers that `card` is compared with, which may be another store's.
        self.stand_ins: dict[str, Span] = {}

    def spelling(self, node: ast.expr, text: str, field: Expression) -> str:
        """The text as this field would store it. Raises a `Fault` if the field could never hold it."""
        span = self._source.span(node)
        if field == c.Field("card"):
            stored = keep_card(text, self._secret).id
            if number := card_number(text):
                self._own_numbers.add(number)
                self._replacements[span] = stored
            elif is_stand_in(stored):
                self.stand_ins[stored] = span
        else:
            stored = self._stored(text, field)
            if split_fingerprint(stored)[1] and not split_fingerprint(text)[1]:
                self._replacements[span] = stored
        if isinstance(field, c.Field):
            self._checked.add(span)
            return self._possible(node, field.name, stored)
        return stored

    def address_range(self, node: ast.expr, text: str) -> str | None:
        """None for the id that an erasure has put in place of an address."""
        self._checked.add(self._source.span(node))
        return None if text.startswith(ERASED) else self._read(node, read_range, text)

    def without_card_numbers(self) -> str:
        """The text, with an id in place of each card, and any other value that holds one masked."""
        text = self._source.text
        for (start, end), stored in sorted(self._replacements.items(), reverse=True):
            text = text[:start] + json.dumps(stored, ensure_ascii=False) + text[end:]
        return text

    def refuse_other_numbers(self) -> None:
        """A card number that is not a whole value, such as one in a comment, can't be replaced."""
        for found in self.other_numbers():
            raise Fault(_NEVER_KEPT, self._source.text, found.start, found.end)

    def other_numbers(self) -> list[Found]:
        # Short options are left out too, since [4000, 5000, 6000, 7000] could pass for a card's four groups.
        options = (each for node in ast.walk(self._source.tree) for each in getattr(node, "elts", ()))
        short = {(start, end) for start, end in map(self._source.span, options) if end - start < SHORTEST}
        rest = list(self._source.text)
        for start, end in self._checked | self._replacements.keys() | short:
            rest[start:end] = "x" * (end - start)
        return sorted({each for own in (None, *self._own_numbers) for each in find_cards("".join(rest), own)})

    def _stored(self, text: str, field: Expression) -> str:
        salt = fingerprint_salt(self._secret)
        if field == _NOTES:
            return mask_value(tidy(text).strip(), salt)
        return stored_name(field.name, text, salt) if isinstance(field, c.Field) else mask_value(text, salt)

    def _possible(self, node: ast.expr, field: str, text: str) -> str:
        match field:
            case _ if not text and c.FIELDS[field].kind is not c.Kind.TEXTS:
                raise self._source.fault(node, 'a blank is a missing value: test it with "is None"')
            case "currency" if len(text) != 3:
                raise self._source.fault(node, 'a currency is three letters, such as "USD"')
            case "currency" if text.isdecimal():
                return currency_code(text) or text
            case "country":
                return self._read(node, read_country, text)
            case "ip" if "/" in text:
                raise self._source.fault(node, 'look in a range with "in", as in: ip in ["203.0.113.0/24"]')
            case "ip" if not text.startswith(ERASED):
                return self._read(node, read_address, text)
            case "status":
                if text.upper() not in Status.__members__:
                    raise self._source.fault(node, f"a status is {' or '.join(Status)}")
                return text.upper()
            case "outcome":
                if text.upper() not in Outcome.__members__:
                    raise self._source.fault(node, f"an outcome is one of {', '.join(Outcome)}")
                return text.upper()
            case "bin" | "bin8" if len(text) != (6 if field == "bin" else 8):
                reason = 'bin has six digits and bin8 has eight: for fewer, use startswith(bin, "41")'
                raise self._source.fault(node, reason)
        return text

    def _read(self, node: ast.expr, read: Callable[[str], str], text: str) -> str:
        try:
            return read(text)
        except Refusal as refusal:
            raise self._source.fault(node, f"this {refusal}") from None


def as_part(text: str, field: Expression) -> str:
    """Normalises a substring to search for in a field, in the way that the field is normalised."""
    part = lower(tidy(without_fingerprint(text)))
    if is_pattern(part, field):
        part = MASKED_NUMBER.sub(lambda number: number[0].replace("*", c.ANY_DIGIT), part)
    return part if isinstance(field, c.Attribute) or field in (_NOTES, _ID) else re.sub(r"\s+", " ", part)


def is_pattern(text: str, field: Expression) -> bool:
    """Whether the text has a masked number whose stars stand for any digits, masked in the field or not."""
    return field not in _NEVER_MASKED and is_masked_form(text)
