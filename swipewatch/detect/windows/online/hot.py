"""Tallies for keys with many rows: row by row, on tracks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from swipewatch.detect.windows.online.records import RecordFormat
from swipewatch.detect.windows.online.sliding import SortedRows, reader
from swipewatch.domain.tallies import Column, Tally

_TRACK_BYTES = 500


class Hot(dict[Any, SortedRows]):
    """One key's tracks: for each `Series`, one for each value of the rest of its key."""

    def since(self, time: int) -> "Hot":
        """A copy, without the rows before a time."""
        return Hot(
            (name, rest) for name, rows_of_key in self.items() if (rest := rows_of_key.since(time)).times
        )

    def weight(self) -> int:
        """About how many bytes it takes."""
        return sum(
            _TRACK_BYTES + 8 * len(rows_of_key.times) * len(rows_of_key.columns)
            for rows_of_key in self.values()
        )


class Series:
    """The tallies that admit the same rows, and so share tracks."""

    def __init__(self, layout: RecordFormat, tallies: list[Tally]) -> None:
        self._admits, _, self._rest, _ = layout.slots[tallies[0]]
        self._fields = list(dict.fromkeys(["time", *(layout.slots[tally].of for tally in tallies)]))
        if tallies[0].fraud is not None:
            self._fields += ["since", "until"]
        self._readers = {
            tally: reader(tally, self._fields.index(layout.slots[tally].of)) for tally in tallies
        }
        self._empty = SortedRows(len(self._fields))

    def advance(
        self, hots: Sequence[Hot], records: Column, judged: Sequence[bool]
    ) -> Iterator[tuple[Tally, Column]]:
        """Adds each record to its key in turn, and gives the tallies of those that are judged."""
        answers: dict[Tally, list[int]] = {tally: [] for tally in self._readers}
        before, after = (
            [
                (answers[tally].append, read, tally.opens(records["time"]).tolist())
                for tally, read in self._readers.items()
                if tally.prior is prior
            ]
            for prior in (True, False)
        )
        steps = zip(
            hots,
            self._names(records),
            self._rows(records),
            records[self._admits].tolist(),
            judged,
            strict=False,
        )
        for place, (hot, name, row, admitted, judge) in enumerate(steps):
            rows_of_key = hot.get(name) or (self._track(hot, name) if admitted else self._empty)
            if judge:
                for answer, read, opens in before:
                    answer(read(rows_of_key, row[0], opens[place]))
            if admitted:
                rows_of_key.insert(row)
            if judge:
                for answer, read, opens in after:
                    answer(read(rows_of_key, row[0], opens[place]))
        for tally, values in answers.items():
            try:
                yield tally, np.array(values, np.int64)
            except OverflowError:
                yield tally, np.array(values, object)

    def extend(self, hot: Hot, records: Column) -> None:
        """Adds many records, which are in time order."""
        places = np.flatnonzero(records[self._admits])
        groups = [places] if len(places) else []
        if self._rest and groups:
            places = places[records[self._rest][places].argsort(kind="stable")]
            groups = np.split(places, np.flatnonzero(np.diff(records[self._rest][places])) + 1)
        for group in groups:
            name = (self, int(records[self._rest][group[0]])) if self._rest else self
            self._track(hot, name).extend([records[field][group] for field in self._fields])

    def revise(self, hot: Hot, before: Column, after: Column) -> None:
        """Swaps one row's records.

        Where they don't differ the rows_of_key is left alone, its ties in order.
        """
        gone, come = self._entries(hot, before), self._entries(hot, after)
        if gone == come:
            return
        for rows_of_key, row in gone:
            rows_of_key.remove(row)
        for rows_of_key, row in come:
            rows_of_key.insert(row)

    def _entries(self, hot: Hot, records: Column) -> list[tuple[SortedRows, Sequence[int]]]:
        steps = zip(self._names(records), self._rows(records), records[self._admits].tolist(), strict=False)
        return [(self._track(hot, name), row) for name, row, admitted in steps if admitted]

    def _names(self, records: Column) -> Iterator[Any]:
        return zip(repeat(self), records[self._rest].tolist()) if self._rest else repeat(self)

    def _rows(self, records: Column) -> Iterator[Sequence[int]]:
        return zip(*(records[field].tolist() for field in self._fields), strict=True)

    def _track(self, hot: Hot, name: Any) -> SortedRows:
        if name not in hot:
            hot[name] = SortedRows(len(self._fields))
        return hot[name]


def series_of(layout: RecordFormat) -> list[Series]:
    groups: defaultdict[tuple[str, str | None], list[Tally]] = defaultdict(list)
    for tally, slots in layout.slots.items():
        groups[slots.admits, slots.rest].append(tally)
    return [Series(layout, tallies) for tallies in groups.values()]
