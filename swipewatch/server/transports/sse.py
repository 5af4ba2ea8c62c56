"""Subscriptions as server-sent events: the "distinct connections" mode of the graphql-sse protocol."""

import asyncio

import msgspec

from swipewatch.server.subscriptions import Interrupted, Subscriptions
from swipewatch.server.transports.connections import ENDLESS
from swipewatch.server.transports.exchange import Exchange, as_errors
from swipewatch.server.worker import Request

EVENT_STREAM = b"text/event-stream; charset=utf-8"
COMPLETE = b"event: complete\ndata:\n\n"
# Proxies close a connection that stays silent.
_HEARTBEAT_SECONDS = 12


def as_event(response: bytes) -> bytes:
    return b"event: next\ndata: %b\n\n" % response


async def stream_events(
    subscriptions: Subscriptions, exchange: Exchange, credential: str, request: Request
) -> None:
    """Sends the headers once the subscription is set up, so it misses nothing written after them."""

    async def begin() -> None:
        exchange.scope[ENDLESS] = True
        await exchange.start(200, [(b"x-accel-buffering", b"no")])
        heartbeats.append(asyncio.create_task(_keep_alive(exchange)))

    heartbeats: list[asyncio.Task[None]] = []
    try:
        await subscriptions.serve(
            credential, request, begin, lambda response: exchange.write(as_event(response))
        )
    except Exception as error:
        if not exchange.started:
            raise
        # Without `complete`, a client connects again, and finds another instance.
        if not isinstance(error, Interrupted):
            await exchange.write(as_event(msgspec.json.encode({"errors": as_errors(error)})) + COMPLETE)
    finally:
        for heartbeat in heartbeats:
            heartbeat.cancel()
    await exchange.write()


async def _keep_alive(exchange: Exchange) -> None:
    while True:
        await exchange.write(b":\n\n")
        await asyncio.sleep(_HEARTBEAT_SECONDS)
