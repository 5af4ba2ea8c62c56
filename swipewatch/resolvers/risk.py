"""Risk tables."""

from collections.abc import Awaitable, Sequence
from typing import NamedTuple

from swipewatch.db.reports.risk import fetch_scores, fetch_table
from swipewatch.db.tables import risk_tables as stored
from swipewatch.detect.risk_tables import delete_risk_table, save_risk_table
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Filter, having
from swipewatch.domain.ordering import Direction
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.domain.risk import KeyRisk, RiskQuestion, RiskScore, RiskTable, SavedRiskTable
from swipewatch.domain.transaction import Label
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import MAX_PAGE, page_size
from swipewatch.resolvers.payloads import refusals_in

LABELLED_FRAUD = Filter(tests=(having(Dimension.LABEL, Label.FRAUD),))

_SMOOTHING = (1e-9, 1e12)


class RiskTablePayload(NamedTuple):
    table: SavedRiskTable | None = None
    errors: Sequence[Problem] = ()


def read_smoothing(smoothing: float) -> float:
    if smoothing and not _SMOOTHING[0] <= smoothing <= _SMOOTHING[1]:
        raise Refusal("`smoothing` must be 0, or from {:g} to {:g}".format(*_SMOOTHING), field="smoothing")
    return smoothing


async def table(context: Context, question: RiskQuestion) -> RiskTable:
    context.footprint.spans |= {question.where.reach(), question.positives.reach()}
    return await fetch_table(context.runtime.db, question, MAX_PAGE)


async def scores(context: Context, of: RiskTable, direction: Direction, first: int) -> list[RiskScore]:
    return await fetch_scores(context.runtime.db, of.question, direction, page_size(first))


async def saved_tables(context: Context) -> list[SavedRiskTable]:
    async with context.runtime.db.connection() as connection:
        return list((await stored.all_tables(connection)).values())


async def saved_entries(context: Context, of: SavedRiskTable, first: int) -> list[KeyRisk]:
    async with context.runtime.db.connection() as connection:
        return await stored.entries(connection, of.name, page_size(first))


@refusals_in(RiskTablePayload)
async def save(context: Context, name: str, question: Awaitable[RiskQuestion]) -> RiskTablePayload:
    db, secret = context.runtime.db, context.runtime.secret
    return RiskTablePayload(await save_risk_table(db, secret, context.caller.name, name, await question))


@refusals_in(RiskTablePayload)
async def delete(context: Context, name: str) -> RiskTablePayload:
    await delete_risk_table(context.runtime.db, context.runtime.secret, context.caller.name, name)
    return RiskTablePayload()
