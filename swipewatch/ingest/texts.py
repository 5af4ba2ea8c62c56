"""Checks the texts that users send: names, notes and attributes."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from swipewatch.domain.masking import mask_numbers, split_fingerprint, stored_name
from swipewatch.domain.problems import Refusal
from swipewatch.domain.text import UNSTORABLE, normalise, stored_id, tidy
from swipewatch.ingest.sensitive import any_secret, without_secrets, without_spelt_secrets

MAX_NAME = 500  # Characters. At four bytes each, a name must fit a B-tree entry.
MAX_NOTES = 10_000
MAX_ATTRIBUTES_BYTES = 65_536
MAX_ATTRIBUTES_DEPTH = 16
# Marks a masked value in a rejected row, which must not be re-sent as a new card, account or merchant.
MASKED = "[masked]"

Mask = Callable[[str], str]  # Hides the card numbers in a text.

_UNSTORABLE_TEXT = "holds a NUL character or half of a surrogate pair"
_TOO_DEEP = f"is nested deeper than the limit of {MAX_ATTRIBUTES_DEPTH}"
# In JSON with every digit made 0: nesting, an escape, a NaN (written as null), an exponent, a long number.
_NEEDS_A_WALK = re.compile(rb'[\[{\\%]|null|0e|0(?:[^0A-Za-z"]{0,6}+0){10}')
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def read_text(text: str, longest: int = MAX_NAME) -> str:
    """Text that PostgreSQL can hold. A fingerprint that we added doesn't count toward its length."""
    if len(text) > longest and len(split_fingerprint(text)[0]) > longest:
        raise Refusal(f"is longer than the limit of {longest:,} characters", code="TOO_LARGE")
    if not text.isprintable() and UNSTORABLE.search(text):
        raise Refusal(_UNSTORABLE_TEXT)
    return text


def read_key(value: str | int) -> str:
    """The text of something that names a transaction, card, account or merchant."""
    if MASKED in (text := str(value)):
        raise Refusal("was masked when its row was rejected: put the original value back")
    return read_text(text)


def kept_name(field: str, text: str, salt: bytes, own: str | None = None) -> str:
    """As `stored_name`, and with no CVV or PIN: a statement's description may stand in for the merchant."""
    if "{" in text and field not in ("id", "card", "account"):
        text = without_spelt_secrets(text)
    return stored_name(field, text, salt, own)


def read_name(value: str | int) -> str | None:
    """A blank is a missing value."""
    return normalise(read_key(value)) or None


def read_required_name(value: str | int) -> str:
    if (name := read_name(value)) is None:
        raise Refusal("is empty")
    return name


def read_id(value: str | int) -> str:
    if not (id := stored_id(read_key(value))):
        raise Refusal("is empty")
    return id


def read_note(text: str, mask: Mask = mask_numbers) -> str | None:
    """Free text, with card numbers masked."""
    return mask(without_spelt_secrets(tidy(read_text(text, MAX_NOTES)).strip())) or None


def read_attributes(
    attributes: object, mask: Mask = mask_numbers, dropped: list[str] | None = None
) -> dict[str, Any] | None:
    """With card numbers masked, and with no CVV, PIN or track data, whose names are added to `dropped`."""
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
    plain = text.isascii() and not _NEEDS_A_WALK.search(text.translate(_DIGITS_AS_ZERO), 1)
    if plain and not any_secret(tuple(attributes)):
        return attributes or None
    _check_depth(attributes, MAX_ATTRIBUTES_DEPTH)
    cleaned: dict[str, Any] = masked_json(without_secrets(attributes, dropped), mask)
    return cleaned or None


def masked_json(value: object, mask: Mask) -> Any:
    """A number that has to be masked becomes text."""
    if isinstance(value, str):
        return mask(without_spelt_secrets(read_text(value, MAX_ATTRIBUTES_BYTES)))
    if isinstance(value, list):
        return [masked_json(item, mask) for item in value]
    if isinstance(value, dict):
        return {masked_json(key, mask): masked_json(item, mask) for key, item in value.items()}
    if isinstance(value, int | float) and not abs(value) < 1e10:
        if not abs(value) < 1e300:
            raise Refusal("holds a number that is too large, or is not a number")
        digits = str(int(value))
        masked = mask(digits) if value == int(value) else digits
        return value if masked == digits else masked
    return value


def _check_depth(value: object, room: int) -> None:
    if isinstance(value, dict | list):
        if not room:
            raise Refusal(_TOO_DEEP, code="TOO_LARGE")
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, room - 1)
