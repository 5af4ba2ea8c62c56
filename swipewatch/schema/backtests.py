"""What a condition would have hit."""

from datetime import datetime

import strawberry

from swipewatch.domain import rules as domain
from swipewatch.domain import transaction as stored
from swipewatch.resolvers import rules
from swipewatch.resolvers.paging import read_serial
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.filters import TransactionFilter, read_filter
from swipewatch.schema.lookahead import lookahead
from swipewatch.schema.rules import Caveat, TrackRecord
from swipewatch.schema.scalars import Count
from swipewatch.schema.transactions import Transaction, columns_for

Tested = strawberry.Parent[domain.Backtest]

_columns = lookahead(columns_for)
_wants_amounts = lookahead(
    lambda selected: bool({"amounts", "billing", "unconverted_count"} & selected.names)
)


@strawberry.type
class BacktestDay:
    start: datetime
    transaction_count: Count
    hit_count: Count
    caught_count: Count
    fraud_count: Count


@strawberry.type
class Backtest(TrackRecord):
    transaction_count: Count = described("Those that were judged.")
    skipped_count: Count = described("Left out of every figure, since the model has learned from them.")
    caveats: list[Caveat] = described("Show these beside the figures.")
    days: list[BacktestDay] = described("Each UTC day that has a transaction, oldest first.")

    @serves(list[Transaction], "Oldest first.")
    @staticmethod
    async def hits(backtest: Tested, info: Info, first: int = 50) -> list[stored.Transaction]:
        return await rules.samples(info.context, backtest.first_hits, first, _columns(info))

    @serves(list[Transaction], "The fraud that it did not hit, oldest first.")
    @staticmethod
    async def missed(backtest: Tested, info: Info, first: int = 50) -> list[stored.Transaction]:
        return await rules.samples(info.context, backtest.first_missed, first, _columns(info))


@strawberry.type
class Query:
    @serves(
        Backtest | None,
        "What a rule with this condition would have hit. `where` picks the transactions judged; their "
        "windows see all history. `score` is by `model`, or else by the active model.",
    )
    async def backtest(
        self,
        info: Info,
        condition: str,
        where: TransactionFilter | None = None,
        model: strawberry.ID | None = None,
    ) -> domain.Backtest:
        filter = await read_filter(where, info.context)
        scorer = None if model is None else read_serial(model)
        return await rules.backtest(info.context, condition, filter, scorer, amounts=_wants_amounts(info))
