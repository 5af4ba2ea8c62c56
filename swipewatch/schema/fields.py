"""What every module of the schema needs to declare a field."""

from collections.abc import Callable
from typing import Any

import strawberry

from swipewatch.resolvers.context import Context

Info = strawberry.Info[Context, None]


def serves(graphql_type: object, description: str | None = None) -> Callable[[Callable[..., Any]], Any]:
    """Decorates a resolver that returns a domain value, naming the type that the API shows it as."""
    return strawberry.field(graphql_type=graphql_type, description=description)  # type: ignore[no-any-return]


def described(description: str) -> Any:
    """An output field with a description."""
    return strawberry.field(description=description)


def optional(description: str | None = None, *, name: str | None = None) -> Any:
    """An input field that may be left out."""
    return strawberry.field(default=None, description=description, name=name)


@strawberry.type(description="Why an input was not accepted.")
class Problem:
    field: str | None
    code: str
    message: str
