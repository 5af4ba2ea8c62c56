"""Finishes a filter: narrows it to the caller's scope, checks its lists, and looks up category names."""

from swipewatch.db.connection.database import Database
from swipewatch.db.tables import lists
from swipewatch.db.tables.enrichment import category_keys
from swipewatch.detect.language.categories import category_tests
from swipewatch.detect.language.references import references, require_risk_tables
from swipewatch.domain.conditions import lists_in, rewritten, risks_in
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Facet, Filter, Holds, In, InCategories, Test
from swipewatch.domain.problems import Refusal, Unavailable
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.runtime import Runtime


async def resolved(context: Context, filter: Filter) -> Filter:
    """The filter as the database takes it.

    Every read of transactions for a caller goes through here, once.
    """
    filter = await _looked_up(context.runtime, filter)
    if context.scope is None:
        return filter
    try:
        scope = await _looked_up(context.runtime, context.scope)
    except Unavailable:
        raise
    except Refusal:
        # The reason would name the list, which a scoped caller may not know of.
        raise Refusal(
            "The token's scope names a list or a risk table that no longer exists.", code="FORBIDDEN"
        ) from None
    return filter.within(scope)


async def _looked_up(runtime: Runtime, filter: Filter) -> Filter:
    """A misspelt list is refused here. The SQL would refuse it too, but only once it had a row to test."""
    changes: dict[Test, Test] = {}
    for test in filter.walk():
        if isinstance(test, InCategories) or (
            isinstance(test, Holds)
            and any(find(test.condition) for find in (lists_in, risks_in, category_tests))
        ):
            changes[test] = await runtime.batch_loader.load(_resolve, test, None)
    return filter.rewritten(changes) if changes else filter


async def _resolve(db: Database, test: InCategories | Holds, _: list[None]) -> list[Test]:
    async with db.connection() as connection:
        if isinstance(test, InCategories):
            keys = dict.fromkeys([*test.names, *await category_keys(connection, test.names)])
            return [In(Facet(Dimension.CATEGORY), tuple(keys))]
        await lists.require(connection, [each.name for each in lists_in(test.condition)])
        await require_risk_tables(connection, test.condition)
        return [Holds(rewritten(test.condition, await references(connection, [test.condition])))]
