"""Judges, before a statement runs, whether PostgreSQL would read so many rows that the copy is quicker."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from swipewatch.db.connection.database import Database
from swipewatch.db.reports.dimensions import BY_KEY, indexed_tests
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.planner import rows_in
from swipewatch.db.reports.snapshots import Read, Snapshot
from swipewatch.db.rollups.declarations import Rollup
from swipewatch.db.sql import Parameters, in_each_shard
from swipewatch.domain.calendar import LONGEST
from swipewatch.domain.filter import Filter
from swipewatch.domain.time import Span

# DuckDB scans about this many transactions in the time that PostgreSQL takes over one row of a rollup.
_COPY_SPEED = 100
# A report in the copy takes about this many times as long to begin when the copy has to catch up.
_CATCHING_UP = 5
# Raw rows at the edges of a range that rollups cover are not counted, since counting would slow the report.
_EDGES = timedelta(days=2)


class ManyRows(Exception):
    """The report should begin again in the columnar copy."""


@dataclass(frozen=True)
class CostLimitedSnapshot(Snapshot):
    """A snapshot that raises `ManyRows` rather than run a long statement, and runs the rest in turns."""

    db: Database
    _parts: list[Sequence[Read]] = field(default_factory=list)

    def will_read(self, reads: Sequence[Read]) -> None:
        self._parts.append(reads)

    async def fetch(self, sql: str, p: Parameters) -> Sequence[Any]:
        while self._parts:
            if await self._is_long(self._parts.pop()):
                raise ManyRows
        async with self.db.report_turns.take():
            return await super().fetch(sql, p)

    async def _is_long(self, reads: Sequence[Read]) -> bool:
        rolled_up, share = 0.0, 0.0
        for rollup, spans, filter in reads:
            length, tests = self._length(spans), indexed_tests(filter)
            share += length / self._length([self.stored])
            if rollup is None:
                if (len(reads) == 1 or length > _EDGES) and await self._has_many(spans, Filter(tests=tests)):
                    return True
            elif not (rollup.family.indexes and indexed_tests(filter, BY_KEY)):
                rolled_up += length / LONGEST[rollup.grain] * await self._rows_per_bucket(rollup)
        few = self.limits.few_report_rows * (_CATCHING_UP if self.is_live else 1)
        return rolled_up > few + self.arrivals * share / _COPY_SPEED

    def _length(self, spans: list[Span]) -> timedelta:
        within = (span & self.stored for span in spans)
        return sum((span.end - span.start for span in within if not span.empty), timedelta(microseconds=1))

    async def _has_many(self, spans: list[Span], indexed: Filter) -> bool:
        """It counts in an index, and stops at the limit."""
        p, few = Parameters(), self.limits.few_report_rows
        sources = rows_in("transactions", spans, where(indexed, p), p)
        cut = f"LIMIT {few // self.db.shard_count + 1}"
        counts = (f"(SELECT sum(count) FROM {in_each_shard('count(*)', each, cut)})" for each in sources)
        return bool(await self.connection.fetchval(f"SELECT {' + '.join(counts)} > {few}", *p.values))

    async def _rows_per_bucket(self, rollup: Rollup) -> float:
        if (rows := self.db.rollup_sizes.get(rollup.name)) is None:
            latest = f"SELECT occurred_at FROM {rollup.name} ORDER BY occurred_at DESC LIMIT 30000"
            counts = f"SELECT count(*) FROM ({latest}) AS t GROUP BY occurred_at"
            sql = f"SELECT coalesce(avg(count), 0)::float8 FROM ({counts}) AS t"
            rows = self.db.rollup_sizes[rollup.name] = await self.connection.fetchval(sql)
        return rows
