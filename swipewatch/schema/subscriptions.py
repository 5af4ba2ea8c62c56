"""Subscriptions. A resolver here only says what to follow: `server.subscriptions` does the following."""

import strawberry

from swipewatch.resolvers import activity as answer
from swipewatch.resolvers.alerts import follow
from swipewatch.resolvers.subscriptions import EventSource
from swipewatch.schema.activity import Activity
from swipewatch.schema.activity_field import read_activity
from swipewatch.schema.alerts import Alert
from swipewatch.schema.fields import Info, serves
from swipewatch.schema.filters import TransactionFilter, read_filter


@strawberry.type
class Subscription:
    @serves(
        Alert,
        "Each alert once. With `after` (an `Alert.cursor`), first all that came after it; without, from now.",
    )
    async def alerts(
        self, info: Info, where: TransactionFilter | None = None, after: str | None = None
    ) -> EventSource:
        return follow(await read_filter(where, info.context), after)

    @serves(Activity, "The current answer, then a new one whenever it changes, at most once a second.")
    def activity(
        self, info: Info, where: TransactionFilter | None = None, time_zone: str = "UTC"
    ) -> answer.Activity:
        return read_activity(info.context, where, time_zone)
