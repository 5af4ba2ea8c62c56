"""Fetches totals and distinct counts for each filter of a batch."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from swipewatch.db.connection.database import Database
from swipewatch.db.reports.engines import run_report
from swipewatch.db.reports.filter_batches import FilterBatch, FilterKey
from swipewatch.db.reports.planner import facts, fold, key_names, key_texts
from swipewatch.db.reports.snapshots import Engine
from swipewatch.db.sql import Parameters
from swipewatch.domain.cells import TimeCells
from swipewatch.domain.filter import Facet, Filter, In
from swipewatch.domain.metrics import DISTINCT, Metrics, Totals, is_by_currency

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
    filter = query.filters.covering(filter_keys)

    async def report(engine: Engine) -> list[tuple[Metrics, int]]:
        cells = await fetch_cells(engine, filter, query.filters.pinned, query.wanted)
        return [(cells[filter_key].whole(), engine.arrivals) for filter_key in filter_keys]

    return await run_report(db, report, filter)


async def fetch_cells(
    engine: Engine,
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

    # Distinct counts come first. They are the likeliest to hand the report over to the copy.
    for name in sorted(wanted & DISTINCT.keys()):
        p = engine.parameters()
        sightings = sightings_sql(engine, p, filter, keys, name, cuts, overlapping=overlapping)
        sql = f"SELECT {', '.join([*key_texts(keys, p), 'cell, before, count'])} FROM ({sightings}) AS t"
        for row in await engine.fetch(sql, p):
            found[row[:width]].sightings[name].append(row[width:])

    p, totals = engine.parameters(), wanted - DISTINCT.keys()
    sums = totals_columns(totals, lambda name: fold(name, p))
    currency = "currency" if is_by_currency(totals) else "NULL::text"
    sql = f"""
        SELECT {", ".join([*key_texts(keys, p), f"{_cell(cuts, p)} AS cell", f"{currency} AS code", *sums])}
        FROM ({facts(engine, p, filter, keys, totals, cuts)}) AS facts
        GROUP BY {", ".join([*names, "cell", "code"])} ORDER BY code"""
    for row in await engine.fetch(sql, p):
        found[row[:width]].totals[row[width]].append(Totals(*row[width + 1 :]))
    return found


def sightings_sql(
    engine: Engine,
    p: Parameters,
    filter: Filter,
    keys: Sequence[Facet],
    name: str,
    cuts: Sequence[datetime],
    *,
    overlapping: bool,
) -> str:
    """By key, the `count` of different values that are in a `cell`, and were last in the cell `before`."""
    names, value = key_names(len(keys)), f"k{len(keys)}"
    source = facts(engine, p, filter, [*keys, Facet(DISTINCT[name])], (), cuts)
    listed = {test.facet: len(test.keys) for test in filter.tests if isinstance(test, In)}
    most_groups = math.prod([len(cuts) + 1, *(listed.get(facet, engine.arrivals) for facet in keys)])
    if not overlapping and (count := p.count_few(Facet(DISTINCT[name]), value, most_groups)):
        return f"""
            SELECT {", ".join([*names, _cell(cuts, p)])} AS cell, NULL::integer AS before, {count} AS count
            FROM ({source}) AS facts WHERE {value} IS NOT NULL GROUP BY {", ".join([*names, "cell"])}"""
    present = (
        f"SELECT DISTINCT {', '.join([*names, value])}, {_cell(cuts, p)} AS cell FROM ({source}) AS facts "
        f"WHERE {value} IS NOT NULL"
    )
    before = f"lag(cell) OVER (PARTITION BY {', '.join([*names, value])} ORDER BY cell)"
    grouped = ", ".join([*names, "cell", "before"])
    return f"""
        SELECT {grouped}, count(*) AS count
        FROM (SELECT *, {before if overlapping else "NULL::integer"} AS before
            FROM ({present}) AS present) AS t
        GROUP BY {grouped}"""


def _cell(cuts: Sequence[datetime], p: Parameters) -> str:
    return p.cell("occurred_at", cuts) if cuts else "0::integer"


def totals_columns(wanted: frozenset[str], sql_of: Callable[[str], str]) -> list[str]:
    """A select list in the order of `Totals`' fields, with 0 for those that are not wanted."""
    fields = Totals.__struct_fields__[1:]
    last = max(map(fields.index, wanted))
    return [sql_of(name) if name in wanted else "0" for name in fields[: last + 1]]
