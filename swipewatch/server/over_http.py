"""GraphQL over HTTP: JSON for queries and mutations, server-sent events for subscriptions."""

import asyncio
import gzip
from functools import lru_cache
from time import perf_counter

import msgspec

from swipewatch.domain.caller import Role
from swipewatch.domain.problems import Refusal
from swipewatch.live.cache import Answer, Result
from swipewatch.live.metrics import REFUSALS, REQUESTS
from swipewatch.server.exchange import JSON, RETRY_AFTER, Exchange, as_errors
from swipewatch.server.execution import RequestError
from swipewatch.server.parameters import Parameters, UnknownDocument, from_address, from_json
from swipewatch.server.sse import COMPLETE, EVENT_STREAM, as_event, stream_events
from swipewatch.server.subscriptions import Subscriptions
from swipewatch.server.worker import Request, Worker

MAX_BODY_BYTES = 8 * 2**20
# For the roles that save lists: room for a million card numbers.
MAX_EDITOR_BODY_BYTES = 32 * 2**20
COMPRESS_FROM_BYTES = 4 * 2**10
GRAPHQL_RESPONSE = b"application/graphql-response+json; charset=utf-8"

_EDITORS = frozenset({Role.ANALYST, Role.ADMIN})
_THREAD_FROM_BYTES = 2**18
_MEDIA_TYPES = {
    b"application/graphql-response+json": GRAPHQL_RESPONSE,
    b"application/json": JSON,
    b"application/*": JSON,
    b"*/*": JSON,
    b"text/event-stream": EVENT_STREAM,
}
_HIT = REQUESTS.labels("query", "hit").observe, (b"x-cache", b"hit")
_MISS = REQUESTS.labels("query", "miss").observe, (b"x-cache", b"miss")
_UNCACHED = REQUESTS.labels("query", "none").observe, (b"x-cache", b"miss")
_MUTATED = REQUESTS.labels("mutation", "none").observe, (b"x-cache", b"miss")


async def graphql(worker: Worker, exchange: Exchange) -> None:
    began = perf_counter()
    accepted = _accepted(exchange.headers.get(b"accept") or b"*/*")
    exchange.media_type = accepted[0]
    credential = exchange.credential
    grant = await worker.admit(credential)
    try:
        request = await worker.prepare(grant, await _parameters(worker, exchange, grant.role))
    except (RequestError, UnknownDocument) as error:
        return await _reply(exchange, _refused(error))

    kind = request.operation.kind
    if kind == "query":
        key = worker.cache_key(request)
        answer, hit = worker.cached(key), True
        if answer is None:
            answer, hit = await exchange.while_present(worker.query(request, key))
        observe, header = _HIT if hit else _MISS if key else _UNCACHED
    elif kind == "mutation":
        if exchange.scope["method"] != "POST":
            raise Refusal("a mutation must be sent with POST", code="METHOD_NOT_ALLOWED")
        answer, (observe, header) = await worker.mutate(request), _MUTATED
    else:
        return await _subscribe(exchange, credential, request, accepted)
    await _reply(exchange, answer, header)
    observe(perf_counter() - began)
    return None


async def _parameters(worker: Worker, exchange: Exchange, role: Role) -> Parameters:
    if exchange.scope["method"] != "POST":
        await exchange.body(MAX_BODY_BYTES, worker.bodies)
        return from_address(exchange.scope["query_string"])
    _check_content_type(exchange.headers.get(b"content-type", b""))
    limit = MAX_EDITOR_BODY_BYTES if role in _EDITORS else MAX_BODY_BYTES
    return from_json(await exchange.body(limit, worker.bodies))


async def _subscribe(exchange: Exchange, credential: str, request: Request, accepted: list[bytes]) -> None:
    if EVENT_STREAM not in accepted:
        raise Refusal(
            "a subscription needs `Accept: text/event-stream`, or a WebSocket", code="NOT_ACCEPTABLE"
        )
    exchange.media_type = EVENT_STREAM
    subscriptions: Subscriptions = exchange.scope["state"]["subscriptions"]
    try:
        await exchange.while_present(stream_events(subscriptions, exchange, credential, request))
    except RequestError as error:
        await _reply(exchange, _refused(error))


def _refused(error: Exception) -> Answer:
    errors = as_errors(error)
    REFUSALS.labels(errors[0]["extensions"]["code"]).inc()
    return Answer(msgspec.json.encode({"errors": errors}), 0, [], None, Result.REFUSED)


async def _reply(exchange: Exchange, answer: Answer, *headers: tuple[bytes, bytes]) -> None:
    status, body = 200, answer.body
    if answer.result is Result.UNAVAILABLE:
        status, headers = 503, (*headers, RETRY_AFTER)
        exchange.expect_json()
    elif answer.result is Result.REFUSED and exchange.media_type is GRAPHQL_RESPONSE:
        status = 400
    if exchange.media_type is EVENT_STREAM:
        body = as_event(body) + COMPLETE
    elif len(body) >= COMPRESS_FROM_BYTES and _takes_gzip(exchange.headers.get(b"accept-encoding", b"")):
        if answer.gzipped is None:
            large = len(body) >= _THREAD_FROM_BYTES
            answer.gzipped = (
                await asyncio.to_thread(gzip.compress, body, 1) if large else gzip.compress(body, 1)
            )
        body, headers = answer.gzipped, (*headers, (b"content-encoding", b"gzip"))
    await exchange.reply(status, body, headers)


@lru_cache(maxsize=64)
def _accepted(accept: bytes) -> list[bytes]:
    """The media types that suit both sides, best first. A single result goes as an event only if it must."""
    usable = [_MEDIA_TYPES[name] for name in _preferences(accept) if name in _MEDIA_TYPES]
    if not usable:
        raise Refusal("accept application/json or application/graphql-response+json", code="NOT_ACCEPTABLE")
    return sorted(usable, key=lambda media_type: media_type is EVENT_STREAM)


@lru_cache(maxsize=64)
def _takes_gzip(accept_encoding: bytes) -> bool:
    return b"gzip" in _preferences(accept_encoding)


@lru_cache(maxsize=64)
def _check_content_type(content_type: bytes) -> None:
    name, parameters = _parse(content_type)
    if name != b"application/json" or parameters.get(b"charset", b"utf-8") not in (b"utf-8", b"utf8"):
        raise Refusal("send `Content-Type: application/json`, in UTF-8", code="UNSUPPORTED_MEDIA_TYPE")


def _preferences(header: bytes) -> list[bytes]:
    # A quality is 0 or 1 with up to three decimals, so without its closing zeros it sorts as text.
    rated = [(name, given.get(b"q", b"1").rstrip(b"0.")) for name, given in map(_parse, header.split(b","))]
    return [name for name, quality in sorted(rated, key=lambda pair: pair[1], reverse=True) if quality]


def _parse(value: bytes) -> tuple[bytes, dict[bytes, bytes]]:
    name, *parameters = value.lower().translate(None, b' \t"').split(b";")
    return name, dict(parameter.partition(b"=")[::2] for parameter in parameters)
