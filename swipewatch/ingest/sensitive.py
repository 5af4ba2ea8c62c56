"""A CVV, a PIN and track data are never stored. This is how they are known, in a file or through the API."""

import re
from functools import lru_cache
from typing import Any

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
# What a check's result looks like: 0 or 1, a code such as "M" or "N7", or words.
_RESULT = re.compile(r"[01]?|[A-Za-z][0-9]|[A-Za-z_ /-]{1,40}")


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
    """The names of secrets among the keys in text such as JSON, whatever their values."""
    return [name for name in _KEY.findall(text) if is_secret(name)]


def could_be_secret(value: object) -> bool:
    """Whatever its name, `true` or "no_match" is no CVV, PIN or track data."""
    return not (value is None or isinstance(value, bool) or _RESULT.fullmatch(str(value).strip()))


def without_secrets(value: Any, dropped: list[str] | None = None, *, suspect: bool = False) -> Any:
    """JSON with no secret at any depth. The names of those that it had are added to `dropped`.

    Everything under a secret's name is `suspect`, as "value" is in {"cvv": {"value": "123", "result": "M"}}.
    """
    if isinstance(value, list):
        return [without_secrets(item, dropped, suspect=suspect) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for name, item in value.items():
        named = suspect or is_secret(name)
        if named and not isinstance(item, dict) and could_be_secret(item):
            if dropped is not None:
                dropped.append(name)
        else:
            kept[name] = without_secrets(item, dropped, suspect=named)
    return kept


def without_spelt_secrets(text: str) -> str:
    """Stars out the secrets in a text that spells out an object, such as "{'cvv': '987'}"."""
    return _KEY_AND_DIGITS.sub(_starred, text) if "{" in text else text


def _starred(pair: re.Match[str]) -> str:
    return pair[0].removesuffix(pair[2]) + "***" if is_secret(pair[1]) else pair[0]
