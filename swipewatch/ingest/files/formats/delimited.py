"""Reads CSV, with any separator."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile, islice
from typing import TextIO

import polars as pl

from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.formats.raw_files import (
    HEAD_ROWS,
    CountFields,
    MalformedRow,
    RawBatch,
    RawFile,
    Row,
    batches_of,
    column_names,
    find_header,
)

# The usual separators, the rare ones, and the space. Only the first group that occurs in the header is
# considered. The comma is the least preferred of its group, because headings and values often hold one.
_SEPARATORS = ("\t;|,", "\x1f\x01~^:", " ")
_SNIFFED_CHARACTERS = 10_000
# How programs keep a spreadsheet from taking text for a number or a formula: ="007", '007 and '=1+1.
_SHIELDED = r"""^(?:="(.*)"|'('*\s*[-+=@](?s:.*)|[0-9]+))$"""
LONGEST_LINE = 1 << 20


def read_delimited(
    open_text: Callable[[], TextIO], encoding: str, count_fields: CountFields, separator: str | None
) -> RawFile:
    with open_text() as text:
        head = list(islice(lines_of(text), HEAD_ROWS))
    chosen = separator or _separator(head, count_fields)
    if not (header := find_header(_whole_rows(head, chosen), count_fields)):
        raise Refusal("is empty")
    columns = column_names(header.cells)

    def batches(wanted: Sequence[str]) -> Iterator[RawBatch]:
        with open_text() as text:
            rows = dropwhile(lambda row: row[0] <= header.line, _rows(lines_of(text), chosen))
            for batch in batches_of(rows, columns, wanted, typed=False):
                yield replace(batch, text=pl.DataFrame(list(map(_unshielded, batch.text))))

    return RawFile(f"{encoding} text separated by {chosen!r}, header on line {header.line}", columns, batches)


def _separator(head: Sequence[str], count_fields: CountFields) -> str:
    """Titles above the table mislead `csv.Sniffer`, so it is shown the lines from the header on."""
    if head and (declared := re.match(r'"?sep=(.)', head[0], re.IGNORECASE)):
        return declared[1]
    rows = [
        (place, re.split(f"[{re.escape(_separators_in(line))}]", line.replace('"', "")))
        for place, line in enumerate(head)
    ]
    if header := find_header(rows, count_fields):
        sniffer = csv.Sniffer()
        sniffer.preferred = list(_SEPARATORS[0])
        # The sniffer fails on rows of uneven length, and is then shown the header alone.
        for lines in (head[header.line :], [head[header.line]]):
            sample = "\n".join(line.strip("\r\n") for line in lines)[:_SNIFFED_CHARACTERS]
            with suppress(csv.Error):
                return sniffer.sniff(sample, _separators_in(lines[0])).delimiter
    return ","


def _separators_in(line: str) -> str:
    found = ("".join(separator for separator in group if separator in line) for group in _SEPARATORS)
    return next(filter(None, found), ",")


def _unshielded(cells: pl.Series) -> pl.Series:
    if not (cells.str.starts_with("'").any() or cells.str.starts_with("=").any()):
        return cells
    return cells.str.replace(_SHIELDED, "${1}${2}").replace("", None)


def lines_of(text: TextIO) -> Iterator[str]:
    while line := text.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise Refusal(f"has a line of over {LONGEST_LINE:,} characters, which is the limit")
        yield line


def _whole_rows(lines: Iterable[str], separator: str) -> list[Row]:
    return [
        (number, cells) for number, cells in _rows(lines, separator) if not isinstance(cells, MalformedRow)
    ]


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str] | MalformedRow]]:
    """Each row with the number of its first line. A stray quote spoils its own line and no other."""
    source = iter(lines)
    taken: list[str] = []  # The lines of the row being read.
    again: deque[str] = deque()

    def feed() -> Iterator[str]:
        while line := (again.popleft() if again else next(source, "")):
            taken.append(line)
            yield line

    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                if len(taken) > 1 and _holds_rows(taken, separator, len(cells)):
                    cause = (
                        f"is in a quoted value that runs from line {number} to {number + len(taken) - 1}, "
                        "though these look like separate rows: remove the stray quotes, or the line breaks"
                    )
                    yield from enumerate((MalformedRow(cause, line.strip()) for line in taken), number)
                else:
                    yield number, cells
                number += len(taken)
                taken.clear()
        except csv.Error:
            yield number, _alone(taken[0], separator)
            number += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()
        else:
            return


def _holds_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    """Whether the lines inside one quoted value look like rows, which suggests that the quotes are stray.

    They do if a later line has a row's number of cells, and a number of the same shape as the one above it.
    """
    first, *later = (re.sub("[0-9]+", "9", line).replace('"', "").strip().split(separator) for line in lines)
    return any(
        len(cells) >= width
        and any(cell == above and "9" in cell for cell, above in zip(cells, first, strict=False))
        for cells in later
    )


def _alone(line: str, separator: str) -> list[str]:
    """A line that breaks the rules of quoting, read as a spreadsheet would read it."""
    if line.count('"') % 2 or len(line) > csv.field_size_limit():
        return line.split(separator)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
