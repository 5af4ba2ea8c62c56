"""Computes tallies for many stored rows at once.

With the judged rows sorted by key, time and arrival, any row of history falls in the windows of one
contiguous run of them. That holds whether the limit is a window's length, a label's date or a row's change.
`aggregate` then combines the runs. History is read a page at a time, so memory depends on neither a window's
length nor a key's size.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from swipewatch.db.history.offline import PICKED
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.windows.aggregate import LOW_BITS, aggregate, combine, merge_runs
from swipewatch.detect.windows.offline.spill import KeptPage
from swipewatch.domain.tallies import (
    BY_ITSELF,
    BY_OTHERS,
    FROM_SEQ,
    NOTHING,
    SEEN_FROM,
    SEEN_UNTIL,
    TO_SEQ,
    Column,
    KeyHash,
    Stamp,
    Tally,
)

# How many judged rows come at or before a row. Older pages lack this column.
_PASSED = Stamp("passed")


class _Runs(NamedTuple):
    """Some rows of a page, each with the positions [start, end) of the judged rows that see it."""

    rows: Column
    starts: Column
    ends: Column


def sweep(
    older: Sequence[KeptPage], fresh: Sequence[ColumnTable], tallies: Collection[Tally], share_rows: int
) -> ColumnTable:
    """The PICKED rows of `fresh`, with a column for each tally.

    Pages are sorted by time and arrival. A row's versions are adjacent, and only the first is PICKED.
    """
    judged = ColumnTable.joined([page.take(np.flatnonzero(page[PICKED])) for page in fresh])
    pages, passed = list(older), 0
    for page in fresh:
        pages.append(
            KeptPage.of(ColumnTable(page.size, [*page.items(), (_PASSED, passed + page[PICKED].cumsum())]))
        )
        passed += int(page[PICKED].sum())
    eras = _eras(pages, judged) if TO_SEQ in judged else np.empty(0, np.int64)
    by_key: dict[KeyHash, list[Tally]] = defaultdict(list)
    for tally in tallies:
        by_key[tally.key].append(tally)
    for key, keyed in by_key.items():
        ordered = _JudgedOrder(judged, key, eras)
        totals = _totals(ordered, pages, [tally for tally in keyed if tally.kind != "distinct"])
        totals |= {
            tally: _distinct(ordered, pages, tally, share_rows) for tally in keyed if tally.kind == "distinct"
        }
        judged.update((tally, total[ordered.places]) for tally, total in totals.items())
    return judged


def _eras(pages: Sequence[KeptPage], judged: ColumnTable) -> Column:
    """The `seq`s of the rows' changes, clipped to the judged rows' range. They cut arrivals into eras."""
    first, last = judged.seq.min(), judged.seq.max()
    return np.unique(np.concatenate([np.unique(page.load()[TO_SEQ].clip(first, last + 1)) for page in pages]))


class _JudgedOrder:
    """The judged rows, sorted by key and time, and split into parts.

    Within a part a key's rows are in order of era too, so the rows that see a given version are contiguous.
    If rows arrived in time order, there is one part.
    """

    def __init__(self, judged: ColumnTable, key: KeyHash, eras: Column) -> None:
        self.size, self._judged, self._key, self._eras = judged.size, judged, key, eras
        self._keys, ranks = np.unique(judged[key], return_inverse=True)
        order = _stable_order(ranks)
        bases = ranks[order] << 32
        by_time, by_era = bases | order, bases | eras.searchsorted(judged.seq[order], "right")
        self._parts: list[tuple[Column, Column]] = []
        while len(by_time):
            in_order = by_era == np.minimum.accumulate(by_era[::-1])[::-1]
            self._parts.append((by_time[in_order], by_era[in_order]))
            by_time, by_era = by_time[~in_order], by_era[~in_order]
        self.places = np.empty(self.size, np.int64)  # Each judged row's position in this order.
        self.places[np.concatenate([part for part, _ in self._parts]) & LOW_BITS] = np.arange(self.size)

    def reaches(self, tally: Tally, page: KeptPage) -> bool:
        return bool(page.last + tally.reach > self._judged.time[0])

    def runs(self, page: ColumnTable, frames: Collection[Tally]) -> Iterator[tuple[Tally, _Runs]]:
        keys, inverse = np.unique(page[self._key], return_inverse=True)
        ranks = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        by_key = _stable_order(inverse)
        by_key, bases = by_key[(self._keys[ranks] == keys)[inverse[by_key]]], ranks[inverse] << 32
        for frame in frames:
            starts, ends = self._in_time(page, frame)
            admitted = page[frame.where] & page[frame.versions] & (starts < ends)
            parts = self._in_parts(page, bases, _Runs(by_key[admitted[by_key]], starts, ends))
            yield frame, _Runs(*map(np.concatenate, zip(*parts, strict=True)))

    def _in_time(self, page: ColumnTable, frame: Tally) -> tuple[Column, Column]:
        """For each row, the run of judged rows, of any key, whose windows cover its time."""
        times = self._judged.time
        enters, leaves = frame.lifetime(page)
        if frame.offset:
            starts = times.searchsorted(enters)
        elif _PASSED not in page:
            starts = np.zeros(page.size, np.int64)
        elif frame.prior:
            starts = page[_PASSED]
        else:  # A judged row is in its own window.
            starts = page[_PASSED] - (self._judged.seq[page[_PASSED] - 1] == page.seq)
        if frame.fraud is not None:
            starts = np.maximum(starts, times.searchsorted(enters))
        ends = times.searchsorted(leaves)
        if BY_ITSELF in page:
            passed = page.get(_PASSED, 0)
            starts = np.maximum(starts, times.searchsorted(page[SEEN_FROM]))
            ends = np.minimum(ends, times.searchsorted(page[SEEN_UNTIL]))
            starts = np.where(page[BY_OTHERS], np.maximum(starts, passed), starts)
            ends = np.where(page[BY_ITSELF], np.minimum(ends, passed), ends)
        return starts, ends

    def _in_parts(self, page: ColumnTable, bases: Column, timely: _Runs) -> Iterator[_Runs]:
        before = 0
        for by_time, by_era in self._parts:
            rows = timely.rows
            if before:  # A later part has few of the keys.
                rows = rows[np.isin(bases[rows] >> 32, by_time >> 32, kind="table")]
            base = bases[rows]
            starts, ends = (by_time.searchsorted(base | end[rows]) for end in (timely.starts, timely.ends))
            if len(self._eras):
                since, until = (
                    by_era.searchsorted(base | self._eras.searchsorted(page[end][rows], "right"))
                    for end in (FROM_SEQ, TO_SEQ)
                )
                starts, ends = np.maximum(starts, since), np.minimum(ends, until)
            real = starts < ends
            yield _Runs(rows[real], before + starts[real], before + ends[real])
            before += len(by_time)


def _totals(
    ordered: _JudgedOrder, pages: Sequence[KeptPage], tallies: Collection[Tally]
) -> dict[Tally, Column]:
    totals = {
        tally: np.full(ordered.size, NOTHING if tally.kind in ("max", "last") else 0) for tally in tallies
    }
    frames: dict[Tally, list[Tally]] = defaultdict(list)
    for tally in tallies:
        frames[tally.frame].append(tally)
    for kept in pages:
        if reaching := [frame for frame in frames if ordered.reaches(frame, kept)]:
            page = kept.load()
            for frame, (rows, starts, ends) in ordered.runs(page, reaching):
                for tally in frames[frame] if len(rows) else ():
                    order = rows.argsort() if tally.kind == "last" else slice(None)
                    part = aggregate(
                        tally.kind, page[tally.of][rows[order]], starts[order], ends[order], ordered.size
                    )
                    totals[tally] = combine(tally.kind, totals[tally], part)
    return totals


def _distinct(ordered: _JudgedOrder, pages: Sequence[KeptPage], tally: Tally, share_rows: int) -> Column:
    """All rows with one value must be seen together, so values are partitioned by hash to save memory."""
    pages = [page for page in pages if ordered.reaches(tally, page)]
    shares = sum(page.size for page in pages) // share_rows + 1
    total = np.zeros(ordered.size, np.int64)
    for share in range(shares):
        found = []
        for kept in pages:
            page = kept.load()
            page = page.take(np.flatnonzero((page[tally.key] // shares + page[tally.of]) % shares == share))
            ((_, (rows, starts, ends)),) = ordered.runs(page, [tally.frame])
            found.append(merge_runs(page[tally.of][rows], starts, ends))
        values, starts, ends = map(np.concatenate, zip(*found, strict=True))
        total += aggregate("distinct", values, starts, ends, ordered.size)
    return total


def _stable_order(ranks: Column) -> Column:
    """Several times as fast as a stable argsort."""
    return np.sort(ranks << 32 | np.arange(len(ranks))) & LOW_BITS
