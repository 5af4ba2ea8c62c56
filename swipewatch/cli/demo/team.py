"""What the demo needs for work on cases: lists that rules block by, and keys for others than the admin."""

from contextlib import suppress
from typing import NamedTuple

from swipewatch.access.keys import create_key, revoke_key
from swipewatch.db.tables.rules import versions
from swipewatch.detect.rulebook import save_rule
from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rules import RuleMode
from swipewatch.domain.transaction import Outcome
from swipewatch.resolvers import lists
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.runtime import Runtime, open_runtime
from swipewatch.settings import Settings

_AUTHOR = "demo"


class Keys(NamedTuple):
    reviewer: str  # For a second browser.
    gateway: str  # Sends the traffic, so that a case which a chargeback closes is not put down to the admin.


async def prepare_team(settings: Settings) -> Keys:
    async with open_runtime(settings) as runtime:
        for field in "card", "device":
            await _block_list(runtime, field)
        return Keys(
            await _key(runtime, "reviewer", Role.REVIEWER), await _key(runtime, "gateway", Role.INGEST)
        )


async def _block_list(runtime: Runtime, field: str) -> None:
    """Does nothing if the rule has been saved before, even if it was since changed or deleted."""
    rule, name = f"blocked-{field}", f"blocked_{field}s"
    async with runtime.db.connection() as connection:
        if await versions(connection, rule, 1):
            return
    await lists.edit(Context(runtime, Caller(_AUTHOR, Role.ADMIN)), "saveList", name)
    condition, live = f"{field} in lists.{name}", {"mode": RuleMode.LIVE}
    await save_rule(runtime.db, runtime.secret, _AUTHOR, rule, condition, Outcome.BLOCK, live)


async def _key(runtime: Runtime, name: str, role: Role) -> str:
    """A key's secret is not kept, so each start replaces the key."""
    with suppress(Refusal):
        await revoke_key(runtime.db, _AUTHOR, name)
    _, secret = await create_key(runtime.db, _AUTHOR, name, role)
    return secret
