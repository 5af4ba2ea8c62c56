"""Settles how a column is written from all of its values, since one value alone can mislead."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

import polars as pl

from swipewatch.domain.masking import mask_digits

# A few slips of the pen don't put a style in doubt: their rows are rejected, and the rest are read.
_OVERWHELMING = 100
_MANY = 20


class Example(NamedTuple):
    line: int
    text: str

    def __str__(self) -> str:
        return f"{quoted(self.text)} on line {self.line}"


def quoted(text: str) -> str:
    """A cell, fit to be shown in a message."""
    shown = mask_digits(" ".join(text.split()))
    return f'"{shown}"' if len(shown) <= 60 else f'"{shown[:60]}…"'


def first_where(found: pl.Series, texts: pl.Series, lines: Sequence[int]) -> Example | None:
    places = found.arg_true()
    return Example(lines[places[0]], texts[places[0]]) if len(places) else None


class Poll:
    """Counts the values that each style can read, and notes where two styles read one differently."""

    def __init__(self) -> None:
        self.filled = 0
        self.first: Example | None = None
        self.fits = Counter[str]()
        self._shared = Counter[tuple[str, str]]()
        self._disputes: dict[tuple[str, str], Example] = {}

    def add(self, texts: pl.Series, lines: Sequence[int], readings: Mapping[str, pl.Series]) -> None:
        """`readings` holds the values as each style reads them, with null for those that it can't."""
        self.filled += texts.count()
        self.first = self.first or first_where(texts.is_not_null(), texts, lines)
        readings = {style: values for style, values in readings.items() if values.count()}
        self.fits.update({style: values.count() for style, values in readings.items()})
        for pair in permutations(readings, 2):
            differ = readings[pair[0]] != readings[pair[1]]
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
        """A style that the column doesn't rule out, and a value that it reads otherwise than the leader."""
        for (style, rival), example in self._disputes.items():
            shared = self._shared[style, rival]
            if style == self.leader() and self.fits[style] - shared <= _OVERWHELMING * (
                self.fits[rival] - shared
            ):
                return rival, example
        return None
