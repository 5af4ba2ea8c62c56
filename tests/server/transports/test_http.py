import asyncio
import json
from hashlib import sha256

import httpx
import psycopg
import pytest

from swipewatch.server.capacity import Capacity
from swipewatch.server.transports.http import MAX_BODY_BYTES
from tests.databases import run_sql
from tests.factories import sent
from tests.serving import RECORD, bearer, serving, until

COUNT = "{ activity { metrics { count } } }"
NOTHING = {"data": {"activity": {"metrics": {"count": 0}}}}
JSON = {"Content-Type": "application/json"}


def code(response):
    return response.status_code, response.json()["errors"][0]["extensions"]["code"]


def persisted(document):
    return {"persistedQuery": {"version": 1, "sha256Hash": sha256(document.encode()).hexdigest()}}


async def test_nobody_gets_in_without_a_key(api):
    for method, path in [
        ("POST", "/graphql"),
        ("GET", "/graphql?query={a}"),
        ("POST", "/ingest"),
        ("GET", "/metrics"),
        ("GET", "/export"),
    ]:
        for authorization in ["", "Bearer", "Bearer wrong", f"Basic {api.key}", "Bearer \xe9"]:
            response = await api.http.request(method, path, headers={"Authorization": authorization.encode()})
            assert code(response) == (401, "UNAUTHENTICATED")
            assert response.headers["www-authenticate"] == "Bearer"


async def test_a_key_revoked_on_one_instance_fails_its_very_next_request_on_another(api, settings):
    key = await api.new_key("VIEWER")
    async with serving(settings) as other:
        assert (await other.post(COUNT, headers=bearer(key))).json() == NOTHING
        await api.ask('mutation { revokeKey(name: "other") { errors { code } } }')
        assert code(await other.post(COUNT, headers=bearer(key))) == (401, "UNAUTHENTICATED")


async def test_get_serves_a_query_but_no_mutation(api):
    document = "query ($m: [String!]) { activity(where: {merchant: $m}) { metrics { count } } }"
    await api.record(sent(merchant="é & ü"), sent(merchant="other"))
    found = await api.http.get("/graphql", params={"query": document, "variables": '{"m": ["é & ü"]}'})
    assert found.json() == {"data": {"activity": {"metrics": {"count": 1}}}}

    refused = await api.http.get(
        "/graphql", params={"query": RECORD, "variables": json.dumps({"all": [sent()]})}
    )
    assert (refused.status_code, refused.headers["allow"]) == (405, "POST")
    assert await api.ask(COUNT) == {"activity": {"metrics": {"count": 2}}}


async def test_a_body_that_cannot_be_read_is_refused_with_the_reason(api):
    bodies = [
        b"",
        b"[]",
        b"\xff\xfe",
        b'{"query": "\\ud800"}',
        b'{"query": "{ __typename }", "variables": {"a": NaN}}',
        b'{"query": "{ __typename }", "variables": {"a": 1e999}}',
        b'{"query": "{ __typename }", "variables": {"a": "\xff"}}',
        b'{"query": "{ __typename }", "variables": {"a": %b}}' % (b"[" * 100_000 + b"]" * 100_000),
    ]
    for body in bodies:
        assert code(await api.http.post("/graphql", content=body, headers=JSON)) == (400, "BAD_REQUEST"), (
            body[:60]
        )


