"""How the user info completes an ID token's claims."""

import time
from unittest.mock import AsyncMock, Mock

import pytest

from swipewatch.access.oidc import sessions
from swipewatch.access.oidc.claims import claim_values
from swipewatch.settings import Settings

ANA, EVE = {"email": "ana@bank.example"}, {"email": "eve@bank.example"}
VERIFIED = {"email_verified": True}


@pytest.mark.parametrize(
    ("token", "info", "verified"),
    [
        (ANA, EVE | VERIFIED, []),
        (ANA, VERIFIED, []),
        (VERIFIED, ANA, []),
        (ANA, ANA | VERIFIED, ["ana@bank.example"]),
        ({}, ANA | VERIFIED, ["ana@bank.example"]),
        (ANA | VERIFIED, EVE, ["ana@bank.example"]),
    ],
)
async def test_an_address_is_verified_only_by_a_source_that_names_it(token, info, verified, monkeypatch):
    identities = Mock()
    monkeypatch.setattr(sessions.tokens, "seal", Mock())
    monkeypatch.setattr(sessions.Sessions, "_user_info", AsyncMock(return_value=info))
    signing_in = sessions.Sessions(Settings(secret_key="a-secret-key" * 3), identities)
    await signing_in._session({"sub": "s", "exp": time.time() + 60} | token, {})
    assert claim_values(identities.grant.call_args.args[0], "email") == verified
