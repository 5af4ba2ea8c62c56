"""Batches look-ups of the same shape into one statement, across all the requests of a process.

Unlike a usual DataLoader it caches nothing, and a statement starts after all its callers have asked. So no
result is stale, even in a long-lived subscription.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, TypeVar

from swipewatch.db.connection.database import Database
from swipewatch.domain.problems import Refusal

Shape = TypeVar("Shape", bound=Hashable)
Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
# Gives a value for each key, in order. A refusal in a value's place is raised for that key alone.
Fetch = Callable[[Database, Shape, list[Key]], Awaitable[Sequence[Value | Refusal]]]

_MAX_KEYS = 1_000


class _Batch:
    def __init__(self) -> None:
        self.waiters: dict[Any, list[asyncio.Future[Any]]] = {}
        self.waiting = 0
        self.task: asyncio.Task[None] | None = None

    def leave(self, waiter: asyncio.Future[Any]) -> None:
        """When the last caller is gone, the SQL is cancelled."""
        self.waiting -= 1
        if not self.waiting and self.task and waiter.cancelled():
            self.task.cancel()


class BatchLoader:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._open: dict[tuple[object, Hashable], _Batch] = {}

    def load(
        self, fetch: Fetch[Shape, Key, Value], shape: Shape, key: Key, most: int = _MAX_KEYS
    ) -> asyncio.Future[Value]:
        """`most` is how many keys one statement takes."""
        loop = asyncio.get_running_loop()
        batch = self._open.get((fetch, shape))
        if batch is None or len(batch.waiters) >= most:
            batch = self._open[fetch, shape] = _Batch()
            # Waits two turns of the event loop, by when sibling resolvers have all asked.
            loop.call_soon(loop.call_soon, self._start, fetch, shape, batch)
        waiter: asyncio.Future[Value] = loop.create_future()
        waiter.add_done_callback(batch.leave)
        batch.waiters.setdefault(key, []).append(waiter)
        batch.waiting += 1
        return waiter

    def _start(self, fetch: Fetch[Shape, Key, Value], shape: Shape, batch: _Batch) -> None:
        if self._open.get((fetch, shape)) is batch:
            del self._open[fetch, shape]
        if batch.waiting:
            batch.task = asyncio.create_task(self._run(fetch, shape, batch))

    async def _run(self, fetch: Fetch[Shape, Key, Value], shape: Shape, batch: _Batch) -> None:
        values: Sequence[object]
        try:
            values = await fetch(self._db, shape, list(batch.waiters))
        except Exception as error:
            values = [error] * len(batch.waiters)
        for waiters, value in zip(batch.waiters.values(), values, strict=True):
            for waiter in waiters:
                if waiter.done():
                    continue
                if isinstance(value, Exception):
                    waiter.set_exception(value)
                else:
                    waiter.set_result(value)
