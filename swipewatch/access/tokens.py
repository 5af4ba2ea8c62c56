"""Short-lived tokens. One is a sealed grant, so minting and checking it touch no database."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from swipewatch.access.keys import read_name
from swipewatch.access.seals import Seal
from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.keys import Grant
from swipewatch.domain.problems import Refusal
from swipewatch.domain.scope import Scope
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import format_duration

PREFIX = "swt_"
DEFAULT_LIFETIME = timedelta(minutes=15)
MAX_LIFETIME = timedelta(hours=24)

# Release 0.1.0 sealed its tokens for another purpose. It would ignore a scope, so it must not open ours.
_PURPOSE = "token with scope"

# Beside its own, the roles that can do nothing which a key's role can't.
_LESSER = {
    Role.ADMIN: set(Role),
    Role.ANALYST: {Role.REVIEWER, Role.VIEWER, Role.ANONYMOUS},
    Role.REVIEWER: {Role.VIEWER, Role.ANONYMOUS},
    Role.VIEWER: {Role.ANONYMOUS},
}


class Token(NamedTuple):
    secret: str
    expires_at: datetime


def require_minter(caller: Caller, role: Role) -> Grant:
    """The caller, if it may mint a token with this role."""
    if not isinstance(caller, Grant) or caller.expires_at is not None:
        raise Refusal("only a key can mint a token: send this request with one", code="FORBIDDEN")
    if role is Role.ADMIN:
        raise Refusal(
            "a token can't be ADMIN, since it could then create a key that outlives it", field="role"
        )
    if role is not caller.role and role not in _LESSER.get(caller.role, ()):
        raise Refusal(f"a key with the role {caller.role} can't mint {role}", code="FORBIDDEN", field="role")
    return caller


def mint(
    secret: Secret,
    minter: Grant,
    role: Role,
    lifetime: timedelta | None,
    name: str | None,
    scope: Scope | None,
) -> Token:
    if lifetime is None:
        lifetime = DEFAULT_LIFETIME
    if not timedelta() < lifetime <= MAX_LIFETIME:
        raise Refusal(
            f"a token lasts from 1s to the limit of {format_duration(MAX_LIFETIME)}", field="lifetime"
        )
    expires_at = datetime.now(UTC) + lifetime
    author = minter.name if name is None else f"{minter.name}/{read_name(name)}"
    grant = Grant(author, role, minter.key, expires_at.timestamp(), scope=scope)
    return Token(seal(secret, grant), expires_at)


def seal(secret: Secret, grant: Grant) -> str:
    return PREFIX + Seal(secret, _PURPOSE, Grant).close(grant)


def unseal(secret: Secret, token: str) -> Grant | None:
    """What a token grants, if we minted it. It may have expired, and its key may be revoked."""
    return Seal(secret, _PURPOSE, Grant).open(token.removeprefix(PREFIX))
