"""The `activity` field, as the root and every card, account, merchant and BIN has it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import strawberry

from swipewatch.domain.calendar import zone_named
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Test, having
from swipewatch.resolvers import activity
from swipewatch.resolvers.context import Context
from swipewatch.schema.fields import Info
from swipewatch.schema.filters import TransactionFilter

if TYPE_CHECKING:
    from swipewatch.schema.activity import Activity

LazyActivity = Annotated["Activity", strawberry.lazy("swipewatch.schema.activity")]

_EVERYTHING = TransactionFilter()


def read_activity(
    context: Context, where: TransactionFilter | None, time_zone: str, *tests: Test
) -> activity.Activity:
    where = where or _EVERYTHING
    closed = where.last is not None
    return activity.Activity(
        where.read(context).narrowed(*tests),
        zone_named(time_zone),
        open_start=not closed and where.from_ is None,
        open_end=not closed and where.to is None,
    )


def activity_of(dimension: Dimension, key_of: Callable[[Any], str] = str) -> Any:
    def resolve(
        parent: strawberry.Parent[Any],
        info: Info,
        where: TransactionFilter | None = None,
        time_zone: str = "UTC",
    ) -> activity.Activity:
        return read_activity(info.context, where, time_zone, having(dimension, key_of(parent)))

    return strawberry.field(resolve, graphql_type=LazyActivity, description="Its transactions.")


def own_key(graphql_type: object) -> Any:
    """The id or name of a type whose value is that very string."""

    def resolve(key: strawberry.Parent[str]) -> str:
        return key

    return strawberry.field(resolve, graphql_type=graphql_type)
