"""Fetches totals and distinct counts for each filter of a batch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from swipewatch.db.connection.database import Database
from swipewatch.db.reports.cover import Snapshot, reading
from swipewatch.db.reports.filter_batches import FilterBatch, FilterKey
from swipewatch.db.reports.planner import facts, fold, key_names
from swipewatch.db.sql import Parameters
from swipewatch.domain.cells import TimeCells
from swipewatch.domain.filter import Facet, Filter
from swipewatch.domain.metrics import DISTINCT, Metrics, Totals

GroupKey = tuple[str | None, ...]


class MetricsQuery(NamedTuple):
    filters: FilterBatch
    wanted: frozenset[str]  # From `domain.metrics.ingredients`.


async def fetch_metrics(db: Database, query: MetricsQuery, filter_keys: list[FilterKey]) -> list[Metrics]:
    return [metrics for metrics, _ in await fetch_metrics_and_arrivals(db, query, filter_keys)]


async def fetch_metrics_and_arrivals(
    db: Database, query: MetricsQuery, filter_keys: list[FilterKey]
) -> list[tuple[Metrics, int]]:
    """Each filter's metrics, with the last `seq` that they include."""
    async with reading(db) as snapshot:
        cells = await fetch_cells(
            snapshot, query.filters.covering(filter_keys), query.filters.pinned, query.wanted
        )
    return [(cells[filter_key].whole(), snapshot.arrivals) for filter_key in filter_keys]


async def fetch_cells(
    snapshot: Snapshot,
    filter: Filter,
    keys: Sequence[Facet],
    wanted: frozenset[str],
    cuts: Sequence[datetime] = (),
    *,
    overlapping: bool = False,
) -> defaultdict[GroupKey, TimeCells]:
    """The wanted totals and distinct counts, by key and by cell: the time between two sorted `cuts`.

    With `overlapping`, distinct counts can be combined over any run of cells, as rolling windows need.
    """
    found: defaultdict[GroupKey, TimeCells] = defaultdict(TimeCells)
    names, width = key_names(len(keys)), len(keys)

    def cell(p: Parameters) -> str:
        return f"width_bucket(occurred_at, {p(cuts, 'timestamptz[]')})" if cuts else "0::integer"

    totals = wanted - DISTINCT.keys()
    sums = totals_columns(totals, fold)
    p = Parameters()
    grouping = ", ".join([*names, "cell", "currency"])
    rows = await snapshot.connection.fetch(
        f"SELECT {', '.join([*names, f'{cell(p)} AS cell', 'currency', *sums])} "
        f"FROM ({facts(snapshot, p, filter, keys, totals, cuts)}) AS facts "
        f"GROUP BY {grouping} ORDER BY currency",
        *p.values,
    )
    for row in rows:
        found[row[:width]].totals[row[width]].append(Totals(*row[width + 1 :]))

    for name in sorted(wanted & DISTINCT.keys()):
        p = Parameters()
        value = f"k{width}"
        source = facts(snapshot, p, filter, [*keys, Facet(DISTINCT[name])], (), cuts)
        present = (
            f"SELECT {', '.join([*names, value])}, {cell(p)} AS cell FROM ({source}) AS facts "
            f"WHERE {value} IS NOT NULL GROUP BY {', '.join([*names, value])}, cell"
        )
        before = f"lag(cell) OVER (PARTITION BY {', '.join([*names, value])} ORDER BY cell)"
        grouping = ", ".join([*names, "cell", "before"])
        rows = await snapshot.connection.fetch(
            f"SELECT {grouping}, count(*) FROM (SELECT *, "
            f"{before if overlapping else 'NULL::integer'} AS before "
            f"FROM ({present}) AS present) AS sightings GROUP BY {grouping}",
            *p.values,
        )
        for row in rows:
            found[row[:width]].sightings[name].append(row[width:])
    return found


def totals_columns(wanted: frozenset[str], sql_of: Callable[[str], str]) -> list[str]:
    """A select list in the order of `Totals`' fields, with 0 for those that are not wanted."""
    fields = Totals.__struct_fields__[1:]
    last = max(map(fields.index, wanted))
    return [sql_of(name) if name in wanted else "0" for name in fields[: last + 1]]
