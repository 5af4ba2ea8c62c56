"""Risk tables."""

from typing import Any

import strawberry

from swipewatch.domain import risk as domain
from swipewatch.domain.calendar import zone_named
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.ordering import Direction
from swipewatch.domain.risk import RiskUnit
from swipewatch.resolvers import entities, risk
from swipewatch.resolvers.activity import facets
from swipewatch.resolvers.paging import page_size
from swipewatch.schema.accounts import Account
from swipewatch.schema.cards import Card, find_card
from swipewatch.schema.categories import Category
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.filters import TransactionFilter, read_filter
from swipewatch.schema.scalars import Count

strawberry.enum(
    RiskUnit,
    description="With CARD or ACCOUNT, each counts once for each value that it has, and is positive if any "
    "of its selected transactions is. Transactions with no card, or no account, are left out.",
)


def _key_if(of: domain.RiskEntry | domain.RiskScore, dimension: Dimension) -> str | None:
    kind: str = of.unit if isinstance(of, domain.RiskScore) else of.dimension
    return of.key if kind == dimension else None


def _link(graphql_type: object, dimension: Dimension) -> Any:
    def resolve(of: strawberry.Parent[Any]) -> str | None:
        return _key_if(of, dimension)

    return serves(graphql_type, f"Set where the key is of the kind {dimension}.")(resolve)


def _card_link() -> Any:
    async def resolve(of: strawberry.Parent[Any], info: Info) -> entities.Card | None:
        id = _key_if(of, Dimension.CARD)
        return None if id is None else await find_card(info, id)

    return serves(Card | None, "Set where the key is of the kind CARD.")(resolve)


@strawberry.type
class RiskEntry:
    key: str | None = described("Null stands for a missing value.")
    card = _card_link()
    account = _link(Account | None, Dimension.ACCOUNT)
    category = _link(Category | None, Dimension.CATEGORY)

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
    card = _card_link()
    account = _link(Account | None, Dimension.ACCOUNT)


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
        smoothing: float = domain.SMOOTHING,
        attribute: str | None = None,
        time_zone: str = "UTC",
    ) -> domain.RiskTable:
        question = await read_question(info, by, where, target, unit, smoothing, attribute, time_zone)
        return await risk.table(info.context, question)


async def read_question(
    info: Info,
    by: Dimension,
    where: TransactionFilter | None,
    target: TransactionFilter | None,
    unit: RiskUnit,
    smoothing: float,
    attribute: str | None,
    time_zone: str = "UTC",
) -> domain.RiskQuestion:
    (facet,) = facets([by], attribute, zone_named(time_zone))
    positive = risk.LABELLED_FRAUD if target is None else await read_filter(target, info.context)
    chosen, salt = await read_filter(where, info.context), info.context.order_salt
    return domain.RiskQuestion(facet, chosen, positive, unit, risk.read_smoothing(smoothing), salt)
