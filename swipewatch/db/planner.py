"""The planner: turns a question into one SQL query over rollups and raw rows, which any aggregate reads.

The query's rows are "facts". Each has the keys k0, k1, ..., `occurred_at`, `currency` and the totals
that were asked for. A fact may stand for one transaction or for a year of them; folded together by any
of its keys, facts give what the raw rows would.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from swipewatch.db.cover import Snapshot, cover
from swipewatch.db.facets import READINGS, key_columns
from swipewatch.db.filters import where
from swipewatch.db.rollups import FAMILIES, FRAUD, TRAFFIC, Part, Rollup
from swipewatch.db.sql import Parameters
from swipewatch.db.totals import TOTALS
from swipewatch.domain.calendar import Grain, edges
from swipewatch.domain.filter import AnyOf, Facet, Filter, In, Not
from swipewatch.domain.time import Span

# Up to this many spans of one source get a branch each, which PostgreSQL can cost and scan in parallel.
_FEW_SPANS = 3


@dataclass
class _Needs:
    """What a rollup must have to answer: these columns, one of these grains, and no bucket across a cut."""

    snapshot: Snapshot
    span: Span
    cuts: set[datetime]
    columns: set[str] = field(default_factory=set)
    grains: set[Grain] = field(default_factory=lambda: set(Grain))

    def read(self, facet: Facet) -> None:
        reading = READINGS[facet.dimension]
        rolled_up = self.span & self.snapshot.stored & Span(end=self.snapshot.horizon)
        if reading.grain is Grain.HOUR:
            # One stray row from 1970 would make half a million cuts. Midnights tell whether UTC hours serve.
            aligned = not any(midnight.minute for midnight in edges(rolled_up, Grain.DAY, facet.zone))
            self.grains &= {Grain.MINUTE, Grain.HOUR} if aligned else {Grain.MINUTE}
        elif reading.grain:
            self.cuts.update(edges(rolled_up, reading.grain, facet.zone))
        else:
            self.columns.add(reading.column)

    def rollups(self, part: Part) -> list[Rollup]:
        for family in FAMILIES:
            if family.part is part and self.columns.issubset(family.columns):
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
                self.columns.add("seq")  # Only a raw row has it.


def facts(
    snapshot: Snapshot,
    p: Parameters,
    filter: Filter,
    keys: Sequence[Facet],
    totals: Collection[str],
    cuts: Collection[datetime] = (),
) -> str:
    """No fact holds transactions from both sides of one of `cuts`."""
    snapshot.require_cards(filter)
    needs = _Needs(snapshot, filter.span, set(cuts))
    needs.test(filter)
    for key in keys:
        needs.read(key)
    key_sql, joins = key_columns(keys, p)
    shared = [*(f"{sql} AS k{index}" for index, sql in enumerate(key_sql)), "t.occurred_at", "t.currency"]
    matching = where(Filter(tests=filter.tests), p)

    def branch(part: Part, rollup: Rollup | None, times: str, within: str) -> str:
        values = [
            f"({_term(part, rollup, name)})::{TOTALS[name].sql_type} AS {name}" for name in sorted(totals)
        ]
        table, rows = (rollup.name, "true") if rollup else ("transactions", part.rows)
        return (
            f"SELECT {', '.join(shared + values)} FROM {times}{table} AS t{joins} "
            f"WHERE {within} AND {rows} AND {matching}"
        )

    branches = []
    for part in (TRAFFIC, FRAUD) if FRAUD.totals.keys() & totals else (TRAFFIC,):
        for rollup, spans in cover(snapshot, filter.span, needs.rollups(part), needs.cuts):
            branches += [branch(part, rollup, *each) for each in bounds(spans, p)]
    return " UNION ALL ".join(branches or [branch(TRAFFIC, None, "", "false")])


def key_names(count: int) -> list[str]:
    return [f"k{index}" for index in range(count)]


def fold(name: str) -> str:
    """The aggregate that gives a total over facts."""
    total = TOTALS[name]
    return f"coalesce({total.over(name)}, {'0' if total.sql_type == 'bigint' else '0.0000'})"


def _term(part: Part, rollup: Rollup | None, name: str) -> str:
    if name not in part.totals:
        return "NULL"
    return f"t.{name}" if rollup else part.totals[name].term


def bounds(spans: list[Span], p: Parameters) -> Iterator[tuple[str, str]]:
    """For each branch: what to join before the table, and the test that keeps it to `spans`."""
    if len(spans) <= _FEW_SPANS:
        yield from (("", where(Filter(span), p)) for span in spans)
        return
    starts, ends = (p(times, "timestamptz[]") for times in zip(*spans, strict=True))
    overall = where(Filter(Span(spans[0].start, spans[-1].end)), p)
    yield (
        f"unnest({starts}, {ends}) AS span(since, until), ",
        f"t.occurred_at >= span.since AND t.occurred_at < span.until AND {overall}",
    )
