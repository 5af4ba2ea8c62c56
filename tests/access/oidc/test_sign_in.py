"""JWTs and the console's sign-in, against npm's oidc-provider."""

import json
import subprocess
import time
from contextlib import asynccontextmanager
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey

from tests.factories import sent
from tests.node import node_options
from tests.serving import bearer, serving

AUDIENCE = "https://swipewatch.example"
REDIRECT = "http://127.0.0.1/signed-in"
ROLES = [
    {"when": {"groups": "leads"}, "role": "ANALYST", "where": {}},
    {"when": {"groups": "queue"}, "role": "REVIEWER", "where": {}},
    {"when": {"groups": "customers"}, "role": "VIEWER", "where": {"account": {"claim": "account"}}},
]
PEOPLE = {
    "ana": {"email": "ana@bank.example", "groups": ["staff", "queue"]},
    "cy": {"email": "cy@home.example", "groups": ["customers"], "account": "1042"},
    "eve": {"email": "eve@bank.example", "groups": ["staff"]},
    "service": {"groups": ["leads"]},
}
ANA, SERVICE = {"name": "ana@bank.example", "role": "REVIEWER"}, {"name": "sso/service", "role": "ANALYST"}
LIVE = "subscription { activity { metrics { count } } }"


@pytest.fixture(scope="module")
def issuer():
    with subprocess.Popen(
        ["node", "provider.js"], **node_options(), stdout=subprocess.PIPE, text=True
    ) as node:
        yield next(line.strip() for line in node.stdout if line.startswith("http"))
        node.terminate()


class Provider:
    def __init__(self, http):
        self.http = http

    async def set(self, **options):
        (await self.http.post("/control", json={"people": PEOPLE} | options)).raise_for_status()

    async def jwt(self, audience=AUDIENCE):
        form = {"grant_type": "client_credentials", "resource": audience}
        return (await self.http.post("/token", data=form, auth=("service", "s"))).json()["access_token"]

    async def visit(self, url, login):
        """Signs in on its page as a browser would, and gives the parameters that it sends back."""
        self.http.cookies.clear()
        page = (await self.http.get(url)).headers["location"]
        resume = (await self.http.post(page, data={"login": login})).headers["location"]
        returned = dict(parse_qsl(urlsplit((await self.http.get(resume)).headers["location"]).query))
        return {name: returned[name] for name in ("code", "state")}


@pytest.fixture
async def provider(issuer):
    async with httpx.AsyncClient(base_url=issuer, trust_env=False, verify=False) as http:
        provider = Provider(http)
        await provider.set()
        yield provider


@pytest.fixture
def trusting(settings, issuer, provider):
    """`async with trusting(**changed_settings) as api`: a server that trusts the provider."""
    usual = {
        "oidc_issuer": issuer,
        "oidc_client_id": "console",
        "oidc_client_secret": "a secret: with + signs",
        "oidc_audience": AUDIENCE,
        "oidc_roles": json.dumps(ROLES),
    }

    @asynccontextmanager
    async def trusting(*, refresh_seconds=600, **changes):
        limits = replace(settings.limits, provider_pause_seconds=0, provider_refresh_seconds=refresh_seconds)
        async with serving(settings.with_limits(limits), **usual | changes) as api:
            yield api

    return trusting


@pytest.fixture
async def api(trusting):
    async with trusting() as api:
        yield api


def outcome(response):
    """The body, or the status and the message of a refusal."""
    body = response.json()
    return body if response.is_success else (response.status_code, body["errors"][0]["message"])


async def viewer(api, token):
    found = outcome(await api.post("{ viewer { name role } }", headers=bearer(token)))
    return found["data"]["viewer"] if isinstance(found, dict) else found


async def step(api, name, **body):
    return outcome(await api.http.post(f"/auth/{name}", json=body, headers={"Authorization": ""}))


async def sign_in(api, provider, login, finish_at=None):
    started = await step(api, "start", redirectUri=REDIRECT)
    returned = await provider.visit(started["url"], login)
    return await step(finish_at or api, "finish", attempt=started["attempt"], **returned)


