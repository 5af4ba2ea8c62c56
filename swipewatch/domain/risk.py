"""Risk tables: how much likelier each value of a dimension makes a target."""

from enum import StrEnum
from typing import NamedTuple

from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Facet, Filter


class RiskUnit(StrEnum):
    TRANSACTION = "TRANSACTION"
    CARD = "CARD"
    ACCOUNT = "ACCOUNT"


class RiskQuestion(NamedTuple):
    by: Facet
    where: Filter
    target: Filter
    unit: RiskUnit
    smoothing: float
    tie_salt: str | None  # As in `db.reports.groups.GroupsQuery`.

    @property
    def positives(self) -> Filter:
        return Filter(self.where.span & self.target.span, self.where.tests + self.target.tests)


class RiskEntry(NamedTuple):
    key: str | None
    units: int
    positive_count: int
    risk: float | None
    smoothed_risk: float | None
    dimension: Dimension


class RiskScore(NamedTuple):
    key: str
    score: float
    unit: RiskUnit


class RiskTable(NamedTuple):
    question: RiskQuestion
    base_rate: float | None
    entries: list[RiskEntry]
