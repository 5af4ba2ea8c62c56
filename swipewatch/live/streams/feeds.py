"""Feeds that identical subscriptions share, so that each event is computed and encoded once.

Subscribers pull. Nothing is queued for a slow one: it falls behind, and catches up from PostgreSQL.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import NamedTuple, NoReturn

from swipewatch.domain.events import Pin
from swipewatch.domain.problems import Unavailable
from swipewatch.live.cache.answers import Answer, Result
from swipewatch.live.cache.versions import Versions
from swipewatch.live.streams.notifier import Notifier, StreamHead

_RETRY_SECONDS = 0.5
_SHARE_SECONDS = 1.0

Send = Callable[[bytes], Awaitable[None]]


class EventPage(NamedTuple):
    events: list[bytes]
    end: int  # Every matching event up to this cursor is included.


class EventFeed:
    """`read(after, through)` gives the first page of the matching events between two cursors."""

    def __init__(
        self,
        versions: Versions,
        head: StreamHead,
        pins: Collection[Pin],
        read: Callable[[int, int], Awaitable[EventPage]],
    ) -> None:
        self._versions = versions
        self._head = head
        self._pins = pins
        self._read = read
        # For each starting cursor: the store's version when the read began, and the read.
        self._pages: dict[int, tuple[int, asyncio.Task[EventPage]]] = {}

    async def follow(self, cursor: int, send: Send) -> NoReturn:
        joined = self._versions.version
        while True:
            cursor, through = await self._head.events_after(cursor, self._pins)
            begun, reading = self._pages.get(cursor, (-1, None))
            if reading is None or begun < joined:
                reading = self._begin(cursor, through)
            events, cursor = await asyncio.shield(reading)
            for event in events:
                await send(event)

    def close(self) -> None:
        for _, reading in self._pages.values():
            reading.cancel()

    def _begin(self, cursor: int, through: int) -> asyncio.Task[EventPage]:
        reading = asyncio.create_task(self._read_with_retries(cursor, through))
        self._pages[cursor] = self._versions.version, reading
        # A page is kept briefly, so that subscribers who are slightly behind can share it.
        later = asyncio.get_running_loop().call_later
        reading.add_done_callback(lambda _: later(_SHARE_SECONDS, self._forget, cursor, reading))
        return reading

    def _forget(self, cursor: int, reading: asyncio.Task[EventPage]) -> None:
        if cursor in self._pages and self._pages[cursor][1] is reading:
            del self._pages[cursor]

    async def _read_with_retries(self, cursor: int, through: int) -> EventPage:
        while True:
            with suppress(Unavailable):
                return await self._read(cursor, through)
            await asyncio.sleep(_RETRY_SECONDS)


class LiveQuery:
    """Recomputes a query, at most once a second, when a write or the clock may have changed it."""

    def __init__(
        self, versions: Versions, notifier: Notifier, compute: Callable[[], Awaitable[Answer]], seconds: float
    ) -> None:
        self._seconds = seconds
        self._versions = versions
        self._notifier = notifier
        self._answer: Answer | None = None
        self._computed = asyncio.Event()
        self._task = asyncio.create_task(self._keep_current(compute))

    async def follow(self, send: Send) -> NoReturn:
        joined = self._versions, self._versions.version, int(time.time())
        while not (self._answer and self._answer.holds(*joined)):
            await self._next()
        while True:
            body = self._answer.body
            await send(body)
            await asyncio.sleep(self._seconds)
            while self._answer.body == body:
                await self._next()

    def close(self) -> None:
        self._task.cancel()

    async def _next(self) -> None:
        if self._task.done():
            self._task.result()
        await self._computed.wait()

    async def _keep_current(self, compute: Callable[[], Awaitable[Answer]]) -> None:
        versions = self._versions
        try:
            while True:
                began = time.monotonic()
                answer = None
                with suppress(Unavailable):
                    answer = self._answer = await compute()
                    self._computed.set()
                    self._computed.clear()
                await asyncio.sleep(began + self._seconds - time.monotonic())
                # An error can clear up without any write, so an answer with errors is always recomputed.
                while answer and answer.result is Result.CLEAN:
                    if not answer.holds(versions, versions.version, int(time.time())):
                        break
                    await self._notifier.next_refresh()
        finally:
            self._computed.set()
