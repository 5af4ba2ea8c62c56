"""What a subscription asks to follow. The server does the following, once for all who ask the same."""

from typing import NamedTuple

from swipewatch.db.lists import require
from swipewatch.domain.conditions import lists_in
from swipewatch.domain.filter import Filter, Holds
from swipewatch.resolvers.context import Context


class AlertStream(NamedTuple):
    filter: Filter
    after: str | None


async def alert_stream(context: Context, filter: Filter, after: str | None) -> AlertStream:
    """A misspelt list is refused now. Left to the SQL, it would end the stream at its first alert."""
    conditions = (test.condition for test in filter.walk() if isinstance(test, Holds))
    if names := [test.name for condition in conditions for test in lists_in(condition)]:
        await require(context.runtime.db, names)
    return AlertStream(filter, after)
