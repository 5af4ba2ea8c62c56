"""Tallies for cold keys (those with few rows), computed for a whole batch in one NumPy pass."""

from collections.abc import Iterator

import numpy as np

from swipewatch.detect.windows.aggregate import aggregate
from swipewatch.detect.windows.online.records import RecordFormat
from swipewatch.domain.conditions import Expression
from swipewatch.domain.tallies import Column, Tally


def tally_cold(record_format: RecordFormat, histories: list[bytes]) -> Iterator[tuple[Tally, Column]]:
    """Each history holds the packed records of one key, and ends with the record being judged."""
    records, size = record_format.unpack(b"".join(histories)), len(histories)
    lengths = np.fromiter(map(len, histories), np.int64, size) // record_format.dtype.itemsize
    judged, owners = lengths.cumsum() - 1, np.arange(size).repeat(lengths)
    times: dict[Expression, Column] = {stamp: records[stamp.name].copy() for stamp in record_format.times}
    now = records["time"][judged][owners]
    in_window: dict[int, tuple[Column, Column, Column]] = {}
    for tally, slots in record_format.slots.items():
        if slots.frame not in in_window:
            enters, leaves = tally.lifetime(times)
            seen = (enters <= now) & (now < leaves) & records[slots.admits]
            if slots.rest:
                seen &= records[slots.rest] == records[slots.rest][judged][owners]
            if tally.prior:
                seen[judged] = False
            rows = seen.nonzero()[0]
            in_window[slots.frame] = rows, owners[rows], owners[rows] + 1
        rows, starts, ends = in_window[slots.frame]
        kind = "max" if (tally.kind, slots.of) == ("last", "time") else tally.kind
        if kind == "last":  # Records are kept in arrival order, but "last" means last in time.
            rows = rows[np.lexsort((records["seq"][rows], records["time"][rows], starts))]
        yield tally, aggregate(kind, records[slots.of][rows], starts, ends, size)
