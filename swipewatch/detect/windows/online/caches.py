"""Keeps a process's window caches exactly in step with the database.

The caches are used under the write lock, or in one snapshot. `write.arrivals` then tells whether rows were
stored or revised since the last use, and `FeedReader` fetches those rows. After a change that it can't
report, such as a deletion, a restore or a commit that may have failed, the caches are emptied.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Hashable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

import numpy as np

from swipewatch.db.connection.database import Connection
from swipewatch.db.history.columns import LabelChanges, Rows
from swipewatch.db.history.online import OUTDATED, FeedReader, RowReader
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.windows.decided import decided_fields
from swipewatch.detect.windows.functions import tallies_of
from swipewatch.detect.windows.online.key_cache import KeyCache, LoadedBatch, cache_key
from swipewatch.domain import conditions as c
from swipewatch.domain.tallies import NEVER, KeyHash, Tally
from swipewatch.domain.transaction import Transaction
from swipewatch.limits import Limits

_NO_ROWS = np.arange(0)


class Need(NamedTuple):
    """An expression whose windows must be computed."""

    expression: c.Expression
    guard: c.Expression = c.ALWAYS_TRUE  # The windows are skipped for rows where this is false.


class _Plan(NamedTuple):
    key: KeyHash
    indexed: bool
    scored: bool  # Its tallies read the risk score, so they are computed after the model has run.
    tallies: frozenset[Tally]
    lists: frozenset[Hashable]  # The state of each list that its tallies read.


class LiveWindows:
    def __init__(self, limits: Limits) -> None:
        self._limits, self._budget = limits, limits.window_cache_bytes
        self._caches: dict[_Plan, KeyCache] = {}
        self._guards: dict[_Plan, c.Expression] = {}
        self._feed: FeedReader | None = None
        self._row: RowReader | None = None
        # The keys of the caches whose records depend on a row's own decision.
        self.decided_keys: list[KeyHash] = []
        self.known = 0  # The last arrival that the caches have taken in.
        self.decided_fields: set[c.Field] = set()

    def plan(
        self, needs: Iterable[Need], list_states: Mapping[str, Hashable], indexed: Sequence[c.Expression]
    ) -> None:
        """Sets up a cache for each kind of key that is needed. Caches whose plan is unchanged are kept."""
        groups: dict[tuple[KeyHash, bool, frozenset[Hashable]], list[tuple[Tally, c.Expression]]] = (
            defaultdict(list)
        )
        for expression, guard in needs:
            for tally in tallies_of(expression):
                # Tallies that read a list are cached apart, so that an edit of it empties no other cache.
                lists = frozenset(list_states[node.name] for node in c.lists_in(tally))
                groups[cache_key(tally, indexed), c.RISK_SCORE in c.walk(tally), lists].append((tally, guard))
        self._guards = {}
        for (key, scored, lists), group in groups.items():
            tallies, guards = zip(*group, strict=True)
            has_index = len(key.parts) == 1 and key.parts[0] in indexed
            self._guards[_Plan(key, has_index, scored, frozenset(tallies), lists)] = c.any_of(*guards)
        self._caches = {plan: self._caches.get(plan) or self._empty(plan) for plan in self._guards}
        leaves = list(dict.fromkeys(leaf for cache in self._caches.values() for leaf in cache.leaves))
        self._feed = FeedReader(leaves, self._limits) if leaves else None
        self._row = RowReader(leaves, self._limits) if leaves else None
        self.decided_keys = [plan.key for plan in self._caches if decided_fields(plan.tallies)]
        self.decided_fields = decided_fields(tally for plan in self._caches for tally in plan.tallies)

    async def warm_up(
        self, connection: Connection, table: ColumnTable, besides: "LiveWindows | None"
    ) -> None:
        """Reads the history of these rows' keys, but not into the caches that `besides` has already."""
        for plan, cache in self._caches.items():
            if not (besides and plan in besides._caches):
                await cache.load(connection, table, np.ones(table.size, bool), patient=True)

    def take_caches(self, other: "LiveWindows") -> None:
        """Takes those of another's caches that have the same plan. Both must know the same arrivals."""
        assert self.known == other.known
        self._caches = {plan: other._caches.get(plan, own) for plan, own in self._caches.items()}

    def _empty(self, plan: _Plan) -> KeyCache:
        return KeyCache(plan.key, plan.tallies, self._limits, indexed=plan.indexed)

    async def catch_up(self, connection: Connection, arrivals: int, *, patient: bool) -> None:
        """Applies the rows that other writers have stored or revised since the last decision."""
        earliest = min((cache.earliest for cache in self._caches.values()), default=NEVER)
        if self._feed and earliest != NEVER:
            if arrivals < self.known or (
                arrivals - self.known > self._limits.window_cache_lag and not patient
            ):
                self._caches = {plan: self._empty(plan) for plan in self._caches}
            elif arrivals > self.known:
                self._follow(await self._feed.read(connection, self.known, earliest, patient=patient))
        self.known = arrivals
        if sum(cache.entries.added_bytes for cache in self._caches.values()) > self._budget // 16:
            self._keep_to_budget()

    async def load(self, connection: Connection, table: ColumnTable, *, patient: bool) -> list[LoadedBatch]:
        """Reads the history that the table's windows need. The table's own rows are not cached yet."""
        return [
            await cache.load(connection, table, table[self._guards[plan]], patient=patient)
            for plan, cache in self._caches.items()
        ]

    def judge(self, table: ColumnTable, batches: list[LoadedBatch], *, scored: bool) -> None:
        """Computes the table's tallies and caches its rows, which must be the next arrivals."""
        for (plan, cache), batch in zip(self._caches.items(), batches, strict=True):
            if plan.scored is scored:
                cache.judge(table, batch)
        if scored:
            self.known += table.size

    def replace(self, before: ColumnTable, after: ColumnTable, changes: LabelChanges | None = None) -> None:
        """Takes some cached rows out, and puts others in. Either table may be empty."""
        for cache in self._caches.values():
            cache.revise(before, after, changes or {}, NEVER)

    def take_back(self, table: ColumnTable) -> None:
        """Forgets that these rows, which are the last that were judged, have arrived."""
        self.replace(table, table.take(_NO_ROWS))
        self.known -= table.size

    @asynccontextmanager
    async def without(self, connection: Connection, stored: Transaction) -> AsyncIterator[None]:
        """Hides a stored row from the windows for a while."""
        if self._row is None:
            yield
            return
        rows = await self._row.read(connection, stored)
        table = ColumnTable(rows.size, rows.columns.items())
        self.replace(table, table.take(_NO_ROWS), rows.label_changes)
        yield
        self.replace(table.take(_NO_ROWS), table, rows.label_changes)

    def _follow(self, rows: Rows) -> None:
        table = ColumnTable(rows.size, rows.columns.items())
        new, outdated = table.seq > self.known, table[OUTDATED]
        added, before, after = (
            table.take(np.flatnonzero(part)) for part in (new, outdated, ~new & ~outdated)
        )
        for cache in self._caches.values():
            if added.size:
                cache.add(added, rows.label_changes)
            if before.size:
                cache.revise(before, after, rows.label_changes, self.known)

    def _keep_to_budget(self) -> None:
        sizes = {cache: cache.entries.size_in_bytes() for cache in self._caches.values()}
        for cache in sorted(sizes, key=sizes.__getitem__, reverse=True):
            cache.entries.added_bytes = 0
            if sum(sizes.values()) > self._budget:
                cache.evict()
                sizes[cache] = cache.entries.size_in_bytes()
