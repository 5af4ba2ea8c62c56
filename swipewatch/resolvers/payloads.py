"""Reports mistakes in a mutation's arguments in its payload's `errors`."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from swipewatch.domain.problems import Refusal

P = ParamSpec("P")
Payload = TypeVar("Payload")

_OF_THE_REQUEST = ("UNAVAILABLE", "FORBIDDEN")  # No change to the arguments would help.


def refusals_in(
    payload: Callable[..., Payload],
) -> Callable[[Callable[P, Awaitable[Payload]]], Callable[P, Awaitable[Payload]]]:
    """Turns a resolver's refusal into a payload that holds nothing but that error."""

    def decorate(resolve: Callable[P, Awaitable[Payload]]) -> Callable[P, Awaitable[Payload]]:
        @wraps(resolve)
        async def answer(*arguments: P.args, **named: P.kwargs) -> Payload:
            try:
                return await resolve(*arguments, **named)
            except Refusal as refusal:
                if refusal.problem.field is None and refusal.problem.code in _OF_THE_REQUEST:
                    raise
                return payload(errors=[refusal.problem])

        return answer

    return decorate
