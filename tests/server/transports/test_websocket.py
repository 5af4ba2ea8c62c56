import json

import pytest

from swipewatch.server.transports import websocket as sockets
from tests.factories import sent
from tests.serving import RECORD, bearer, until

LIVE = "subscription { activity { metrics { count } } }"


async def test_a_socket_runs_mutations_and_queries_too(api):
    async with api.socket() as socket:
        await socket.subscribe(RECORD, {"all": [sent()]}, id='quo"te')
        assert await socket.next() == [{"state": "RECORDED"}]
        assert await socket.receive() == {"id": 'quo"te', "type": "complete"}
        await socket.subscribe("{ activity { metrics { count } } }", id='quo"te')
        assert await socket.next() == {"metrics": {"count": 1}}


async def test_a_faulty_operation_gets_a_masked_error_and_the_socket_lives_on(api):
    faulty = [
        ("subscription { nothing }", None),
        ('subscription { activity(timeZone: "Mars") { __typename } }', None),
        (
            "query ($n: Int!) { activity { transactions(first: $n) { __typename } } }",
            {"n": "4111111111111111"},
        ),
        ('subscription { alerts(after: "4111111111111111") { id } }', None),
    ]
    async with api.socket() as socket:
        for document, variables in faulty:
            await socket.subscribe(document, variables)
            message = await socket.receive()
            assert message["type"] == "error"
            assert message["payload"][0]["extensions"]["code"] == "INVALID"
            assert "4111111111111111" not in json.dumps(message)


async def test_a_breach_of_the_protocol_closes_with_its_code(api):
    init = json.dumps({"type": "connection_init", "payload": bearer(api.key)})
    subscribe = json.dumps({"type": "subscribe", "id": "1", "payload": {"query": LIVE}})
    cases = [
        (1009, [" " * (sockets.MAX_MESSAGE_BYTES + 1)]),
        (4400, ["not json"]),
        (4400, ['{"type": "next"}']),
        (4401, [subscribe]),
        (4403, ['{"type": "connection_init"}']),
        (4403, [json.dumps({"type": "connection_init", "payload": bearer("wrong")})]),
        (4409, [init, subscribe, subscribe]),
        (4429, [init, init]),
    ]
    for code, messages in cases:
        async with api.socket(sign_in=False) as socket:
            for message in messages:
                await socket.raw.send(message)
            assert await socket.close_code() == code
    async with api.socket(sign_in=False, subprotocols=["graphql-ws"]) as socket:
        assert await socket.close_code() == 4406


@pytest.mark.limits(sign_in_seconds=0.05)
async def test_a_socket_that_never_signs_in_is_closed(api):
    async with api.socket(sign_in=False) as socket:
        assert await socket.close_code() == 4408


async def test_completing_or_leaving_frees_a_subscription(api):
    async def open_are(count):
        return await api.metric("swipewatch_subscribers") == count

    async with api.socket() as socket, api.events(LIVE):
        await socket.subscribe(LIVE, id="1")
        await socket.subscribe(LIVE, id="2")
        assert await open_are(3)
        await socket.send(type="complete", id="1")
        await until(lambda: open_are(2))
    await until(lambda: open_are(0))
