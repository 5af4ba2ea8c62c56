"""A hot key's rows in time order, and aggregates that slide over them instead of rescanning them."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from operator import mul
from typing import TYPE_CHECKING

import numpy as np

from swipewatch.domain.tallies import NEVER, NOTHING, SINCE, TIME, UNTIL, Column, Tally, addends

if TYPE_CHECKING:
    Numbers = array[int]


class SortedRows:
    """Integer columns. The first is the time; for fraud tallies, the last two are SINCE and UNTIL."""

    __slots__ = ("aggregates", "columns", "memos", "times")

    def __init__(self, width: int) -> None:
        self.columns = [array("q") for _ in range(width)]
        self.times = self.columns[0]
        self.aggregates: dict[Tally, _Sliding] = {}
        self.memos: dict[Tally, tuple[int, int, int]] = {}

    def since(self, time: int) -> "SortedRows":
        rest, start = SortedRows(len(self.columns)), bisect_left(self.times, time)
        for column, values in zip(rest.columns, self.columns, strict=True):
            column.extend(values[start:])
        return rest

    def insert(self, row: Sequence[int], *, by_arrival: bool = False) -> None:
        """Goes after the rows with the same time or, with `by_arrival`, among them by the second column."""
        times = self.times
        if not times or (times[-1] <= row[0] and not by_arrival):
            for column, value in zip(self.columns, row, strict=False):
                column.append(value)
        else:
            place = bisect_right(times, row[0])
            if by_arrival:
                place = bisect_right(self.columns[1], row[1], bisect_left(times, row[0]), place)
            for column, value in zip(self.columns, row, strict=False):
                column.insert(place, value)
            for aggregate in self.aggregates.values():
                aggregate.shift(place, 1)
        if self.memos:
            self.memos.clear()

    def remove(self, row: Sequence[int]) -> None:
        ties = range(bisect_left(self.times, row[0]), bisect_right(self.times, row[0]))
        equal = (at for at in ties if all(c[at] == v for c, v in zip(self.columns, row, strict=True)))
        if (place := next(equal, None)) is None:
            return  # An undo or an erasure has changed it, and a new cache is being filled.
        for aggregate in self.aggregates.values():
            aggregate.shift(place, -1)
        for column in self.columns:
            del column[place]
        self.memos.clear()

    def extend(self, columns: Sequence[Column]) -> None:
        """Adds many rows, which are in time order."""
        start = bisect_right(self.times, columns[0][0])
        merged = [np.append(_view(old[start:]), new) for old, new in zip(self.columns, columns, strict=True)]
        order = merged[0].argsort(kind="stable")
        for column, values in zip(self.columns, merged, strict=True):
            column[start:] = array("q", values[order].tobytes())
        self.aggregates.clear()
        self.memos.clear()


def _view(values: "Numbers") -> Column:
    return np.frombuffer(values, np.int64)


class _Sliding:
    """An aggregate of the rows [start, end), updated as rows enter and leave the window."""

    def __init__(self, kind: str, values: "Numbers") -> None:
        self._kind, self._values = kind, values
        self._start = self._end = 0
        self._clear()

    def answer(self, start: int, end: int) -> int:
        if abs(start - self._start) + abs(end - self._end) >= end - start:
            self._clear()
            self._start = self._end = start
        for since, until, sign in (
            (start, self._start, 1),
            (self._end, end, 1),
            (self._start, start, -1),
            (end, self._end, -1),
        ):
            if since < until:
                self._change(self._values[since:until], sign)
        self._start, self._end = start, end
        return self._answer()

    def shift(self, place: int, sign: int) -> None:
        """Accounts for a row just inserted at `place` (sign 1), or about to be removed from there (-1)."""
        if place < self._start:
            self._start += sign
            self._end += sign
        elif place < self._end:
            self._change(self._values[place : place + 1], sign)
            self._end += sign

    def _clear(self) -> None:
        raise NotImplementedError

    def _change(self, values: "Numbers", sign: int) -> None:
        raise NotImplementedError

    def _answer(self) -> int:
        raise NotImplementedError


class _Total(_Sliding):
    def _clear(self) -> None:
        self._total = 0

    def _change(self, values: "Numbers", sign: int) -> None:
        self._total += sign * sum(map(mul, values, values) if self._kind == "squares" else values)

    def _answer(self) -> int:
        return self._total


class _Distinct(_Sliding):
    def _clear(self) -> None:
        self._counts: Counter[int] = Counter()

    def _change(self, values: "Numbers", sign: int) -> None:
        counts = self._counts
        if sign > 0 and len(values) > 1:
            counts.update(values)
            return
        for value in values:
            if count := counts.get(value, 0) + sign:
                counts[value] = count
            else:
                counts.pop(value)

    def _answer(self) -> int:
        return len(self._counts)


class _Greatest(_Sliding):
    """Rescans the window only when the last copy of the greatest value has left it."""

    def _clear(self) -> None:
        self._best, self._copies = NOTHING, 0

    def _change(self, values: "Numbers", sign: int) -> None:
        best = max(values, default=NOTHING)
        if best > self._best:
            self._best, self._copies = best, 0
        if best == self._best:
            self._copies += sign * values.count(best)

    def _answer(self) -> int:
        if not self._copies:
            self._clear()
            self._change(self._values[self._start : self._end], 1)
        return self._best


_SLIDING = {"sum": _Total, "squares": _Total, "distinct": _Distinct, "max": _Greatest}


def reader(tally: Tally, column: int) -> Callable[[SortedRows, int, int], int]:
    """A function that computes the tally from a key's rows, the judged time and the window's start."""
    offset, kind = tally.offset, tally.kind

    def count(rows: SortedRows, time: int, opens: int) -> int:
        times, time = rows.times, time - offset
        end = len(times) if times and times[-1] <= time else bisect_right(times, time)
        return end - bisect_right(times, opens)

    def last(rows: SortedRows, time: int, opens: int) -> int:
        times = rows.times
        place = bisect_right(times, time - offset) - 1
        if tally.fraud is not None:
            since, until = rows.columns[-2:]
            while place >= 0 and times[place] > opens and not since[place] <= time < until[place]:
                place -= 1
        return rows.columns[column][place] if place >= 0 and times[place] > opens else NOTHING

    def sliding(rows: SortedRows, time: int, opens: int) -> int:
        start, end = bisect_right(rows.times, opens), bisect_right(rows.times, time - offset)
        if (aggregate := rows.aggregates.get(tally)) is None:
            aggregate = rows.aggregates[tally] = _SLIDING[kind](kind, rows.columns[column])
        return aggregate.answer(start, end)

    def known(rows: SortedRows, time: int, opens: int) -> int:
        """Fraud labels are rare, so the result is reused until a row next enters or leaves."""
        memo = rows.memos.get(tally)
        if memo is None or not memo[0] <= time < memo[1]:
            columns = (rows.times, *rows.columns[-2:])
            enters, leaves = tally.lifetime(dict(zip((TIME, SINCE, UNTIL), map(_view, columns), strict=True)))
            values = _view(rows.columns[column])[(enters <= time) & (time < leaves)]
            edges = np.concatenate([enters, leaves, [NOTHING, NEVER]])
            answer = len(values) if kind == "count" else int(addends(kind, values).sum())
            memo = rows.memos[tally] = (
                int(edges[edges <= time].max()),
                int(edges[edges > time].min()),
                answer,
            )
        return memo[2]

    if kind == "last":
        return last
    if tally.fraud is not None:
        return known
    return count if kind == "count" else sliding
