"""Tallies for hot keys (those with many rows), updated row by row with sliding aggregates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from swipewatch.detect.windows.online.records import RecordFormat
from swipewatch.detect.windows.online.sliding import SortedRows, reader
from swipewatch.domain.tallies import Column, Tally

_SORTED_ROWS_BYTES = 500


class HotEntry(dict[Any, SortedRows]):
    """One key's rows: a `SortedRows` for each tally group and sub-key, such as the currency."""

    def since(self, time: int) -> "HotEntry":
        """A copy, without the rows before a time."""
        return HotEntry((name, rest) for name, rows in self.items() if (rest := rows.since(time)).times)

    def size_in_bytes(self) -> int:
        """An estimate."""
        return sum(_SORTED_ROWS_BYTES + 8 * len(rows.times) * len(rows.columns) for rows in self.values())


class TallyGroup:
    """Tallies that count the same rows, and so share their `SortedRows`."""

    def __init__(self, record_format: RecordFormat, tallies: list[Tally]) -> None:
        self._admits, _, self._rest, _ = record_format.slots[tallies[0]]
        # Of rows with the same time, the last is the one that arrived last.
        self._keeps_ties = any(tally.kind == "last" for tally in tallies)
        order = ["time", "seq"] if self._keeps_ties else ["time"]
        self._fields = list(dict.fromkeys([*order, *(record_format.slots[tally].of for tally in tallies)]))
        if tallies[0].fraud is not None:
            self._fields += ["since", "until"]
        self._readers = {
            tally: reader(tally, self._fields.index(record_format.slots[tally].of)) for tally in tallies
        }
        self._empty = SortedRows(len(self._fields))

    def advance(
        self, entries: Sequence[HotEntry], records: Column, judged: Sequence[bool]
    ) -> Iterator[tuple[Tally, Column]]:
        """Adds each record to its entry in order, and yields the tallies of the judged records."""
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
            entries,
            self._names(records),
            self._rows(records),
            records[self._admits].tolist(),
            judged,
            strict=False,
        )
        for place, (hot, name, row, admitted, judge) in enumerate(steps):
            rows = hot.get(name) or (self._sorted_rows(hot, name) if admitted else self._empty)
            if judge:
                for answer, read, opens in before:
                    answer(read(rows, row[0], opens[place]))
            if admitted:
                rows.insert(row)
            if judge:
                for answer, read, opens in after:
                    answer(read(rows, row[0], opens[place]))
        for tally, values in answers.items():
            try:
                yield tally, np.array(values, np.int64)
            except OverflowError:
                yield tally, np.array(values, object)

    def extend(self, hot: HotEntry, records: Column) -> None:
        """Adds many records, which are in time order."""
        places = np.flatnonzero(records[self._admits])
        groups = [places] if len(places) else []
        if self._rest and groups:
            places = places[records[self._rest][places].argsort(kind="stable")]
            groups = np.split(places, np.flatnonzero(np.diff(records[self._rest][places])) + 1)
        for group in groups:
            name = (self, int(records[self._rest][group[0]])) if self._rest else self
            self._sorted_rows(hot, name).extend([records[field][group] for field in self._fields])

    def revise(self, hot: HotEntry, before: Column, after: Column) -> None:
        """Replaces one row's records."""
        old, new = self._entries(hot, before), self._entries(hot, after)
        if old == new:
            return
        for rows, row in old:
            rows.remove(row)
        for rows, row in new:
            rows.insert(row, by_arrival=self._keeps_ties)

    def _entries(self, hot: HotEntry, records: Column) -> list[tuple[SortedRows, Sequence[int]]]:
        steps = zip(self._names(records), self._rows(records), records[self._admits].tolist(), strict=False)
        return [(self._sorted_rows(hot, name), row) for name, row, admitted in steps if admitted]

    def _names(self, records: Column) -> Iterator[Any]:
        return zip(repeat(self), records[self._rest].tolist()) if self._rest else repeat(self)

    def _rows(self, records: Column) -> Iterator[Sequence[int]]:
        return zip(*(records[field].tolist() for field in self._fields), strict=True)

    def _sorted_rows(self, hot: HotEntry, name: Any) -> SortedRows:
        if name not in hot:
            hot[name] = SortedRows(len(self._fields))
        return hot[name]


def tally_groups(record_format: RecordFormat) -> list[TallyGroup]:
    groups: defaultdict[tuple[str, str | None], list[Tally]] = defaultdict(list)
    for tally, slots in record_format.slots.items():
        groups[slots.admits, slots.rest].append(tally)
    return [TallyGroup(record_format, tallies) for tallies in groups.values()]
