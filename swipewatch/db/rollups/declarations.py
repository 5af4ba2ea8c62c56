"""The rollups, declared once for every back end.

A rollup names its columns as `transactions` does, with `occurred_at` for the start of the bucket. So a
filter's SQL runs unchanged on any rollup that has the filter's columns.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import takewhile

from swipewatch.db.reports import totals
from swipewatch.db.reports.dimensions import AMOUNT_BAND
from swipewatch.db.reports.totals import Total
from swipewatch.domain.calendar import Grain, inward
from swipewatch.domain.time import EARLIEST, Span

# Queries that reach the present need short buckets, since a busy store gets many rows in a minute. In
# families where those would be nearly as many as the rows, they are kept only this long.
RECENT = {
    Grain.TEN_SECONDS: timedelta(minutes=5),
    Grain.MINUTE: timedelta(hours=3),
    Grain.HOUR: timedelta(days=3),
}
# Columns that rollups store rounded, since no dimension needs them exact.
_COARSENED = {"amount": AMOUNT_BAND}


@dataclass(frozen=True, eq=False)
class Rollup:
    family: "Family"
    grain: Grain
    source: "Rollup | None"  # None: made from the raw rows.
    recent: bool = False

    @cached_property
    def name(self) -> str:
        return f"{self.family.name}_by_{self.grain.lower()}"

    @cached_property
    def lineage(self) -> tuple[str, ...]:
        """Its own name and those of the rollups it is built from. It is stale wherever any of them is."""
        return (self.name, *(self.source.lineage if self.source else ()))

    def held(self, watermark: datetime) -> Span:
        """The span of the buckets that it stores."""
        return inward(
            Span(watermark - RECENT[self.grain] if self.recent else EARLIEST, watermark), self.grain
        )

    def select(self, bucket: str, condition: str = "true") -> str:
        """The query that defines it. `bucket` rounds `t.occurred_at` down to the grain."""
        keys = {column: _COARSENED.get(column, f"t.{column}") for column in self.family.columns}
        named = [f"{sql} AS {column}" for column, sql in keys.items()]
        sums = [
            f"{total.over(f't.{name}' if self.source else total.term)} AS {name}"
            for name, total in self.family.total_set.totals.items()
        ]
        table, rows = (
            (self.source.name, "true") if self.source else ("transactions", self.family.total_set.rows)
        )
        return (
            f"SELECT {', '.join([f'{bucket} AS occurred_at', *named, *sums])} FROM {table} AS t "
            f"WHERE {rows} AND {condition} GROUP BY {', '.join([bucket, *keys.values()])}"
        )


@dataclass(frozen=True, eq=False)
class TotalSet:
    """Totals that are taken over the same rows: those that meet the SQL condition `rows`."""

    rows: str
    totals: Mapping[str, Total]


TRAFFIC = TotalSet("true", totals.TRAFFIC)
FRAUD = TotalSet("t.label = 'FRAUD'", totals.FRAUD)
# Separate from FRAUD, since days that retention dropped may have fraud totals but no known losses.
LOSSES = TotalSet(FRAUD.rows, totals.LOSSES)
PAYMENTS = TotalSet("true", totals.PAYMENTS)
# No family holds these: they are mostly asked of the latest hours, and every family slows the refresher.
DRIFT = TotalSet("true", totals.DRIFT)


@dataclass(frozen=True, eq=False)
class Family:
    """The same totals by the same columns, at several grains, each made from the one before."""

    name: str
    columns: tuple[str, ...]
    grains: tuple[Grain, ...]
    total_set: TotalSet = TRAFFIC
    indexes: tuple[str, ...] = ()  # Beside the one on time.

    @cached_property
    def rollups(self) -> tuple[Rollup, ...]:
        """Finest first."""
        chain: list[Rollup] = []
        for grain in self.grains:
            # Weeks straddle months and years, so nothing is made from them.
            sources = [rollup for rollup in chain if rollup.grain is not Grain.WEEK]
            chain.append(Rollup(self, grain, sources[-1] if sources else None))
        # Fraud is rare, so its raw rows are quick enough for the latest minutes.
        finer = takewhile(
            lambda grain: grain is not self.grains[0], RECENT if self.total_set.rows == TRAFFIC.rows else ()
        )
        recent = [Rollup(self, grain, None, recent=True) for grain in finer]
        return (*recent, *chain)


_HOUR, _DAY, _WEEK, _MONTH, _YEAR = Grain.HOUR, Grain.DAY, Grain.WEEK, Grain.MONTH, Grain.YEAR
_SEGMENT = ("currency", "status", "outcome", "type", "category")

MERCHANTS = Family(
    "merchants",
    ("currency", "merchant"),
    (_DAY, _WEEK, _MONTH, _YEAR),
    indexes=("merchant, occurred_at", "occurred_at, count"),
)
# Smallest first: a query takes the first family that has its columns.
FAMILIES = (
    Family("totals", ("currency",), (Grain.MINUTE, _HOUR, _DAY, _YEAR)),
    Family("fraud", ("currency",), (_HOUR, _DAY), total_set=FRAUD),
    Family("losses", ("currency",), (_HOUR, _DAY), total_set=LOSSES),
    Family("payments", ("currency",), (_HOUR, _DAY), total_set=PAYMENTS),
    Family("segments", (*_SEGMENT, "network"), (_HOUR, _DAY, _MONTH)),
    Family("marks", ("currency", "outcome", "tags", "rules"), (_HOUR, _DAY)),
    Family("bands", ("currency", "status", "outcome", "amount"), (_HOUR, _DAY)),
    Family("places", (*_SEGMENT, "location"), (_DAY, _MONTH)),
    Family("bins", ("currency", "bin"), (_HOUR, _DAY, _WEEK, _MONTH), indexes=("left(bin, 6), occurred_at",)),
    MERCHANTS,
)
ROLLUPS = tuple(rollup for family in FAMILIES for rollup in family.rollups)
