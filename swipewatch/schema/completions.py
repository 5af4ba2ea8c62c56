"""Completions for the values of a filter."""

import strawberry

from swipewatch.domain.dimensions import Dimension
from swipewatch.resolvers import completions as answer
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.filters import TransactionFilter


@strawberry.type
class Completion:
    key: str = described("As it is stored, and as a filter takes it.")
    name: str | None = described("An account's or a category's.")


@strawberry.type
class Query:
    @serves(
        list[Completion],
        "The values of `of` that have each word of `text`, or beginnings of words: the commonest first, "
        f"among the transactions that match `where`. `of` is one of {', '.join(answer.COMPLETED)}. "
        "An account is found by its name or by the beginning of its id, whatever `where` is.",
    )
    async def completions(
        self, info: Info, of: Dimension, text: str, where: TransactionFilter | None = None, first: int = 10
    ) -> list[answer.Completion]:
        filter = (where or TransactionFilter()).read(info.context)
        return await answer.complete(info.context, of, text, filter, first)
