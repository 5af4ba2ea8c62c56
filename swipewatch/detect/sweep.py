"""Tallies for many stored rows at once.

Put the judged rows in order of key, time and arrival. Then any row is in the windows of one unbroken run of
them, whether what limits it is a window's length, a label's timing or a change of status. A tally adds up,
or takes the greatest of, the runs that cover each judged row. The cost does not depend on a window's size.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from swipewatch.detect.table import Table
from swipewatch.domain.tallies import FROM_SEQ, NOTHING, SINCE, TO_SEQ, UNTIL, Column, Key, Tally, addends

# Keys are taken in shares of about this many rows, which bounds the memory that the work takes.
SHARE_ROWS = 100_000


def sweep(
    pages: Sequence[Table], places: Sequence[Column], judged: Table, tallies: Collection[Tally]
) -> None:
    """Gives `judged` each tally. `places` says where in it each row of each page is, or is -1.

    The pages are in order of time and arrival, with a row's versions together.
    """
    judged.update((tally, np.zeros(judged.size, np.int64)) for tally in tallies)
    count = min(255, sum(page.size for page in pages) // SHARE_ROWS + 1)
    for key in {tally.key for tally in tallies}:
        frames: dict[Tally, list[Tally]] = defaultdict(list)
        for tally in tallies:
            if tally.key == key:
                frames[tally.frame].append(tally)
        # On a copy, so that the page is not left holding the column.
        shares = [(Table(page.size, page.items())[key] % count).astype(np.uint8) for page in pages]
        for share in range(count):
            picks = [np.flatnonzero(of_page == share) for of_page in shares]
            where = np.concatenate([of_page[pick] for of_page, pick in zip(places, picks, strict=True)])
            if len(asked := np.flatnonzero(where >= 0)):
                rows = Table.joined([page.take(pick) for page, pick in zip(pages, picks, strict=True)])
                line = _Line(rows, asked, key)
                for frame, framed in frames.items():
                    for part, *runs in line.runs(frame):
                        for tally in framed:
                            values = _cover(tally.kind, rows[tally.of], len(part), *runs)
                            judged.put(tally, where[asked[part]], values)


def _ranks(values: Column) -> Column:
    return np.unique(values, return_inverse=True)[1]


def _stable_order(ranks: Column) -> Column:
    """Several times as fast as a stable argsort."""
    return np.sort(ranks << 32 | np.arange(len(ranks))) & 0xFFFFFFFF


class _Line:
    """The judged rows in order of one key."""

    def __init__(self, rows: Table, judged: Column, key: Key) -> None:
        self._rows, self._judged = rows, judged
        self._keys = _ranks(rows[key])
        self._by_key = _stable_order(self._keys)
        self._line = _stable_order(self._keys[judged])
        self._times = rows.time[judged]
        self._row_numbers = np.cumsum(np.diff(rows.seq, prepend=0) != 0)

    def runs(self, frame: Tally) -> Iterator[tuple[Column, Column, Column, Column]]:
        """Some of the judged; the rows in their windows; and each such row's run [start, end) of them."""
        rows, keys = self._rows, self._keys
        starts, ends = self._in_time(frame)
        admitted = rows[frame.where] & rows[frame.versions] & (starts < ends)
        seen = self._by_key[admitted[self._by_key]]
        for line, eras in self._layers(seen):
            line_keys = keys[self._judged[line]]
            whole = len(line) == len(self._line)
            some = seen if whole else seen[np.isin(keys[seen], line_keys, kind="table")]
            ordered, base = line_keys << 32 | line, keys[some] << 32
            first, last = ordered.searchsorted(base | starts[some]), ordered.searchsorted(base | ends[some])
            if len(eras):
                arrivals = line_keys << 32 | eras.searchsorted(rows.seq[self._judged[line]], "right")
                since, until = (
                    base | eras.searchsorted(rows[end][some], "right") for end in (FROM_SEQ, TO_SEQ)
                )
                first = np.maximum(first, arrivals.searchsorted(since))
                last = np.minimum(last, arrivals.searchsorted(until))
            real = first < last
            yield line, some[real], first[real], last[real]

    def _in_time(self, frame: Tally) -> tuple[Column, Column]:
        """For each row, the run of the judged, of any key, that are neither too early nor too late for it."""
        rows, times = self._rows, self._times
        if frame.offset:
            starts = times.searchsorted(rows.time + frame.offset)
        else:
            numbers = self._row_numbers
            starts = numbers[self._judged].searchsorted(numbers, "right" if frame.prior else "left")
        expiry = frame.expires(rows.time)
        if frame.fraud is None:
            return starts, times.searchsorted(expiry)
        return np.maximum(starts, times.searchsorted(rows[SINCE])), times.searchsorted(
            np.minimum(expiry, rows[UNTIL])
        )

    def _layers(self, seen: Column) -> Iterator[tuple[Column, Column]]:
        """Parts of the line in which, key by key, no row arrived in an earlier era than the one before it.

        An era begins with each change of status. Where rows arrived in order, the whole line is one part.
        """
        rows, line = self._rows, self._line
        if TO_SEQ not in rows:
            yield line, np.empty(0, np.int64)
            return
        eras = np.setdiff1d(np.concatenate([rows[FROM_SEQ][seen], rows[TO_SEQ][seen]]), [0])
        places = self._judged[line]
        arrivals = self._keys[places] << 32 | eras.searchsorted(rows.seq[places], "right")
        while len(line):
            in_order = arrivals == np.minimum.accumulate(arrivals[::-1])[::-1]
            yield line[in_order], eras
            line, arrivals = line[~in_order], arrivals[~in_order]


def _cover(kind: str, column: Column, size: int, rows: Column, starts: Column, ends: Column) -> Column:
    match kind:
        case "count":
            return _count(starts, ends, size)
        case "sum" | "squares":
            values = addends(kind, column[rows])
            steps = np.zeros(size + 1, values.dtype)
            np.add.at(steps, starts, values)
            np.subtract.at(steps, ends, values)
            return steps[:-1].cumsum()
        case "max":
            return _greatest(column[rows], starts, ends, size)
        case "last":
            latest = _greatest(rows, starts, ends, size)
            return np.where(latest == NOTHING, NOTHING, column[latest.clip(0)])
    # Each value counts once, so each of its runs is cut down to what its earlier runs leave uncovered.
    values = _ranks(column[rows]) << 32
    order = np.argsort(values | starts)
    starts, ends = (values | starts)[order], (values | ends)[order]
    starts[1:] = np.maximum(starts[1:], np.maximum.accumulate(ends)[:-1])
    real = starts < ends
    return _count(starts[real] & 0xFFFFFFFF, ends[real] & 0xFFFFFFFF, size)


def _count(starts: Column, ends: Column, size: int) -> Column:
    return (np.bincount(starts, minlength=size + 1) - np.bincount(ends, minlength=size + 1))[:-1].cumsum()


def _greatest(values: Column, starts: Column, ends: Column, size: int) -> Column:
    """Two blocks of the same power of two cover any run. Each block is then handed down to its halves."""
    powers = np.frexp(ends - starts)[1] - 1
    best = np.full(size, NOTHING)
    for power in range(powers.max(initial=-1), -1, -1):
        length, these = 1 << power, np.flatnonzero(powers == power)
        best[length:] = np.maximum(best[length:], best[:-length])
        np.maximum.at(best, starts[these], values[these])
        np.maximum.at(best, ends[these] - length, values[these])
    return best
