"""The rollups, declared once for both back ends.

A rollup names its columns as `transactions` does, with `occurred_at` for the start of the bucket. So a
filter's SQL runs unchanged on any rollup that has the filter's columns.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from swipewatch.db import totals
from swipewatch.db.facets import AMOUNT_BAND
from swipewatch.db.totals import Total
from swipewatch.domain.calendar import Grain, inward
from swipewatch.domain.time import EARLIEST, Span

# Today is never a whole day, nor this hour a whole hour, so every large rollup needs hours and minutes. But
# for a merchant or a BIN those are nearly as many as the rows, and are kept only this long.
RECENT = {Grain.MINUTE: timedelta(hours=3), Grain.HOUR: timedelta(days=3)}
# A column that a rollup keeps only as finely as any dimension reads it.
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
        """Itself and all that it is made from. Where any of them is stale, so is it."""
        return (self.name, *(self.source.lineage if self.source else ()))

    def held(self, horizon: datetime) -> Span:
        """The buckets that it stores."""
        return inward(Span(horizon - RECENT[self.grain] if self.recent else EARLIEST, horizon), self.grain)

    def select(self, bucket: str, condition: str = "true") -> str:
        """The query that defines it. `bucket` rounds `t.occurred_at` down to the grain."""
        keys = {column: _COARSENED.get(column, f"t.{column}") for column in self.family.columns}
        named = [f"{sql} AS {column}" for column, sql in keys.items()]
        sums = [
            f"{total.over(f't.{name}' if self.source else total.term)} AS {name}"
            for name, total in self.family.part.totals.items()
        ]
        table, rows = (self.source.name, "true") if self.source else ("transactions", self.family.part.rows)
        return (
            f"SELECT {', '.join([f'{bucket} AS occurred_at', *named, *sums])} FROM {table} AS t "
            f"WHERE {rows} AND {condition} GROUP BY {', '.join([bucket, *keys.values()])}"
        )


@dataclass(frozen=True, eq=False)
class Part:
    """Totals that are taken over the same rows."""

    rows: str
    totals: Mapping[str, Total]


@dataclass(frozen=True, eq=False)
class Family:
    """The same totals by the same columns, at several grains, each made from the one before."""

    name: str
    part: Part
    columns: tuple[str, ...]
    grains: tuple[Grain, ...]
    recent: bool = False  # It also has the grains of `RECENT`.
    indexes: tuple[str, ...] = ()  # Beside the one on time.

    @cached_property
    def rollups(self) -> tuple[Rollup, ...]:
        """Finest first."""
        chain: list[Rollup] = []
        for grain in self.grains:
            chain.append(Rollup(self, grain, chain[-1] if chain else None))
        recent = [Rollup(self, grain, None, recent=True) for grain in RECENT if self.recent]
        return (*recent, *chain)


TRAFFIC = Part("true", totals.TRAFFIC)
FRAUD = Part("t.label = 'FRAUD'", totals.FRAUD)

MERCHANTS = Family(
    "merchants",
    TRAFFIC,
    ("currency", "merchant"),
    (Grain.DAY, Grain.MONTH, Grain.YEAR),
    recent=True,
    indexes=("merchant, occurred_at", "occurred_at, count"),
)
# Smallest first: a query takes the first family that has its columns.
FAMILIES = (
    Family("totals", TRAFFIC, ("currency",), (Grain.MINUTE, Grain.HOUR, Grain.DAY, Grain.YEAR)),
    Family("fraud", FRAUD, ("currency",), (Grain.HOUR, Grain.DAY)),
    Family(
        "segments",
        TRAFFIC,
        ("currency", "status", "outcome", "network", "type", "category"),
        (Grain.DAY, Grain.MONTH),
        recent=True,
    ),
    Family("marks", TRAFFIC, ("currency", "outcome", "tags", "rules"), (Grain.DAY,), recent=True),
    Family("bands", TRAFFIC, ("currency", "status", "outcome", "amount"), (Grain.DAY,), recent=True),
    Family(
        "places",
        TRAFFIC,
        ("currency", "status", "outcome", "type", "category", "location"),
        (Grain.DAY, Grain.MONTH),
        recent=True,
    ),
    Family(
        "bins",
        TRAFFIC,
        ("currency", "bin"),
        (Grain.DAY, Grain.MONTH),
        recent=True,
        indexes=("left(bin, 6), occurred_at",),
    ),
    MERCHANTS,
)
ROLLUPS = tuple(rollup for family in FAMILIES for rollup in family.rollups)
