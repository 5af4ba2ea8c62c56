"""Finds the card numbers in a text, and nothing that only resembles one, in time linear in its length.

A card number has a network's prefix, a length that this network issues and a valid Luhn digit. It is written
as one group of digits or as several, and it begins and ends where a group does.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from stdnum import iban

from swipewatch.domain.networks import issued_lengths

SHORTEST, LONGEST = 11, 19  # Of what is taken for a card number in the field `card`.
SEPARATOR = r"[\s\-\u00ad\u2010-\u2015\u2212\u200b-\u200f\u2060\ufeff]"

# Groups parted by spaces or dashes; or, in a card's usual groups, all parted by one other sign.
_RUN = re.compile(
    rf"\d(?<!\d\d)(?:\d{{3}}([./_+])\d{{4,6}}(?:\1\d{{3,5}}){{1,3}}(?!\d)"
    rf"|(?:{SEPARATOR}{{0,3}}\d){{{SHORTEST - 1},}}+)"
)
_GROUP = re.compile(r"\d+")
_LONGEST_PHONE = 15
_DECIMAL = re.compile(r"\s*[-+]?\d{0,3}[.,]\d+\s*")
_FRACTION = re.compile(rf"(?<!\d)\d{{1,{SHORTEST}}}\.$")
_YEAR_AFTER_MONTH = re.compile(r"(?<=0[1-9]|1[0-2])/\d\d(?:\d\d)?(?!\d)")
# On track 2 the number is followed by = or D, then the expiry as YYMM and a service code.
_TRACK_2 = re.compile(r"[=Dd]\d\d(?:0[1-9]|1[0-2])\d{3}")
# Ids of other kinds that can hold a long run of digits: a UUID, a hexadecimal digest and an IBAN.
# Track data and a number padded with F are hexadecimal too, and are told apart by their shape.
_OTHER_ID = re.compile(
    r"(?<![0-9A-Za-z])(?:(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?![a-f]*[0-9]{12,23}(?:d[0-9]{7}|f+\b))(?=[0-9]*[a-f])(?:[0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{32}))"
    r"|(?P<iban>[A-Z]{2}[0-9]{2}(?: ?[0-9A-Z]{4}){2,7}(?: ?[0-9A-Z]{1,3})?))(?![0-9A-Za-z])"
)
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")


class Found(NamedTuple):
    start: int
    end: int
    digits: str


def could_be_issued(digits: str) -> bool:
    return len(digits) in issued_lengths(digits[:4]) and _passes_luhn(digits)


def has_long_number(text: str) -> bool:
    """A quick test that is true of every text in which anything here could be found."""
    return len(text) >= SHORTEST and _RUN.search(text) is not None


def find_cards(text: str, own: str | None = None, *, expected: bool = False) -> list[Found]:
    """`own` is a row's card number, which is found wherever it is, even if no network would issue it.

    If a card is `expected`, as in the field `card`, a number is not taken for a phone number or a fraction.
    """
    if not has_long_number(text):
        return []
    found = list(_find(text, expected))
    if found and (rest := _OTHER_ID.sub(_blanked, text)) != text:
        found = list(_find(rest, expected))
    return sorted({*found, *find_own(text, own)}) if own else found


def find_own(text: str, own: str) -> Iterator[Found]:
    for run in _RUN.finditer(text):
        if own in (digits := digits_of(run[0])):
            places = [at for at, char in enumerate(run[0], run.start()) if char.isdecimal()]
            for each in re.finditer(own, digits):
                yield Found(places[each.start()], places[each.end() - 1] + 1, own)


def find_long_numbers(text: str) -> Iterator[re.Match[str]]:
    """Every run of digits that is long enough to hold a card number."""
    return _RUN.finditer(text)


def digits_of(text: str) -> str:
    """In ASCII, whichever script they were written in."""
    digits = text if text.isdecimal() else "".join(_GROUP.findall(text))
    return digits if digits.isascii() else "".join(str(unicodedata.decimal(char)) for char in digits)


def _find(text: str, expected: bool) -> Iterator[Found]:
    if not expected and _DECIMAL.fullmatch(text):
        return
    for run in _RUN.finditer(text):
        start, end = run.span()
        groups = list(_GROUP.finditer(text, start, end))
        digits = digits_of(run[0])
        shortest_first = SHORTEST
        if not expected and text[start - 1 : start] == "+":
            if len(digits) <= _LONGEST_PHONE:
                continue
            shortest_first = _LONGEST_PHONE + 1
        elif not expected and _FRACTION.search(text, max(0, start - SHORTEST - 2), start):
            shortest_first = LONGEST + 1
        yield from _in_run(text, groups, digits, shortest_first)


def _in_run(text: str, groups: list[re.Match[str]], digits: str, shortest_first: int) -> Iterator[Found]:
    """`shortest_first` is the fewest digits of a number that begins with the run's first group."""
    offsets = [0, *accumulate(group.end() - group.start() for group in groups)]
    # For each count of digits after which a number can end, where that is in the text.
    ends = dict(zip(offsets[1:], (group.end() for group in groups), strict=True))
    last = groups[-1].end()
    if _YEAR_AFTER_MONTH.match(text, last) and len(groups[-1][0]) > 2:  # As in 411111111111111112/27.
        ends[len(digits) - 2] = last - 2
    taken = 0
    for group, offset, following in zip(groups, offsets, offsets[1:], strict=False):
        # A card's first group has four digits or more, unless it is spelt out from the run's very start.
        if offset < taken or (offset and following - offset < 4):
            continue
        for length in issued_lengths(digits[offset : offset + 4]):
            fits = offset + length in ends and (offset or length >= shortest_first)
            if fits and _passes_luhn(number := digits[offset : offset + length]):
                yield Found(group.start(), ends[offset + length], number)
                taken = offset + length
                break
    if taken < len(digits) and _TRACK_2.match(text, last):  # A chip's tag and length can come just before.
        tail = digits[offsets[-2] :]
        tails = (tail[-length:] for length in range(min(LONGEST, len(tail)), SHORTEST, -1))
        if on_track := next(filter(could_be_issued, tails), None):
            yield Found(last - len(on_track), last, on_track)


def _blanked(other_id: re.Match[str]) -> str:
    return other_id[0] if other_id["iban"] and not iban.is_valid(other_id[0]) else "#" * len(other_id[0])


def _passes_luhn(digits: str) -> bool:
    codes = digits.encode()
    return (sum(codes[::-2]) + sum(codes[-2::-2].translate(_DOUBLED)) - ord("0") * len(codes)) % 10 == 0
