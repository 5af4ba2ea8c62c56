"""The few merchants that could be the busiest, found without ranking them all.

Each bucket gives its own busiest from an index. Whoever is not among those has, in that bucket, no more than
the last of them. So every merchant has a least and a most possible count, and one whose most is under the
page's least is out. Traffic is seldom so even that this rules out nobody.
"""

from collections import Counter
from collections.abc import Iterator
from heapq import nlargest

from swipewatch.db.reports.cover import Snapshot, clean, cover
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.planner import facts, rows_in
from swipewatch.db.rollups.declarations import MERCHANTS, Rollup
from swipewatch.db.sql import Parameters
from swipewatch.domain.calendar import LONGEST, Grain, edges, outward
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Filter, In
from swipewatch.domain.time import Span, merge, subtract

_DEPTH = 3  # How many pages' worth each bucket gives.
_DEEPEST = 2_000
_BY_DAY = next(rollup for rollup in MERCHANTS.rollups if rollup.grain is Grain.DAY)


async def contenders(snapshot: Snapshot, filter: Filter, places: int) -> tuple[str | None, ...] | None:
    """All who may hold one of the first `places` by count. None if the buckets can't tell."""
    if not all(isinstance(test, In) and test.facet.dimension is Dimension.CURRENCY for test in filter.tests):
        return None
    p = Parameters()
    sql = f"SELECT count(DISTINCT currency) FROM ({facts(snapshot, p, filter, (), ())}) AS facts"
    currencies = await snapshot.connection.fetchval(sql, *p.values)
    if not 0 < (depth := _DEPTH * places * currencies) <= _DEEPEST:
        return None

    p = Parameters()
    least: Counter[str | None] = Counter()
    lead: Counter[str | None] = Counter()  # By how much its most exceeds that of one never seen.
    unseen = 0
    sql = " UNION ALL ".join(_pieces(snapshot, p, filter, depth))
    for within, merchants, counts in await snapshot.connection.fetch(sql, *p.values):
        if merchants:
            floor = min(counts) if len(counts) == depth else 0
            unseen += floor * currencies  # A merchant has a row for each currency.
            for merchant, count in zip(merchants, counts, strict=True):
                least[merchant] += count if within else 0
                lead[merchant] += count - floor
    bar = min(nlargest(places, least.values()), default=0)
    if unseen and (len(least) < places or unseen >= bar):
        return None
    return tuple(merchant for merchant in least if unseen + lead[merchant] >= bar)


def _pieces(snapshot: Snapshot, p: Parameters, filter: Filter, depth: int) -> Iterator[str]:
    """Statements whose rows each say whether all that they count is in the range, and then the busiest."""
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
        # The day around some hours of raw rows says the most that they hold, and is far quicker to read.
        days = merge(
            outward(span, Grain.DAY) for span in spans if span.end - span.start > LONGEST[Grain.HOUR]
        )
        if days := clean(snapshot, _BY_DAY, days):
            yield of_buckets(_BY_DAY, days, within=False)
        for rows in rows_in("transactions", subtract(spans, days), "true", p):
            counts = f"SELECT merchant, count(*) FROM {rows} WHERE {matching} GROUP BY merchant"
            yield f"SELECT true, piece.* FROM {busiest(counts)}"