async def test_the_providers_jwt_gets_the_role_of_its_claims_and_keys_still_work(api, provider):
    token = await provider.jwt()
    assert await viewer(api, token) == SERVICE
    assert await viewer(api, api.key) == {"name": "admin", "role": "ADMIN"}
    save = 'mutation { saveRule(name: "r", condition: "amount > 1", action: REVIEW) { rule { savedBy } } }'
    assert "sso/service" in (await api.post(save, headers=bearer(token))).text
    mint = "mutation { createToken(role: VIEWER, where: {}) { token } }"
    assert "only a key" in (await api.post(mint, headers=bearer(token))).text


async def test_a_jwt_for_another_audience_is_refused(api, provider):
    refusal = 401, f"The token is meant for another audience than {AUDIENCE}."
    assert await viewer(api, await provider.jwt("https://payroll.example")) == refusal


async def test_only_the_providers_own_signature_is_trusted(api, provider, issuer):
    claims = {"iss": issuer, "aud": AUDIENCE, "sub": "x", "exp": time.time() + 60, "groups": ["leads"]}
    head, body, signature = (await provider.jwt()).split(".")
    for token in (
        jwt.encode({"alg": "RS256", "kid": "first"}, claims, RSAKey.generate_key(2048)),
        jwt.encode({"alg": "HS256", "kid": "first"}, claims, OctKey.generate_key(256)),
        f"eyJhbGciOiJub25lIn0.{body}.",
        f"{head}.{body[:-8]}.{signature}",
        *("a.b.c", "..", "e30.e30.e30", "W10.W10.W10", "MQ.MQ.MQ"),
    ):
        assert (await viewer(api, token))[0] == 401, token


async def test_a_jwt_and_its_subscriptions_end_when_it_expires(api, provider):
    await provider.set(seconds=3)
    token = await provider.jwt()
    async with api.socket(token) as socket:
        await socket.subscribe(LIVE)
        assert await socket.close_code() == 4403
    assert await viewer(api, token) == (401, "The token has expired.")


async def test_a_new_signing_key_works_at_once(api, provider):
    old = await provider.jwt()
    assert await viewer(api, old) == SERVICE
    await provider.set(keys=["second", "first"])
    assert await viewer(api, await provider.jwt()) == await viewer(api, old) == SERVICE


async def test_a_withdrawn_signing_key_ends_its_jwts_and_their_subscriptions(trusting, provider):
    old = await provider.jwt()
    async with trusting(refresh_seconds=0.2) as api, api.socket(old) as socket:
        await socket.subscribe(LIVE)
        await provider.set(keys=["second"])
        assert await socket.close_code() == 4403
        assert (await viewer(api, old))[0] == 401


async def test_while_the_provider_is_down_keys_sessions_and_known_signatures_work(api, provider):
    known, session = await provider.jwt(), await sign_in(api, provider, "ana")
    await provider.set(keys=["second", "first"])
    unknown = await provider.jwt()
    await provider.set(keys=["second", "first"], down=True)
    assert (await viewer(api, unknown))[0] == 503
    assert (await step(api, "start", redirectUri=REDIRECT))[0] == 503
    assert (await step(api, "renew", renewal=session["renewal"]))[0] == 503
    assert [await viewer(api, known), await viewer(api, session["token"])] == [SERVICE, ANA]
    assert (await api.http.get("/readyz")).is_success

    await provider.set(keys=["second", "first"])
    assert await viewer(api, unknown) == SERVICE


async def test_a_server_starts_while_the_provider_is_down(trusting, provider, caplog):
    token = await provider.jwt()
    await provider.set(down=True)
    async with trusting() as api:
        assert (await viewer(api, api.key))["role"] == "ADMIN"
        assert [(await viewer(api, token))[0] for _ in range(3)] == [503] * 3
        assert caplog.text.count("the identity provider can't be reached") == 1
        await provider.set()
        assert await viewer(api, token) == SERVICE


@pytest.mark.parametrize("client", [{}, {"oidc_client_id": "public", "oidc_client_secret": ""}])
async def test_a_sign_in_that_began_on_one_instance_finishes_on_another(trusting, provider, client):
    async with trusting(**client) as api, trusting(**client) as other:
        session = await sign_in(api, provider, "ana", finish_at=other)
        assert await viewer(api, session["token"]) == ANA


