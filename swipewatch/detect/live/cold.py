"""Tallies for keys with few rows: every judged row is set beside each row of its key, all in one array."""

from collections.abc import Iterator

import numpy as np

from swipewatch.detect.live.layout import Layout, Slots
from swipewatch.domain.tallies import NOTHING, Column, Tally, addends

_MIXER = 0x2545F4914F6CDD1D


def tally_cold(layout: Layout, histories: list[bytes]) -> Iterator[tuple[Tally, Column]]:
    """Each history is the records of one key, and ends with the record that is judged."""
    pairs = _Pairs(layout, histories)
    for tally, slots in layout.slots.items():
        yield tally, pairs.tally(tally, slots)


class _Pairs:
    def __init__(self, layout: Layout, histories: list[bytes]) -> None:
        self._records = layout.unpack(b"".join(histories))
        self._lengths = np.fromiter(map(len, histories), np.int64, len(histories)) // layout.dtype.itemsize
        self._judged = self._lengths.cumsum() - 1
        self._starts = self._judged + 1 - self._lengths
        self._time = self._records["time"].copy()
        self._now = self._beside(self._time)
        self._age = (self._now - self._time).view(np.uint64)  # A later row comes out older than any window.
        self._seen: dict[int, Column] = {}
        self._latest: dict[int, Column] = {}

    def tally(self, tally: Tally, slots: Slots) -> Column:
        if slots.frame not in self._seen:
            self._seen[slots.frame] = self._in_window(tally, slots)
        seen, values = self._seen[slots.frame], self._records[slots.of]
        match tally.kind:
            case "count":
                return np.add.reduceat(seen, self._starts, dtype=np.int64)
            case "sum" | "squares":
                return np.add.reduceat(addends(tally.kind, values * seen), self._starts)
            case "max":
                return self._greatest(values, seen)
            case "distinct":
                owners = np.arange(len(self._starts)).repeat(self._lengths)[seen]
                _, firsts = np.unique(values[seen] + owners * _MIXER, return_index=True)
                return np.bincount(owners[firsts], minlength=len(self._starts))
            case "last":
                if slots.of == "time":
                    return self._greatest(values, seen)
                if slots.frame not in self._latest:
                    self._latest[slots.frame] = self._at_greatest(
                        self._records["seq"], self._at_greatest(self._time, seen)
                    )
                return self._greatest(values, self._latest[slots.frame])

    def _in_window(self, tally: Tally, slots: Slots) -> Column:
        records = self._records
        seen: Column = (self._age < tally.reach) & records[slots.admits]
        if tally.calendar:
            seen &= self._time > tally.opens(self._now)
        if tally.offset:
            seen &= self._age >= tally.offset
        if slots.rest:
            seen &= records[slots.rest] == self._beside(records[slots.rest])
        if tally.fraud is not None:
            seen &= (records["since"] <= self._now) & (self._now < records["until"])
        if tally.prior:
            seen[self._judged] = False
        return seen

    def _beside(self, values: Column) -> Column:
        """For each record, the value of the judged record of its history."""
        return np.repeat(values[self._judged], self._lengths)

    def _greatest(self, values: Column, seen: Column) -> Column:
        return np.maximum.reduceat(np.where(seen, values, NOTHING), self._starts)

    def _at_greatest(self, values: Column, seen: Column) -> Column:
        return seen & np.equal(values, self._greatest(values, seen).repeat(self._lengths))
