"""Tells the rows that are not transactions: totals, balances, repeated headers and continued descriptions."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from swipewatch.ingest.files.columns.column_map import ColumnMap, present
from swipewatch.ingest.files.formats.raw_files import RawBatch
from swipewatch.ingest.files.headings import mentions

_BALANCES = (
    r"(?:opening|closing|beginning|starting|ending|previous) balance|balance (?:brought|carried) forward"
    r"|balance at (?:start|end) of period|(?:anfangs|end|eröffnungs|schluss|begin|eind)saldo|saldovortrag"
    r"|(?:alter|neuer) kontostand|saldo (?:anterior|inicial|final|iniziale|finale)"
    r"|solde (?:initial|final|précédent)|(?:ancien|nouveau) solde"
)
_TOTALS = "total|totals|sub-?totals?|totale|totaal|sum|summe|gesamt|(?:gesamt|zwischen)summe|итого"
_TOTAL = re.compile(rf"\b(?:{_TOTALS}|{_BALANCES})\b", re.IGNORECASE)
# No shop has one of these names, so such a row is a total even if it has a date.
_SUBTOTAL = (
    rf"(?i)^(?:(?:sub|grand|day|daily|weekly|monthly|page)[ -]?totals?|zwischensumme|{_BALANCES})"
    r"(?: (?:for|as of|au|am|per|al|em) .*|[\d\W]*)$"
)

Values = dict[str, list[Any]]  # By field, with a value for each row of the batch.


def summary_rows(
    batch: RawBatch, values: Values, faulty: Collection[int], column_map: ColumnMap, needed: Sequence[str]
) -> set[int]:
    """Their places in the batch. `faulty` are the rows that could not be read as transactions."""
    found = {place for place in faulty if _is_total(batch, values, place, column_map)}
    found |= {place for place in faulty if _only_describes(batch, place, column_map)}
    found |= repeated_headers(batch, needed)
    if "amount" in values:
        subtotals = rows_where(batch, pl.any_horizontal(pl.all().str.contains(_SUBTOTAL)))
        found |= {place for place in subtotals if not _is_purchase(values, place, place not in faulty)}
    if skip := column_map.skip:
        skipped = rows_where(
            batch, skip.formula(*(pl.lit(present(batch.text[column])) for column in skip.columns))
        )
        found |= skipped - batch.malformed.keys()
    return found


def repeated_headers(batch: RawBatch, needed: Sequence[str]) -> set[int]:
    return rows_where(batch, *(batch.text[column] == column for column in needed))


def rows_where(batch: RawBatch, *tests: pl.Expr | pl.Series) -> set[int]:
    return set(batch.text.select(pl.all_horizontal(*tests)).to_series().arg_true())


def _is_total(batch: RawBatch, values: Values, place: int, column_map: ColumnMap) -> bool:
    """Its first word says so, and unlike a purchase from a shop named Total it has no date, id or card."""
    cells = batch.text.row(place, named=True)
    label = next((cell for cell in cells.values() if cell and re.search(r"[^\W\d]{3}", cell)), "")
    dates = [cells[column] for column in column_map.columns_of("occurredAt", "start")]
    names = [values[name][place] for name in ("id", "card") if name in values]
    return bool(dates and _TOTAL.search(label)) and all(cell in (None, label) for cell in dates + names)


def _only_describes(batch: RawBatch, place: int, column_map: ColumnMap) -> bool:
    """A row with no amount, which gives only the balance or goes on with the description above it."""
    filled = {column for column, cell in batch.text.row(place, named=True).items() if cell}
    if "occurredAt" not in column_map.by_field or not filled.isdisjoint(
        column_map.columns_of("amount", "id", "card")
    ):
        return False
    if not filled.isdisjoint(column_map.columns_of("occurredAt")):
        return False
    balances = any(mentions(column, r"\bbalance$") for column in filled)
    return balances or (
        len(filled) == 1 and filled <= set(column_map.columns_of("merchant", "notes", "balance"))
    )


def _is_purchase(values: Values, place: int, readable: bool) -> bool:
    """A row with an id or a shop of its own is one, even if its notes say "Subtotal 12.50"."""
    names = [values[name][place] for name in (("id", "merchant") if readable else ("id",)) if name in values]
    return any(name is not None and not re.match(_SUBTOTAL, name) for name in names)
