"""Reads the alerts that a subscription matches, and encodes the response for each."""

import asyncio
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

import msgspec

from swipewatch.db.tables.alerts import alerts_between
from swipewatch.domain.filter import Filter
from swipewatch.domain.problems import Unavailable
from swipewatch.domain.rules import Alert
from swipewatch.live.cache.answers import Answer, Result
from swipewatch.live.streams.feeds import AlertPage
from swipewatch.resolvers.runtime import Runtime
from swipewatch.resolvers.subscriptions import AlertStream
from swipewatch.server.execution import RequestError
from swipewatch.server.worker import Request, Worker

PAGE_ALERTS = 100

# How far one statement looks, so that catching up with a rare filter holds no connection for long.
_PAGE_SPAN = 20_000


class _Lanes(NamedTuple):
    light: asyncio.Semaphore  # For quick filters, on the look-up pool, where no report is in the way.
    heavy: asyncio.Semaphore  # For slow filters, which run as reports with their time limit.


def _lanes(_: Runtime) -> _Lanes:
    return _Lanes(asyncio.Semaphore(2), asyncio.Semaphore(4))


class AlertPages:
    def __init__(self, worker: Worker, request: Request) -> None:
        self._worker = worker
        self._request = request
        self._heavy = False
        self._quick_seconds = worker.limits.quick_filter_seconds

    async def read(self, after: int, through: int) -> AlertPage:
        # The filter is read again each time, since `last` moves.
        source: AlertStream = await self._worker.source(self._request)
        through = min(through, after + _PAGE_SPAN)
        alerts = await self._find(source.filter, after, through)
        answers = await asyncio.gather(*(self._worker.compute(self._request, alert) for alert in alerts))
        for index, answer in enumerate(answers):
            if failure := _failure(answer):
                if not index:
                    raise failure
                return AlertPage([good.body for good in answers[:index]], alerts[index - 1].seq)
        end = alerts[-1].seq if len(alerts) == PAGE_ALERTS else through
        return AlertPage([answer.body for answer in answers], end)

    async def _find(self, filter: Filter, after: int, through: int) -> list[Alert]:
        """A filter that proves slow leaves the light lane to the others, until it is quick again."""
        db, lanes = self._worker.runtime.db, self._worker.runtime.shared(_lanes)
        if not self._heavy:
            with suppress(TimeoutError):
                async with lanes.light, asyncio.timeout(self._quick_seconds):
                    return await alerts_between(db, filter, after, through, PAGE_ALERTS)
        async with lanes.heavy:
            began = monotonic()
            alerts = await alerts_between(db, filter, after, through, PAGE_ALERTS, heavy=True)
        self._heavy = monotonic() - began > self._quick_seconds / 2
        return alerts


def _failure(answer: Answer) -> Exception | None:
    """The error if an alert couldn't be encoded. Skipping it would lose it, so the stream waits or ends."""
    if answer.result is Result.CLEAN:
        return None
    response = msgspec.json.decode(answer.body)
    if any(error["extensions"]["code"] == "UNAVAILABLE" for error in response["errors"]):
        return Unavailable("an alert could not be read")
    return None if response.get("data") else RequestError(response["errors"])
