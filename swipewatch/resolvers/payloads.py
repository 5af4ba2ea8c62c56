"""A mutation tells of the user's mistakes in its payload's `errors`, and of our own trouble as a GraphQL
error.
"""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from swipewatch.domain.problems import Refusal, Unavailable

P = ParamSpec("P")
Payload = TypeVar("Payload")


def refusals_in(
    payload: Callable[..., Payload],
) -> Callable[[Callable[P, Awaitable[Payload]]], Callable[P, Awaitable[Payload]]]:
    """Turns a resolver's refusal into a payload that holds nothing but that error."""

    def decorate(resolve: Callable[P, Awaitable[Payload]]) -> Callable[P, Awaitable[Payload]]:
        @wraps(resolve)
        async def answer(*arguments: P.args, **named: P.kwargs) -> Payload:
            try:
                return await resolve(*arguments, **named)
            except Unavailable:
                raise
            except Refusal as refusal:
                return payload(errors=[refusal.problem])

        return answer

    return decorate
