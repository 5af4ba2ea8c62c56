"""The few merchants that could be the busiest, found without ranking them all.

Each bucket gives its own busiest from an index. Whoever is not among those has, in that bucket, no more than
the last of them. So every merchant has a least and a most possible count, and one whose most is under the
page's least is out. Traffic is seldom so even that this rules out nobody.
"""

from collections import Counter
from collections.abc import Iterator
from heapq import nlargest

from swipewatch.db.cover import Snapshot, cover
from swipewatch.db.filters import where
from swipewatch.db.planner import facts, rows_in
from swipewatch.db.rollups import MERCHANTS
from swipewatch.db.sql import Parameters
from swipewatch.domain.calendar import edges
from swipewatch.domain.filter import Dimension, Filter, In

_DEPTH = 3  # How many pages' worth each bucket gives.
_DEEPEST = 2_000
_PIECE = "SELECT array_agg(merchant), array_agg(count) FROM ({} ORDER BY count DESC LIMIT {}) AS busiest"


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
    for merchants, counts in await snapshot.connection.fetch(sql, *p.values):
        if merchants:
            floor = min(counts) if len(counts) == depth else 0
            unseen += floor * currencies  # A merchant has a row for each currency.
            for merchant, count in zip(merchants, counts, strict=True):
                least[merchant] += count
                lead[merchant] += count - floor
    bar = min(nlargest(places, least.values()), default=0)
    if unseen and (len(least) < places or unseen >= bar):
        return None
    return tuple(merchant for merchant in least if unseen + lead[merchant] >= bar)


def _pieces(snapshot: Snapshot, p: Parameters, filter: Filter, depth: int) -> Iterator[str]:
    """Statements that give a row for each bucket, and for each stretch of raw rows."""
    matching = where(Filter(tests=filter.tests), p)
    for rollup, spans in cover(snapshot, filter.span, MERCHANTS.rollups, ()):
        if rollup:
            starts = [start for span in spans for start in edges(span, rollup.grain, "UTC")[:-1]]
            rows = f"SELECT * FROM {rollup.name} AS t WHERE t.occurred_at = bucket AND {matching}"
            buckets = f"unnest({p(starts, 'timestamptz[]')}) AS bucket"
            yield f"SELECT piece.* FROM {buckets}, LATERAL ({_PIECE.format(rows, depth)}) AS piece"
        else:
            for rows in rows_in("transactions", spans, "true", p):
                counts = f"SELECT merchant, count(*) FROM {rows} WHERE {matching} GROUP BY merchant"
                yield _PIECE.format(counts, depth)
