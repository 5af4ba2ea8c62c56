"""GraphQL over a WebSocket, in the graphql-transport-ws protocol.

Strawberry's handler runs its own executor once for each subscriber. This one hands over the bytes that
identical subscriptions share.
"""

import asyncio
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct
from starlette.types import Receive, Scope, Send

from swipewatch.domain.problems import Refusal, Unavailable
from swipewatch.live.cache.answers import Answer, Result
from swipewatch.server.execution import RequestError
from swipewatch.server.subscriptions import Interrupted, Subscriptions
from swipewatch.server.transports.exchange import as_errors, bearer
from swipewatch.server.transports.parameters import from_json, read_json
from swipewatch.server.worker import Request, Worker

PROTOCOL = "graphql-transport-ws"
MAX_MESSAGE_BYTES = 2**20
MAX_OPERATIONS = 1_000

_ANSWERS_AT_ONCE = 32


class _Message(Struct):
    type: Literal["connection_init", "ping", "pong", "subscribe", "complete"]
    id: str = ""
    payload: Raw = Raw(b"null")


_MESSAGE = msgspec.json.Decoder(_Message)
_INIT: msgspec.json.Decoder[dict[str, Any] | None] = msgspec.json.Decoder(dict[str, Any] | None)


class _Close(Exception):
    def __init__(self, code: int, reason: str) -> None:
        self.code, self.reason = code, reason


class Socket:
    def __init__(
        self, worker: Worker, subscriptions: Subscriptions, scope: Scope, receive: Receive, send: Send
    ):
        self._worker, self._subscriptions = worker, subscriptions
        self._scope, self._receive, self._send = scope, receive, send
        # The headers are removed from the scope to free their memory.
        self._header = dict(scope.pop("headers")).get(b"authorization", b"").decode("latin-1")
        self._credential = ""
        self._operations: dict[str, asyncio.Task[None]] = {}
        self._turns = asyncio.Semaphore(_ANSWERS_AT_ONCE)
        self._closed = False

    async def serve(self) -> None:
        await self._receive()
        offered = PROTOCOL in self._scope.get("subprotocols", ())
        await self._emit({"type": "websocket.accept", "subprotocol": PROTOCOL if offered else None})
        try:
            if not offered:
                raise _Close(4406, f"use the subprotocol {PROTOCOL}")
            try:
                async with asyncio.timeout(self._worker.limits.sign_in_seconds):
                    while not self._credential:
                        await self._handle(await self._next())
            except TimeoutError:
                raise _Close(4408, "Connection initialisation timeout") from None
            while True:
                await self._handle(await self._next())
        except (_Close, Refusal) as error:
            await self._close(error)
        finally:
            self._closed = True
            for operation in self._operations.values():
                operation.cancel()

    async def _next(self) -> _Message:
        event = await self._receive()
        if event["type"] == "websocket.disconnect":
            self._closed = True
            raise _Close(1000, "")
        message: _Message = read_json(_MESSAGE, event.get("text") or event.get("bytes") or "", "the message")
        return message

    async def _handle(self, message: _Message) -> None:
        match message.type:
            case "connection_init":
                await self._sign_in(read_json(_INIT, message.payload, "the payload") or {})
            case "ping":
                await self._say('{"type":"pong"}')
            case "subscribe":
                await self._start(message)
            case "complete" if message.id in self._operations:
                self._operations.pop(message.id).cancel()

    async def _sign_in(self, payload: dict[str, Any]) -> None:
        if self._credential:
            raise _Close(4429, "Too many initialisation requests")
        credential = bearer(str(payload.get("Authorization") or payload.get("authorization") or self._header))
        await self._worker.admit(credential)
        self._credential = credential
        await self._say('{"type":"connection_ack"}')

    async def _start(self, message: _Message) -> None:
        """Returns once the operation is set up, so a `pong` confirms every subscription sent before it."""
        if not self._credential:
            raise _Close(4401, "Unauthorized")
        if not message.id:
            raise _Close(4400, "a subscribe message needs an id")
        if message.id in self._operations:
            raise _Close(4409, "Subscriber for this id already exists")
        set_up = asyncio.Event()
        self._operations[message.id] = asyncio.create_task(self._operate(message, set_up))
        await set_up.wait()

    async def _operate(self, message: _Message, set_up: asyncio.Event) -> None:
        head = f'{{"id":{msgspec.json.encode(message.id).decode()},"type":'
        try:
            if len(self._operations) > MAX_OPERATIONS:
                raise Refusal(f"a socket has a limit of {MAX_OPERATIONS:,} open operations", code="TOO_MANY")
            grant = await self._worker.admit(self._credential)
            request = await self._worker.prepare(grant, from_json(bytes(message.payload)))
            await self._run(request, head, set_up)
            ending = '"complete"'
        except Exception as error:
            # A client connects again after a close, but gives up on an error.
            lost = isinstance(error, Refusal) and error.problem.code == "UNAUTHENTICATED"
            if (
                lost
                or isinstance(error, Interrupted)
                or (isinstance(error, Unavailable) and not set_up.is_set())
            ):
                return await self._close(error)
            ending = f'"error","payload":{msgspec.json.encode(as_errors(error)).decode()}'
        finally:
            set_up.set()
        del self._operations[message.id]
        return await self._say(f"{head}{ending}}}")

    async def _run(self, request: Request, head: str, set_up: asyncio.Event) -> None:
        async def begin() -> None:
            set_up.set()

        async def send(response: bytes) -> None:
            await self._say(f'{head}"next","payload":{response.decode()}}}')

        if request.operation.kind == "subscription":
            return await self._subscriptions.serve(self._credential, request, begin, send)
        # A turn lasts until the answer is sent, so a client that doesn't read can't pile answers up.
        async with self._turns:
            await begin()
            answer = await self._answer(request)
            if answer.result is Result.REFUSED:
                raise RequestError(msgspec.json.decode(answer.body)["errors"])
            return await send(answer.body)

    async def _answer(self, request: Request) -> Answer:
        if request.operation.kind == "mutation":
            # A write that has begun is finished, whether or not its client stays.
            return await asyncio.shield(self._worker.mutate(request))
        key = self._worker.cache_key(request)
        return self._worker.cached(key) or (await self._worker.query(request, key))[0]

    async def _close(self, error: Exception) -> None:
        if isinstance(error, _Close):
            code, reason = error.code, error.reason
        else:
            (shown,) = as_errors(error)
            code = {"UNAUTHENTICATED": 4403, "UNAVAILABLE": 1013}.get(shown["extensions"]["code"], 4400)
            reason = shown["message"].encode()[:123].decode(errors="ignore")
        await self._emit({"type": "websocket.close", "code": code, "reason": reason})
        self._closed = True

    async def _say(self, text: str) -> None:
        await self._emit({"type": "websocket.send", "text": text})

    async def _emit(self, event: dict[str, Any]) -> None:
        # A socket that closed meanwhile is for `serve` to notice.
        if not self._closed:
            with suppress(OSError, RuntimeError):
                await self._send(event)
