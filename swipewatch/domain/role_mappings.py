"""The setting that says which claims of an identity provider give which role and scope."""

from typing import Any

import msgspec
from msgspec import Struct

from swipewatch.domain.caller import Role
from swipewatch.domain.scope import Reveal

ClaimValue = str | bool | int


class RoleMapping(Struct, frozen=True, forbid_unknown_fields=True):
    # Each of these claims must have the value, or one of the values.
    when: dict[str, ClaimValue | list[ClaimValue]]
    role: Role
    # A `TransactionFilter`. In place of a list of values, it may have `{"claim": NAME}`.
    where: dict[str, Any]
    reveal: list[Reveal] | None = None


def read_role_mappings(text: str) -> list[RoleMapping]:
    """Raises a `ValueError` that says where the fault is."""
    return msgspec.json.decode(text or "[]", type=list[RoleMapping])
