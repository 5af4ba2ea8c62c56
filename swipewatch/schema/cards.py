"""Cards, and BINs. A BIN's value is its prefix."""

from operator import attrgetter

import strawberry

from swipewatch.domain.cards import card_ids
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.links import Holder
from swipewatch.resolvers import entities
from swipewatch.schema.activity_field import activity_of, own_key
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.filters import read_key
from swipewatch.schema.link_fields import linked_to, ring_around
from swipewatch.schema.lookahead import Selected, lookahead


@strawberry.type(description="The leading digits of a card number, which name its issuer.")
class Bin:
    prefix = own_key(str)
    activity = activity_of(Dimension.BIN)


@strawberry.type
class Card:
    id: strawberry.ID = described("A token as it was sent; for a card number, an opaque keyed hash.")
    display: str = described("123412******1234, or the token.")
    bin: Bin | None
    network: str | None
    activity = activity_of(Dimension.CARD, attrgetter("id"))
    linked = linked_to(lambda card: Holder(card=card.id))
    ring = ring_around(lambda card: Holder(card=card.id))


@lookahead
def _wants_issuer(selected: Selected) -> bool:
    return not selected.names.isdisjoint({"bin", "network"})


async def find_card(info: Info, id: str) -> entities.Card | None:
    return await entities.card(info.context, id, current=_wants_issuer(info))


async def card_with_id(info: Info, id: str) -> entities.Card:
    """Retention may have dropped every transaction that could say more of it."""
    return await find_card(info, id) or entities.Card(id, id, None, None)


@strawberry.type
class Query:
    @serves(Card | None, "By card number, token or `Card.id`.")
    async def card(self, info: Info, id: strawberry.ID) -> entities.Card | None:
        for each in card_ids(id, info.context.runtime.secret):
            if found := await find_card(info, each):
                return found
        return None

    @serves(Bin | None, "One to eight digits. Null if no card begins with them.")
    async def bin(self, info: Info, prefix: str) -> str | None:
        return await entities.existing(
            info.context, Dimension.BIN, read_key(info.context, Dimension.BIN, prefix)
        )
