"""Says who a credential belongs to, from memory: the keys are read again only when they have changed."""

import asyncio
import time
from collections.abc import Mapping

from cachetools import LRUCache

from swipewatch.access import tokens
from swipewatch.db.connection.database import Database
from swipewatch.db.tables.keys import TOPIC, live_grants
from swipewatch.domain.caller import Role
from swipewatch.domain.keys import ADMIN_NAME, Grant, key_digest
from swipewatch.domain.problems import Refusal
from swipewatch.domain.secret import Secret

__all__ = ["Grant", "Keyring"]

# Room for the tokens that were last opened. Opening one costs about as much as a cached answer.
_OPENED_BYTES = 16 * 2**20
_GRANT_BYTES = 700


class Keyring:
    def __init__(self, db: Database) -> None:
        self._db, self._secret = db, Secret(db.settings.secret_key)
        # Its id follows from the key, so that changing the setting ends its tokens too.
        digest = key_digest(db.settings.admin_key, self._secret)
        self._admin = {digest: Grant(ADMIN_NAME, Role.ADMIN, digest[:8].hex())}
        self._grants: dict[bytes, Grant] = {}
        self._live: set[str] = set()
        self._opened: LRUCache[bytes, Grant] = LRUCache(_OPENED_BYTES, getsizeof=_size)
        self._version: int | None = None
        self._loading = asyncio.Lock()

    async def authenticate(self, credential: str, topics: Mapping[str, int]) -> Grant:
        """`topics` must have been read after the request arrived, for a revocation to hold at once."""
        if not credential:
            raise _refusal("Send a key in the header `Authorization: Bearer KEY`.")
        if (version := topics.get(TOPIC, 0)) != self._version:
            await self._load(version)
        digest = key_digest(credential, self._secret)
        if grant := self._grants.get(digest):
            return grant
        grant = self._opened.get(digest) or self._open(credential, digest)
        if grant is None or grant.key not in self._live:
            raise _refusal("The key is unknown, or has been revoked.")
        if grant.expires_at is None or grant.expires_at <= time.time():
            raise _refusal("The token has expired.")
        return grant

    def _open(self, credential: str, digest: bytes) -> Grant | None:
        grant = tokens.unseal(self._secret, credential) if credential.startswith(tokens.PREFIX) else None
        if grant:
            self._opened[digest] = grant
        return grant

    async def _load(self, version: int) -> None:
        async with self._loading:
            if version != self._version:
                self._grants = await live_grants(self._db) | self._admin
                self._live = {grant.key for grant in self._grants.values()}
                self._version = version


def _size(grant: Grant) -> int:
    return _GRANT_BYTES + (len(grant.scope.where) if grant.scope else 0)


def _refusal(message: str) -> Refusal:
    return Refusal(message, code="UNAUTHENTICATED")
