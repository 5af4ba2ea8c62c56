"""Currency codes, as ISO 4217 lists them."""

from functools import lru_cache

from swipewatch.domain.problems import Refusal


@lru_cache(maxsize=1024)
def currency_code(text: str) -> str | None:
    """The three letters of a currency, current or withdrawn, given as those or as its three digits."""
    # Both are slow to import, and most commands never come here.
    import pycountry
    from babel.numbers import is_currency

    if text.isascii() and text.isdecimal():
        found = pycountry.currencies.get(numeric=text.zfill(3))
        return found.alpha_3 if found else None
    code = text.upper()
    return code if pycountry.currencies.get(alpha_3=code) or is_currency(code) else None


def read_currency(text: str, default: str) -> str:
    """`default`, the store's own currency, is accepted even if it is one that ISO 4217 lacks."""
    if text == default:
        return text
    if code := currency_code(text) if len(text) <= 3 else None:
        return code
    if text.upper() == default:
        return default
    raise Refusal("must be three letters or three digits that ISO 4217 lists, such as USD or 840")
