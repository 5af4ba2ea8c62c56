"""Runs heavy work in a low-priority process, where it shares no interpreter lock or memory with decisions."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from functools import cache
from threading import Thread
from typing import TypeVar

from anyio import CapacityLimiter, to_process

from swipewatch.db.connection.database import Database
from swipewatch.db.write.versions import arrivals
from swipewatch.priority import give_way
from swipewatch.settings import Settings

T = TypeVar("T")


async def in_subprocess(
    settings: Settings, work: Callable[[Database], Awaitable[T]], turns: CapacityLimiter | None = None
) -> T:
    """Runs `work`, which must be picklable. The process is reused, and killed if this is cancelled.

    Unless it has `turns` of its own, it waits while there is such a process at work for each core.
    """
    return await to_process.run_sync(_run, settings, work, os.getpid(), cancellable=True, limiter=turns)


async def apart_if_large(
    db: Database, work: Callable[[Database], Awaitable[T]], turns: CapacityLimiter | None = None
) -> T:
    """In a small store the work is too brief to be worth a process."""
    small = await arrivals(db) < db.settings.limits.subprocess_rows
    return await (work(db) if small else in_subprocess(db.settings, work, turns))


def _run(settings: Settings, work: Callable[[Database], Awaitable[T]], parent: int) -> T:
    async def with_a_database() -> T:
        async with Database.open(settings) as db:
            return await work(db)

    run_in_background(parent)
    return asyncio.run(with_a_database())


@cache
def run_in_background(parent: int) -> None:
    """Lowers this process's priority, and makes it end when `parent` does."""
    give_way()
    Thread(target=_end_with_parent, args=[parent], daemon=True).start()


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
