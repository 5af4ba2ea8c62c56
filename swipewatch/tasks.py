"""Stops background tasks for certain.

One cancellation is not enough. A task whose connection breaks just then takes it for an outage and retries,
and Python 3.11's `wait_for`, which libraries use, loses one that comes as its work ends.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from contextlib import asynccontextmanager
from typing import Any

Work = Coroutine[Any, Any, Any]

_CLEAN_UP_SECONDS = 3


async def stop(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Cancels them until all have ended, even if it is cancelled itself."""
    interruption, cleaning_up = None, {task for task in tasks if task.cancelling()}
    while tasks := [task for task in tasks if not task.done()]:
        for task in set(tasks) - cleaning_up:
            task.cancel()
        cleaning_up.clear()
        try:
            await asyncio.wait(tasks, timeout=_CLEAN_UP_SECONDS)
        except asyncio.CancelledError as error:
            interruption = error
    if interruption:
        raise interruption


@asynccontextmanager
async def in_background(*works: Work) -> AsyncIterator[Callable[[Work], asyncio.Task[Any]]]:
    """Runs them until the block ends, which it does if one fails. It gives a function that starts more."""
    running: set[asyncio.Task[Any]] = set()

    def start(work: Work) -> asyncio.Task[Any]:
        running.add(task := group.create_task(work))
        task.add_done_callback(running.discard)
        return task

    async with asyncio.TaskGroup() as group:
        for work in works:
            start(work)
        try:
            yield start
        finally:
            await stop(running)


async def run_together(*works: Work) -> None:
    """For work that goes on until it fails or is cancelled."""
    async with in_background(*works):
        await asyncio.Event().wait()
