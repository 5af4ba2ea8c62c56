"""The planner: turns a question into one SQL query over rollups and raw rows, which any aggregate reads.

The query's rows are "facts". Each has the keys k0, k1, ..., `occurred_at`, `currency` and the totals
that were asked for. A fact may stand for one transaction or for a year of them; folded together by any
of its keys, facts give what the raw rows would.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from swipewatch.db.columnar.protocol import CopyUnavailable
from swipewatch.db.reports.cover import cover
from swipewatch.db.reports.dimensions import (
    BY_KEY,
    DIMENSION_SQL,
    has_any,
    indexed_tests,
    key_columns,
    with_keys,
)
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.snapshots import Engine, Read, Snapshot
from swipewatch.db.reports.totals import TOTALS
from swipewatch.db.rollups.declarations import DRIFT, FAMILIES, TRAFFIC, Rollup, TotalSet
from swipewatch.db.sql import Parameters, lateral
from swipewatch.domain.calendar import UNDER_AN_HOUR, Grain, edges
from swipewatch.domain.filter import AnyOf, Facet, Filter, In, Not
from swipewatch.domain.time import ALWAYS, Span

# This many of a source's longest spans get their own UNION branch, which PostgreSQL can scan in parallel.
_FEW_SPANS = 3
_TOTAL_SETS = [*dict.fromkeys(family.total_set for family in FAMILIES), DRIFT]
# The copy has no rollups or indexes, so it takes every total in one pass.
_ALL_TERMS = {
    name: f"CASE WHEN {total_set.rows} THEN {total.term} END"
    for total_set in _TOTAL_SETS
    for name, total in total_set.totals.items()
}


@dataclass
class _Needs:
    """What a rollup needs to answer a query: these columns, one of these grains, no bucket across a cut."""

    snapshot: Snapshot
    span: Span
    cuts: set[datetime]
    columns: set[str] = field(default_factory=set)
    grains: set[Grain] = field(default_factory=lambda: set(Grain))

    def read(self, facet: Facet) -> None:
        dimension = DIMENSION_SQL[facet.dimension]
        rolled_up = self.span & self.snapshot.stored & Span(end=self.snapshot.watermark)
        if dimension.grain is Grain.HOUR:
            # A cut at every hour since a stray row from 1970 would be half a million cuts. Instead, check
            # whether local midnights fall on whole UTC hours, in which case hourly buckets can be used.
            aligned = not any(midnight.minute for midnight in edges(rolled_up, Grain.DAY, facet.zone))
            self.grains &= {*UNDER_AN_HOUR, Grain.HOUR} if aligned else UNDER_AN_HOUR
        elif dimension.grain:
            self.cuts.update(edges(rolled_up, dimension.grain, facet.zone))
        else:
            self.columns.add(dimension.column)

    def rollups(self, total_set: TotalSet) -> list[Rollup]:
        for family in FAMILIES:
            if family.total_set is total_set and self.columns.issubset(family.columns):
                return [rollup for rollup in family.rollups if rollup.grain in self.grains]
        return []

    def test(self, filter: Filter) -> None:
        for test in filter.tests:
            if isinstance(test, In):
                self.read(test.facet)
            elif isinstance(test, AnyOf | Not):
                for inner in test.filters if isinstance(test, AnyOf) else [test.filter]:
                    self.cuts.update(inner.span)
                    self.test(inner)
            else:
                self.columns.add("seq")  # No rollup has this column, so raw rows are read.


def facts(
    engine: Engine,
    p: Parameters,
    filter: Filter,
    keys: Sequence[Facet],
    totals: Collection[str],
    cuts: Collection[datetime] = (),
) -> str:
    """SQL for the facts that match the filter. No fact straddles one of `cuts`."""
    engine.require_cards(filter)
    shared = [f"{sql} AS k{index}" for index, sql in enumerate(key_columns(keys, p))]
    indexed = indexed_tests(filter, BY_KEY)
    others = where(Filter(tests=tuple(test for test in filter.tests if test not in indexed)), p)

    def branches(terms: Mapping[str, str], table: str, rows: str, spans: list[Span]) -> Iterator[str]:
        values = [
            f"{p.cast(terms.get(name, 'NULL'), TOTALS[name].sql_type)} AS {name}" for name in sorted(totals)
        ]
        columns = ", ".join([*shared, "t.occurred_at", "t.currency", *values])
        in_rollup = table != "transactions"
        keyed = [
            p.own_sql(test) or has_any(test.facet, test.keys, p, in_rollup=in_rollup) for test in indexed
        ]
        for source in rows_in(table, spans, " AND ".join([rows, *keyed]), p):
            yield f"SELECT {columns} FROM {with_keys(source, keys, p)} WHERE {others}"

    if not isinstance(engine, Snapshot):
        if (filter.span & engine.stored).start < engine.kept_from:
            raise CopyUnavailable("only the rollups have the days that retention has dropped")
        return next(branches(_ALL_TERMS, "transactions", "true", [filter.span]))

    needs = _Needs(engine, filter.span, set(cuts))
    needs.test(filter)
    for key in keys:
        needs.read(key)
    found: list[str] = []
    for total_set in _TOTAL_SETS:
        if total_set is TRAFFIC or total_set.totals.keys() & totals:
            sources = list(cover(engine, filter.span, needs.rollups(total_set), needs.cuts))
            # The other sets are of few rows, which have an index of their own.
            if total_set.rows == TRAFFIC.rows:
                engine.will_read([Read(rollup, spans, filter) for rollup, spans in sources])
            for rollup, spans in sources:
                terms = {
                    name: f"t.{name}" if rollup else each.term for name, each in total_set.totals.items()
                }
                table, rows = (rollup.name, "true") if rollup else ("transactions", total_set.rows)
                found += branches(terms, table, rows, spans)
    return " UNION ALL ".join(found) or next(branches({}, "transactions", "false", [ALWAYS]))


def key_names(count: int) -> list[str]:
    return [f"k{index}" for index in range(count)]


def key_texts(keys: Sequence[Facet], p: Parameters) -> list[str]:
    """A select list that gives the first keys of some facts as users see them."""
    return [p.key_text(facet, f"k{index}") for index, facet in enumerate(keys)]


def fold(name: str, p: Parameters) -> str:
    """The aggregate that gives a total over facts."""
    total = TOTALS[name]
    if total.sql_type == "bigint" and p.has_only_raw_rows:  # Each adds 1 or nothing, and counting is quicker.
        return f"count({name})"
    folded = p.cast(f"{total.fold}({name})", total.sql_type)
    if total.optional:
        return folded
    return f"coalesce({folded}, {'0' if total.sql_type == 'bigint' else '0.0000'})"


def rows_in(table: str, spans: list[Span], condition: str, p: Parameters) -> Iterator[str]:
    """Yields FROM items that together give the rows `t` that lie in `spans` and meet `condition`."""
    rows = f"SELECT * FROM {table} AS t WHERE {condition}"
    longest_first = sorted(spans, key=lambda span: span.start - span.end)
    yield from (f"({rows} AND {where(Filter(span), p)}) AS t" for span in longest_first[:_FEW_SPANS])
    if not (spans := sorted(longest_first[_FEW_SPANS:])):
        return
    starts, ends = (p(times, "timestamptz[]") for times in zip(*spans, strict=True))
    overall = where(Filter(Span(spans[0].start, spans[-1].end)), p)
    within = f"t.occurred_at >= span.since AND t.occurred_at < span.until AND {overall}"
    yield f"unnest({starts}, {ends}) AS span(since, until), {lateral(f'{rows} AND {within}')} AS t"
