import asyncio
from contextlib import suppress

import pytest

from swipewatch.tasks import run_together, stop


async def deaf_once(ended):
    with suppress(asyncio.CancelledError):
        await asyncio.Event().wait()
    try:
        await asyncio.Event().wait()
    finally:
        ended.append(True)


async def test_work_that_loses_a_cancellation_is_stopped_all_the_same():
    ended = []
    job = asyncio.create_task(run_together(deaf_once(ended), run_together(deaf_once(ended))))
    await asyncio.sleep(0.01)
    await stop([job])
    assert (job.cancelled(), ended) == (True, [True, True])


async def test_a_failure_is_raised_once_the_rest_have_cleaned_up():
    async def fail():
        raise ValueError

    async def tidy():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            ended.append(True)

    ended = []
    with pytest.RaisesGroup(ValueError):
        await run_together(tidy(), fail())
    assert ended == [True]
