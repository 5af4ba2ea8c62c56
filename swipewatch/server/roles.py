"""Which role may reach which field. A field that is not stated here is for ADMIN alone."""

from swipewatch.domain.caller import Role
from swipewatch.domain.problems import Refusal


def require(role: Role, coordinate: str) -> None:
    """Refuses unless `role` may use this field, written as "Type.field"."""
    if role is not Role.ADMIN:
        raise Refusal(f"A key with the role {role} can't use {coordinate}.", code="FORBIDDEN")
