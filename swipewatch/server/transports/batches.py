"""Several operations in one request, as Apollo's BatchHttpLink sends them: an array in, and an array out."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from swipewatch.access.keyring import Grant
from swipewatch.domain.problems import Refusal
from swipewatch.live.cache.answers import Answer
from swipewatch.server.transports.exchange import Exchange, refused
from swipewatch.server.transports.parameters import RequestParameters
from swipewatch.server.worker import Request, Worker

Run = Callable[[Request], Awaitable[Answer]]


async def answer_batch(
    worker: Worker, exchange: Exchange, grant: Grant, batch: Sequence[RequestParameters], run: Run
) -> Answer:
    """Each operation gets the response that it would get alone, and the failure of one spoils no other."""
    requests = [await _prepare(worker, grant, parameters) for parameters in batch]
    if any(isinstance(each, Request) and each.operation.kind == "mutation" for each in requests):
        answers = [await _answer(each, _after_admitting(worker, exchange, run)) for each in requests]
    else:
        answers = await exchange.while_present(asyncio.gather(*(_answer(each, run) for each in requests)))
    return Answer(b"[%b]" % b",".join(answer.body for answer in answers), 0, [], None)


async def _prepare(worker: Worker, grant: Grant, parameters: RequestParameters) -> Request | Answer:
    try:
        request = await worker.prepare(grant, parameters)
        if request.operation.kind == "subscription":
            raise Refusal("a subscription can't be part of a batch", code="BAD_REQUEST")
    except Exception as error:
        return refused(error)
    return request


async def _answer(request: Request | Answer, run: Run) -> Answer:
    try:
        return await run(request) if isinstance(request, Request) else request
    except Exception as error:
        return refused(error)


def _after_admitting(worker: Worker, exchange: Exchange, run: Run) -> Run:
    """An operation must see what the mutation before it wrote, in the cache and among the keys too."""

    async def admit_and_run(request: Request) -> Answer:
        await worker.admit(exchange.credential)
        return await run(request)

    return admit_and_run
