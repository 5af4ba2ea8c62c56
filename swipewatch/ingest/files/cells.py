"""Reads the cells of one field, for a whole batch at a time."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import polars as pl
from msgspec.json import decode

from swipewatch.domain.fields import ValueType
from swipewatch.domain.masking import mask_numbers
from swipewatch.ingest.files.columns.column_map import ColumnMap, FieldColumns
from swipewatch.ingest.files.columns.mapping import secret_keys
from swipewatch.ingest.files.doubts import quoted
from swipewatch.ingest.files.formats.raw_files import RawBatch
from swipewatch.ingest.files.headings import mentions, says_utc
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.scan.result import ScanResult
from swipewatch.ingest.files.scan.signs import sign_changes
from swipewatch.ingest.files.values import amounts, times, vocabulary
from swipewatch.ingest.sensitive import without_secrets


class Cells(NamedTuple):
    values: list[Any]  # None where the cell is blank or faulty.
    faults: dict[int, str]  # By place in the batch.


def read_cells(
    mapped: FieldColumns, batch: RawBatch, column_map: ColumnMap, scan: ScanResult, options: Options
) -> Cells:
    texts, style = mapped.text(batch.text), scan.styles.get(mapped.field.name)
    match mapped.field.value_type:
        case ValueType.TIME if style == times.ELAPSED:
            return _elapsed(texts, options)
        case ValueType.TIME:
            zones = _zones(mapped, batch, column_map, scan, options)
            return _times(texts, mapped.is_typed(batch), style or times.ISO, zones)
        case ValueType.AMOUNT if mapped.field.name == "billingAmount":
            # It is written as the amount is, and the reader gives it the amount's sign.
            typed = mapped.is_typed(batch)
            plain = _plain(texts, typed, scan.styles.get("amount") or "point").str.strip_prefix("-")
            return Cells(
                amounts.exact_or_float(plain, typed), _faults(texts, plain.is_null(), "is not a number")
            )
        case ValueType.AMOUNT:
            typed = mapped.is_typed(batch)
            plain = _plain(texts, typed, style or "point")
            changes = sign_changes(plain, mapped, batch, scan.signs, flip=options.signs == "flip")
            faults = _faults(texts, plain.is_null(), f"is not a number with a decimal {style or 'point'}")
            return Cells(amounts.exact_or_float(amounts.negated(plain, changes), typed), faults)
        case ValueType.TEXT if mapped.field.name == "rate" and options.decimal:
            plain = _plain(texts, mapped.is_typed(batch), options.decimal)
            faults = _faults(texts, plain.is_null(), f"is not a number with a decimal {options.decimal}")
            return Cells(plain.to_list(), faults)
        case ValueType.NUMBER:
            values = texts.str.replace(",", ".").str.replace("\u2212", "-").cast(pl.Float64, strict=False)
            return Cells(values.to_list(), _faults(texts, values.is_null(), "is not a number"))
        case ValueType.LABEL:
            labels, words = vocabulary.labels(str(mapped)), texts.str.to_lowercase()
            faults = _faults(texts, ~words.is_in(list(labels)), "is not FRAUD, LEGITIMATE, yes, no, 1 or 0")
            return Cells(list(map(labels.get, words.to_list())), faults)
        case ValueType.STATUS:
            statuses = vocabulary.statuses(texts.drop_nulls().unique(), str(mapped), options.statuses)
            return Cells(list(map(statuses.get, texts.to_list())), {})
        case ValueType.LIST:
            return _each(texts, _list, "is not a list of words")
        case ValueType.JSON:
            clean = not secret_keys(texts)
            return _each(
                texts, decode if clean else lambda text: without_secrets(decode(text)), "is not JSON"
            )
        case ValueType.CURRENCY if not mapped.field.verbatim:
            texts = texts.str.strip_suffix(".0").replace(
                {symbol: codes[0] for symbol, codes in amounts.SYMBOLS.items() if len(codes) == 1}
            )
        case ValueType.CARD | ValueType.KEY if not mapped.field.verbatim:
            # A column of whole numbers that has blanks becomes floats in many programs.
            texts = texts.str.replace(r"^(-?[0-9]+)\.0+$", "${1}")
            if mapped.field.name == "merchant" and mentions(str(mapped), "description"):
                # A merchant that is only digits stays as sent, but a description is no merchant's number.
                cells = texts.to_list()
                return Cells([mask_numbers(t) if t and t.isdecimal() else t for t in cells], {})
    return Cells(texts.to_list(), {})


def _zones(
    mapped: FieldColumns, batch: RawBatch, column_map: ColumnMap, scan: ScanResult, options: Options
) -> pl.Series:
    """Each row's own zone, or else one for all."""
    default = options.time_zone or "UTC"
    if "timeZone" not in column_map.by_field or says_utc(mapped.columns[0]) or not scan.zones:
        return pl.Series([default])
    return column_map.by_field["timeZone"].text(batch.text).replace_strict(scan.zones, default=default)


def _times(texts: pl.Series, typed: pl.Series, style: str, zones: pl.Series) -> Cells:
    instants, unsure = times.read_times(texts, style, zones)
    if style != times.ISO and typed.any():
        instants = instants.fill_null(times.read_times(texts.set(~typed, None), times.ISO, zones)[0])
    faults = _faults(texts, instants.is_null(), f"is not a time in the column's format, {style}")
    zone = zones[0] if zones.n_unique() == 1 else "its time zone"
    faults |= _faults(
        texts, unsure, f"is skipped or repeated by a clock change in {zone}: add its UTC offset"
    )
    return Cells(times.to_datetimes(instants), faults)


def _elapsed(texts: pl.Series, options: Options) -> Cells:
    assert options.start
    assert options.unit
    start = options.start.replace(tzinfo=options.start.tzinfo or ZoneInfo(options.time_zone or "UTC"))
    instants = times.read_elapsed(texts, start, options.unit)
    faults = _faults(texts, instants.is_null(), f"is not a number of {options.unit} since the start")
    return Cells(times.to_datetimes(instants), faults)


def _plain(texts: pl.Series, typed: pl.Series, style: str) -> pl.Series:
    digits = amounts.split_amounts(texts).digits
    plain = amounts.read_digits(digits, style)
    return plain if style == "point" else amounts.read_digits(digits, "point").zip_with(typed, plain)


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
