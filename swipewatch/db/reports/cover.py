"""Splits a time range among its sources: the coarsest up-to-date rollup, finer ones, then raw rows."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from swipewatch.db.reports.snapshots import Snapshot
from swipewatch.db.rollups.declarations import Rollup
from swipewatch.domain.calendar import Grain, buckets, floor, inward, outward
from swipewatch.domain.time import Span, merge, subtract


def cover(
    snapshot: Snapshot, span: Span, rollups: Sequence[Rollup], cuts: Collection[datetime]
) -> Iterator[tuple[Rollup | None, list[Span]]]:
    """Yields each rollup (None for raw rows) with the spans to read from it.

    `cuts` are instants at which the caller splits its results, so no bucket that straddles one is used.
    """
    left = merge([span & outward(snapshot.stored, Grain.YEAR)])
    for rollup in reversed(rollups):
        if usable := clean(snapshot, rollup, left, cuts):
            left = subtract(left, usable)
            if begun := [part for part in usable if part.start < snapshot.stored.end]:
                yield rollup, begun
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
