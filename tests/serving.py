"""The application on a real port, inside the test's own event loop, and clients for its transports."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import uvicorn
from websockets.asyncio.client import connect

from swipewatch.server.app import App
from swipewatch.server.run import listen, uvicorn_config

RECORD = "mutation ($all: [TransactionInput!]!) { recordTransactions(transactions: $all) { state } }"
PATIENCE = 20
MANUAL = Path(__file__).parents[1] / "docs" / "subscriptions.md"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


async def until(check):
    """The first true value that `await check()` gives."""
    async with asyncio.timeout(PATIENCE):
        while not (value := await check()):  # noqa: ASYNC110 - what is awaited is in another process
            await asyncio.sleep(0.02)
    return value


class Api:
    def __init__(self, settings, port, server):
        self.settings = settings
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.key = settings.admin_key
        self.worker = server.lifespan.state["worker"]
        self.connections = server.server_state.connections
        self.http = httpx.AsyncClient(
            base_url=self.url, headers=bearer(self.key), timeout=PATIENCE, trust_env=False, verify=False
        )

    async def post(self, document, variables=None, **options):
        return await self.http.post("/graphql", json={"query": document, "variables": variables}, **options)

    async def ask(self, document, variables=None):
        response = (await self.post(document, variables)).json()
        assert not response.get("errors"), response["errors"]
        return response["data"]

    async def record(self, *transactions):
        receipts = (await self.ask(RECORD, {"all": transactions}))["recordTransactions"]
        assert all(receipt["state"] == "RECORDED" for receipt in receipts)

    async def new_key(self, role, name="other"):
        data = await self.ask(f'mutation {{ createKey(name: "{name}", role: {role}) {{ secret }} }}')
        return data["createKey"]["secret"]

    async def flag_all(self):
        await self.ask(
            """mutation { saveRule(name: "all", condition: "amount >= 1", action: REVIEW, mode: LIVE) {
                errors { code } } }"""
        )

    async def metric(self, name):
        lines = (await self.http.get("/metrics")).text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    @asynccontextmanager
    async def socket(self, key=None, *, sign_in=True, subprotocols=("graphql-transport-ws",), **options):
        address = f"ws://127.0.0.1:{self.port}/graphql"
        async with connect(
            address, subprotocols=subprotocols, proxy=None, close_timeout=0.1, **options
        ) as raw:
            client = Socket(raw)
            if sign_in:
                await client.send(type="connection_init", payload=bearer(key or self.key))
                assert await client.receive() == {"type": "connection_ack"}
            yield client

    @asynccontextmanager
    async def events(self, document, variables=None, key=None):
        """The server-sent events, as (name, data)."""

        async def read(response):
            async for line in response.aiter_lines():
                if line.startswith("event:"):
                    name = line.removeprefix("event: ")
                elif line.startswith("data:"):
                    yield name, json.loads(line.removeprefix("data:") or "null")

        headers = {"Accept": "text/event-stream"} | bearer(key or self.key)
        body = {"query": document, "variables": variables}
        async with (
            asyncio.timeout(PATIENCE),
            self.http.stream("POST", "/graphql", json=body, headers=headers) as r,
        ):
            assert r.status_code == 200, await r.aread()
            yield read(r)


class Socket:
    def __init__(self, raw):
        self.raw = raw
        self._early = []

    async def send(self, **message):
        await self.raw.send(json.dumps(message))

    async def receive(self):
        return self._early.pop(0) if self._early else await self._read()

    async def subscribe(self, document, variables=None, id="1"):
        """Returns once the subscription stands."""
        await self.send(type="subscribe", id=id, payload={"query": document, "variables": variables})
        await self.send(type="ping")
        while (message := await self._read())["type"] != "pong":
            self._early.append(message)

    async def next(self):
        """The value of the next event's one field."""
        message = await self.receive()
        assert message["type"] == "next", message
        assert "errors" not in message["payload"], message
        (value,) = message["payload"]["data"].values()
        return value

    async def close_code(self):
        await asyncio.wait_for(self.raw.wait_closed(), PATIENCE)
        return self.raw.close_code

    async def _read(self):
        return json.loads(await asyncio.wait_for(self.raw.recv(), PATIENCE))


@asynccontextmanager
async def serving(settings, **changes):
    settings = settings.model_copy(update=changes)
    app = App(settings)
    config = uvicorn_config(lambda: app.asgi, settings.limits)
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    with listen("127.0.0.1", 0, settings.limits) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await server.startup([listener])
        api = Api(settings, listener.getsockname()[1], server)
        try:
            yield api
        finally:
            await api.http.aclose()
            app.end_streams()
            await server.shutdown()
