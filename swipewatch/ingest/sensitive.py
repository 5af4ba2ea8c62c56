"""A CVV, a PIN and track data are never stored. This is how they are known, in a file or through the API."""

import re
from functools import lru_cache
from typing import Any

from swipewatch.domain.cards import mask_numbers

_SECRET = re.compile(
    r"cvv|cvc|security ?code|card ?verification|mag(?:netic)? ?stripe|track ?(?:[123]|data|one|two)"
    r"|\b(?:cvn|csc|cv2|cav2|(?:card)?pin(?:block|code|number|\d)?)\b|^track$"
)
# A word further ahead says only where the secret was found, as in "card_present.track2".
_ABOUT_BEFORE = re.compile(r"\b(?:has|is|result|match|matched|verified) $")
_ABOUT_AFTER = re.compile(
    r"result|match|check(?!out)|resp|present|status|verified|indicator|provided|used"
    r"|\b(?:attempt|tries|retries|fail|error|valid|required|flag|count\b|mode\b|method|capab)"
)
_KEY = re.compile(r"""\b([^\W\d][\w -]{0,40})["'\\]*\s?[:=]""")
_KEY_AND_DIGITS = re.compile(rf"""{_KEY.pattern}[\s"'\\]*(\d+)""")
# What follows a card's number on track 2 or track 1, once that number is masked.
_TRACK = re.compile(r"(\*{4}\d{1,4})(?:[=D]|\^[^^]{0,26}\^)[\d*]{7}[\w*]*")


@lru_cache(maxsize=1024)
def is_secret(name: str) -> bool:
    """Whether this names a CVV, a PIN or track data. The result of checking one is no secret."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()
    found = _SECRET.search(words)
    return found is not None and not (
        _ABOUT_BEFORE.search(words, 0, found.start()) or _ABOUT_AFTER.search(words, found.end())
    )


@lru_cache(maxsize=256)
def any_secret(names: tuple[str, ...]) -> bool:
    """A sender's rows have the same few sets of names, so most cost one look-up."""
    return any(map(is_secret, names))


def secrets_in(text: str) -> list[str]:
    """The names of secrets among the keys in text such as JSON."""
    return [name for name in _KEY.findall(text) if is_secret(name)]


def without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_secrets(item) for key, item in value.items() if not is_secret(key)}
    return list(map(without_secrets, value)) if isinstance(value, list) else value


def scrub(text: str, own: str | None = None) -> str:
    """Free text with no card number, no track data, and no secret in an object that it spells out."""
    masked = mask_numbers(text, own)
    if masked != text:
        masked = _TRACK.sub(r"\1", masked)
    return _KEY_AND_DIGITS.sub(_starred, masked) if "{" in masked else masked


def _starred(pair: re.Match[str]) -> str:
    return pair[0].removesuffix(pair[2]) + "***" if is_secret(pair[1]) else pair[0]
