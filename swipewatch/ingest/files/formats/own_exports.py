"""Recognises an export that is as Swipewatch wrote it. Its values are read exactly.

Other files are repaired on the way in: "5411.0" is taken for 5411, and "N/A" for a blank. Here each is a
value that a store holds. An export that a spreadsheet has saved again needs those repairs as any file does,
and is told apart by its amounts, which have lost their four decimal places.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TextIO

import polars as pl

from swipewatch.domain.imports import ADJUSTMENT_COLUMNS, EXPORT_COLUMNS
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.export import without_apostrophes
from swipewatch.ingest.files.formats.delimited import LONGEST_LINE, lines_of
from swipewatch.ingest.files.formats.raw_files import RawBatch, RawFile, Row, batches_of, column_names

JUDGED_BYTES = 100_000

_FIRST_COLUMNS = b"id,occurredAt,amount,"
_ADJUSTMENT_COLUMNS = ",".join(ADJUSTMENT_COLUMNS).encode()
# The header is repeated where several exports have been joined.
_AMOUNT = re.compile(r"-?[0-9]+\.[0-9]{4}|amount")


def is_own_parquet(schema: pl.Schema) -> bool:
    return EXPORT_COLUMNS.issubset(schema) and schema.get("amount") == pl.Decimal(18, 4)


def is_own_csv(start: bytes) -> bool:
    """Judges by the first `JUDGED_BYTES` of a file."""
    if not start.startswith((_FIRST_COLUMNS, _ADJUSTMENT_COLUMNS)):
        return False
    header, *rows = csv.reader(io.StringIO(start.decode(errors="replace"), newline=""))
    place = header.index("amount")
    amounts = [row[place] for row in rows if len(row) > place + 1]
    return (EXPORT_COLUMNS.issubset(header) or tuple(header) == ADJUSTMENT_COLUMNS) and all(
        map(_AMOUNT.fullmatch, amounts)
    )


def read_own_csv(open_text: Callable[[], TextIO]) -> RawFile:
    # The items of one transaction can be longer than the csv module allows a cell to be by default.
    csv.field_size_limit(LONGEST_LINE)
    with open_text() as text:
        columns = column_names(next(_rows(text))[1])

    def batches(wanted: Sequence[str]) -> Iterator[RawBatch]:
        with open_text() as text:
            rows = _rows(text)
            next(rows)
            for batch in batches_of(rows, columns, wanted, typed=False):
                yield replace(batch, text=without_apostrophes(batch.text))

    return RawFile("CSV", columns, batches, verbatim=True)


def _rows(text: TextIO) -> Iterator[Row]:
    reader, line = csv.reader(lines_of(text), strict=True), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise Refusal(f"is cut short or has a stray quote, in the row on line {line}") from None
