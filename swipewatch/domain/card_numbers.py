"""Finds the card numbers in a text, and nothing that only resembles one, in time linear in its length.

A card number has a network's prefix, a length that this network issues and a valid Luhn digit. One number in
25 has all three by chance, so a card number is looked for only between plain boundaries: the edges of groups
of digits, an expiry, padding, or a chip's tag.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from stdnum import iban

from swipewatch.domain.networks import issued_lengths

SHORTEST, LONGEST = 11, 19  # Of what is taken for a card number in the field `card`.
# A shorter number is too often a phone number or a bar code, and is never cut out of a longer one.
SHORTEST_CUT = 14
SEPARATOR = r"[\s\-\u00ad\u2010-\u2015\u2212\u200b-\u200f\u2060\ufeff]"

_MONTH, _YEAR = "(?:0[1-9]|1[0-2])", "(?:20)?(?:1[5-9]|[23][0-9])"
EXPIRY = rf"(?:{_MONTH}\W?{_YEAR}|{_YEAR}\W?{_MONTH})"

_SIGNS = r"[\W_]{1,6}+"
# An ASCII character, as a URL or JSON escapes it. A URL within a URL is escaped twice.
_ESCAPE = re.compile(r"(?:%(?:25)?|\\u00)([0-7][0-9A-Fa-f])")
_ANY_RUN = re.compile(rf"\d(?:(?:{_SIGNS})?+\d){{{SHORTEST - 1},}}+")
_SPACED_RUN = re.compile(rf"\d(?<!\d\d)(?:{SEPARATOR}{{0,3}}\d){{{SHORTEST - 1},}}+")
# A card's usual groups, all parted by the same signs, as in 4111/1111/1111/1111.
_CHAIN = re.compile(rf"\d(?<!\d\d)\d{{3}}({_SIGNS})\d{{4,6}}(?:\1\d{{3,6}}(?!\d))++(?:\1\d\d(?!\d))?")
_GROUP = re.compile(r"\d+")

_EXPIRY_NEXT = re.compile(rf"\W{{0,3}}{EXPIRY}(?!\d)")
_MORE_DIGITS = re.compile(rf"{SEPARATOR}{{0,3}}\d")
_AT_MOST_EXPIRY = re.compile(f"{EXPIRY}?")
_AT_MOST_EXPIRY_AND_CODE = re.compile(rf"(?:{EXPIRY}(?:\d{{3,4}})?)?")
_LEADING_EXPIRY = re.compile(rf"(?<={_MONTH}/){_YEAR}|{_MONTH}{_YEAR}")
_YEAR_AFTER_MONTH = re.compile(r"(?<=0[1-9]|1[0-2])/\d\d(?:\d\d)?(?!\d)")
_DATE_GROUP = re.compile(rf"(?:{EXPIRY}|20\d\d)(?=[\W_])")
# A chip gives the number under the tag 5A, after its length in bytes, and pads it with F.
_CHIP_TAG = re.compile(r"5A ?0([6-9A])(?=((?: ?[0-9F]){12,20}))", re.IGNORECASE)
# On track 2 the number is followed by = or D, then the expiry as YYMM and a service code.
_TRACK_2 = re.compile(rf"(?<!\d)(\d{{12,}}+)[=Dd]\d\d{_MONTH}\d{{3}}")
# A whole number as a spreadsheet writes it: in thousands, or with an exponent and no zeros at its end.
_IN_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}([.,'])\d{3}(?:\1\d{3}){3,5}(?!\1?\d)")
_SCIENTIFIC = re.compile(r"(?<![\d.])(\d[.,]\d{12,18})[Ee]\+?(1[2-8])(?!\d)")

_LONGEST_PHONE = 15
_DECIMAL = re.compile(rf"\s*[-+]?(?:\d{{0,{SHORTEST}}}|\d{{1,3}}(?:[ .,']\d{{3}}){{1,2}})[.,]\d+\s*")
# Within a longer text a comma more often parts two values, so it marks a fraction only after a zero.
_FRACTION = re.compile(rf"(?:(?<!\d)\d{{1,{SHORTEST}}}\.|(?<![\w.,])0,)$")
# Ids of other kinds that can hold a long run of digits: a UUID, a hexadecimal digest and an IBAN.
# A number padded with F is hexadecimal too, and is told apart by its shape.
_OTHER_ID = re.compile(
    r"(?<![0-9A-Za-z])(?:(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?!f*[0-9]{12,23}f*\b)(?=[0-9]*[a-f])(?:[0-9a-f]{64}|[0-9a-f]{40}|[0-9a-f]{32}))"
    r"|(?P<iban>[A-Z]{2}[0-9]{2}(?: ?[0-9A-Z]{4}){2,7}(?: ?[0-9A-Z]{1,3})?))(?![0-9A-Za-z])"
)
_DOUBLED = bytes.maketrans(b"0123456789", b"0246813579")


class Found(NamedTuple):
    start: int
    end: int
    digits: str


def could_be_issued(digits: str) -> bool:
    return len(digits) in issued_lengths(digits[:4]) and passes_luhn(digits)


def has_long_number(text: str) -> bool:
    """A quick test that is true of every text in which anything here could be found."""
    if len(text) < SHORTEST:
        return False
    return bool(
        _ANY_RUN.search(text) or (("%" in text or "\\" in text) and _ANY_RUN.search(_unescaped(text)))
    )


def find_cards(text: str, own: str | None = None, *, expected: bool = False) -> list[Found]:
    """In order. Two may overlap, where digits can be read in two ways.

    `own` is a row's card number, which is found wherever it is, even if no network would issue it. If a card
    is `expected`, as in the field `card`, a number is not taken for a phone number or a fraction.
    """
    if not has_long_number(text):
        return []
    found = set(find_own(text, own) if own else ())
    for reading in _readings(text):
        written = list(_written(reading, expected))
        if written and (rest := _OTHER_ID.sub(_blanked, reading)) != reading:
            written = list(_written(rest, expected))
        found.update(written, _encoded(reading))
    return sorted(found)


def likeliest_card(text: str) -> str | None:
    """The card number in a text that should hold one. Of several, the first that leaves least unexplained."""

    def doubts(found: Found) -> tuple[bool, bool]:
        goes_on = _MORE_DIGITS.match(text, found.end) and not _EXPIRY_NEXT.match(text, found.end)
        return bool(_DATE_GROUP.match(text, found.start)), bool(goes_on)

    if not (found := find_cards(text, expected=True)):
        return None
    return min((each for each in found if each.start < found[0].end), key=doubts).digits


def find_own(text: str, own: str) -> Iterator[Found]:
    """Each place where this number is, whatever signs part its digits and whatever digits surround it."""
    for reading in _readings(text):
        for run in _ANY_RUN.finditer(reading):
            if own in (digits := digits_of(run[0])):
                places = [at for at, char in enumerate(run[0], run.start()) if char.isdecimal()]
                for each in re.finditer(own, digits):
                    yield Found(places[each.start()], places[each.end() - 1] + 1, own)


def find_long_numbers(text: str) -> Iterator[re.Match[str]]:
    """Every number that is as long as a card's and is written in a card's usual ways, whatever its digits."""
    yield from _SPACED_RUN.finditer(text)
    yield from (chain for chain in _CHAIN.finditer(text) if chain[1] in (".", "/", "_", "+"))


def digit_places(text: str, found: Found) -> list[int]:
    """Where a found number's digits are. Those of an escape between them, as in %20, are not its own."""
    written = _unescaped(text[found.start : found.end])
    return [at for at, char in enumerate(written, found.start) if char.isdecimal()]


