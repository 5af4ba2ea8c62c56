"""POST /processors/NAME: a card processor's signed requests and events."""

import asyncio
import logging
from collections.abc import Coroutine
from time import monotonic
from typing import Any, TypeVar

import msgspec

from swipewatch.domain.countries import country_code
from swipewatch.domain.currencies import currency_code
from swipewatch.domain.problems import Refusal, Unauthenticated, Unavailable
from swipewatch.domain.rules import response_code
from swipewatch.domain.transaction import Outcome
from swipewatch.live.prometheus import PROCESSOR_CALLS, REQUESTS
from swipewatch.processors.connected import Processor
from swipewatch.processors.messages import News, Reply, Request
from swipewatch.processors.recording import Recorder, Rejected
from swipewatch.server.transports.exchange import Exchange, as_errors
from swipewatch.server.worker import Worker

MAX_BODY_BYTES = 4 * 2**20

T = TypeVar("T")

log = logging.getLogger(__name__)

_observe = REQUESTS.labels("processor", "none").observe


class _Late(Unavailable):
    pass


class ProcessorCalls:
    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        self._running: set[asyncio.Task[Any]] = set()
        if processor.secrets:
            # The tables of codes load on first use, which would take much of the first request's time.
            country_code("US")
            currency_code("USD")

    async def __call__(self, worker: Worker, exchange: Exchange) -> None:
        """Nothing before the deadline's watch begins may need PostgreSQL."""
        began, runtime = monotonic(), worker.runtime
        body = await exchange.body(MAX_BODY_BYTES, worker.bodies)
        message = self._read(
            body,
            {name.decode("latin-1"): value.decode("latin-1") for name, value in exchange.headers.items()},
        )
        recorder = Recorder(self._processor, runtime.db, runtime.writer, runtime.validator)
        if isinstance(message, Request):
            reply = await self._answer(worker, recorder, message, began + self._processor.deadline_seconds)
        elif isinstance(message, News):
            reply = await self._take(worker, recorder, message, began + worker.limits.processor_event_seconds)
        else:
            reply = message
            self._count("ignored")
        exchange.media_type = b"application/json"  # Stripe accepts no other.
        headers = [(name.encode(), value.encode()) for name, value in reply.headers.items()]
        await exchange.reply(200, msgspec.json.encode(reply.body), headers)
        _observe(monotonic() - began)

    def _read(self, body: bytes, headers: dict[str, str]) -> Request | News | Reply:
        processor = self._processor
        if not any(processor.adapter.is_signed(body, headers, secret) for secret in processor.secrets):
            self._count("unsigned")
            raise Unauthenticated(
                f"this was not signed in the last five minutes with a secret in {processor.setting}"
            )
        try:
            return processor.adapter.read(body)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            self._count("unreadable")
            log.warning("a call from %s can't be read: %s", processor.name, error)
            raise Refusal(f"this is not in the format of {processor.name}: {error}") from None

    async def _answer(self, worker: Worker, recorder: Recorder, request: Request, deadline: float) -> Reply:
        try:
            decided = await self._by(deadline, worker, recorder.decide(request))
        except Exception as error:
            approves = self._processor.approves_undecided
            self._count(
                "late"
                if isinstance(error, _Late)
                else "rejected"
                if isinstance(error, Rejected)
                else "failed"
            )
            verb, reason = "approved" if approves else "declined", as_errors(error)[0]["message"]
            log.warning("a request from %s was %s undecided: %s", self._processor.name, verb, reason)
            return request.reply(Outcome.ALLOW if approves else None, None)
        self._count("decided")
        return request.reply(decided.outcome, response_code(decided))

    async def _take(self, worker: Worker, recorder: Recorder, news: News, deadline: float) -> Reply:
        """Any failure but a rejection is answered with an error, so that the processor sends it again."""
        try:
            await self._by(deadline, worker, recorder.take(news))
        except Rejected as rejection:
            self._count("rejected")
            return Reply({"rejected": str(rejection)})
        except Exception:
            self._count("deferred")
            raise
        self._count("recorded")
        return Reply({"recorded": True})

    async def _by(self, deadline: float, worker: Worker, work: Coroutine[Any, Any, T]) -> T:
        """Doesn't wait for late work to stop, since cancelling a statement needs PostgreSQL to answer."""

        async def run() -> T:
            try:
                with worker.writes:
                    return await work
            finally:
                work.close()
                worker.notifier.announce()

        task = asyncio.create_task(run())
        self._running.add(task)
        task.add_done_callback(self._forget)
        await asyncio.wait([task], timeout=deadline - monotonic())
        if task.cancel():
            raise _Late("the deadline passed before it was stored")
        return task.result()

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled():
            task.exception()  # Late work may fail as it stops, and asyncio would log that.

    def _count(self, result: str) -> None:
        PROCESSOR_CALLS.labels(self._processor.name, result).inc()
