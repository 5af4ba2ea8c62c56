"""Relay connections. `Connection[Rule]` is `RuleConnection`, served by a `resolvers.paging.Page`."""

from typing import Generic, TypeVar

import strawberry

from swipewatch.schema.fields import described

Node = TypeVar("Node")


@strawberry.type
class PageInfo:
    has_next_page: bool
    has_previous_page: bool
    start_cursor: str | None
    end_cursor: str | None = described("Pass it as `after` for the next page.")


@strawberry.type
class Edge(Generic[Node]):
    node: Node
    cursor: str


@strawberry.type
class Connection(Generic[Node]):
    nodes: list[Node]
    edges: list[Edge[Node]]
    page_info: PageInfo
