"""Gives a grant to those whom the identity provider vouches for."""

import msgspec

from swipewatch.access.oidc.claims import ClaimReader, Claims
from swipewatch.access.oidc.provider import Provider
from swipewatch.domain.keys import Grant
from swipewatch.domain.secret import Secret
from swipewatch.settings import Settings


class Identities:
    def __init__(self, settings: Settings) -> None:
        self.provider, self.claims = Provider(settings), ClaimReader(settings)
        self._audience = settings.oidc_audience or settings.oidc_client_id
        self._secret = Secret(settings.secret_key)
        # It stands where a key's id would. So a change to any of these settings ends every session.
        trust = settings.oidc_issuer, settings.oidc_client_id, settings.oidc_roles
        self.id = self._secret.digest("provider", msgspec.json.encode(trust), 8).hex()

    async def of_jwt(self, token: str, *, may_fetch: bool) -> Grant:
        claims = await self.provider.verify(token, self._audience, may_fetch=may_fetch)
        return self.grant(claims, claims["exp"])

    def grant(self, claims: Claims, expires_at: float) -> Grant:
        """The limits that hold for a key hold for each person."""
        caller = self.claims.caller(claims)
        person = self._secret.digest("subject", claims["sub"].encode(errors="replace"), 8).hex()
        return Grant(caller.name, caller.role, f"{self.id}/{person}", expires_at, scope=caller.scope)
