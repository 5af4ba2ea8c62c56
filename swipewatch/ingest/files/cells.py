"""Reads the cells of one field, for a whole batch at a time."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
import polars as pl
from msgspec.json import decode

from swipewatch.ingest.files import numbers, times
from swipewatch.ingest.files.choices import vocabulary
from swipewatch.ingest.files.fields import Form
from swipewatch.ingest.files.mapping import MIDNIGHT, Source, secret_keys
from swipewatch.ingest.files.polls import quoted
from swipewatch.ingest.files.tables import Batch
from swipewatch.ingest.sensitive import without_secrets

_NOTHING = ["NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "NaT", "<NA>"]
_ZERO = r"^[^1-9]*0[^1-9]*$"


class Cells(NamedTuple):
    values: list[Any]  # None where the cell is blank or faulty.
    faults: dict[int, str]  # By place in the batch.


def text_of(source: Source, batch: Batch) -> pl.Series:
    """The field's text, with null for what programs write to mean "nothing"."""
    columns = [_present(batch.text[column], source) for column in source.columns]
    if len(columns) == 1:
        return columns[0]
    if source.subtracts:
        return _difference(*columns)
    if source.field.form is Form.TIME:
        columns[0] = columns[0].zip_with(columns[-1].is_null(), columns[0].str.replace(MIDNIGHT, ""))
    joined = pl.concat_str(columns, separator=" ", ignore_nulls=True)
    return pl.select(pl.when(joined != "").then(joined)).to_series()


def _present(texts: pl.Series, source: Source) -> pl.Series:
    nothing = texts.is_in([""] if source.field.form is Form.ID else ["", *_NOTHING])
    return texts.set(nothing, None) if nothing.any() else texts


def _difference(plus: pl.Series, minus: pl.Series) -> pl.Series:
    """Where both cells hold an amount, the result is not a number, and so the row is rejected."""
    has_plus, has_minus = (~side.str.contains(_ZERO).fill_null(True) for side in (plus, minus))
    negated = pl.when(minus.str.starts_with("-")).then(minus.str.slice(1)).otherwise("-" + minus)
    both = pl.when(has_plus & has_minus).then(plus + " and " + minus)
    return pl.select(both.when(has_minus).then(negated).otherwise(pl.coalesce(plus, minus))).to_series()


def typed_in(source: Source, batch: Batch) -> pl.Series:
    """Which rows hold the field as a number or a time, not as text."""
    typed = (batch.is_typed(column) | batch.text[column].is_null() for column in source.columns)
    return pl.select(pl.all_horizontal(*typed)).to_series()


def read_cells(source: Source, batch: Batch, style: str | None, zone: str) -> Cells:
    texts = text_of(source, batch)
    match source.field.form:
        case Form.TIME:
            return _times(texts, typed_in(source, batch), style or times.ISO, zone)
        case Form.AMOUNT:
            return _amounts(texts, typed_in(source, batch), style or "point")
        case Form.NUMBER:
            values = texts.str.replace(",", ".").str.replace("\u2212", "-").cast(pl.Float64, strict=False)
            return Cells(values.to_list(), _faults(texts, values.is_null(), "is not a number"))
        case Form.LABEL | Form.STATUS:
            meanings, words = vocabulary(source.field.form, str(source)), texts.str.to_lowercase()
            expected = (
                "FRAUD, LEGITIMATE, yes, no, 1 or 0"
                if source.field.form is Form.LABEL
                else "APPROVED or DECLINED"
            )
            faults = _faults(texts, ~words.is_in(list(meanings)), f"is not {expected}")
            return Cells(list(map(meanings.get, words.to_list())), faults)
        case Form.LIST:
            return _each(texts, _list, "is not a list of words")
        case Form.JSON:
            clean = not secret_keys(texts)
            return _each(
                texts, decode if clean else lambda text: without_secrets(decode(text)), "is not JSON"
            )
        case Form.CURRENCY:
            texts = texts.replace(
                {sign: codes[0] for sign, codes in numbers.SIGNS.items() if len(codes) == 1}
            )
        case Form.CARD | Form.KEY:
            # A column of whole numbers that has blanks becomes floats in many programs.
            texts = texts.str.replace(r"^(-?[0-9]+)\.0+$", "${1}")
    return Cells(texts.to_list(), {})


def _times(texts: pl.Series, typed: pl.Series, style: str, zone: str) -> Cells:
    instants, unsure = times.read_times(texts, style, zone)
    if style != times.ISO and typed.any():
        instants = instants.fill_null(times.read_times(texts.set(~typed, None), times.ISO, zone)[0])
    faults = _faults(texts, instants.is_null(), f"is not a time in the column's format, {style}")
    faults |= _faults(
        texts, unsure, f"is skipped or repeated by a clock change in {zone}: add its UTC offset"
    )
    return Cells(times.to_datetimes(instants), faults)


def _amounts(texts: pl.Series, typed: pl.Series, style: str) -> Cells:
    digits = numbers.take_apart(texts).digits
    plain = numbers.read_digits(digits, style)
    if style != "point":
        plain = numbers.read_digits(digits, "point").zip_with(typed, plain)
    faults = _faults(texts, plain.is_null(), f"is not a number with a decimal {style}")
    return Cells(numbers.exact_or_float(plain, typed), faults)


def _list(text: str) -> list[str]:
    if text.startswith("["):
        return [str(item) for item in decode(text, type=list[str | int])]
    return re.split("[,;|]", text)


def _each(texts: pl.Series, read: Callable[[str], Any], complaint: str) -> Cells:
    cells = Cells([None] * len(texts), {})
    for place, text in enumerate(texts.to_list()):
        if text is not None:
            try:
                cells.values[place] = read(text)
            except (msgspec.DecodeError, RecursionError):
                cells.faults[place] = complaint
    return cells


def _faults(texts: pl.Series, unread: pl.Series, complaint: str) -> dict[int, str]:
    places = (texts.is_not_null() & unread).arg_true()
    return {
        place: f"{quoted(text)} {complaint}" for place, text in zip(places, texts.gather(places), strict=True)
    }
