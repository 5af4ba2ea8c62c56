"""Amounts as people write them: 1.234,56, $1,234.56, ($12.50), 12.50- and 12,50 EUR."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

# The currencies that each symbol can stand for.
SYMBOLS: Mapping[str, tuple[str, ...]] = {
    "$": (
        *("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD"),
        *("MXN", "ARS", "CLP", "COP", "UYU", "BRL", "JMD", "TTD"),
    ),
    "¥": ("JPY", "CNY"),
    "kr": ("SEK", "NOK", "DKK", "ISK"),
    "kr.": ("DKK", "ISK", "SEK", "NOK"),
    "€": ("EUR",),
    "£": ("GBP",),
    "₹": ("INR",),
    "₽": ("RUB",),
    "₩": ("KRW",),
    "₺": ("TRY",),
    "₪": ("ILS",),
    "₴": ("UAH",),
    "₦": ("NGN",),
    "₱": ("PHP",),
    "₫": ("VND",),
    "฿": ("THB",),
    "zł": ("PLN",),
    "Kč": ("CZK",),
    "US$": ("USD",),
    "CA$": ("CAD",),
    "C$": ("CAD",),
    "A$": ("AUD",),
    "AU$": ("AUD",),
    "NZ$": ("NZD",),
    "HK$": ("HKD",),
    "S$": ("SGD",),
    "R$": ("BRL",),
    "MX$": ("MXN",),
    "Ft": ("HUF",),
    "\u0440\u0443\u0431.": ("RUB",),
}

_UNIT = "|".join(["[A-Z]{3}", *(symbol.replace("$", r"\$").replace(".", r"\.") for symbol in SYMBOLS)])
_PARTS = (
    rf"^(?<open>\()? ?(?<lead>[+-])? ?(?<before>{_UNIT})? ?(?<inner>[+(-])? ?"
    r"(?<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?(?:[eE][+-]?[0-9]{1,3})?)"
    rf" ?(?<early>[)-])? ?(?<after>{_UNIT})? ?(?<late>[)-])?(?: ?(?<side>(?i:[CD]R))\.?)?$"
)
# The sign that each way of marking an amount gives it. CR is a credit, which is stored as negative.
_MINUS = {"": "", "+": "", "-": "-", "()": "-", "DR": "", "CR": "-"}
_PLAIN = r"^-?[0-9]+(?:[.,][0-9]+)?$"
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # The decimal mark, and the other one.


class SplitAmounts(NamedTuple):
    """A column of amounts, with the numbers apart from the currencies."""

    digits: pl.Series  # With a minus sign, and with the marks as they were written.
    unit: pl.Series  # A currency's symbol or code.


def split_amounts(texts: pl.Series) -> SplitAmounts:
    if texts.str.contains(_PLAIN).all():
        return SplitAmounts(texts, texts.clear(len(texts)))
    tidy = (
        texts.str.normalize("NFKC")
        .str.replace_all("[\u2212\u2010-\u2015]", "-")
        .str.replace_all("\u2019", "'")
    )
    parts = tidy.str.extract_groups(_PARTS).struct.unnest()
    signs = pl.concat_str("open", "lead", "inner", "early", "late", "side", ignore_nulls=True)
    sign = signs.str.to_uppercase().replace_strict(_MINUS, default=None)
    one_unit = pl.col("before").is_null() | pl.col("after").is_null()
    return SplitAmounts(
        *parts.select(pl.when(one_unit).then(sign + pl.col("digits")), pl.coalesce("before", "after"))
    )


def read_digits(digits: pl.Series, style: str) -> pl.Series:
    """Plain decimal text, if the decimal mark is a "point" or a "comma" as `style` says. Otherwise null."""
    mark, other = _MARKS[style]
    # Groups are of three digits, but for India's lakhs and crores.
    groups = (
        rf"[1-9][0-9]{{0,2}}(?:(?:{gap}[0-9]{{2}})*|(?:{gap}[0-9]{{3}})*){gap}[0-9]{{3}}"
        for gap in (f"[{other}]", "[ ']")
    )
    number = rf"^-?(?:(?:[0-9]+|{'|'.join(groups)})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?$"
    plain = digits.str.replace_many([other, " ", "'", mark], ["", "", "", "."])
    return pl.select(pl.when(digits.str.contains(number)).then(plain)).to_series()


def in_each_style(digits: pl.Series) -> dict[str, pl.Series]:
    return {style: read_digits(digits, style) for style in _MARKS}


def approximate(texts: pl.Series) -> pl.Series:
    """The amounts as floats, with whichever decimal mark fits more of them. For judging a column only."""
    plain = max(in_each_style(split_amounts(texts).digits).values(), key=pl.Series.count)
    return plain.cast(pl.Float64, strict=False)


def negated(plain: pl.Series, where: pl.Series) -> pl.Series:
    """Plain decimal text, with its sign changed in the rows that `where` marks."""
    if not where.any():
        return plain
    return ("-" + plain).str.strip_prefix("--").zip_with(where, plain)


def exact_or_float(plain: pl.Series, typed: pl.Series) -> list[str | float | None]:
    """The amounts as text, but as floats where they were binary floats, such as 57.160000000000004.

    `to_amount` rounds a float, whereas it refuses text that has too many decimal places.
    """
    values: list[str | float | None] = plain.to_list()
    long = plain.str.contains(r"\.[0-9]{5}|[eE]")
    for place in (long & (typed | plain.str.contains(r"[0-9.]{16}"))).arg_true():
        values[place] = float(plain[place])
    return values


def as_unit(text: str | None) -> str | None:
    """`text`, if it is a currency's symbol or code."""
    return text if text and re.fullmatch(_UNIT, text) else None


def meanings(unit: str) -> tuple[str, ...]:
    return SYMBOLS.get(unit, (unit,))
