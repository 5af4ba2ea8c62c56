"""A page of any list, and its cursors."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import msgspec

from swipewatch.domain.problems import Refusal

MAX_PAGE = 10_000

Node = TypeVar("Node")
Place = TypeVar("Place")


class Edge(NamedTuple, Generic[Node]):
    node: Node
    cursor: str


@dataclass(slots=True)
class Page(Generic[Node]):
    """Serves as a connection and as its `pageInfo`. A cursor is made only if it is selected."""

    nodes: Sequence[Node]
    has_next_page: bool
    has_previous_page: bool
    place_of: Callable[[Node], object]  # What a node's cursor holds: `read_cursor` gives it back.

    @classmethod
    def of(
        cls, found: Sequence[Node], first: int, after: str | None, place_of: Callable[[Node], object]
    ) -> "Page[Node]":
        """`found` is fetched with one node to spare, which tells whether more follow."""
        return cls(found[:first], len(found) > first, after is not None, place_of)

    @property
    def page_info(self) -> "Page[Node]":
        return self

    @property
    def edges(self) -> list[Edge[Node]]:
        return [Edge(node, write_cursor(self.place_of(node))) for node in self.nodes]

    @property
    def start_cursor(self) -> str | None:
        return write_cursor(self.place_of(self.nodes[0])) if self.nodes else None

    @property
    def end_cursor(self) -> str | None:
        return write_cursor(self.place_of(self.nodes[-1])) if self.nodes else None


def page_size(first: int) -> int:
    if not 0 <= first <= MAX_PAGE:
        raise Refusal(f"`first` must be from 0 to the limit of {MAX_PAGE:,}", code="LIMIT", field="first")
    return first


def write_cursor(place: object) -> str:
    return urlsafe_b64encode(msgspec.json.encode(place)).decode()


def read_cursor(cursor: str, shape: type[Place]) -> Place:
    try:
        return msgspec.json.decode(urlsafe_b64decode(cursor), type=shape)
    except ValueError as error:
        raise bad_cursor() from error


def bad_cursor() -> Refusal:
    return Refusal("`after` is not a cursor of this list in this order", field="after")
