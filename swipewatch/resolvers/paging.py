"""A page of any list, and its cursors."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Meta

from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import to_instant

MAX_PAGE = 10_000

Node = TypeVar("Node")
Position = TypeVar("Position")

# The parts of a cursor, limited to what PostgreSQL takes.
Text = Annotated[str, Meta(pattern=r"^[^\x00]*$")]
Whole = Annotated[int, Meta(ge=0, le=2**62)]
Time = Annotated[datetime, Meta(tz=True)]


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
        """`found` is fetched with one extra node, which tells whether there is a next page."""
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


def read_cursor(cursor: str, shape: type[Position]) -> Position:
    try:
        return msgspec.json.decode(urlsafe_b64decode(cursor), type=shape)
    except ValueError as error:
        raise bad_cursor() from error


def cursor_time(time: datetime) -> datetime:
    try:
        return to_instant(time)
    except Refusal:
        raise bad_cursor() from None


def bad_cursor() -> Refusal:
    return Refusal("`after` is not a cursor of this list in this order", field="after")


def read_serial(id: str) -> int:
    """Parses the numeric id of an import or a model. Other text gives 0, which matches nothing."""
    return int(id) if id.isascii() and id.isdecimal() and len(id) < 10 else 0


def read_seq(text: str) -> int | None:
    """A number that fits PostgreSQL's bigint, as the ids of alerts and cases do."""
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else None


def id_after(cursor: str | None) -> str | None:
    return None if cursor is None else read_cursor(cursor, tuple[Text])[0]


def number_after(cursor: str | None) -> int | None:
    return None if cursor is None else read_cursor(cursor, tuple[Whole])[0]
