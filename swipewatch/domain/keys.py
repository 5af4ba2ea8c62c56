"""API keys, and the short-lived tokens that a key can mint."""

from dataclasses import dataclass
from datetime import datetime
from secrets import choice
from string import ascii_letters
from typing import Any

from msgspec import Struct

from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.secret import Secret

ADMIN_NAME = "admin"  # Of the key that comes from the settings.


class Key(Struct, frozen=True):
    name: str
    role: Role
    created_at: datetime
    created_by: str
    revoked_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Grant(Caller):
    """A caller who showed a key, a token that a key minted, or proof of a sign-in."""

    key: str  # The key's id. For someone who signed in, the provider's id, a slash, and their own.
    expires_at: float | None = None  # A token's end, in seconds since the epoch.

    @property
    def issuer(self) -> str:
        """The id of the key or the provider. The grant ends when that does."""
        return self.key.partition("/")[0]


class AuditEntry(Struct, frozen=True):
    id: int
    at: datetime
    author: str
    action: str
    subject: str | None
    detail: dict[str, Any]


def new_key() -> str:
    """228 random bits, in letters alone, so that nothing takes a part of it for a card number."""
    return "swk_" + "".join(choice(ascii_letters) for _ in range(40))


def key_digest(key: str, secret: Secret) -> bytes:
    """A key is too long to guess, so a fast hash will do."""
    return secret.digest("key", key.encode(errors="replace"), 32)
