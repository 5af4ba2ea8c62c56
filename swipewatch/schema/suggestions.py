"""Rules that are learned from the labels."""

from datetime import datetime

import strawberry

from swipewatch.domain import suggestions as domain
from swipewatch.resolvers import suggestions
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.filters import TransactionFilter, read_filter
from swipewatch.schema.rules import TrackRecord
from swipewatch.schema.scalars import Count


@strawberry.type(
    description="Its three records are of later days than it was learned from, and are scored by the label "
    "FRAUD whatever the target is."
)
class Suggestion:
    condition: str = described("In the rule language, as `saveRule` and `backtest` take it.")
    learned_from: datetime = described("It was learned from the transactions in [learnedFrom, testedFrom).")
    tested_from: datetime
    tested_to: datetime = described("Equal to `testedFrom` if nothing came after the target.")
    target_count: Count = described("How many transactions it was meant to hit, where it was learned.")
    target_hit_count: Count = described("How many of those it hits.")
    alone: TrackRecord = described("All its hits.")
    added: TrackRecord = described("Its hits that no live rule decides, and no earlier suggestion has.")
    together: TrackRecord = described("What the live rules, the earlier suggestions and it would flag.")


@strawberry.type
class Query:
    @serves(
        list[Suggestion],
        "Short conditions that catch the fraud which the live rules miss or, given `target` or `case`, "
        "transactions like those. Each adds the most to those before it, and there are fewer than `first` if "
        "no more would help. Nothing outside `where` is learned from. `features` adds numbers or conditions "
        "that they may use. It takes some seconds on a large store.",
    )
    async def suggest_rules(
        self,
        info: Info,
        where: TransactionFilter | None = None,
        first: int = 5,
        target: TransactionFilter | None = None,
        case: strawberry.ID | None = None,
        features: list[str] | None = None,
    ) -> list[domain.Suggestion]:
        filter = await read_filter(where, info.context)
        wanted = None if target is None else await read_filter(target, info.context)
        return await suggestions.suggestions(info.context, filter, wanted, case, features or [], first)
