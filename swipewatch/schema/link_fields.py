"""The fields `linked` and `ring`, as every card and account has them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import strawberry

from swipewatch.domain import links as domain
from swipewatch.domain.links import USUAL_MAX_HOLDERS, Holder, Link, RingQuestion
from swipewatch.resolvers import links
from swipewatch.schema.fields import Info
from swipewatch.schema.filters import TransactionFilter, read_filter

if TYPE_CHECKING:
    from swipewatch.schema.links import LinkedCard, Ring

strawberry.enum(Link, description="What two cards may have in common. An email matches in any letter case.")

_Via = Annotated[list[Link] | None, strawberry.argument(description="Default: all.")]
_Hops = Annotated[int, strawberry.argument(description="From 1 to 3.")]
_Where = Annotated[TransactionFilter | None, strawberry.argument(description="Only these make links.")]
_MaxHolders = Annotated[
    int,
    strawberry.argument(description="A value that more cards have used, in or outside `where`, links none."),
]


def _resolver(start_of: Callable[[Any], Holder], *, cards_only: bool) -> Callable[..., Any]:
    async def resolve(
        parent: strawberry.Parent[Any],
        info: Info,
        via: _Via = None,
        hops: _Hops = 2,
        where: _Where = None,
        first: int = 100,
        max_holders: _MaxHolders = USUAL_MAX_HOLDERS,
    ) -> domain.Ring | list[domain.RingMember]:
        context, followed = info.context, tuple(link for link in Link if via is None or link in via)
        filter = await read_filter(where, context)
        question = RingQuestion(
            start_of(parent), followed, hops, filter, max_holders, first, cards_only, context.order_salt
        )
        ring = await links.ring(context, question)
        return [member for member in ring.members if member.hops] if cards_only else ring

    return resolve


def linked_to(start_of: Callable[[Any], Holder]) -> Any:
    return strawberry.field(
        _resolver(start_of, cards_only=True),
        graphql_type=list[Annotated["LinkedCard", strawberry.lazy("swipewatch.schema.links")]],
        description="Nearest first. A value that very many cards share, such as a carrier's address, links "
        "none of them.",
    )


def ring_around(start_of: Callable[[Any], Holder]) -> Any:
    return strawberry.field(
        _resolver(start_of, cards_only=False),
        graphql_type=Annotated["Ring", strawberry.lazy("swipewatch.schema.links")],
        description="What `linked` finds, with all that it takes to draw it.",
    )
