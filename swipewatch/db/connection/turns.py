"""Keeps reports from crowding decisions out of PostgreSQL's cores.

More statements at once than there are cores finish no sooner, and each takes as large a share as the one that
records a payment.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager


class Turns:
    """So many at once, in order. A turn ends by itself after a time, so that long work blocks nobody."""

    def __init__(self, at_once: int, seconds: float) -> None:
        self._free, self._seconds = asyncio.Semaphore(at_once), seconds

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        await self._free.acquire()
        with ExitStack() as turn:
            turn.callback(self._free.release)
            turn.callback(asyncio.get_running_loop().call_later(self._seconds, turn.close).cancel)
            yield