def digits_of(text: str) -> str:
    """In ASCII, whichever script they were written in."""
    digits = text if text.isdecimal() else "".join(_GROUP.findall(text))
    return digits if digits.isascii() else "".join(str(unicodedata.decimal(char)) for char in digits)


def passes_luhn(digits: str) -> bool:
    codes = digits.encode()
    return (sum(codes[::-2]) + sum(codes[-2::-2].translate(_DOUBLED)) - ord("0") * len(codes)) % 10 == 0


def _readings(text: str) -> tuple[str, ...]:
    """What looks like an escape may be none, as in 5%4111111111111111, so such a text is read both ways."""
    return (text, _unescaped(text)) if "%" in text or "\\" in text else (text,)


def _unescaped(text: str) -> str:
    """Each escape becomes its character after spaces, so that everything else keeps its place."""
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)).rjust(len(escape[0])), text)


def _written(text: str, expected: bool) -> Iterator[Found]:
    """The numbers that are written as people write them: whole, or in groups."""
    if not expected and _DECIMAL.fullmatch(text):
        return
    for run in _SPACED_RUN.finditer(text):
        start, shortest_first = run.start(), SHORTEST
        if not expected and text.endswith(("+", "%2B", "%2b"), 0, start):
            if len(digits_of(run[0])) <= _LONGEST_PHONE:
                continue
            shortest_first = _LONGEST_PHONE + 1
        elif not expected and _FRACTION.search(text, max(0, start - SHORTEST - 2), start):
            shortest_first = len(run[0]) + 1
        yield from _in_run(text, run, shortest_first, expected)
    for chain in _CHAIN.finditer(text):
        yield from _in_chain(text, chain)


