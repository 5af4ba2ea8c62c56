"""The recent history that this process has cached for one kind of key, such as cards.

Time is cut into periods as long as the longest window. An entry holds one key's rows for one period and the
period before, which is all that a row of that period can need. So entries are never pruned, and a row that is
years late or early gets an entry of its own and disturbs no other.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from swipewatch.db.connection.database import Connection
from swipewatch.db.history.columns import LabelChanges
from swipewatch.db.history.online import SPAN, SpanReader
from swipewatch.detect.evaluation.column_table import ColumnTable, leaves
from swipewatch.detect.windows.labels import with_label_versions
from swipewatch.detect.windows.online.entries import CacheEntries, TallyResults
from swipewatch.detect.windows.online.records import RecordFormat
from swipewatch.domain import conditions as c
from swipewatch.domain.tallies import FIRST, FRAUD_KNOWN, NEVER, Column, KeyHash, Tally
from swipewatch.limits import Limits

_SHORTEST_PERIOD = 3_600_000_000
# An entry's id is its key's hash, followed by these bits for the number of its period.
_PERIOD_BITS = 21
_PERIOD = 2**_PERIOD_BITS - 1


def cache_key(tally: Tally, indexed: Sequence[c.Expression]) -> KeyHash:
    """The key to fetch a tally's rows by: an indexed part of its key, or else the whole key."""
    return next((KeyHash((name,)) for name in indexed if name in tally.key.parts), tally.key)


class LoadedBatch(NamedTuple):
    """The rows to be decided, with the id of each one's entry in one cache."""

    versions: ColumnTable
    rows: Column  # For each version, the index of its row in the batch.
    ids: list[int]
    judged: list[bool]


