"""Splits a time range among its sources: the coarsest up-to-date rollup, finer ones, then raw rows."""

from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.rollups.declarations import Rollup
from swipewatch.domain.calendar import Grain, buckets, floor, inward, outward
from swipewatch.domain.filter import Filter
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import EARLIEST, MICROSECOND, Span, merge, subtract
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


@dataclass(frozen=True)
class Snapshot:
    """A read-only database snapshot, with the state of the rollups at that moment."""

    connection: Connection
    limits: Limits
    stored: Span  # No transaction occurred outside it.
    watermark: datetime
    kept_from: datetime
    stale: Mapping[str, list[Span]]
    arrivals: int  # The last `seq` that had been handed out.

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


@asynccontextmanager
async def reading(db: Database) -> AsyncIterator[Snapshot]:
    async with db.snapshot() as connection:
        rows = await connection.fetch(_STATE)
        store = rows[0]
        stored = (
            Span(store["earliest"], store["latest"] + MICROSECOND) if store["latest"] else Span(end=EARLIEST)
        )
        stale = {
            row["rollup"]: [Span(span.lower, span.upper) for span in row["spans"]]
            for row in rows
            if row["rollup"]
        }
        yield Snapshot(
            connection,
            db.settings.limits,
            stored,
            store["watermark"],
            store["kept_from"],
            stale,
            store["arrivals"],
        )


def cover(
    snapshot: Snapshot, span: Span, rollups: Sequence[Rollup], cuts: Collection[datetime]
) -> Iterator[tuple[Rollup | None, list[Span]]]:
    """Yields each rollup (None for raw rows) with the spans to read from it.

    `cuts` are instants at which the caller splits its results, so no bucket that straddles one is used.
    """
    left = merge([span & outward(snapshot.stored, Grain.YEAR)])
    for rollup in reversed(rollups):
        if usable := clean(snapshot, rollup, left, cuts):
            yield rollup, usable
            left = subtract(left, usable)
    if left := [part for part in left if not (part & snapshot.stored).empty]:
        snapshot.require_rows(left[0].start)
        yield None, left


def clean(
    snapshot: Snapshot, rollup: Rollup, spans: list[Span], cuts: Collection[datetime] = ()
) -> list[Span]:
    """The parts of `spans` made of whole buckets that are not stale and don't straddle a cut."""
    held, grain = rollup.held(snapshot.watermark), rollup.grain
    if not (whole := merge(inward(span, grain) & held for span in spans)):
        return []
    stale = [outward(span, grain) for name in rollup.lineage for span in snapshot.stale.get(name, ())]
    return subtract(whole, stale + buckets((cut for cut in cuts if floor(cut, grain) != cut), grain))
