"""The mutations of keys."""

from collections.abc import Sequence
from typing import NamedTuple

from swipewatch.access import keys
from swipewatch.domain.caller import Role
from swipewatch.domain.keys import Key
from swipewatch.domain.problems import Problem
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.payloads import refusals_in


class KeyPayload(NamedTuple):
    key: Key | None = None
    secret: str | None = None
    errors: Sequence[Problem] = ()


@refusals_in(KeyPayload)
async def create_key(context: Context, name: str, role: Role) -> KeyPayload:
    return KeyPayload(*await keys.create_key(context.runtime.db, context.caller.name, name, role))


@refusals_in(KeyPayload)
async def revoke_key(context: Context, name: str) -> KeyPayload:
    return KeyPayload(await keys.revoke_key(context.runtime.db, context.caller.name, name))
