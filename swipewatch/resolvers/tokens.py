"""Minting a token."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from swipewatch.access import tokens
from swipewatch.access.scopes import make_scope
from swipewatch.domain.caller import Role
from swipewatch.domain.filter import Filter
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.domain.scope import Reveal
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.filters import resolved
from swipewatch.resolvers.payloads import refusals_in


class TokenPayload(NamedTuple):
    token: str | None = None
    expires_at: datetime | None = None
    errors: Sequence[Problem] = ()


class Where(NamedTuple):
    filter: Filter
    json: dict[str, Any]


@refusals_in(TokenPayload)
async def create_token(
    context: Context,
    role: Role,
    lifetime: timedelta | None,
    name: str | None,
    read_where: Callable[[], Where | None],
    reveal: list[Reveal] | None,
) -> TokenPayload:
    """The filter is read here, so that a mistake in it is among the payload's errors."""
    minter = tokens.require_minter(context.caller, role)
    if (where := read_where()) is None:
        raise Refusal(
            'say what the token may see: `where: {account: ["1042"]}`, or `where: {}` for the whole store',
            field="where",
        )
    scope = make_scope(role, where.json, reveal)
    await resolved(context, where.filter)  # A misspelt list is refused now, and not in the browser.
    return TokenPayload(*tokens.mint(context.runtime.secret, minter, role, lifetime, name, scope))
