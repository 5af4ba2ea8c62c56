"""A measure for many keys in many windows, from one read of the store."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from swipewatch.db.connection.database import Database
from swipewatch.db.reports.windows import MONEY_UNITS, Cells, Entries, fetch_window_cells
from swipewatch.domain.filter import Facet, Filter
from swipewatch.domain.metrics import Formula
from swipewatch.domain.monitors import Key
from swipewatch.domain.time import Span, merge
from swipewatch.monitors.schedule import Floats, Ints, from_minutes


class Windows(NamedTuple):
    """Windows of one length, in minutes. Their ends may come in any shape and order, and may repeat."""

    ends: Ints
    length: int


class Measured(NamedTuple):
    """A measure as a fraction. For a count or a sum, the denominator is 1."""

    numerator: Floats
    denominator: Floats
    scale: int

    @property
    def value(self) -> Floats:
        """NaN for a rate or a mean of no transactions."""
        with np.errstate(invalid="ignore"):
            return self.numerator / (self.denominator * self.scale)

    def at(self, *index: Ints | slice | int) -> "Measured":
        return Measured(self.numerator[index], self.denominator[index], self.scale)


class Layout:
    """Where some windows lie among the cells. `places` gives each end's column in an array of totals."""

    def __init__(self, windows: Windows, cuts: Ints) -> None:
        ends, self.places = np.unique(windows.ends, return_inverse=True)
        self.size, cells = len(ends), np.arange(len(cuts) + 1)
        self.first_cells = cuts.searchsorted(ends - windows.length, "right")
        # The windows that include cell `c` are those from `since[c]` up to, but not including, `until[c]`.
        self.since = cuts.searchsorted(ends, "right").searchsorted(cells, "right")
        self.until = self.first_cells.searchsorted(cells, "right")


class Readings:
    """Its methods take keys by their place in `keys`, and give arrays with a row for each key."""

    def __init__(self, cells: Cells, formula: Formula, cuts: Ints, also: Iterable[Key]) -> None:
        self.keys = list(dict.fromkeys([*cells.keys, *also]))
        self._formula, self._cuts = formula, cuts
        self._totals = {name: _in_order(entries) for name, entries in cells.totals.items()}

    @classmethod
    async def fetch(
        cls,
        db: Database,
        filter: Filter,
        by: Sequence[Facet],
        formula: Formula,
        windows: Sequence[Windows],
        also: Iterable[Key] = (),
    ) -> "Readings":
        """The keys are those with a transaction in any of the windows, and `also`."""
        cuts = np.unique([edge for each in windows for edge in _edges(each)])
        spans = merge(span for each in windows for span in _spans(each))
        cells = await fetch_window_cells(db, filter, by, formula, spans, list(map(from_minutes, cuts)))
        return cls(cells, formula, cuts, also if by else [()])

    def layout(self, windows: Windows) -> Layout:
        """The windows must be among those that were fetched."""
        return Layout(windows, self._cuts)

    def busiest(self, layout: Layout) -> Floats:
        """The most transactions that each key has in any one window. It makes no array of keys by windows."""
        key, cell, count, _ = self._totals["count"]
        inside = np.flatnonzero(layout.since[cell] < layout.until[cell])
        positions, running = key * len(layout.since) + cell, np.concatenate([[0], np.cumsum(count)])
        # Of the windows whose last transaction is in a cell, the earliest has the most.
        starts = positions[inside] - cell[inside] + layout.first_cells[layout.since[cell[inside]]]
        most = np.zeros(len(self.keys))
        np.maximum.at(most, key[inside], running[inside + 1] - running[positions.searchsorted(starts)])
        return most

    def counts(self, keys: Ints, layout: Layout) -> Floats:
        """The transactions that the measure is taken over."""
        first, *others = (self._total(name, keys, layout) for name in self._formula.per or ["count"])
        return sum(others, first)

    def measure(self, keys: Ints, layout: Layout) -> Measured:
        formula = self._formula
        numerator = self._total(formula.of, keys, layout)
        denominator = self.counts(keys, layout) if formula.per else np.ones_like(numerator)
        return Measured(numerator, denominator, MONEY_UNITS if formula.money else formula.scale)

    def _total(self, name: str, keys: Ints, layout: Layout) -> Floats:
        """Each entry is added at the first window that counts it, and taken away after the last."""
        entries, width = self._totals[name], layout.size + 1
        starts, stops = entries.key.searchsorted(keys), entries.key.searchsorted(keys, "right")
        rows = np.repeat(np.arange(len(keys)), stops - starts)
        own = np.arange(len(rows)) + (stops - np.cumsum(stops - starts))[rows]
        since, until = layout.since[entries.cell[own]], layout.until[entries.cell[own]]
        if entries.before is not None:
            since = np.maximum(since, layout.until[entries.before[own]])
        values = np.where(since < until, entries.value[own], 0)
        added, taken = (np.bincount(rows * width + at, values, len(keys) * width) for at in (since, until))
        return (added - taken).reshape(len(keys), width).cumsum(axis=1, dtype=np.float64)[:, :-1]


def _in_order(entries: Entries) -> Entries:
    key, cell, value, before = entries
    order = np.lexsort((cell, key))
    return Entries(key[order], cell[order], value[order], None if before is None else before[order])


def _edges(windows: Windows) -> list[int]:
    ends = np.unique(windows.ends)
    return [*ends.tolist(), *(ends - windows.length).tolist()]


def _spans(windows: Windows) -> list[Span]:
    """The time that the windows cover."""
    ends = np.unique(windows.ends)
    runs = np.split(ends, np.flatnonzero(np.diff(ends) > windows.length) + 1)
    return [Span(from_minutes(run[0] - windows.length), from_minutes(run[-1])) for run in runs]
