"""The cards that share an account, a device, an IP address or an email, and the ring that they form."""

from enum import StrEnum
from typing import NamedTuple

from swipewatch.domain.filter import Filter

MOST_HOPS = 3
USUAL_MAX_HOLDERS, HIGHEST_MAX_HOLDERS = 50, 1_000


class Link(StrEnum):
    """In lower case, each is a field of a transaction."""

    ACCOUNT = "ACCOUNT"
    DEVICE = "DEVICE"
    IP = "IP"
    EMAIL = "EMAIL"


class Holder(NamedTuple):
    """A card, or else an account. In a ring, an account stands for its transactions that have no card."""

    card: str | None = None
    account: str | None = None


class RingQuestion(NamedTuple):
    start: Holder  # An account here stands for all its cards as well.
    via: tuple[Link, ...]
    hops: int
    where: Filter  # Only these transactions link anyone.
    max_holders: int  # A value with more holders, among all transactions, links none of them.
    first: int  # How many members to find, apart from those that the search starts from.
    cards_only: bool  # Accounts are followed, but are not among the members.
    tie_salt: str | None  # If set, ties are ordered by a hash with this salt: see `Context.order_salt`.


class SharedValue(NamedTuple):
    via: Link
    value: str
    hops: int  # One more than those of the nearest member that has it.
    holder_count: int


class RingMember(NamedTuple):
    holder: Holder
    hops: int
    fraud_count: int
    shared: list[SharedValue]


class Ring(NamedTuple):
    members: list[RingMember]
    passed_over: list[SharedValue]
    truncated: bool
