"""Which network a card number's first digits belong to, and how long its numbers are."""

from collections.abc import Collection
from functools import cache, lru_cache
from typing import NamedTuple

_LONG = range(16, 20)


class _Range(NamedTuple):
    network: str
    first: str
    last: str
    lengths: Collection[int]


def _ranges(network: str, prefixes: str, lengths: Collection[int] = (16,)) -> list[_Range]:
    bounds = (prefix.split("-") for prefix in prefixes.split())
    return [_Range(network, bound[0], bound[-1], lengths) for bound in bounds]


# The first match wins, so a network whose ranges lie inside another's comes before it.
_RANGES = [
    *_ranges(
        "ELO",
        "401178-401179 431274 438935 451416 457393 457631-457632 504175 506699-506778 509 627780 636297 "
        "636368 650031-650033 650035-650051 650405-650439 650485-650538 650541-650598 650700-650718 "
        "650720-650727 650901-650978 651652-651679 655000-655019 655021-655058",
    ),
    *_ranges("HIPERCARD", "606282 384100 384140 384160", (16, 19)),
    *_ranges("VERVE", "506099-506198 507865-507964 650002-650027", (16, 18, 19)),
    *_ranges("TROY", "9792"),
    *_ranges("VISA", "4", (13, 16, 19)),
    *_ranges("MASTERCARD", "51-55 2221-2720"),
    *_ranges("AMEX", "34 37", (15,)),
    *_ranges("DISCOVER", "6011 644-659", _LONG),
    *_ranges("JCB", "3528-3589", _LONG),
    *_ranges("JCB", "1800 2131", (15,)),
    *_ranges("DINERS", "300-305 3095 36 38-39", (14, *_LONG)),
    *_ranges("UNIONPAY", "62 8100-8171", _LONG),
    *_ranges("MIR", "2200-2204", _LONG),
    *_ranges("RUPAY", "508 60 81-82"),
    *_ranges("MAESTRO", "5018 5020 5038 5893 6304 6759 6761-6763", range(12, 20)),
    *_ranges("MAESTRO", "50 56-58 63 67", _LONG),
    *_ranges("UZCARD", "8600"),
    *_ranges("HUMO", "9860"),
    *_ranges("NAPAS", "9704", (16, 19)),
]


@lru_cache(maxsize=65_536)
def network_of(bin: str) -> str | None:
    return next((each.network for each in _RANGES if each.first <= bin[: len(each.first)] <= each.last), None)


@cache
def issued_lengths(first_four: str) -> tuple[int, ...]:
    """How many digits a card number that begins so can have, the most first. Empty if none begins so."""
    matching = (each for each in _RANGES if each.first[:4] <= first_four[: len(each.first)] <= each.last[:4])
    return tuple(sorted({length for each in matching for length in each.lengths}, reverse=True))
