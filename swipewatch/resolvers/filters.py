"""The check of a filter that takes the database."""

from swipewatch.db import lists
from swipewatch.db.database import Database
from swipewatch.domain.filter import Filter
from swipewatch.resolvers.context import Context


async def require_lists(context: Context, filter: Filter) -> None:
    """Refuses a misspelt list. The SQL does so too, but only once it has a row to test."""
    if names := filter.list_names():
        await context.runtime.batcher.load(_require, names, None)


async def _require(db: Database, names: tuple[str, ...], keys: list[None]) -> list[None]:
    await lists.require(db, names)
    return keys
