"""The ways in which card numbers are written.

Run as a program, it prints what the server makes of them, for the console's tests to compare with.
"""

import json
import random
import re
from functools import partial
from itertools import product

from stdnum import luhn

from swipewatch.domain.card_numbers import find_cards
from swipewatch.domain.networks import issued_lengths

ISSUED = [("4", 13), ("4", 16), ("4", 19), ("51", 16), ("2221", 16), ("37", 15), ("36", 14), ("62", 19)]
ISSUED += [("6011", 16), ("3530", 16), ("6759", 12), ("9792", 16)]
GROUPINGS = [(19,), (4, 4, 4, 4, 3), (4, 6, 9), (6, 13)]
SEPARATORS = [" ", "-", "\u00a0", "\u2011", " - "]
BEFORE = ["", "Visa ", "card no.", "ATM 7, card ", "#", "'", ";", "%B", "CC", "ref 77 ", "2024-05-01 "]
AFTER = [
    "",
    ".",
    ".0",
    " 12/27",
    "|12|27",
    "FFF",
    "=25121011234?",
    "D25121011234567F",
    "^DOE/J^2512101",
    " x",
]


def in_fours(number, separator):
    return separator.join(number[at : at + 4] for at in range(0, len(number), 4))


def on_chip(number):
    padded = number + "F" * (len(number) % 2)
    return f"9F02060000000010005A{len(padded) // 2:02X}{padded}5F2403271231"


ENCODINGS = [
    *(partial(in_fours, separator=each) for each in (",", ", ", " / ", "|", "    ", "%20", "%2D", "\\u0020")),
    *(each.format for each in ("{}1227", "{}2712", "{}122027", "000{}", "card%20{}", "5%{}", "{}.0")),
    on_chip,
    lambda number: " ".join(re.findall("..", on_chip(number))),
    lambda number: f"{number[0]}.{number[1:].rstrip('0').ljust(12, '0')}E+{len(number) - 1}",
    lambda number: f"{int(number):,}",
]


def grouped(number, sizes, separator):
    rest, groups = number, []
    for size in sizes:
        groups, rest = [*groups, rest[:size]], rest[size:]
    return separator.join(filter(None, groups))


def _texts():
    chance = random.Random(0)
    for prefix, length in ISSUED:
        number = prefix + "".join(chance.choices("0123456789", k=length - len(prefix) - 1))
        number += luhn.calc_check_digit(number)
        typed = [grouped(number, *way) for way in product(GROUPINGS, SEPARATORS)]
        typed += ["".join(chr(zero + int(digit)) for digit in number) for zero in (0x660, 0x966, 0xFF10)]
        written = {*typed, *(encode(number) for encode in ENCODINGS)}
        yield from map("".join, product(BEFORE, sorted(written), AFTER))


if __name__ == "__main__":
    lengths = {f"{prefix:04}": sorted(issued_lengths(f"{prefix:04}")) for prefix in range(10_000)}
    found = {text: [each.digits for each in find_cards(text)] for text in _texts()}
    print(json.dumps({"lengths": lengths, "found": found}))
