"""Clients that stop reading or sending, and a PostgreSQL that hangs."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager, suppress

import psycopg
import pytest

from swipewatch.limits import Limits
from tests.databases import name_of
from tests.factories import sent
from tests.serving import PATIENCE, serving, until

# Each event is a megabyte.
LARGE = f"subscription {{ alerts {{ transaction {{ {' '.join(f'n{n}: notes' for n in range(100))} }} }} }}"


async def post(api, path, body, *, length=None, accept="*/*"):
    """A client that reads only when it is told to."""
    raw = socket.socket()
    raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    raw.connect(("127.0.0.1", api.port))
    reader, writer = await asyncio.open_connection(sock=raw)
    head = (
        f"POST {path} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {api.key}\r\naccept: {accept}\r\n"
        f"content-type: application/json\r\ncontent-length: {length or len(body)}\r\n\r\n"
    )
    writer.write(head.encode() + body)
    return reader, writer


async def stall_events(api):
    await api.flag_all()
    body = json.dumps({"query": LARGE}).encode()
    reader, writer = await post(api, "/graphql", body, accept="text/event-stream")
    assert b"200" in await reader.readline()
    return writer


async def flood(api):
    await api.record(*(sent(notes="n" * 10_000) for _ in range(12)))


async def test_subscribers_that_have_stopped_reading_do_not_hold_up_a_stop(settings, caplog):
    async with serving(settings) as api:
        writer = await stall_events(api)
        joining = api.socket(max_size=None)
        client = await joining.__aenter__()  # It must outlive the server.
        await client.subscribe(LARGE)
        client.raw.transport.pause_reading()
        await flood(api)

        async def both_stalled():
            return sum(each.transport.get_write_buffer_size() > 2**16 for each in api.connections) == 2

        await until(both_stalled)
    writer.close()
    await joining.__aexit__(None, None, None)
    assert not [record.message for record in caplog.records if record.levelname == "ERROR"]


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="only Linux has the option")
@pytest.mark.limits(stalled_socket_seconds=1)
async def test_a_client_that_takes_nothing_is_dropped(settings):
    async with serving(settings) as api:
        writer = await stall_events(api)
        await flood(api)

        async def dropped():
            return not api.worker.notifier.listeners

        await until(dropped)
        writer.close()


@pytest.mark.parametrize("path", ["/graphql", "/ingest"])
@pytest.mark.parametrize("beginning", [b"", b"{"])
@pytest.mark.limits(silent_body_seconds=0.05)
async def test_a_body_that_stalls_gets_408(api, path, beginning):
    reader, writer = await post(api, path, beginning, length=100)
    assert b"408" in await asyncio.wait_for(reader.readline(), PATIENCE)
    writer.close()


@pytest.mark.parametrize(
    "limits", [Limits(ingest_bytes=2**20), Limits(ingest_lines=1000)], ids=["bytes", "lines"]
)
async def test_a_feed_past_a_limit_gets_413(api):

    async def feed():
        for _ in range(1100):
            yield b" " * 1023 + b"\n"

    response = await api.http.post("/ingest", content=feed())
    assert (response.status_code, "over the limit of 1" in response.text) == (413, True)


@pytest.mark.limits(drain_seconds=0.1)
async def test_a_feed_that_outlasts_the_drain_gets_503(settings, caplog):
    async with serving(settings) as api:
        reader, writer = await post(api, "/ingest", b"\n", length=100)
        await api.record(sent())
    assert b"503" in await reader.readline()
    writer.close()
    assert not any(record.exc_info for record in caplog.records)


@asynccontextmanager
async def hangable(settings):
    """A URL of the database, through a relay that passes bytes only while the event is set."""
    with psycopg.connect(settings.database_url) as connection:
        info = connection.info
        host, port, login = info.host, info.port, f"{info.user}:{info.password}"
    flowing = asyncio.Event()
    flowing.set()

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                await flowing.wait()
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        if host.startswith("/"):
            far_reader, far_writer = await asyncio.open_unix_connection(f"{host}/.s.PGSQL.{port}")
        else:
            far_reader, far_writer = await asyncio.open_connection(host, port)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield f"postgresql://{login}@{address}/{name_of(settings)}", flowing
        flowing.set()


@pytest.mark.limits(versions_read_seconds=1, pool_close_seconds=0.2, host_probe_seconds=600)
async def test_a_hung_postgresql_gets_requests_a_503_and_does_not_keep_the_server_from_stopping(settings):
    async with (
        hangable(settings) as (url, flowing),
        asyncio.timeout(PATIENCE * 2),
        serving(settings, database_url=url) as api,
    ):
        await api.record(sent())
        flowing.clear()
        response = await api.post("{ __typename }")
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
