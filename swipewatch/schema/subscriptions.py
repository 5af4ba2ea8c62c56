"""Subscriptions. A resolver here only says what to follow: `server.subscriptions` does the following."""

import strawberry

from swipewatch.resolvers import activity
from swipewatch.schema.activity import Activity
from swipewatch.schema.fields import Info
from swipewatch.schema.filters import TransactionFilter
from swipewatch.schema.scopes import read_activity


@strawberry.type
class Subscription:
    @strawberry.subscription(
        graphql_type=Activity,
        description="The current answer, then a new one whenever it changes, at most once a second.",
    )
    def activity(
        self, info: Info, where: TransactionFilter | None = None, time_zone: str = "UTC"
    ) -> activity.Activity:
        return read_activity(info.context, where, time_zone)