class KeyCache:
    def __init__(self, key: KeyHash, tallies: Collection[Tally], limits: Limits, *, indexed: bool) -> None:
        self._key, self._keyed = key, c.all_of(*map(c.Present, key.parts))
        self._format = RecordFormat(key, tallies)
        self._period = max(_SHORTEST_PERIOD, *(tally.reach for tally in tallies))
        self.entries = CacheEntries(self._format, limits.hot_key_records)
        self.earliest = NEVER  # No entry holds a row from before this.
        self._in_use: Collection[int] = ()
        # Without an index, reading one key costs as much as reading all, so whole periods are read.
        self._indexed_key = key.parts[0] if indexed else None
        self._whole_periods: set[int] = set()

        labels = [FRAUD_KNOWN] if self._format.timed else []
        self.leaves = leaves([key, self._keyed, *tallies], hashed=False) + labels
        self._reader = SpanReader(
            leaves(self._format.inputs, hashed=False) + labels if self._indexed_key else self.leaves,
            self._indexed_key,
            c.all_of(self._keyed, c.any_of(*(tally.where for tally in tallies))),
            limits,
        )

    async def load(
        self, connection: Connection, table: ColumnTable, wanted: Column, *, patient: bool
    ) -> LoadedBatch:
        """Reads any history that the wanted rows lack. After a `LongRead` the cache is unchanged."""
        versions, rows = self._versions(table, {})
        judged = (versions[self._keyed] & versions[FIRST] & wanted[rows]).tolist()
        self._in_use = ids = self._ids(versions)
        held = self.entries.held
        missing = {id: place for place, id in compress(enumerate(ids), judged) if id not in held}
        if not self._indexed_key:
            missing = {
                id & _PERIOD: at for id, at in missing.items() if id & _PERIOD not in self._whole_periods
            }
        if missing:
            await self._read(connection, versions, missing, patient=patient)
        return LoadedBatch(versions, rows, ids, judged)

    def judge(self, table: ColumnTable, batch: LoadedBatch) -> None:
        """Caches a batch's rows in order, and puts the tallies of the wanted rows into `table`."""
        versions, rows, ids, judged = batch
        zeros = np.zeros((len(self._format.slots), table.size), np.int64)
        table.update(zip(self._format.slots, zeros, strict=True))
        for places, tallies in self._advance(versions, ids, judged, self._kept(versions).tolist()):
            found = rows[places]
            for tally, values in tallies:
                table.put(tally, found, values)

    def add(self, table: ColumnTable, changes: LabelChanges) -> None:
        """Caches rows that another process stored."""
        versions, _ = self._versions(table, changes)
        self._advance(versions, self._ids(versions), [False] * versions.size, self._kept(versions).tolist())

    def revise(self, before: ColumnTable, after: ColumnTable, changes: LabelChanges, known: int) -> None:
        """Replaces cached rows, as they stood at the `seq` `known`, with their current state."""
        old, new = self._by_entry(before, changes, known), self._by_entry(after, changes, NEVER)
        for place in old.keys() | new.keys():
            if old[place] != new[place]:
                for id in filter(self._holds, (place[0], place[0] + 1)):
                    self.entries.revise(id, old[place], new[place])

    def evict(self) -> None:
        """Drops the least recently used quarter of the entries or, with no index, the unused periods."""
        held = self.entries.held
        if self._indexed_key:
            self.entries.forget(set(islice(held, -(-len(held) // 4))).difference(self._in_use))
        else:
            self._whole_periods &= {id & _PERIOD for id in self._in_use}
            self.entries.forget([id for id in held if id & _PERIOD not in self._whole_periods])

    def _versions(
        self, table: ColumnTable, changes: LabelChanges, through: int = NEVER
    ) -> tuple[ColumnTable, Column]:
        if self._format.timed:
            return with_label_versions(table, changes, through)
        return table, np.arange(table.size)

    def _shifted(self, table: ColumnTable) -> Column:
        """Times shifted by an offset for each key, so that all keys don't start a new period at once."""
        return table.time + table[self._key] % self._period if self._indexed_key else table.time

    def _ids(self, table: ColumnTable) -> list[int]:
        periods = self._shifted(table) // self._period
        pairs = zip(table[self._key].tolist(), periods.tolist(), strict=True)
        return [hash << _PERIOD_BITS | period for hash, period in pairs]

    def _holds(self, id: int) -> bool:
        if id not in self.entries.held and id & _PERIOD in self._whole_periods:
            self.entries.open([id])
        return id in self.entries.held

    def _kept(self, table: ColumnTable) -> Column:
        return self._format.matters(table) & table[self._keyed]

    def _advance(
        self, table: ColumnTable, ids: list[int], judged: list[bool], kept: list[bool]
    ) -> list[TallyResults]:
        """Adds each row to its own period's entry, where it may be judged, and to the next period's."""
        holds = self.entries.held.__contains__ if self._indexed_key else self._holds
        steps = []
        for place, id in enumerate(ids):
            if judged[place] or kept[place]:
                if holds(id):
                    steps.append((id, place, judged[place], kept[place]))
                if kept[place] and holds(id + 1):
                    steps.append((id + 1, place, False, True))
        return self.entries.advance(self._format.pack(table), steps) if steps else []

    def _by_entry(
        self, table: ColumnTable, changes: LabelChanges, through: int
    ) -> dict[tuple[int, int], bytes]:
        """The packed records of each row, by entry id and `seq`."""
        versions, _ = self._versions(table, changes, through)
        records, kept = self._format.pack(versions), self._kept(versions)
        found: dict[tuple[int, int], bytes] = defaultdict(bytes)
        rows = zip(self._ids(versions), versions.seq.tolist(), self._format.split(records), strict=True)
        for id, seq, record in compress(rows, kept):
            found[id, seq] += record
        return found

    async def _read(
        self, connection: Connection, table: ColumnTable, missing: dict[int, int], *, patient: bool
    ) -> None:
        """Loads missing entries (or, with no index, whole periods) from the database.

        `missing` maps each to the index of a row of `table` that needs it. Rows that are already cached for
        the previous period are copied instead of read.
        """
        spans, firsts = list(missing), list(missing.values())
        begins = (table.time - self._shifted(table) % self._period)[firsts]
        since = begins - self._period
        held = self.entries.held if self._indexed_key else self._whole_periods
        follows = [span - 1 in held for span in spans]
        keys = table[self._indexed_key][firsts].tolist() if self._indexed_key else [None] * len(firsts)
        pages = await self._reader.read(
            connection, keys, np.where(follows, begins, since), begins + self._period, patient=patient
        )
        self.earliest = min(self.earliest, int(since.min()))
        carried = {
            span - 1: time for span, time in compress(zip(spans, since.tolist(), strict=True), follows)
        }
        if self._indexed_key:
            self.entries.open(spans)
        else:
            self._whole_periods.update(spans)
            carried = {id: carried[id & _PERIOD] for id in self.entries.held if id & _PERIOD in carried}
        self.entries.carry_over(carried)
        async for rows in pages:
            versions, _ = self._versions(ColumnTable(rows.size, rows.columns.items()), rows.label_changes)
            if versions.size:
                self._store(versions, versions[SPAN], spans)

    def _store(self, table: ColumnTable, span: Column, spans: list[int]) -> None:
        """Adds fetched rows to their entries.

        `span` gives each row's index into `spans`, which holds entry ids or, with no index, period numbers.
        """
        records = self._format.pack(table)
        hashes = np.zeros_like(span) if self._indexed_key else table[self._key]
        order = np.flatnonzero(self._format.matters(table))
        order = order[np.lexsort((hashes[order], span[order]))]
        span, hashes = span[order], hashes[order]
        starts = np.flatnonzero(np.diff(span, prepend=-1) | np.diff(hashes, prepend=0))
        runs = zip(hashes[starts].tolist(), span[starts].tolist(), strict=True)
        ids = [hash << _PERIOD_BITS | spans[place] for hash, place in runs]
        self.entries.extend(ids, starts, self._format.take(records, order))
