"""Risk tables that are saved for rules to read."""

from datetime import datetime

import strawberry

from swipewatch.domain import risk as domain
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.risk import RiskUnit
from swipewatch.resolvers import risk
from swipewatch.schema.fields import Info, Problem, described, serves
from swipewatch.schema.filters import TransactionFilter
from swipewatch.schema.model_reports import KeyRisk
from swipewatch.schema.risk import read_question
from swipewatch.schema.scalars import Count


@strawberry.type(description="A rule reads it as `risk.NAME`, which is 1 for a value that it doesn't have.")
class SavedRiskTable:
    name: str
    by: Dimension
    attribute: str | None
    unit: RiskUnit
    base_rate: float
    size: Count
    learned_until: datetime = described("A backtest of earlier transactions has hindsight.")
    saved_at: datetime
    saved_by: str

    @serves(list[KeyRisk], "The riskiest first.")
    @staticmethod
    async def entries(
        table: strawberry.Parent[domain.SavedRiskTable], info: Info, first: int = 100
    ) -> list[domain.KeyRisk]:
        return await risk.saved_entries(info.context, table, first)


@strawberry.type
class RiskTablePayload:
    table: SavedRiskTable | None
    errors: list[Problem]


@strawberry.type
class Query:
    @serves(list[SavedRiskTable], "In order of name.")
    async def saved_risk_tables(self, info: Info) -> list[domain.SavedRiskTable]:
        return await risk.saved_tables(info.context)


@strawberry.type
class Mutation:
    @serves(
        RiskTablePayload,
        "Keeps what `riskTable` gives now for these arguments, in place of any table of this name. Rules "
        "read it from the next transaction on. It can't be by anything that may identify a person.",
    )
    async def save_risk_table(
        self,
        info: Info,
        name: str,
        by: Dimension,
        where: TransactionFilter | None = None,
        target: TransactionFilter | None = None,
        unit: RiskUnit = RiskUnit.TRANSACTION,
        smoothing: float = domain.SMOOTHING,
        attribute: str | None = None,
    ) -> risk.RiskTablePayload:
        question = read_question(info, by, where, target, unit, smoothing, attribute)
        return await risk.save(info.context, name, question)

    @serves(RiskTablePayload, "Refused while a rule reads it.")
    async def delete_risk_table(self, info: Info, name: str) -> risk.RiskTablePayload:
        return await risk.delete(info.context, name)
