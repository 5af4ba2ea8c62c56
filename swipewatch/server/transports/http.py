"""GraphQL over HTTP: JSON for queries and mutations, server-sent events for subscriptions."""

import asyncio
import gzip
from collections.abc import Callable
from functools import partial
from time import perf_counter

from swipewatch.domain.caller import Role
from swipewatch.domain.problems import Refusal
from swipewatch.live.cache.answers import Answer, Result
from swipewatch.live.prometheus import REQUESTS
from swipewatch.server.execution import RequestError
from swipewatch.server.subscriptions import Subscriptions
from swipewatch.server.transports.batches import answer_batch
from swipewatch.server.transports.exchange import RETRY_AFTER, Exchange, refused
from swipewatch.server.transports.negotiation import (
    GRAPHQL_RESPONSE,
    check_content_type,
    media_types,
    takes_gzip,
)
from swipewatch.server.transports.parameters import (
    RequestParameters,
    UnknownDocument,
    from_address,
    from_body,
)
from swipewatch.server.transports.sse import COMPLETE, EVENT_STREAM, as_event, stream_events
from swipewatch.server.worker import Request, Worker

MAX_BODY_BYTES = 8 * 2**20
# For the roles that save lists: room for a million card numbers.
MAX_EDITOR_BODY_BYTES = 32 * 2**20
COMPRESS_FROM_BYTES = 4 * 2**10

_EDITORS = frozenset({Role.ANALYST, Role.ADMIN})
_THREAD_FROM_BYTES = 2**18
# Where an answer came from: the histogram that times it, and the header that tells the client.
_Origin = tuple[Callable[[float], None], tuple[bytes, bytes]]
_HIT = REQUESTS.labels("query", "hit").observe, (b"x-cache", b"hit")
_MISS = REQUESTS.labels("query", "miss").observe, (b"x-cache", b"miss")
_UNCACHED = REQUESTS.labels("query", "none").observe, (b"x-cache", b"miss")
_MUTATED = REQUESTS.labels("mutation", "none").observe, (b"x-cache", b"miss")


async def graphql(worker: Worker, exchange: Exchange) -> None:
    began = perf_counter()
    accepted = media_types(exchange.headers.get(b"accept") or b"*/*")
    exchange.media_type = accepted[0]
    credential = exchange.credential
    grant = await worker.admit(credential)
    parameters = await _parameters(worker, exchange, grant.role)
    if isinstance(parameters, list):
        exchange.expect_json()
        run = partial(_run_in_batch, worker)
        return await _reply(exchange, await answer_batch(worker, exchange, grant, parameters, run))
    try:
        request = await worker.prepare(grant, parameters)
    except (RequestError, UnknownDocument) as error:
        return await _reply(exchange, refused(error))

    kind = request.operation.kind
    if kind == "subscription":
        return await _subscribe(exchange, credential, request, accepted)
    if kind == "mutation" and exchange.scope["method"] != "POST":
        raise Refusal("a mutation must be sent with POST", code="METHOD_NOT_ALLOWED")
    answer, (observe, header) = await _run(worker, request, exchange)
    await _reply(exchange, answer, header)
    observe(perf_counter() - began)
    return None


async def _run(worker: Worker, request: Request, exchange: Exchange | None) -> tuple[Answer, _Origin]:
    """Given an exchange, a query is cancelled if its client leaves."""
    if request.operation.kind == "mutation":
        return await worker.mutate(request), _MUTATED
    key = worker.cache_key(request)
    if answer := worker.cached(key):
        return answer, _HIT
    query = worker.query(request, key)
    answer, hit = await (exchange.while_present(query) if exchange else query)
    return answer, _HIT if hit else _MISS if key else _UNCACHED


async def _run_in_batch(worker: Worker, request: Request) -> Answer:
    began = perf_counter()
    answer, (observe, _) = await _run(worker, request, None)
    observe(perf_counter() - began)
    return answer


async def _parameters(
    worker: Worker, exchange: Exchange, role: Role
) -> RequestParameters | list[RequestParameters]:
    if exchange.scope["method"] != "POST":
        await exchange.body(MAX_BODY_BYTES, worker.bodies)
        return from_address(exchange.scope["query_string"])
    check_content_type(exchange.headers.get(b"content-type", b""))
    limit = MAX_EDITOR_BODY_BYTES if role in _EDITORS else MAX_BODY_BYTES
    return from_body(await exchange.body(limit, worker.bodies))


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
        await _reply(exchange, refused(error))


async def _reply(exchange: Exchange, answer: Answer, *headers: tuple[bytes, bytes]) -> None:
    status, body = 200, answer.body
    if answer.result is Result.UNAVAILABLE:
        status, headers = 503, (*headers, RETRY_AFTER)
        exchange.expect_json()
    elif answer.result is Result.REFUSED and exchange.media_type is GRAPHQL_RESPONSE:
        status = 400
    if exchange.media_type is EVENT_STREAM:
        body = as_event(body) + COMPLETE
    elif len(body) >= COMPRESS_FROM_BYTES and takes_gzip(exchange.headers.get(b"accept-encoding", b"")):
        if answer.gzipped is None:
            large = len(body) >= _THREAD_FROM_BYTES
            answer.gzipped = (
                await asyncio.to_thread(gzip.compress, body, 1) if large else gzip.compress(body, 1)
            )
        body, headers = answer.gzipped, (*headers, (b"content-encoding", b"gzip"))
    await exchange.reply(status, body, headers)