async def test_a_customers_claims_give_a_scope(api, provider):
    await api.record(sent(id="own", account="1042"), sent(account="1043"))
    token = (await sign_in(api, provider, "cy"))["token"]
    response = await api.post("{ activity { transactions { nodes { id } } } }", headers=bearer(token))
    assert response.json()["data"]["activity"]["transactions"]["nodes"] == [{"id": "own"}]
    assert "FORBIDDEN" in (await api.post("{ rules { name } }", headers=bearer(token))).text


async def test_someone_with_no_role_is_told_so(api, provider):
    status, message = await sign_in(api, provider, "eve")
    assert status == 403
    assert message.startswith("eve@bank.example has signed in, but has no role here")


async def test_a_code_works_once_and_only_for_the_attempt_that_asked_for_it(api, provider):
    first, second = [await step(api, "start", redirectUri=REDIRECT) for _ in range(2)]
    returned = await provider.visit(first["url"], "ana")
    other_state = dict(parse_qsl(urlsplit(second["url"]).query))["state"]
    for attempt, changes in (
        ("garbage", {}),
        (second["attempt"], {}),
        (second["attempt"], {"state": other_state}),
    ):
        assert (await step(api, "finish", attempt=attempt, **returned | changes))[0] == 401
    returned = await provider.visit(first["url"], "ana")
    assert "token" in await step(api, "finish", attempt=first["attempt"], **returned)
    assert (await step(api, "finish", attempt=first["attempt"], **returned))[0] == 401


async def test_a_renewal_follows_the_provider_and_ends_with_the_persons_account(api, provider):
    session = await sign_in(api, provider, "ana")
    await provider.set(people={"ana": PEOPLE["ana"] | {"groups": ["leads"]}})
    session = await step(api, "renew", renewal=session["renewal"])
    assert await viewer(api, session["token"]) == ANA | {"role": "ANALYST"}
    assert (await viewer(api, session["renewal"]))[0] == 401
    await provider.set(people={})
    assert (await step(api, "renew", renewal=session["renewal"]))[0] == 401


async def test_signing_out_revokes_the_renewal(api, provider):
    session = await sign_in(api, provider, "ana")
    assert await step(api, "end", renewal=session["renewal"]) == {}
    assert (await step(api, "renew", renewal=session["renewal"]))[0] == 401


async def test_a_session_lasts_minutes_if_it_can_be_renewed_and_else_as_long_as_the_id_token(api, provider):
    await provider.set(seconds=7_200)
    assert (await sign_in(api, provider, "ana"))["expiresIn"] == pytest.approx(900)
    await provider.set(seconds=7_200, refreshTokens=False)
    session = await sign_in(api, provider, "ana")
    assert (session["renewal"], session["expiresIn"]) == (None, pytest.approx(7_200, abs=60))


async def test_a_change_of_the_role_mappings_ends_every_session(api, trusting, provider):
    session = await sign_in(api, provider, "ana")
    async with trusting(oidc_roles=json.dumps(ROLES[:1])) as restarted:
        assert (await viewer(restarted, session["token"]))[0] == 401


async def test_a_mistaken_secret_or_issuer_is_named(trusting, provider, issuer):
    async with trusting(oidc_client_secret="wrong") as api:
        assert "SWIPEWATCH_OIDC_CLIENT_SECRET" in (await sign_in(api, provider, "ana"))[1]
    async with trusting(oidc_issuer=f"{issuer}/realms/typo") as api:
        assert "HTTP 404" in (await step(api, "start", redirectUri=REDIRECT))[1]
    async with trusting(oidc_issuer=issuer.replace("127.0.0.1", "localhost")) as api:
        assert f"it calls itself {issuer}" in (await step(api, "start", redirectUri=REDIRECT))[1]


async def test_with_no_provider_the_console_is_offered_none(settings, provider):
    async with serving(settings) as api:
        assert (await api.http.get("/auth")).json() == {"provider": None}
        assert (await step(api, "start", redirectUri=REDIRECT))[0] == 401
        assert (await viewer(api, await provider.jwt()))[0] == 401
