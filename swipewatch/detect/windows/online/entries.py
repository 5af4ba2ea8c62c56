"""The records that a cache holds, by entry: packed while they are few, on tracks once they are many."""

from collections.abc import Collection, Iterable, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np

from swipewatch.detect.windows.online.cold import tally_cold
from swipewatch.detect.windows.online.hot import Hot, series_of
from swipewatch.detect.windows.online.records import RecordFormat
from swipewatch.domain.tallies import Column, Tally

_ENTRY_BYTES = 150

# An entry's id, a record's place, whether the record is judged there, and whether it is kept there.
Step = tuple[int, int, bool, bool]


class Answers(NamedTuple):
    places: list[int]  # Of some of the judged records.
    tallies: Iterable[tuple[Tally, Column]]


class Entries:
    def __init__(self, layout: RecordFormat, hot_records: int) -> None:
        self._layout, self._hot_records = layout, hot_records
        self._series = series_of(layout)
        self.held: dict[int, bytes | Hot] = {}  # The least recently used first.
        self.added_bytes = 0

    def open(self, ids: Collection[int]) -> None:
        """Begins empty entries."""
        self.held.update(dict.fromkeys(ids, b""))
        self.added_bytes += _ENTRY_BYTES * len(ids)

    def extend(self, ids: list[int], starts: Column, records: Column) -> None:
        """Gives each entry the run of records from its start to the next one's."""
        packed, size = records.tobytes(), records.itemsize
        edges = [*(starts * size).tolist(), len(packed)]
        for id, start, end in zip(ids, edges, edges[1:], strict=False):
            entry = self.held.get(id, b"")
            if isinstance(entry, bytes) and len(entry) + end - start <= self._hot_records * size:
                self.held[id] = entry + packed[start:end]
            else:
                self.held[id] = self._heated(entry, packed[start:end])
        self.added_bytes += len(packed)

    def carry_over(self, since: Mapping[int, int]) -> None:
        """Copies the records of each of these entries, from its time on, to the empty entry after it."""
        cold: dict[int, bytes] = {}
        for id, time in since.items():
            if isinstance(entry := self.held[id], bytes):
                cold[id] = entry
            elif hot := entry.since(time):
                self.held[id + 1] = hot
                self.added_bytes += hot.weight()
        if cold:
            ids, records = list(cold), self._layout.unpack(b"".join(cold.values()))
            owners = np.arange(len(ids)).repeat([len(entry) // records.itemsize for entry in cold.values()])
            kept = np.flatnonzero(records["time"] >= np.array([since[id] for id in ids])[owners])
            owners, starts = np.unique(owners[kept], return_index=True)
            self.extend(
                [ids[owner] + 1 for owner in owners.tolist()], starts, self._layout.take(records, kept)
            )

    def advance(self, records: Column, steps: list[Step]) -> list[Answers]:
        """Takes records to their entries, in turn."""
        held, packed, most = self.held, self._layout.split(records), self._hot_records * records.itemsize
        cold, histories, hot = [], [], []
        for id, place, judged, kept in steps:
            entry = held.pop(id)
            if isinstance(entry, bytes) and len(entry) >= most:
                entry = self._heated(entry)
            if isinstance(entry, bytes):
                history = entry + packed[place]
                if judged:
                    cold.append(place)
                    histories.append(history)
                held[id] = history if kept else entry
            else:
                hot.append((entry, place, judged))
                held[id] = entry
        self.added_bytes += records.itemsize * len(steps)

        answers = [Answers(cold, tally_cold(self._layout, histories))] if cold else []
        if hot:
            hots, places, asked = zip(*hot, strict=True)
            records = self._layout.take(records, list(places))
            tallies = [answer for series in self._series for answer in series.advance(hots, records, asked)]
            answers.append(Answers(list(compress(places, asked)), tallies))
        return answers

    def revise(self, id: int, before: bytes, after: bytes) -> None:
        """Swaps the records of one row. Either side may be none."""
        entry, layout = self.held[id], self._layout
        if isinstance(entry, bytes):
            records = layout.unpack(entry)
            others = np.flatnonzero(records["seq"] != layout.unpack(before or after)["seq"][0])
            self.held[id] = layout.take(records, others).tobytes() + after
        else:
            for series in self._series:
                series.revise(entry, layout.unpack(before), layout.unpack(after))

    def weight(self) -> int:
        """About how many bytes it takes."""
        sizes = (len(entry) if isinstance(entry, bytes) else entry.weight() for entry in self.held.values())
        return sum(sizes) + _ENTRY_BYTES * len(self.held)

    def forget(self, ids: Iterable[int]) -> None:
        for id in ids:
            del self.held[id]

    def _heated(self, entry: bytes | Hot, more: bytes = b"") -> Hot:
        hot, packed = (Hot(), entry + more) if isinstance(entry, bytes) else (entry, more)
        records = self._layout.unpack(packed)
        records = self._layout.take(records, np.lexsort((records["seq"], records["time"])))
        for series in self._series:
            series.extend(hot, records)
        return hot
