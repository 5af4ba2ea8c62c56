"""Risk tables."""

from swipewatch.db.reports.risk import fetch_scores, fetch_table
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Filter, having
from swipewatch.domain.ordering import Direction
from swipewatch.domain.problems import Refusal
from swipewatch.domain.risk import RiskQuestion, RiskScore, RiskTable
from swipewatch.domain.transaction import Label
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import MAX_PAGE, page_size

LABELLED_FRAUD = Filter(tests=(having(Dimension.LABEL, Label.FRAUD),))

_SMOOTHING = (1e-9, 1e12)


async def table(context: Context, question: RiskQuestion) -> RiskTable:
    if question.smoothing and not _SMOOTHING[0] <= question.smoothing <= _SMOOTHING[1]:
        raise Refusal("`smoothing` must be 0, or from {:g} to {:g}".format(*_SMOOTHING), field="smoothing")
    context.footprint.spans |= {question.where.reach(), question.positives.reach()}
    return await fetch_table(context.runtime.db, question, MAX_PAGE)


async def scores(context: Context, of: RiskTable, direction: Direction, first: int) -> list[RiskScore]:
    return await fetch_scores(context.runtime.db, of.question, direction, page_size(first))
