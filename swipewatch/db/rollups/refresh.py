"""The refresher, which recomputes stale rollup buckets. Answers are exact without it, only slower.

Rollups are refreshed finest first, and each passes its stale ranges on to those built from it. Only the
ranges that were read are deleted, so a write that commits meanwhile keeps its own.
"""

import asyncio
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from time import monotonic
from typing import NoReturn

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.leases import with_lease
from swipewatch.db.connection.upkeep import run_upkeep
from swipewatch.db.reports.snapshots import stored_span
from swipewatch.db.rollups.declarations import FAMILIES, ROLLUPS, Family, Rollup
from swipewatch.db.write.lock import mark_stale, writing
from swipewatch.domain.calendar import Grain, ceil, coarsen, floor, outward
from swipewatch.domain.time import EARLIEST, Span, merge

LEASE = "rollups"

# A bucket closes this long after its end, so that ordinary live traffic is never late.
_GRACE = timedelta(seconds=5)
# The most that one statement refreshes.
_STRIDE = timedelta(days=7)
# Expired buckets of the `recent` rollups are kept this much longer, for queries that are still running.
_MARGIN = timedelta(hours=1)
_PAUSE_SECONDS = 2
_AT_ONCE = 2
_DUE = "SELECT watermark < $1 AS closing, EXISTS (SELECT FROM stale) AS stale FROM store"
_STALE_RANGES = """
    SELECT array_agg(stale.id) AS ids, range_agg(spans) AS spans, watermark, kept_from, earliest, latest
    FROM stale, store WHERE rollup = $1 GROUP BY one
"""


async def keep_fresh(db: Database) -> NoReturn:
    """A background job. It rests longer than it works, so late rows can't keep the machine busy."""
    while True:
        began = monotonic()
        await refresh_all(db, at_once=1)
        await asyncio.sleep(_PAUSE_SECONDS + min(3 * (monotonic() - began), 60))


async def refresh_all(db: Database, at_once: int = _AT_ONCE) -> None:
    """Refreshes all that is stale as of now."""
    watermark = floor(datetime.now(UTC) - _GRACE, Grain.TEN_SECONDS)
    (due,) = await db.fetch(_DUE, watermark)
    if due["closing"]:
        async with writing(db) as write:
            await write.advance_watermark(watermark)
    if due["closing"] or due["stale"]:
        await with_lease(db, LEASE, lambda: _refresh_families(db, at_once))


async def _refresh_families(db: Database, at_once: int) -> None:
    async def work(families: Iterator[Family]) -> None:
        for family in families:
            for rollup in family.rollups:
                await refresh_rollup(db, rollup)

    largest_first = reversed(FAMILIES)
    outcomes = await asyncio.gather(*(work(largest_first) for _ in range(at_once)), return_exceptions=True)
    if failure := next(filter(None, outcomes), None):
        raise failure


async def refresh_rollup(db: Database, rollup: Rollup) -> None:
    for ranges in await db.fetch_at_one_moment(_STALE_RANGES, rollup.name):
        # A stale range in a bucket that is still open can be dropped, since closing the bucket marks it
        # again. Days whose rows retention has dropped are skipped, since a refresh would empty their buckets.
        held = rollup.held(ranges["watermark"]) & Span(
            start=EARLIEST if rollup.source else ranges["kept_from"]
        )
        stale = coarsen([Span(each.lower, each.upper) for each in ranges["spans"]])
        spans = merge(outward(span, rollup.grain) & held for span in stale)
        if spans and ranges["earliest"]:
            stored = outward(stored_span(ranges["earliest"], ranges["latest"]), rollup.grain)
            await run_upkeep(db, _statements(db, rollup, merge(span & stored for span in spans), held))
        async with db.connection() as connection, connection.transaction():
            await mark_stale(connection, [other for other in ROLLUPS if other.source is rollup], spans)
            await connection.execute("DELETE FROM stale WHERE id = ANY($1)", ranges["ids"])


def _statements(db: Database, rollup: Rollup, spans: list[Span], held: Span) -> list[str]:
    statements = db.backend.forget(rollup.name, held.start - _MARGIN) if rollup.recent and spans else []
    for start, end in spans:
        while start < end:
            stride = Span(start, min(end, ceil(start + _STRIDE, rollup.grain)))
            statements += db.backend.refresh(rollup, stride)
            start = stride.end
    return statements
