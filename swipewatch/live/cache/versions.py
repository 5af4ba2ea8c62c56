"""This process's copy of the store's versions, which tell whether a cached answer is still valid."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Sequence
from datetime import date

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.write.versions import Changes, changes_since
from swipewatch.domain.events import Stream
from swipewatch.domain.problems import Unavailable
from swipewatch.domain.topics import Topic

_TRACKED = frozenset(Topic)

log = logging.getLogger(__name__)


class Versions:
    def __init__(self, db: Database) -> None:
        self.epoch = ""
        self.version = -1
        self.topics: dict[str, int] = {}
        self.arrivals = 0
        self.heads = dict.fromkeys(Stream, 0)  # The `seq` of each stream's last event.
        # Called when a restore, or a failover that lost writes, has taken the store back in time.
        self.on_rewind: list[Callable[[], None]] = []
        self._all_outdated_at = 0  # The version of the last write that outdates every answer.
        self._days: dict[date, int] = {}  # Each day's version, ordered by version.
        self._db, self._read_seconds = db, db.settings.limits.versions_read_seconds
        self._loop = asyncio.get_running_loop()
        self._waiting: list[asyncio.Future[None]] = []
        self._serving: list[asyncio.Future[None]] = []
        self._wanted = asyncio.Event()
        self._reachable = True

    def refresh(self) -> asyncio.Future[None]:
        """Resolves after a fresh read of the versions, which then cover every acknowledged write."""
        waiter = self._loop.create_future()
        self._waiting.append(waiter)
        self._wanted.set()
        return waiter

    def unchanged_since(
        self, version: int, days: Sequence[tuple[date, date]], topics: Iterable[Topic]
    ) -> bool:
        """Whether none of `topics`, and no day in these inclusive ranges, has changed after `version`."""
        if self._all_outdated_at > version or any(self.topics.get(topic, 0) > version for topic in topics):
            return False
        for day, changed in reversed(self._days.items()):
            if changed <= version:
                break
            if any(first <= day <= last for first, last in days):
                return False
        return True

    async def run(self) -> None:
        """Serves all waiting refreshes with one read, on its own connection so that no report delays it."""
        while True:
            await self._wanted.wait()
            fresh = True
            try:
                async with self._db.connection() as connection:
                    while True:
                        await self._read(connection)
                        fresh = False
                        await self._wanted.wait()
            except Exception as error:
                # A connection may have broken while it was idle: only a new one's failure counts.
                self._waiting += self._serving
                self._serving = []
                self._wanted.set()
                if fresh:
                    self._fail(error)

    async def _read(self, connection: Connection) -> None:
        self._serving, self._waiting = self._waiting, []
        self._wanted.clear()
        # The connection is closed on a timeout, because cancelling a statement would wait for the hung
        # server.
        deadline = self._loop.call_later(self._read_seconds, connection.terminate)
        try:
            self._apply(await changes_since(connection, self.epoch, self.version))
        finally:
            deadline.cancel()
        for waiter in self._serving:
            if not waiter.done():
                waiter.set_result(None)
        self._serving = []
        if not self._reachable:
            self._reachable = True
            log.info("PostgreSQL is back")

    def _apply(self, changes: Changes) -> None:
        heads, before = dict(zip(Stream, changes.heads, strict=True)), self.heads
        self.heads = heads
        if changes.topics is None or changes.days is None:
            return
        if new_epoch := changes.epoch != self.epoch:
            self._days.clear()
        # Within one epoch only retention takes a stream's last event away.
        if changes.version < self.version or (
            new_epoch and any(heads[each] < before[each] for each in Stream)
        ):
            for tell in self.on_rewind:
                tell()
        self.epoch, self.version, self.topics = changes.epoch, changes.version, changes.topics
        self.arrivals = changes.arrivals
        untracked = (version for topic, version in self.topics.items() if topic not in _TRACKED)
        self._all_outdated_at = max(untracked, default=0)
        for day, version in changes.days:
            self._days.pop(day, None)
            self._days[day] = version

    def _fail(self, error: Exception) -> None:
        if self._reachable:
            self._reachable = False
            log.warning("PostgreSQL can't be reached: %r", error)
        for waiter in self._waiting:
            if not waiter.done():
                waiter.set_exception(Unavailable("the database can't be reached: try again shortly"))
        self._waiting = []
        self._wanted.clear()
