"""Tells a process's subscriptions when to look at PostgreSQL again.

A write through any server is announced on Redis. One that is not, because another command made it or
Redis is down, is found by the next poll.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from swipewatch.db.connection.database import Database
from swipewatch.db.streams import pins_between
from swipewatch.domain.events import Pin, Stream
from swipewatch.domain.problems import Unavailable
from swipewatch.live.cache.versions import Versions
from swipewatch.live.redis_client import CONNECT_SECONDS, FAULTS, RETRY_SECONDS, Client, RedisClient
from swipewatch.tasks import run_together

# A stream of writes wakes each process no more often than this.
PAUSE_SECONDS = 0.02
_CHANNEL = "swipewatch:written"
_PURPOSE = f"waking subscriptions, which needs PUBLISH and SUBSCRIBE on {_CHANNEL}"


class StreamHead:
    """The last event of one stream that subscribers have been told of, and those who wait for the next."""

    def __init__(self, db: Database, stream: Stream) -> None:
        self._db = db
        self._stream = stream
        self._last = 0
        self._pinned: dict[Pin, set[asyncio.Future[int]]] = {}
        self._moved = asyncio.Event()

    async def events_after(self, cursor: int, pins: Collection[Pin] = ()) -> tuple[int, int]:
        """Waits for events past `cursor`, and gives the two cursors that they lie between.

        With `pins`, it sleeps through events that have none of them. So a subscription for each of 10,000
        cardholders costs one query for an alert, not 10,000.
        """
        while self._last <= cursor:
            if pins:
                cursor = max(cursor, await self._pinned_event(pins))
            else:
                await self._moved.wait()
        return cursor, self._last

    async def move_to(self, through: int) -> None:
        if (after := self._last) == through:
            return
        pins = await pins_between(self._db, self._stream, after, through) if self._pinned else None
        for pin in self._pinned if pins is None else pins:
            for woken in self._pinned.get(pin, ()):
                if not woken.done():
                    woken.set_result(after)
        self._last = through
        _wake_waiters(self._moved)

    def forget(self) -> None:
        self._last = 0

    async def _pinned_event(self, pins: Collection[Pin]) -> int:
        woken: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        for pin in pins:
            self._pinned.setdefault(pin, set()).add(woken)
        try:
            return await woken
        finally:
            for pin in pins:
                self._pinned[pin].remove(woken)
                if not self._pinned[pin]:
                    del self._pinned[pin]


class Notifier:
    def __init__(self, db: Database, versions: Versions, redis_url: str) -> None:
        self.listeners = 0  # While there are none, nothing is polled.
        # No request waits for this client, so it can have a long timeout.
        self.link = RedisClient(redis_url, _PURPOSE, patience=CONNECT_SECONDS)
        self.streams = {stream: StreamHead(db, stream) for stream in Stream}
        self._versions = versions
        self._limits = db.settings.limits
        self._due = asyncio.Event()
        self._written = asyncio.Event()
        self._refreshed = asyncio.Event()
        versions.on_rewind += [head.forget for head in self.streams.values()]

    def announce(self) -> None:
        """Tells all processes that this one may have written something."""
        self._written.set()
        if self.listeners:
            self._due.set()

    async def next_refresh(self) -> None:
        """Returns when `versions` has next been brought up to date."""
        await self._refreshed.wait()

    async def run(self, check_credentials: Callable[[], Awaitable[None]]) -> None:
        """`check_credentials` runs before any news is sent, so that a revoked key gets none of it."""
        await run_together(
            self._watch(check_credentials), self._publish(), self._listen(), self.link.run(_probe)
        )

    async def _watch(self, check_credentials: Callable[[], Awaitable[None]]) -> None:
        loop = asyncio.get_running_loop()
        while True:
            poll = loop.call_later(self._limits.notifier_poll_seconds, self._due.set)
            await self._due.wait()
            self._due.clear()
            poll.cancel()
            if self.listeners:
                with suppress(Unavailable):
                    await self._versions.refresh()
                    heads = self._versions.heads
                    await check_credentials()
                    _wake_waiters(self._refreshed)
                    for stream, head in self.streams.items():
                        await head.move_to(heads[stream])
            await asyncio.sleep(PAUSE_SECONDS)

    async def _publish(self) -> None:
        while await self._written.wait():
            self._written.clear()
            await self.link.attempt(lambda client: client.publish(_CHANNEL, self._versions.epoch))
            await asyncio.sleep(PAUSE_SECONDS)

    async def _listen(self) -> None:
        while True:
            if self.link.up and self.listeners:
                try:
                    await self._hear()
                except FAULTS as error:
                    self.link.fail(error)
            await asyncio.sleep(RETRY_SECONDS / 4)

    async def _hear(self) -> None:
        async with self.link.client.pubsub(ignore_subscribe_messages=True) as channel:
            async with asyncio.timeout(CONNECT_SECONDS):
                await channel.subscribe(_CHANNEL)
            while self.link.up and self.listeners:
                message = await channel.get_message(timeout=RETRY_SECONDS)
                if message and message["data"] == self._versions.epoch.encode():
                    self._due.set()


async def _probe(client: Client) -> None:
    await client.publish(_CHANNEL, "")
    async with client.pubsub() as channel:
        await channel.subscribe(_CHANNEL)
        await channel.get_message(timeout=None)  # A refusal comes as the first message.


def _wake_waiters(event: asyncio.Event) -> None:
    """Wakes the current waiters, and leaves the event clear."""
    event.set()
    event.clear()
