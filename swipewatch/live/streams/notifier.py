"""Tells a process's subscriptions when to look at PostgreSQL again.

A write through any server is announced on Redis. One that is not, because another command made it or
Redis is down, is found by the next poll.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from swipewatch.db.connection.database import Database
from swipewatch.db.write.versions import Pin, alert_pins
from swipewatch.domain.problems import Unavailable
from swipewatch.live.cache.versions import Versions
from swipewatch.live.redis_client import CONNECT_SECONDS, FAULTS, RETRY_SECONDS, Client, RedisClient

# A stream of writes wakes each process no more often than this.
PAUSE_SECONDS = 0.02
_CHANNEL = "swipewatch:written"
_PURPOSE = f"waking subscriptions, which needs PUBLISH and SUBSCRIBE on {_CHANNEL}"


class Notifier:
    def __init__(self, db: Database, versions: Versions, redis_url: str) -> None:
        self.listeners = 0  # While there are none, nothing is polled.
        # No request waits for this client, so it can have a long timeout.
        self.link = RedisClient(redis_url, _PURPOSE, patience=CONNECT_SECONDS)
        self._last_alert = 0
        self._pinned: dict[Pin, set[asyncio.Future[int]]] = {}
        self._db = db
        self._versions = versions
        self._due = asyncio.Event()
        self._written = asyncio.Event()
        self._refreshed = asyncio.Event()
        self._alerted = asyncio.Event()
        versions.on_rewind.append(self._forget_alerts)

    def announce(self) -> None:
        """Tells all processes that this one may have written something."""
        self._written.set()
        if self.listeners:
            self._due.set()

    async def next_refresh(self) -> None:
        """Returns when `versions` has next been brought up to date."""
        await self._refreshed.wait()

    async def alerts_after(self, cursor: int, pins: Collection[Pin] = ()) -> tuple[int, int]:
        """Waits for alerts past `cursor`, and gives the two cursors that they lie between.

        With `pins`, it sleeps through alerts that have none of them. So a subscription for each of 10,000
        cardholders costs one query for an alert, not 10,000.
        """
        while self._last_alert <= cursor:
            if pins:
                cursor = max(cursor, await self._pinned_alert(pins))
            else:
                await self._alerted.wait()
        return cursor, self._last_alert

    async def run(self, check_credentials: Callable[[], Awaitable[None]]) -> None:
        """`check_credentials` runs before any news is sent, so that a revoked key gets none of it."""
        async with asyncio.TaskGroup() as tasks:
            for work in (
                self._watch(check_credentials),
                self._publish(),
                self._listen(),
                self.link.run(_probe),
            ):
                tasks.create_task(work)

    def _forget_alerts(self) -> None:
        self._last_alert = 0

    async def _pinned_alert(self, pins: Collection[Pin]) -> int:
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

    async def _watch(self, check_credentials: Callable[[], Awaitable[None]]) -> None:
        loop = asyncio.get_running_loop()
        while True:
            poll = loop.call_later(self._db.settings.limits.notifier_poll_seconds, self._due.set)
            await self._due.wait()
            self._due.clear()
            poll.cancel()
            if self.listeners:
                with suppress(Unavailable):
                    await self._versions.refresh()
                    last_alert = self._versions.last_alert
                    await check_credentials()
                    _wake_waiters(self._refreshed)
                    if last_alert != self._last_alert:
                        await self._tell_of_alerts(last_alert)
            await asyncio.sleep(PAUSE_SECONDS)

    async def _tell_of_alerts(self, through: int) -> None:
        after = self._last_alert
        pins = await alert_pins(self._db, after, through) if self._pinned else None
        for pin in self._pinned if pins is None else pins:
            for woken in self._pinned.get(pin, ()):
                if not woken.done():
                    woken.set_result(after)
        self._last_alert = through
        _wake_waiters(self._alerted)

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
            await asyncio.wait_for(channel.subscribe(_CHANNEL), CONNECT_SECONDS)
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
