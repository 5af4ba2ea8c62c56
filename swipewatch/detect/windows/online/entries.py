"""A key cache's entries: packed bytes while an entry is small (cold), sorted rows once it is large (hot)."""

from collections.abc import Collection, Iterable, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np

from swipewatch.detect.windows.online.cold import tally_cold
from swipewatch.detect.windows.online.hot import HotEntry, tally_groups
from swipewatch.detect.windows.online.records import RecordFormat
from swipewatch.domain.tallies import Column, Tally

_ENTRY_BYTES = 150

# An entry's id, a record's index, whether to compute its tallies there, and whether to store it there.
Step = tuple[int, int, bool, bool]


class TallyResults(NamedTuple):
    places: list[int]  # The indexes of the records that these tallies are for.
    tallies: Iterable[tuple[Tally, Column]]


class CacheEntries:
    def __init__(self, record_format: RecordFormat, hot_records: int) -> None:
        self._format, self._hot_records = record_format, hot_records
        self._groups = tally_groups(record_format)
        self.held: dict[int, bytes | HotEntry] = {}  # The least recently used first.
        self.added_bytes = 0

    def open(self, ids: Collection[int]) -> None:
        """Creates empty entries."""
        self.held.update(dict.fromkeys(ids, b""))
        self.added_bytes += _ENTRY_BYTES * len(ids)

    def extend(self, ids: list[int], starts: Column, records: Column) -> None:
        """Appends `records[starts[i]:starts[i + 1]]` to the entry `ids[i]`."""
        packed, size = records.tobytes(), records.itemsize
        edges = [*(starts * size).tolist(), len(packed)]
        for id, start, end in zip(ids, edges, edges[1:], strict=False):
            entry = self.held.get(id, b"")
            if isinstance(entry, bytes) and len(entry) + end - start <= self._hot_records * size:
                self.held[id] = entry + packed[start:end]
            else:
                self.held[id] = self._make_hot(entry, packed[start:end])
        self.added_bytes += len(packed)

    def carry_over(self, since: Mapping[int, int]) -> None:
        """Fills the next period's entry from each of these, with the records from the given time on."""
        cold: dict[int, bytes] = {}
        for id, time in since.items():
            if isinstance(entry := self.held[id], bytes):
                cold[id] = entry
            elif hot := entry.since(time):
                self.held[id + 1] = hot
                self.added_bytes += hot.size_in_bytes()
        if cold:
            ids, records = list(cold), self._format.unpack(b"".join(cold.values()))
            owners = np.arange(len(ids)).repeat([len(entry) // records.itemsize for entry in cold.values()])
            kept = np.flatnonzero(records["time"] >= np.array([since[id] for id in ids])[owners])
            owners, starts = np.unique(owners[kept], return_index=True)
            self.extend(
                [ids[owner] + 1 for owner in owners.tolist()], starts, self._format.take(records, kept)
            )

    def advance(self, records: Column, steps: list[Step]) -> list[TallyResults]:
        """Carries out the steps in order, and returns the tallies of the judged records."""
        held, packed, most = self.held, self._format.split(records), self._hot_records * records.itemsize
        cold, histories, hot = [], [], []
        for id, place, judged, kept in steps:
            entry = held.pop(id)
            if isinstance(entry, bytes) and len(entry) >= most:
                entry = self._make_hot(entry)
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

        answers = [TallyResults(cold, tally_cold(self._format, histories))] if cold else []
        if hot:
            entries, places, asked = zip(*hot, strict=True)
            records = self._format.take(records, list(places))
            tallies = [answer for group in self._groups for answer in group.advance(entries, records, asked)]
            answers.append(TallyResults(list(compress(places, asked)), tallies))
        return answers

    def revise(self, id: int, before: bytes, after: bytes) -> None:
        """Replaces one row's records. Either `before` or `after` may be empty."""
        entry, record_format = self.held[id], self._format
        if isinstance(entry, bytes):
            records = record_format.unpack(entry)
            others = np.flatnonzero(records["seq"] != record_format.unpack(before or after)["seq"][0])
            self.held[id] = record_format.take(records, others).tobytes() + after
        else:
            for group in self._groups:
                group.revise(entry, record_format.unpack(before), record_format.unpack(after))

    def size_in_bytes(self) -> int:
        """An estimate."""
        sizes = (
            len(entry) if isinstance(entry, bytes) else entry.size_in_bytes() for entry in self.held.values()
        )
        return sum(sizes) + _ENTRY_BYTES * len(self.held)

    def forget(self, ids: Iterable[int]) -> None:
        for id in ids:
            del self.held[id]

    def _make_hot(self, entry: bytes | HotEntry, more: bytes = b"") -> HotEntry:
        hot, packed = (HotEntry(), entry + more) if isinstance(entry, bytes) else (entry, more)
        records = self._format.unpack(packed)
        records = self._format.take(records, np.lexsort((records["seq"], records["time"])))
        for group in self._groups:
            group.extend(hot, records)
        return hot
