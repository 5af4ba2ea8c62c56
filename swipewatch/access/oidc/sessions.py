"""The console's sign-in: the authorization code flow with PKCE, and then renewal by a refresh token.

The server talks to the provider, so the provider needs no CORS and may ask for a client secret. The server
stores nothing. What it must remember is sealed, and the browser brings that back, to any instance.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from secrets import token_urlsafe
from typing import Any, NamedTuple

from authlib.integrations.base_client import OAuthError
from authlib.integrations.httpx_client import AsyncOAuth2Client
from msgspec import Struct

from swipewatch.access import tokens
from swipewatch.access.oidc.claims import Claims
from swipewatch.access.oidc.identities import Identities
from swipewatch.access.oidc.provider import Metadata, reaching_provider
from swipewatch.access.seals import Seal
from swipewatch.domain.problems import Refusal, Unauthenticated, Unavailable
from swipewatch.domain.secret import Secret
from swipewatch.settings import Settings

_ATTEMPT_SECONDS = 3_600  # How long someone may spend on the provider's pages.
_PASSING_ERRORS = ("server_error", "temporarily_unavailable", "slow_down", "too_many_requests")


class _Attempt(Struct):
    redirect_uri: str
    state: str
    nonce: str
    code_verifier: str


class _Renewal(Struct):
    subject: str
    refresh_token: str


class Departure(NamedTuple):
    url: str  # Of the provider's sign-in page.
    attempt: str  # Sealed. The browser keeps it until it returns.


class Session(Struct, rename="camel"):
    token: str
    expires_in: float  # In seconds, so that the browser's clock need not be right.
    renewal: str | None  # Sealed. None if the provider gave no refresh token.


class Sessions:
    def __init__(self, settings: Settings, identities: Identities) -> None:
        self._settings, self._identities, self._provider = settings, identities, identities.provider
        self._secret = Secret(settings.secret_key)
        self._attempts = Seal(self._secret, "sign-in attempt", _Attempt)
        # Bound to the issuer, so that a refresh token is never sent to another provider.
        self._renewals = Seal(self._secret, f"renewal at {settings.oidc_issuer}", _Renewal)

    async def start(self, redirect_uri: str, *, ask_again: bool) -> Departure:
        """The provider checks `redirect_uri`. With `ask_again`, it asks who is there even if it remembers."""
        await self._provider.refresh()  # If it is down, we can say so better than the browser's error page.
        attempt = _Attempt(redirect_uri, token_urlsafe(), token_urlsafe(), token_urlsafe(48))
        async with self._client() as (client, metadata):
            url, _ = client.create_authorization_url(
                _required(metadata.authorization_endpoint),
                state=attempt.state,
                code_verifier=attempt.code_verifier,
                redirect_uri=redirect_uri,
                nonce=attempt.nonce,
                scope=self._settings.oidc_scopes,
                prompt="login" if ask_again else None,
            )
        return Departure(url, self._attempts.close(attempt))

    async def finish(self, sealed_attempt: str, state: str, code: str) -> Session:
        attempt = self._attempts.open(sealed_attempt, _ATTEMPT_SECONDS)
        if attempt is None or attempt.state != state:
            raise Unauthenticated("This sign-in has expired, or was begun in another window. Sign in again.")
        async with self._client() as (client, metadata):
            issued = await client.fetch_token(
                _required(metadata.token_endpoint),
                grant_type="authorization_code",
                code=code,
                redirect_uri=attempt.redirect_uri,
                code_verifier=attempt.code_verifier,
            )
        claims = await self._verified(issued.get("id_token"))
        if claims.get("nonce") != attempt.nonce:
            raise Unauthenticated(
                "The identity provider answered another sign-in than this one. Sign in again."
            )
        return await self._session(claims, issued)

    async def renew(self, sealed_renewal: str) -> Session:
        """Reads the claims again, so a change at the provider holds from the next renewal."""
        if (renewal := self._renewals.open(sealed_renewal)) is None:
            raise Unauthenticated("Your session has ended. Sign in again.")
        async with self._client() as (client, metadata):
            issued = await client.refresh_token(_required(metadata.token_endpoint), renewal.refresh_token)
        if "id_token" in issued:
            claims = await self._verified(issued["id_token"])
        else:  # A provider need not send one again. The user info then has to give all the claims.
            claims = {"sub": renewal.subject, "exp": float("inf")}
        if claims["sub"] != renewal.subject:
            raise Unauthenticated("The identity provider renewed another person's session. Sign in again.")
        return await self._session(claims, issued)

    async def end(self, sealed_renewal: str) -> None:
        """Revokes the refresh token, if the provider can. The browser forgets it whatever happens here."""
        if renewal := self._renewals.open(sealed_renewal):
            with suppress(Refusal):
                async with self._client() as (client, metadata):
                    if url := metadata.revocation_endpoint:
                        await client.revoke_token(url, renewal.refresh_token, "refresh_token")

    async def _verified(self, id_token: object) -> Claims:
        if not isinstance(id_token, str):
            raise Unauthenticated("The identity provider sent no ID token.")
        client_id = self._settings.oidc_client_id
        claims = await self._provider.verify(id_token, client_id)
        if claims.get("azp", client_id) != client_id:
            raise Unauthenticated("The ID token was issued to another client.")
        return claims

    async def _session(self, claims: Claims, issued: Mapping[str, Any]) -> Session:
        if self._identities.claims.lacks_any(claims):
            claims = _completed(claims, await self._user_info(claims["sub"], issued))
        refresh_token, now = issued.get("refresh_token"), time.time()
        longest = tokens.DEFAULT_LIFETIME if refresh_token else tokens.MAX_LIFETIME
        expires_at = min(claims["exp"], now + longest.total_seconds())
        token = tokens.seal(self._secret, self._identities.grant(claims, expires_at))
        renewal = self._renewals.close(_Renewal(claims["sub"], refresh_token)) if refresh_token else None
        return Session(token, expires_at - now, renewal)

    async def _user_info(self, subject: str, issued: Mapping[str, Any]) -> Claims:
        """Many providers keep the ID token small, and give groups and the email address only here."""
        async with self._client() as (client, metadata):
            if metadata.userinfo_endpoint is None:
                return {}
            headers = {"Authorization": f"Bearer {issued['access_token']}"}
            response = await client.request("GET", metadata.userinfo_endpoint, True, headers=headers)
            if response.status_code in (401, 403):  # The access token is meant for some other API.
                return {}
            info = dict(response.raise_for_status().json())
        return info if info.get("sub") == subject else {}

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[tuple[AsyncOAuth2Client, Metadata]]:
        """A client holds one person's tokens, so each step has one of its own."""
        metadata, settings = await self._provider.metadata(), self._settings
        basic = "client_secret_basic" in metadata.token_endpoint_auth_methods_supported
        method = (
            ("client_secret_basic" if basic else "client_secret_post")
            if settings.oidc_client_secret
            else "none"
        )
        client = AsyncOAuth2Client(
            settings.oidc_client_id,
            settings.oidc_client_secret or None,
            token_endpoint_auth_method=method,
            revocation_endpoint_auth_method=method,
            code_challenge_method="S256",
            verify=self._provider.tls,
        )
        try:
            with reaching_provider():
                async with asyncio.timeout(settings.limits.provider_answer_seconds), client:
                    yield client, metadata
        except OAuthError as error:
            raise _explained(error) from None


def _completed(claims: Claims, info: Claims) -> Claims:
    """The ID token's claims come first. Each source's `email_verified` speaks only of its own address."""
    merged = {**info, **claims}
    merged.pop("email_verified", None)
    for source in info, claims:
        if "email_verified" in source and source.get("email") == merged.get("email"):
            merged["email_verified"] = source["email_verified"]
    return merged


def _explained(error: OAuthError) -> Refusal:
    if error.error in _PASSING_ERRORS:
        return Unavailable(f"the identity provider can't answer now: {error.error}")
    if error.error == "invalid_grant":
        return Unauthenticated("Your session at the identity provider has ended. Sign in again.")
    hint = " Check SWIPEWATCH_OIDC_CLIENT_SECRET." if error.error == "invalid_client" else ""
    return Unauthenticated(f"The identity provider refused: {error.description or error.error}.{hint}")


def _required(endpoint: str | None) -> str:
    if endpoint is None:
        raise Refusal("The identity provider has no sign-in page: it only issues tokens.")
    return endpoint
