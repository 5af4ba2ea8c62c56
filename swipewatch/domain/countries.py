"""Country codes, as ISO 3166 lists them."""

from functools import cache

from swipewatch.domain.problems import Refusal

# Card networks and processors use these too, though the standard only reserves them or leaves them to users.
_OUTSIDE_THE_STANDARD = {"UK": "GB", "XK": "XK", "XKX": "XK", "QZ": "XK", "QZZ": "XK"}


@cache
def _codes() -> dict[str, str]:
    import pycountry  # It is slow to import, and most commands never come here.

    kinds = ("alpha_2", "alpha_3", "numeric")
    codes = {getattr(country, kind): country.alpha_2 for country in pycountry.countries for kind in kinds}
    return codes | _OUTSIDE_THE_STANDARD


def country_code(text: str) -> str | None:
    """The two letters of a country, given as two letters, three letters or three digits."""
    return _codes().get(text.zfill(3) if text.isdecimal() else text.upper())


def read_country(text: str) -> str:
    if (code := country_code(text.strip())) is None:
        raise Refusal("must be a code that ISO 3166 lists, such as US, USA or 840")
    return code
