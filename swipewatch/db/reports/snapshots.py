"""One moment of the store, in one of the two engines that can run a report."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.rollups.declarations import Rollup
from swipewatch.db.sql import Parameters
from swipewatch.domain.filter import Filter
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import EARLIEST, MICROSECOND, Span
from swipewatch.limits import Limits

_STATE = """
    SELECT watermark, kept_from, earliest, latest, arrivals, rollup, spans FROM store
    LEFT JOIN (
        SELECT rollup, range_agg(spans) AS spans FROM (
            SELECT rollup, spans FROM stale UNION ALL
            SELECT name, tstzmultirange(tstzrange('epoch', complete_from)) FROM rollups
            WHERE complete_from > 'epoch'
        ) AS untrusted GROUP BY rollup
    ) AS ranges ON true
"""


class Read(NamedTuple):
    """What a statement reads of one table in PostgreSQL, by which its cost is judged."""

    rollup: Rollup | None  # None for the raw rows.
    spans: list[Span]
    filter: Filter


@dataclass(frozen=True)
class Engine(ABC):
    stored: Span  # No transaction occurred outside it.
    kept_from: datetime
    arrivals: int  # The last `seq` that had been handed out.

    @abstractmethod
    def parameters(self) -> Parameters:
        """Begins a statement in this engine's dialect."""

    @abstractmethod
    async def fetch(self, sql: str, p: Parameters) -> Sequence[Any]: ...

    def will_read(self, reads: Sequence[Read]) -> None:
        """Announces one part of the next statement."""
        return

    def require_rows(self, start: datetime) -> None:
        if max(start, self.stored.start) < self.kept_from:
            raise Refusal(
                "this needs transactions from before "
                f"{self.kept_from:%Y-%m-%d}, which retention has dropped: "
                "start `from` that day, or ask for totals over whole UTC days",
                code="BEHIND_RETENTION",
            )

    def require_kept(self, filter: Filter) -> None:
        """Refuses a range that retention has dropped. With no start, it means the rows that are kept."""
        if filter.span.start > EARLIEST or filter.span.end <= self.kept_from:
            self.require_rows(filter.span.start)
        self.require_cards(filter)

    def require_cards(self, filter: Filter) -> None:
        """Refuses a `cardHas` whose own range needs raw rows that retention has dropped."""
        for inner in filter.card_filters():
            self.require_rows(inner.span.start)


@dataclass(frozen=True)
class Snapshot(Engine):
    """A read-only snapshot of PostgreSQL, with the state of the rollups at that moment."""

    connection: Connection
    limits: Limits
    watermark: datetime
    stale: Mapping[str, list[Span]]

    @property
    def is_live(self) -> bool:
        """Whether transactions are arriving, so that the columnar copy would first have to catch up."""
        return self.stored.end > self.watermark

    def parameters(self) -> Parameters:
        return Parameters()

    async def fetch(self, sql: str, p: Parameters) -> Sequence[Any]:
        return await self.connection.fetch(sql, *p.values)


@asynccontextmanager
async def reading(db: Database) -> AsyncIterator[Snapshot]:
    async with db.snapshot() as connection:
        rows = await connection.fetch(_STATE)
        store = rows[0]
        stored = stored_span(store["earliest"], store["latest"])
        stale = {
            row["rollup"]: [Span(span.lower, span.upper) for span in row["spans"]]
            for row in rows
            if row["rollup"]
        }
        yield Snapshot(
            stored,
            store["kept_from"],
            store["arrivals"],
            connection,
            db.settings.limits,
            store["watermark"],
            stale,
        )


def stored_span(earliest: datetime | None, latest: datetime | None) -> Span:
    return Span(earliest, latest + MICROSECOND) if earliest and latest else Span(end=EARLIEST)
