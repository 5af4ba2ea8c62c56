"""Finds the few merchants that could be the busiest, without ranking them all.

An index gives each bucket's top merchants. A merchant missing from that list has at most the list's smallest
count in that bucket. This gives every merchant a lower and an upper bound, and one whose upper bound is below
the page's lowest lower bound is ruled out.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from heapq import nlargest

from swipewatch.db.reports.cover import clean, cover
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.planner import facts, rows_in
from swipewatch.db.reports.snapshots import Read, Snapshot
from swipewatch.db.rollups.declarations import MERCHANTS, Rollup
from swipewatch.db.sql import Parameters
from swipewatch.domain.calendar import LONGEST, Grain, edges, outward
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Filter, In
from swipewatch.domain.time import Span, merge, subtract

_DEPTH = 3  # Each bucket lists this many pages of merchants.
_DEEPEST = 2_000
_BY_DAY = next(rollup for rollup in MERCHANTS.rollups if rollup.grain is Grain.DAY)


async def contenders(snapshot: Snapshot, filter: Filter, places: int) -> tuple[str | None, ...] | None:
    """The merchants that could rank in the first `places` by count. None if the bounds can't tell."""
    if not all(isinstance(test, In) and test.facet.dimension is Dimension.CURRENCY for test in filter.tests):
        return None
    p = Parameters()
    sql = f"SELECT count(DISTINCT currency) FROM ({facts(snapshot, p, filter, (), ())}) AS facts"
    ((currencies,),) = await snapshot.fetch(sql, p)
    if not 0 < (depth := _DEPTH * places * currencies) <= _DEEPEST:
        return None

    p = Parameters()
    lower_bounds = defaultdict[str | None, int](int)
    above_unseen = defaultdict[str | None, int](int)  # A merchant's upper bound, minus `unseen`.
    unseen = 0  # The upper bound of a merchant that no bucket lists.
    sql = " UNION ALL ".join(_pieces(snapshot, p, filter, depth))
    for within, merchants, counts in await snapshot.fetch(sql, p):
        if merchants:
            floor = min(counts) if len(counts) == depth else 0
            unseen += floor * currencies  # A merchant has a row for each currency.
            for merchant, count in zip(merchants, counts, strict=True):
                lower_bounds[merchant] += count if within else 0
                above_unseen[merchant] += count - floor
    cutoff = min(nlargest(places, lower_bounds.values()), default=0)
    if unseen and (len(lower_bounds) < places or unseen >= cutoff):
        return None
    return tuple(merchant for merchant in lower_bounds if unseen + above_unseen[merchant] >= cutoff)


def _pieces(snapshot: Snapshot, p: Parameters, filter: Filter, depth: int) -> Iterator[str]:
    """Yields SQL with a row for each bucket: whether it lies wholly in range, its merchants and counts."""
    matching = where(Filter(tests=filter.tests), p)

    def busiest(rows: str) -> str:
        top = f"{rows} ORDER BY count DESC LIMIT {depth}"
        return f"(SELECT array_agg(merchant), array_agg(count) FROM ({top}) AS top) AS piece"

    def of_buckets(rollup: Rollup, spans: list[Span], *, within: bool) -> str:
        starts = [start for span in spans for start in edges(span, rollup.grain, "UTC")[:-1]]
        piece = busiest(f"SELECT * FROM {rollup.name} AS t WHERE t.occurred_at = bucket AND {matching}")
        return (
            f"SELECT {within}, piece.* FROM unnest({p(starts, 'timestamptz[]')}) AS bucket, LATERAL {piece}"
        )

    for rollup, spans in cover(snapshot, filter.span, MERCHANTS.rollups, ()):
        if rollup:
            yield of_buckets(rollup, spans, within=True)
            continue
        # For hours of raw rows, the whole day's bucket gives an upper bound and is far quicker to read.
        days = merge(
            outward(span, Grain.DAY) for span in spans if span.end - span.start > LONGEST[Grain.HOUR]
        )
        if days := clean(snapshot, _BY_DAY, days):
            yield of_buckets(_BY_DAY, days, within=False)
        if sum((end - start for start, end in subtract(spans, days)), timedelta()) > LONGEST[Grain.DAY]:
            snapshot.will_read([Read(None, subtract(spans, days), filter)])
        for rows in rows_in("transactions", subtract(spans, days), "true", p):
            counts = f"SELECT merchant, count(*) FROM {rows} WHERE {matching} GROUP BY merchant"
            yield f"SELECT true, piece.* FROM {busiest(counts)}"
