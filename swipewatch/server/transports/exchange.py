"""One HTTP request and its reply, on bare ASGI: Starlette's own objects cost as much as a cached answer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import suppress
from typing import TypeVar

import msgspec
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from swipewatch.domain.problems import Refusal
from swipewatch.live.cache.answers import Answer, Result
from swipewatch.live.prometheus import REFUSALS
from swipewatch.server.capacity import Capacity
from swipewatch.server.execution.errors import Error, Masking, RequestError
from swipewatch.server.transports.connections import CYCLE, has_arrived, reply_at_once

JSON = b"application/json; charset=utf-8"
RETRY_AFTER = (b"retry-after", b"1")

_NO_STORE = (b"cache-control", b"no-store")
_SMALL_BYTES = 2**14
_LINGER_SECONDS = 5
_WATCH_AFTER_SECONDS = 0.05
_STATUS = {
    "UNAUTHENTICATED": 401,
    "FORBIDDEN": 403,
    "METHOD_NOT_ALLOWED": 405,
    "NOT_ACCEPTABLE": 406,
    "SLOW_REQUEST": 408,
    "TOO_LARGE": 413,
    "UNSUPPORTED_MEDIA_TYPE": 415,
    "TOO_MANY": 429,
    "INTERNAL": 500,
    "UNAVAILABLE": 503,
}
_EXTRA_HEADERS = {
    401: [(b"www-authenticate", b"Bearer")],
    405: [(b"allow", b"POST")],
    429: [RETRY_AFTER],
    503: [RETRY_AFTER],
}

Headers = Iterable[tuple[bytes, bytes]]
T = TypeVar("T")


def as_errors(error: Exception) -> list[Error]:
    """What the client is told of a failure."""
    return error.errors if isinstance(error, RequestError) else [Masking(None)(error, "the transport")]


def refused(error: Exception) -> Answer:
    """The response to an operation that never ran. It is counted as a refusal."""
    errors = as_errors(error)
    REFUSALS.labels(errors[0]["extensions"]["code"]).inc()
    return Answer(msgspec.json.encode({"errors": errors}), 0, [], None, Result.REFUSED)


def bearer(authorization: str) -> str:
    scheme, _, credential = authorization.partition(" ")
    if scheme.lower() != "bearer" or not credential:
        raise Refusal("send a key, as `Authorization: Bearer KEY`", code="UNAUTHENTICATED")
    return credential.strip()


class Exchange:
    __slots__ = (
        "_cycle",
        "_held",
        "_receive",
        "_unread",
        "headers",
        "media_type",
        "scope",
        "send",
        "silent_seconds",
        "started",
    )

    def __init__(self, scope: Scope, receive: Receive, send: Send, silent_seconds: float) -> None:
        self.scope = scope
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.send = send
        self.silent_seconds = silent_seconds
        self.media_type = JSON
        self.started = False
        # Taken out of the scope, where it would make a cycle for the garbage collector.
        self._cycle = scope.pop(CYCLE, None)
        self._receive = receive
        self._unread = True
        self._held: tuple[Capacity, int] | None = None

    @property
    def credential(self) -> str:
        return bearer(self.headers.get(b"authorization", b"").decode("latin-1"))

    async def body(self, limit: int, room: Capacity) -> bytes:
        if self._cycle and has_arrived(self._cycle, _SMALL_BYTES):
            return await self._part()
        return b"".join([part async for part in self.parts(limit, room, limit)])

    async def parts(self, limit: int, room: Capacity, kept: int) -> AsyncIterator[bytes]:
        """Yields the body in parts. Up to `kept` bytes count against `room` until the exchange ends."""
        size, held, promised = 0, 0, int(self.headers.get(b"content-length", 0))
        while self._unread and max(size, promised) <= limit:
            try:
                async with asyncio.timeout(self.silent_seconds):
                    part = await self._part()
            except TimeoutError:
                raise Refusal(
                    f"the body stalled for {self.silent_seconds} seconds", code="SLOW_REQUEST"
                ) from None
            size += len(part)
            room.take(min(size, kept) - held)
            held = min(size, kept)
            self._held = room, held
            if size <= limit:
                yield part
        if max(size, promised) > limit:
            raise Refusal(f"the body is over the limit of {limit // 2**20:,} MiB: split it", code="TOO_LARGE")

    async def while_present(self, work: Awaitable[T]) -> T:
        """Cancels `work`, and so its SQL, if the client disconnects. Only slow work is watched."""
        task, watchers = asyncio.current_task(), []

        async def watch() -> None:
            with suppress(ClientDisconnect):
                while True:
                    await self._part()
            if task:
                task.cancel()

        loop = asyncio.get_running_loop()
        timer = loop.call_later(_WATCH_AFTER_SECONDS, lambda: watchers.append(loop.create_task(watch())))
        try:
            return await work
        except asyncio.CancelledError:
            if task and watchers and watchers[0].done() and not task.uncancel():
                raise ClientDisconnect from None
            raise
        finally:
            timer.cancel()
            for watcher in watchers:
                watcher.cancel()

    async def start(self, status: int, headers: Headers) -> None:
        self.started = True
        headers = [(b"content-type", self.media_type), _NO_STORE, *headers]
        await self.send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, part: bytes = b"") -> None:
        """An empty part ends the reply."""
        await self.send({"type": "http.response.body", "body": part, "more_body": bool(part)})

    async def reply(self, status: int, body: bytes, headers: Headers = ()) -> None:
        headers = (b"content-length", b"%d" % len(body)), *headers
        # A reply to another origin must pass through the CORS middleware.
        if self._cycle and not self._unread and b"origin" not in self.headers:
            self.started = reply_at_once(
                self._cycle, status, ((b"content-type", self.media_type), _NO_STORE, *headers), body
            )
            if self.started:
                return
        await self.start(status, headers)
        await self.send({"type": "http.response.body", "body": body, "more_body": self._unread})
        if self._unread:
            # To close on a client that is still sending would reset the connection, and lose our reply.
            with suppress(TimeoutError, ClientDisconnect):
                async with asyncio.timeout(_LINGER_SECONDS):
                    while self._unread:
                        await self._part()
            await self.write()

    async def refuse(self, error: Exception) -> None:
        errors = as_errors(error)
        code = errors[0]["extensions"]["code"]
        REFUSALS.labels(code).inc()
        status = _STATUS.get(code, 400)
        self.expect_json()
        await self.reply(status, msgspec.json.encode({"errors": errors}), _EXTRA_HEADERS.get(status, ()))

    def expect_json(self) -> None:
        """For a failure, which is JSON whatever the client asked for."""
        if b"+json" not in self.media_type:
            self.media_type = JSON

    def stop_reading(self) -> None:
        self._unread = False

    def close(self) -> None:
        if self._held:
            self._held[0].give_back(self._held[1])

    async def _part(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        self._unread = message.get("more_body", False)
        part: bytes = message.get("body", b"")
        return part
