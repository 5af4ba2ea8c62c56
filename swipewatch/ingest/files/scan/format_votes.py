"""Settles how a column is written from all of its values, since one value alone can mislead."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

import polars as pl

from swipewatch.ingest.files.doubts import quoted

# A style wins if this many times more values need it than need its rival. The rival's rows are rejected.
_OVERWHELMING = 100
# With fewer unreadable values than this, the rows are rejected one by one, whatever their share.
_MANY = 20


class Example(NamedTuple):
    line: int
    text: str

    def __str__(self) -> str:
        return f"{quoted(self.text)} on line {self.line}"


def first_where(found: pl.Series, texts: pl.Series, lines: Sequence[int]) -> Example | None:
    places = found.arg_true()
    return Example(lines[places[0]], texts[places[0]]) if len(places) else None


class FormatVotes:
    """Counts the values that each style can read, and notes where two styles read one differently."""

    def __init__(self) -> None:
        self.filled = 0
        self.first: Example | None = None
        self.fits = Counter[str]()
        self._shared = Counter[tuple[str, str]]()
        self._disputes: dict[tuple[str, str], Example] = {}

    def add(self, texts: pl.Series, lines: Sequence[int], by_style: Mapping[str, pl.Series]) -> None:
        """`by_style` holds the values as each style reads them, with null for those that it can't."""
        self.filled += texts.count()
        self.first = self.first or first_where(texts.is_not_null(), texts, lines)
        by_style = {style: values for style, values in by_style.items() if values.count()}
        self.fits.update({style: values.count() for style, values in by_style.items()})
        for pair in permutations(by_style, 2):
            differ = by_style[pair[0]] != by_style[pair[1]]
            self._shared[pair] += differ.count()
            if pair not in self._disputes and (example := first_where(differ, texts, lines)):
                self._disputes[pair] = example

    def leader(self) -> str | None:
        return max(self.fits, key=self.fits.__getitem__, default=None)

    def mostly_unread(self, style: str | None) -> bool:
        """Whether so many values don't fit the style that the column is likelier misread than mistyped."""
        unread = self.filled - self.fits[style or ""]
        return unread >= _MANY and 2 * unread > self.filled

    def doubt(self) -> tuple[str, Example] | None:
        """If the leading style is not certain: its rival, and a value that the two read differently."""
        for (style, rival), example in self._disputes.items():
            shared = self._shared[style, rival]
            if style == self.leader() and self.fits[style] - shared <= _OVERWHELMING * (
                self.fits[rival] - shared
            ):
                return rival, example
        return None
