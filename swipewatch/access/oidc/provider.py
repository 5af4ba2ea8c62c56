"""What the identity provider publishes, its addresses and its signing keys, and the checking of its JWTs."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import httpx2
import msgspec
from joserfc import jwt
from joserfc.errors import BadSignatureError, ClaimError, ExpiredTokenError, InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry
from msgspec import Struct

from swipewatch.access.oidc.claims import Claims
from swipewatch.domain.problems import Unauthenticated, Unavailable
from swipewatch.settings import Settings

log = logging.getLogger(__name__)

_CLOCK_SKEW_SECONDS = 60  # For a token that is not valid yet. An expired one gets no grace.
# Only signatures by a public key. A shared secret would let anyone who can check a token make one too.
_ALGORITHMS = [
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
    "Ed25519",
]


class _Signatures(JWSRegistry):
    max_header_length = 2**14  # Some providers put a certificate in the header.


_SIGNATURES = _Signatures(algorithms=_ALGORITHMS, strict_check_header=False)


class Metadata(Struct):
    """The part of the discovery document that we use. A provider that only issues JWTs may lack the rest."""

    issuer: str
    jwks_uri: str
    authorization_endpoint: str | None = None
    token_endpoint: str | None = None
    userinfo_endpoint: str | None = None
    revocation_endpoint: str | None = None
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)


class Provider:
    """While the provider is down, the keys that it last published go on being used."""

    def __init__(self, settings: Settings) -> None:
        self.keys_version = 0  # Goes up whenever the published keys change.
        self._issuer, self._limits = settings.oidc_issuer.rstrip("/"), settings.limits
        self._published: tuple[Metadata, KeySet] | None = None
        self._keys_json: object = None
        self._fetching = asyncio.Lock()
        self._fetch_began = -float("inf")
        self._failure: str | None = None
        self.tls = httpx2.create_ssl_context()

    async def metadata(self) -> Metadata:
        return (self._published or await self.refresh())[0]

    async def verify(self, token: str, audience: str, *, may_fetch: bool = True) -> Claims:
        """The claims of a JWT that the provider signed for this audience, and that has not expired."""
        try:
            if self._published:
                with suppress(InvalidKeyIdError, BadSignatureError):
                    return _claims(token, audience, *self._published)
            if may_fetch:  # The provider may have begun to sign with a new key.
                return _claims(token, audience, *await self.refresh())
        except ExpiredTokenError:
            raise Unauthenticated("The token has expired.") from None
        except ClaimError as error:
            raise Unauthenticated(self._explain(error.claim, audience)) from None
        except (JoseError, ValueError, TypeError, RecursionError):
            pass
        raise Unauthenticated("The token is not signed by a key that the identity provider publishes.")

    async def refresh(self) -> tuple[Metadata, KeySet]:
        """What the provider published after this call began.

        Callers share one fetch, and fetches are spaced.
        """
        asked = time.monotonic()
        async with self._fetching:
            if self._fetch_began < asked:
                await asyncio.sleep(
                    self._fetch_began + self._limits.provider_pause_seconds - time.monotonic()
                )
                began = time.monotonic()
                await self._fetch()
                # A failure also answers those who asked meanwhile, or each would wait for a timeout of its
                # own.
                self._fetch_began = time.monotonic() if self._failure else began
        if self._failure or self._published is None:
            raise Unavailable(self._failure or "the identity provider can't be reached")
        return self._published

    async def keep_current(self) -> NoReturn:
        """Fetches the keys now and then, so that one which the provider has withdrawn stops being trusted."""
        while True:
            with suppress(Unavailable):
                await self.refresh()
            await asyncio.sleep(self._limits.provider_refresh_seconds)

    async def _fetch(self) -> None:
        try:
            with reaching_provider():
                async with (
                    asyncio.timeout(self._limits.provider_answer_seconds),
                    httpx2.AsyncClient(verify=self.tls) as client,
                ):
                    found = await _get(client, f"{self._issuer}/.well-known/openid-configuration")
                    metadata = msgspec.convert(found, Metadata)
                    if metadata.issuer.rstrip("/") != self._issuer:
                        raise ValueError(
                            f"it calls itself {metadata.issuer}: make that SWIPEWATCH_OIDC_ISSUER"
                        )
                    keys = await _get(client, metadata.jwks_uri)
                self._published = metadata, KeySet.import_key_set(keys)
        except Unavailable as failure:
            if self._failure is None:
                log.warning("%s (%s)", failure, self._issuer)
            self._failure = str(failure)
            return
        if self._failure:
            log.info("The identity provider is back")
        self.keys_version += keys != self._keys_json
        self._failure, self._keys_json = None, keys

    def _explain(self, claim: str, audience: str) -> str:
        return {
            "aud": f"The token is meant for another audience than {audience}.",
            "iss": f"The token's issuer is not {self._issuer}.",
            "nbf": "The token is not valid yet. A clock may be wrong.",
            "iat": "The token was issued in the future. A clock may be wrong.",
        }.get(claim, f"The token lacks a valid claim: {claim}.")


@contextmanager
def reaching_provider() -> Iterator[None]:
    """A provider that is down, slow, or answers with something else than the protocol, is unavailable."""
    try:
        yield
    except httpx2.HTTPStatusError as error:
        reason = f"{error.request.url.path} answers HTTP {error.response.status_code}"
        raise Unavailable(f"the identity provider can't be used: {reason}") from None
    except (httpx2.HTTPError, TimeoutError) as error:
        raise Unavailable(f"the identity provider can't be reached: {str(error) or 'no answer'}") from None
    except (httpx2.InvalidURL, JoseError, ValueError, KeyError, TypeError) as error:
        raise Unavailable(f"the identity provider can't be used: {error}") from None


async def _get(client: httpx2.AsyncClient, url: str) -> Any:
    return (await client.get(url)).raise_for_status().json()


def _claims(token: str, audience: str, metadata: Metadata, keys: KeySet) -> Claims:
    claims = jwt.decode(token, keys, registry=_SIGNATURES).claims
    jwt.JWTClaimsRegistry(
        leeway=_CLOCK_SKEW_SECONDS,
        iss={"essential": True, "value": metadata.issuer},
        aud={"essential": True, "value": audience},
        sub={"essential": True},
        exp={"essential": True},
    ).validate(claims)
    if claims["exp"] <= time.time():
        raise ExpiredTokenError("exp")
    return claims
