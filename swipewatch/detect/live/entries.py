"""The records that a shelf holds, by entry: packed while they are few, on tracks once they are many."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import compress

import numpy as np

from swipewatch.detect.live.cold import tally_cold
from swipewatch.detect.live.hot import Hot, series_of
from swipewatch.detect.live.layout import Layout
from swipewatch.domain.tallies import Column, Tally

# An entry with more records than this is hot.
HOT_RECORDS = 128

_ENTRY_BYTES = 150


class Entries:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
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
            if isinstance(entry, bytes) and len(entry) + end - start <= HOT_RECORDS * size:
                self.held[id] = entry + packed[start:end]
            else:
                self._heat(id, packed[start:end])
        self.added_bytes += len(packed)

    def advance(
        self, ids: list[int], records: Column, judged: list[bool], kept: list[bool]
    ) -> Iterator[tuple[list[int], Tally, Column]]:
        """Takes each record to its entry in turn. Gives the tallies of the judged ones, with their places."""
        held, size = self.held, records.itemsize
        for id, count in Counter(compress(ids, kept)).items():
            if isinstance(entry := held[id], bytes) and len(entry) > (HOT_RECORDS - count) * size:
                self._heat(id)
        histories, cold, hots, hot = [], [], [], []
        for place, (id, record) in enumerate(zip(ids, self._layout.split(records), strict=True)):
            entry = held.pop(id)
            if isinstance(entry, bytes):
                history = entry + record
                if judged[place]:
                    histories.append(history)
                    cold.append(place)
                held[id] = history if kept[place] else entry
            else:
                hots.append(entry)
                hot.append(place)
                held[id] = entry
        self.added_bytes += size * len(ids)
        if cold:
            yield from ((cold, *answer) for answer in tally_cold(self._layout, histories))
        if hot:
            asked = [judged[place] for place in hot]
            places, records = list(compress(hot, asked)), self._layout.take(records, hot)
            for series in self._series:
                yield from ((places, *answer) for answer in series.advance(hots, records, asked))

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

    def _heat(self, id: int, more: bytes = b"") -> None:
        entry = self.held.get(id, b"")
        if isinstance(entry, bytes):
            more = entry + more
            entry = self.held[id] = Hot()
        records = self._layout.unpack(more)
        records = self._layout.take(records, np.lexsort((records["seq"], records["time"])))
        for series in self._series:
            series.extend(entry, records)