async def test_a_body_past_the_limit_is_refused_whether_or_not_its_length_is_declared(api):
    async def parts():
        for _ in range(MAX_BODY_BYTES // 2**20 + 1):
            yield b" " * 2**20

    headers = JSON | {"Connection": "close"} | bearer(await api.new_key("VIEWER"))
    for content in [b" " * (MAX_BODY_BYTES + 1), parts()]:
        response = await api.http.post("/graphql", content=content, headers=headers)
        assert code(response) == (413, "TOO_LARGE")
        assert "8 MiB" in response.text


async def test_an_analyst_may_send_more_bytes_but_not_countless_values(api):
    headers = bearer(await api.new_key("ANALYST"))
    assert (await api.post(COUNT, {"unused": " " * MAX_BODY_BYTES}, headers=headers)).json() == NOTHING
    body = b'{"query": "{ __typename }", "variables": {"a": [%b0]}}' % (b"{}," * 2_000_000)
    assert code(await api.http.post("/graphql", content=body, headers=JSON | headers)) == (413, "TOO_LARGE")


async def test_the_room_that_a_large_body_takes_is_given_back(api):
    api.worker.bodies = Capacity("bytes", 2**20)
    assert (await api.post(COUNT + " " * 2**21)).status_code == 503
    for _ in range(3):
        assert (await api.post(COUNT, {"unused": " " * 2**19})).json() == NOTHING


async def test_the_reply_takes_the_most_wanted_media_type(api):
    for accept, expected in {
        "application/json;q=0.9, application/graphql-response+json": "application/graphql-response+json",
        "application/graphql-response+json;q=0, */*;q=0.10": "application/json",
        "text/event-stream, application/json": "application/json",
        "text/event-stream": "text/event-stream",
        'Application/JSON; charset="UTF-8", application/graphql-response+json': "application/json",
        "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2": "application/json",
    }.items():
        response = await api.post(COUNT, headers={"Accept": accept})
        assert response.headers["content-type"] == f"{expected}; charset=utf-8"
    assert code(await api.post(COUNT, headers={"Accept": "image/png"})) == (406, "NOT_ACCEPTABLE")


async def test_only_a_large_reply_is_compressed_and_only_for_a_client_that_asks(api):
    await api.record(*(sent() for _ in range(200)))
    large = "{ activity { transactions(first: 200) { nodes { id occurredAt } } } }"
    plain = await api.post(large, headers={"Accept-Encoding": "gzip;q=0"})
    zipped = await api.post(large, headers={"Accept-Encoding": "br, gzip"})
    assert "content-encoding" not in plain.headers
    assert "content-encoding" not in (await api.post(COUNT)).headers
    assert zipped.headers["content-encoding"] == "gzip"
    assert zipped.content == plain.content
    assert zipped.num_bytes_downloaded < len(plain.content) / 4


async def test_a_persisted_query_is_learned_once_for_every_instance(api, settings):
    document = f"# {settings.database_url.count('_')} {id(api) % 10**9}\n{COUNT}"
    by_hash = {"extensions": json.dumps(persisted(document))}
    unknown = await api.http.get("/graphql", params=by_hash)
    assert (unknown.status_code, unknown.json()["errors"][0]["message"]) == (200, "PersistedQueryNotFound")

    wrong = await api.http.post(
        "/graphql", json={"query": "{ __typename }", "extensions": persisted(document)}
    )
    assert code(wrong) == (400, "BAD_REQUEST")
    await api.http.post("/graphql", json={"query": document, "extensions": persisted(document)})
    async with serving(settings) as other:

        async def known():
            return (await other.http.get("/graphql", params=by_hash)).json() == NOTHING

        await until(known)


async def test_a_document_with_a_card_number_runs_but_is_not_persisted(api):
    for number in ["4111111111111111", "4111 1111 1111 1111", "41111111\\u00311111111"]:
        document = f'{{ card(id: "{number}") {{ id }} }}'
        first = await api.http.post("/graphql", json={"query": document, "extensions": persisted(document)})
        assert first.json() == {"data": {"card": None}}
        again = await api.http.post("/graphql", json={"extensions": persisted(document)})
        assert code(again) == (200, "PERSISTED_QUERY_NOT_FOUND")


@pytest.fixture
def stuck(settings):
    """Every read of transactions waits. Gives a function that counts those waiting."""

    async def waiting():
        sql = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE %s"
        return run_sql(settings, sql + " AND wait_event_type = 'Lock'", "%t.notes%")[0][0]

    with psycopg.connect(settings.database_url) as connection:
        connection.execute("LOCK TABLE transactions")
        yield waiting


NOTES = "{ activity { transactions { nodes { notes } } } }"


async def test_a_client_that_leaves_cancels_its_sql(api, stuck):
    request = asyncio.create_task(api.post(NOTES))
    await until(stuck)
    request.cancel()

    async def cancelled():
        return not await stuck()

    await until(cancelled)


async def test_overload_is_refused_at_once_and_spares_writes(api, stuck):
    api.worker.queries = Capacity("queries at once", 1)
    first = asyncio.create_task(api.post(NOTES))
    await until(stuck)
    refused = await api.post(COUNT)
    assert code(refused) == (503, "UNAVAILABLE")
    assert refused.headers["retry-after"] == "1"
    assert await api.new_key("VIEWER")
    first.cancel()


async def test_cors_is_closed_unless_the_origin_is_named(api, settings):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}

    async def allowed(api, origin):
        async with httpx.AsyncClient(trust_env=False, verify=False) as browser:
            response = await browser.options(f"{api.url}/graphql", headers=asking | {"Origin": origin})
        return response.is_success and response.headers.get("access-control-allow-origin") == origin

    assert not await allowed(api, "https://app.example")
    async with serving(settings, cors_origins="https://one.example, https://app.example/") as opened:
        assert await allowed(opened, "https://app.example")
        assert not await allowed(opened, "https://other.example")
        refusal = await opened.post(COUNT, headers=bearer("wrong") | {"Origin": "https://app.example"})
        assert refusal.headers["access-control-allow-origin"] == "https://app.example"
