"""Where each field of a file is read from, and what becomes of the other columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from swipewatch.domain.fields import ValueType
from swipewatch.ingest.files.columns.fields import Field
from swipewatch.ingest.files.doubts import Assumption
from swipewatch.ingest.files.formats.raw_files import RawBatch

# How a database or a spreadsheet writes a date whose time of day is in another column.
MIDNIGHT = r"[T ]+(?:00?:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)$"

# Why a column is dropped, where it does no harm to read it.
UNUSED, CHANGING = "it fills no field", "it changes after the transaction"

_NOTHING = ["NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "NaT", "<NA>"]
_ZERO = r"^(?:[^1-9]*0[^1-9]*|[-\u2013\u2014])$"

Formula = Callable[..., pl.Expr]  # Takes an expression for each column, and gives the field's text.


class FieldColumns(NamedTuple):
    """The columns from which one field is read."""

    field: Field
    columns: tuple[str, ...]
    # As in --map: "+" joins the columns with a space, "|" takes the first that is filled, and "-" has
    # money out in the first column and money in in the second.
    operator: str = "+"
    formula: Formula | None = None  # In place of the operator.

    def __str__(self) -> str:
        return ", ".join(dict.fromkeys(self.columns)) if self.formula else self.operator.join(self.columns)

    def text(self, cells: pl.DataFrame) -> pl.Series:
        """The field's text in each row. An amount from two columns keeps the sign that it is written with."""
        value_type = ValueType.ID if self.field.verbatim else self.field.value_type
        columns = [present(cells[column], value_type) for column in self.columns]
        if self.formula:
            return pl.select(self.formula(*map(pl.lit, columns))).to_series()
        if len(columns) == 1:
            return columns[0]
        if self.operator == "|":
            return pl.select(pl.coalesce(columns)).to_series()
        if self.operator == "-":
            out, into = columns
            # Where both cells hold an amount, the result is not a number, and so the row is rejected.
            both = pl.when(is_nonzero(out) & is_nonzero(into)).then(out + " and " + into)
            return pl.select(
                both.when(is_nonzero(into)).then(into).otherwise(pl.coalesce(out, into))
            ).to_series()
        if self.field.value_type is ValueType.TIME:
            columns[0] = columns[0].zip_with(columns[-1].is_null(), columns[0].str.replace(MIDNIGHT, ""))
        joined = pl.concat_str(columns, separator=" ", ignore_nulls=True)
        return pl.select(pl.when(joined != "").then(joined)).to_series()

    def is_typed(self, batch: RawBatch) -> pl.Series:
        """Which rows hold the field as a number or a time, not as text."""
        typed = (batch.is_typed(column) | batch.text[column].is_null() for column in self.columns)
        return pl.select(pl.all_horizontal(*typed)).to_series()


class RowFilter(NamedTuple):
    """Picks out the rows of an export that are not transactions, such as its fees."""

    columns: tuple[str, ...]
    formula: Formula  # True for a row to skip.


class DirectionColumn(NamedTuple):
    name: str
    certain: bool  # Its heading or the running balance shows that it holds directions, whatever its words.


@dataclass(frozen=True, slots=True)
class ColumnMap:
    by_field: Mapping[str, FieldColumns]  # By field.
    attribute_columns: Sequence[str]  # The columns that go into `attributes`.
    dropped: Mapping[str, str]  # The columns that go nowhere, and why.
    assumptions: Sequence[Assumption] = ()
    # The columns that may say which way the money moved. Only the whole file can settle that.
    directions: Sequence[DirectionColumn] = ()
    export: str | None = None  # Its name, if the file is a known export.
    date_format: str | None = None  # That export's, for dates that could be read in two ways.
    skip: RowFilter | None = None
    copied: frozenset[str] = frozenset()  # The fields whose columns are attributes all the same.

    def columns_of(self, *fields: str) -> list[str]:
        return [
            column for field in fields if field in self.by_field for column in self.by_field[field].columns
        ]

    def kept(self, columns: Sequence[str]) -> list[str]:
        """Those that are read at all: no secret, nor a card column unless it helps to read another."""
        helping = {*self.columns_of(*self.by_field), *(each.name for each in self.directions)}
        helping.update(self.skip.columns if self.skip else ())
        return [
            column
            for column in columns
            if self.dropped.get(column, UNUSED) in (UNUSED, CHANGING) or column in helping
        ]


def present(texts: pl.Series, value_type: ValueType = ValueType.TEXT) -> pl.Series:
    """The texts, with null for what programs write to mean "nothing". An id may be any text."""
    nothing = texts.is_in([""] if value_type is ValueType.ID else ["", *_NOTHING])
    return texts.set(nothing, None) if nothing.any() else texts


def is_nonzero(amounts: pl.Series) -> pl.Series:
    return ~present(amounts).str.contains(_ZERO).fill_null(True)
