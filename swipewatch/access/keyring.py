"""Says who a credential belongs to, from memory: the keys are read again only when they have changed."""

import asyncio
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from cachetools import LRUCache

from swipewatch.access import tokens
from swipewatch.db.connection.database import Database
from swipewatch.db.tables.keys import TOPIC, live_grants
from swipewatch.domain.caller import Role
from swipewatch.domain.keys import ADMIN_NAME, Grant, key_digest
from swipewatch.domain.problems import Unauthenticated
from swipewatch.domain.secret import Secret
from swipewatch.settings import Settings

if TYPE_CHECKING:
    from swipewatch.access.oidc.identities import Identities

__all__ = ["Grant", "Keyring"]

# Room for the tokens that were last opened. Opening one costs more than a cached answer does.
_OPENED_BYTES = 16 * 2**20
_GRANT_BYTES = 700
_UNKNOWN = "The key is unknown, or has been revoked."


class Keyring:
    def __init__(self, db: Database) -> None:
        self.identities = _identities(db.settings)
        self._db, self._secret = db, Secret(db.settings.secret_key)
        # Its id follows from the key, so that changing the setting ends its tokens too.
        digest = key_digest(db.settings.admin_key, self._secret)
        self._admin = {digest: Grant(ADMIN_NAME, Role.ADMIN, digest[:8].hex())}
        self._grants: dict[bytes, Grant] = {}
        self._live: set[str] = set()
        self._opened: LRUCache[tuple[bytes, int], Grant] = LRUCache(_OPENED_BYTES, getsizeof=_size)
        self._version: int | None = None
        self._loading = asyncio.Lock()

    def version(self, topics: Mapping[str, int]) -> tuple[int, int]:
        """While this stays the same, a credential that was good can only expire."""
        return topics.get(TOPIC, 0), self.identities.provider.keys_version if self.identities else 0

    async def authenticate(
        self, credential: str, topics: Mapping[str, int], *, may_fetch: bool = True
    ) -> Grant:
        """`topics` must have been read after the request arrived, for a revocation to hold at once.

        With `may_fetch`, a JWT by an unknown signing key waits for the provider's latest keys.
        """
        if not credential:
            raise Unauthenticated("Send a key in the header `Authorization: Bearer KEY`.")
        keys_version, signing_version = self.version(topics)
        if keys_version != self._version:
            await self._load(keys_version)
        digest = key_digest(credential, self._secret)
        if grant := self._grants.get(digest):
            return grant
        if (grant := self._opened.get((digest, signing_version))) is None:
            grant = self._opened[digest, signing_version] = await self._open(credential, may_fetch)
        if grant.issuer not in self._live:
            raise Unauthenticated(_UNKNOWN)
        if grant.expires_at is None or grant.expires_at <= time.time():
            raise Unauthenticated("The token has expired.")
        return grant

    async def _open(self, credential: str, may_fetch: bool) -> Grant:
        if self.identities and credential.count(".") == 2:
            return await self.identities.of_jwt(credential, may_fetch=may_fetch)
        if credential.startswith(tokens.PREFIX) and (grant := tokens.unseal(self._secret, credential)):
            return grant
        raise Unauthenticated(_UNKNOWN)

    async def _load(self, version: int) -> None:
        async with self._loading:
            if version != self._version:
                self._grants = await live_grants(self._db) | self._admin
                self._live = {grant.key for grant in self._grants.values()}
                if self.identities:
                    self._live.add(self.identities.id)
                self._version = version


def _identities(settings: Settings) -> "Identities | None":
    if not settings.oidc_issuer:
        return None
    # Its libraries are loaded only where a provider is set.
    from swipewatch.access.oidc.identities import Identities

    return Identities(settings)


def _size(grant: Grant) -> int:
    return _GRANT_BYTES + (len(grant.scope.where) if grant.scope else 0)