def _in_run(text: str, run: re.Match[str], shortest_first: int, expected: bool) -> Iterator[Found]:
    """`shortest_first` is the fewest digits of a number that begins with the run's first group."""
    groups, digits = list(_GROUP.finditer(text, *run.span())), digits_of(run[0])
    offsets = [0, *accumulate(group.end() - group.start() for group in groups)]
    # For each count of digits after which a number can end, where that is in the text.
    ends = dict(zip(offsets[1:], (group.end() for group in groups), strict=True))
    if _YEAR_AFTER_MONTH.match(text, run.end()) and len(groups[-1][0]) > 2:  # As in 411111111111111112/27.
        ends[len(digits) - 2] = run.end() - 2
    for group, offset, following in zip(groups, offsets, offsets[1:], strict=False):
        # A card's first group has four digits or more, unless it is spelt out from the run's very start.
        if offset and following - offset < 4:
            continue
        shortest = SHORTEST if offset else shortest_first
        fitting = [
            Found(group.start(), ends[offset + length], number)
            for length in issued_lengths(digits[offset : offset + 4])
            if length >= shortest
            and offset + length in ends
            and passes_luhn(number := digits[offset : offset + length])
        ]
        if fitting:
            # A longer reading passes by chance one time in ten. One group alone, or an expiry, settles it.
            sure = (each for each in fitting if each.end == group.end() or _EXPIRY_NEXT.match(text, each.end))
            yield next(sure, fitting[0])
        elif following - offset > max(SHORTEST_CUT, shortest - 1):
            yield from _in_group(text, group, expected)


def _in_group(text: str, group: re.Match[str], expected: bool) -> Iterator[Found]:
    """A number that is joined to zeros before it, or to its expiry after it.

    Many references begin with a date or have 23 digits. So an expiry before the number, and a security code
    after its expiry, count only if a card is `expected`.
    """
    starts = [group.end() - len(group[0].lstrip("0"))]
    if expected and (expiry := _LEADING_EXPIRY.match(text, *group.span())):
        starts.append(expiry.end())
    ending = _AT_MOST_EXPIRY_AND_CODE if expected else _AT_MOST_EXPIRY
    for start in starts:
        digits = digits_of(text[start : group.end()])
        # Every time that counts from 1970 begins with 1, and hardly any card does.
        for length in () if digits.startswith("1") else issued_lengths(digits[:4]):
            joined = SHORTEST_CUT <= length <= len(digits) and ending.fullmatch(digits, length)
            if joined and passes_luhn(digits[:length]):
                yield Found(start, start + length, digits[:length])
                return


def _in_chain(text: str, chain: re.Match[str]) -> Iterator[Found]:
    """Lists of codes look the same, so the chain may hold only the number, its expiry and a security code."""
    groups = list(_GROUP.finditer(text, *chain.span()))
    for first in (0, 1) if _DATE_GROUP.match(chain[0]) else (0,):
        digits = digits_of(text[groups[first].start() : chain.end()])
        for last in reversed(groups[first : first + 5]):
            number = digits_of(text[groups[first].start() : last.end()])
            rest = digits[len(number) :]
            if (len(rest) <= 3 or _AT_MOST_EXPIRY_AND_CODE.fullmatch(rest)) and could_be_issued(number):
                yield Found(groups[first].start(), last.end(), number)
                break


def _encoded(text: str) -> Iterator[Found]:
    """The numbers that machines write. Their shapes are rare enough to be trusted even in hexadecimal."""
    for tag in _CHIP_TAG.finditer(text):
        places = [at for at, char in enumerate(tag[2], tag.start(2)) if char != " "][: 2 * int(tag[1], 16)]
        number = "".join(text[at] for at in places).rstrip("Ff")
        if number.isdecimal() and could_be_issued(number):
            yield Found(places[0], places[len(number) - 1] + 1, number)
    for track in _TRACK_2.finditer(text):
        # A chip's tag and length can come just before the number, so it may be only the end of these digits.
        digits = digits_of(track[1])
        endings = (digits[-length:] for length in (len(digits), 16, *range(LONGEST, SHORTEST, -1)))
        if number := next(filter(could_be_issued, endings), ""):
            yield Found(track.end(1) - len(number), track.end(1), number)
    for written in _IN_THOUSANDS.finditer(text):
        if len(number := digits_of(written[0])) >= SHORTEST_CUT and could_be_issued(number):
            yield Found(*written.span(), number)
    for written in _SCIENTIFIC.finditer(text):
        digits, length = digits_of(written[1]), int(written[2]) + 1
        if len(digits) <= length and could_be_issued(number := digits.ljust(length, "0")):
            yield Found(*written.span(1), number)


def _blanked(other_id: re.Match[str]) -> str:
    return other_id[0] if other_id["iban"] and not iban.is_valid(other_id[0]) else "#" * len(other_id[0])
