"""Reads the events that a subscription matches, and encodes the response for each."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

import msgspec

from swipewatch.db.connection.shards import despite_moves
from swipewatch.domain.events import Event
from swipewatch.domain.problems import Unavailable
from swipewatch.live.cache.answers import Answer, Result
from swipewatch.live.streams.feeds import EventPage
from swipewatch.resolvers.runtime import Runtime
from swipewatch.resolvers.subscriptions import EventSource
from swipewatch.server.execution import RequestError
from swipewatch.server.worker import Request, Worker

PAGE_EVENTS = 100

# How far one statement looks, so that catching up with a rare filter holds no connection for long.
_PAGE_SPAN = 20_000


class _Lanes(NamedTuple):
    light: asyncio.Semaphore  # For quick filters, on the look-up pool, where no report is in the way.
    heavy: asyncio.Semaphore  # For slow filters, which run as reports with their time limit.


def _lanes(_: Runtime) -> _Lanes:
    return _Lanes(asyncio.Semaphore(2), asyncio.Semaphore(4))


class EventPages:
    def __init__(self, worker: Worker, request: Request) -> None:
        self._worker = worker
        self._request = request
        self._heavy = False
        self._quick_seconds = worker.limits.quick_filter_seconds

    async def read(self, after: int, through: int) -> EventPage:
        # The filter is read again each time, since `last` moves.
        source: EventSource = await self._worker.source(self._request)
        through = min(through, after + _PAGE_SPAN)
        events = await self._find(source, after, through)
        answers = await asyncio.gather(*(self._worker.compute(self._request, event) for event in events))
        for index, answer in enumerate(answers):
            if failure := _failure(answer):
                if not index:
                    raise failure
                return EventPage([good.body for good in answers[:index]], events[index - 1].seq)
        end = events[-1].seq if len(events) == PAGE_EVENTS else through
        return EventPage([answer.body for answer in answers], end)

    @despite_moves
    async def _find(self, source: EventSource, after: int, through: int) -> Sequence[Event]:
        """A filter that proves slow leaves the light lane to the others, until it is quick again."""
        db, lanes = self._worker.runtime.db, self._worker.runtime.shared(_lanes)
        if not self._heavy:
            with suppress(TimeoutError):
                async with lanes.light, asyncio.timeout(self._quick_seconds), db.moment() as connection:
                    return await source.find(connection, after, through, PAGE_EVENTS)
        async with lanes.heavy:
            began = monotonic()
            async with db.snapshot() as connection:
                events = await source.find(connection, after, through, PAGE_EVENTS)
        self._heavy = monotonic() - began > self._quick_seconds / 2
        return events


def _failure(answer: Answer) -> Exception | None:
    """The error if an event couldn't be encoded. Skipping it would lose it, so the stream waits or ends."""
    if answer.result is Result.CLEAN:
        return None
    response = msgspec.json.decode(answer.body)
    if any(error["extensions"]["code"] == "UNAVAILABLE" for error in response["errors"]):
        return Unavailable("an event could not be read")
    return None if response.get("data") else RequestError(response["errors"])
