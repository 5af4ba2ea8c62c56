"""Risk tables."""

import strawberry

from swipewatch.domain import risk as domain
from swipewatch.domain.calendar import zone_named
from swipewatch.domain.filter import Dimension
from swipewatch.domain.ordering import Direction
from swipewatch.domain.risk import RiskUnit
from swipewatch.resolvers import risk
from swipewatch.resolvers.activity import facets
from swipewatch.resolvers.paging import page_size
from swipewatch.resolvers.pseudonyms import order_salt
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.filters import TransactionFilter, read_filter
from swipewatch.schema.scalars import Count

strawberry.enum(
    RiskUnit,
    description="With CARD or ACCOUNT, each counts once for each value that it has, and is positive if any "
    "of its selected transactions is. Transactions with no card, or no account, are left out.",
)


@strawberry.type
class RiskEntry:
    key: str | None = described("Null stands for a missing value.")

    @serves(Count, "The units that have this value.")
    @staticmethod
    def count(entry: strawberry.Parent[domain.RiskEntry]) -> int:
        return entry.units

    positive_count: Count
    risk: float | None = described(
        "(positiveCount / count) / baseRate. Null when there are no positives at all."
    )
    smoothed_risk: float | None = described(
        "(positiveCount + smoothing * baseRate) / (count + smoothing) / baseRate"
    )


@strawberry.type
class RiskScore:
    key: strawberry.ID = described("The id of the transaction, card or account.")
    score: float


@strawberry.type
class RiskTable:
    base_rate: float | None = described("Positive units / all units. Null when there are no units.")

    @serves(list[RiskEntry], "Highest smoothed risk first. Ties go by key.")
    @staticmethod
    def entries(table: strawberry.Parent[domain.RiskTable], first: int = 100) -> list[domain.RiskEntry]:
        return table.entries[: page_size(first)]

    @serves(
        list[RiskScore],
        "Units ranked by the sum of ln(smoothedRisk) over their distinct values. Empty when there are no "
        "positives. A risk of 0, which needs `smoothing: 0`, counts as 1e-300.",
    )
    @staticmethod
    async def scores(
        table: strawberry.Parent[domain.RiskTable],
        info: Info,
        direction: Direction = Direction.DESC,
        first: int = 10,
    ) -> list[domain.RiskScore]:
        return await risk.scores(info.context, table, direction, first)


@strawberry.type
class Query:
    @serves(
        RiskTable | None,
        "How much likelier each value of `by` makes `target` (default: labelled FRAUD). `smoothing` is how "
        "many average units are added to each value, so that a rare one can't top the table by luck.",
    )
    async def risk_table(
        self,
        info: Info,
        by: Dimension,
        where: TransactionFilter | None = None,
        target: TransactionFilter | None = None,
        unit: RiskUnit = RiskUnit.TRANSACTION,
        smoothing: float = 50,
        attribute: str | None = None,
        time_zone: str = "UTC",
    ) -> domain.RiskTable:
        (facet,) = facets([by], attribute, zone_named(time_zone))
        positive = risk.LABELLED_FRAUD if target is None else target.read(info.context)
        chosen, salt = read_filter(where, info.context), order_salt(info.context)
        question = domain.RiskQuestion(facet, chosen, positive, unit, smoothing, salt)
        return await risk.table(info.context, question)
