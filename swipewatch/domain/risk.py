"""Risk tables: how much likelier each value of a dimension makes a target."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from swipewatch.domain.conditions import Attribute, Expression, Field, Kind
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Facet, Filter

SMOOTHING = 50
BASE_RISK = 1.0  # Also the risk of a value that a table doesn't have.
# The dimensions that a saved table can be by, besides ATTRIBUTE. No value of these is a person's own.
SAVED_BY = {
    dimension: Field(dimension.lower())
    for dimension in map(
        Dimension,
        ["MERCHANT", "BIN", "BIN8", "NETWORK", "CATEGORY", "TYPE", "LOCATION", "COUNTRY", "CURRENCY"],
    )
}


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


class SavedRiskTable(Struct, frozen=True):
    name: str
    by: Dimension
    attribute: str | None
    unit: RiskUnit
    base_rate: float
    size: int
    learned_until: datetime  # It has seen no transaction that occurred after this.
    saved_at: datetime
    saved_by: str

    @property
    def key(self) -> Expression:
        """What a transaction is looked up by."""
        return Attribute(tuple(self.attribute.split(".")), Kind.TEXT) if self.attribute else SAVED_BY[self.by]


class KeyRisk(NamedTuple):
    key: str | None  # None for a missing value.
    risk: float


def kept_risk(risk: float) -> float:
    """Six digits, which Python and PostgreSQL read as the same decimal number."""
    return float(f"{risk:.6g}")
