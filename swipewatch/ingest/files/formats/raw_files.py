"""A file of any format, seen as named columns that can be read in batches, as often as needed."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import msgspec
import polars as pl

from swipewatch.domain.masking import mask_digits
from swipewatch.ingest.files.doubts import Assumption

HEAD_ROWS = 60  # How far down a header is looked for.
_BATCH_ROWS, _BATCH_CELLS = 10_000, 250_000
_PADDING = " \t\r\n\0\xa0\u202f\u3000\ufeff"
_EXACT_FLOATS = 2**53

Row = tuple[int, Sequence[Any]]  # A line number, and that line's cells.
CountFields = Callable[[Iterable[str]], int]  # How many fields these column names would fill.


class MalformedRow(NamedTuple):
    """A row whose cells can't be trusted to lie under their headings."""

    cause: str
    text: str
    lacks: Sequence[str] = ()  # If all that is wrong is that the row ends early: the columns that it lacks.
    cells: Sequence[str] = ()  # If it has too many or too few.

    def cells_near(self, wanted: Iterable[str], columns: Sequence[str]) -> Iterator[str]:
        """The cells that may belong in the `wanted` columns, wherever the extra or missing ones are."""
        shift = len(self.cells) - len(columns)
        for place in map(columns.index, wanted):
            yield from self.cells[max(0, place + min(0, shift)) : place + max(0, shift) + 1]


@dataclass(frozen=True, slots=True)
class RawBatch:
    lines: Sequence[int]
    text: pl.DataFrame  # Every cell as trimmed text, and null where it is blank.
    # The original cells, if the format has types. A typed 1.234 is a number, with no doubt about its point.
    typed: Mapping[str, pl.Series | Sequence[Any]] = field(default_factory=dict)
    malformed: Mapping[int, MalformedRow] = field(default_factory=dict)  # By place in the batch.

    def is_typed(self, column: str) -> pl.Series:
        """Which cells the file holds as something other than text."""
        cells = self.typed.get(column)
        if cells is None or isinstance(cells, pl.Series):
            return pl.repeat(cells is not None, len(self.lines), eager=True)
        return pl.Series([not isinstance(cell, str) for cell in cells])

    def json(self, column: str) -> list[Any]:
        """The cells as JSON values."""
        cells, texts = self.typed.get(column), self.text[column]
        if isinstance(cells, pl.Series):
            if cells.dtype.is_nested():
                return [text and msgspec.json.decode(text) for text in texts]
            if cells.dtype.is_float():
                return texts.cast(pl.Float64).to_list()
            return (cells if cells.dtype.is_integer() or cells.dtype == pl.Boolean else texts).to_list()
        if cells is None:
            return texts.to_list()
        return [
            cell if isinstance(cell, int | float | list | dict) else text
            for cell, text in zip(cells, texts.to_list(), strict=True)
        ]


@dataclass(frozen=True, slots=True)
class RawFile:
    format: str  # For the user, such as "utf-8 text separated by ';', header on line 1".
    columns: Sequence[str]
    batches: Callable[[Sequence[str]], Iterator[RawBatch]]  # Reads these columns, from the top.
    times: Collection[str] = ()  # The columns that the format itself declares to hold times.
    verbatim: bool = False  # Swipewatch wrote it, so nothing in it is guessed at or repaired.
    assumptions: Sequence[Assumption] = ()


class Header(NamedTuple):
    """A row that may name the columns. Of several, the one with the highest `merit` is taken."""

    fields: int  # How many fields its cells are the names of.
    rows_alike: int  # How many rows have as many cells.
    line: int
    cells: Sequence[str]

    @property
    def merit(self) -> tuple[int, int]:
        return self.fields, self.rows_alike


def find_header(head: Sequence[Row], count_fields: CountFields) -> Header | None:
    """Looks past titles and export details, for the row that names the most fields."""
    widths = Counter(len(cells) for _, cells in head if len(cells) > 1)
    rows = [(line, [(to_text(cell) or "").strip(_PADDING) for cell in cells]) for line, cells in head]
    headers = [
        Header(count_fields(names), widths[len(names)], line, names) for line, names in rows if any(names)
    ]
    return max(headers, key=lambda header: (header.merit, sum(map(bool, header.cells)) > 1), default=None)


def column_names(cells: Iterable[str]) -> list[str]:
    """A distinct name for each column. A file with no header has data here, so numbers are masked."""
    names: dict[str, None] = {}
    for place, cell in enumerate(cells, 1):
        name = " ".join(mask_digits(cell).split()) or unnamed(place)
        # Polars would read "*" and "^...$" as patterns that select other columns.
        while name in names or name == "*" or name[0] + name[-1] == "^$":
            name = f"{name} ({place})"
        names[name] = None
    return list(names)


def unnamed(place: int) -> str:
    return f"column {place}"


def batch_size(columns: Sequence[str]) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_CELLS // max(len(columns), 1)))


def batches_of(
    rows: Iterator[tuple[int, Sequence[Any] | MalformedRow]],
    columns: Sequence[str],
    wanted: Sequence[str],
    *,
    typed: bool,
) -> Iterator[RawBatch]:
    """Turns rows of Python values into batches of the `wanted` columns."""
    while chunk := list(islice(rows, batch_size(columns))):
        lines, records = zip(*chunk, strict=True)
        malformed = _malformed(records, columns)
        if malformed:
            records = tuple(() if isinstance(cells, MalformedRow) else cells for cells in records)
        cells = dict(zip(columns, zip_longest(*records), strict=False))
        cells = {name: cells.get(name) or (None,) * len(lines) for name in wanted}
        texts = {name: list(map(to_text, column)) for name, column in cells.items()} if typed else cells
        frame = pl.DataFrame([pl.Series(name, column, pl.String) for name, column in texts.items()])
        yield RawBatch(lines, trimmed(frame), cells if typed else {}, malformed)


def _malformed(
    records: Sequence[Sequence[Any] | MalformedRow], columns: Sequence[str]
) -> dict[int, MalformedRow]:
    found = {place: cells for place, cells in enumerate(records) if isinstance(cells, MalformedRow)}
    widths = Counter(map(len, records))
    if widths.keys() == {len(columns)}:
        return found
    for place, cells in enumerate(records):
        if place in found or len(cells) == len(columns):
            continue
        texts = [(to_text(cell) or "").strip() for cell in cells]
        cause = f"has {len(cells)} cell{'s' * (len(cells) != 1)} where the header has {len(columns)}"
        text = " | ".join(texts)
        if len(cells) < len(columns):
            found[place] = MalformedRow(cause, text, columns[len(cells) :], texts)
        # Extra blank cells are harmless if most rows have them. In a few rows, they show a split value.
        elif any(texts[len(columns) :]) or (any(texts) and widths[len(cells)] <= widths[len(columns)]):
            cause += ": put quotes around a value that holds the separator"
            found[place] = MalformedRow(cause, text, cells=texts)
    return found


def trimmed(texts: pl.DataFrame) -> pl.DataFrame:
    cells = pl.all().str.strip_chars(_PADDING)
    return texts.select(pl.when(cells != "").then(cells))


def to_text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    if isinstance(cell, float):
        # A float this large has lost digits. Writing it with an exponent lets the first pass notice that.
        return f"{cell:E}" if abs(cell) >= _EXACT_FLOATS else repr(cell).removesuffix(".0")
    if isinstance(cell, date | time):
        return cell.isoformat()
    return msgspec.json.encode(cell).decode()
