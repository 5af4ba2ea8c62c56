import asyncio

import pytest

from swipewatch.db.write.lock import writing
from swipewatch.domain.problems import Unavailable
from tests.databases import run_sql
from tests.factories import draft


async def test_a_large_batch_is_parsed_once_the_one_before_is_being_inserted(runtime, settings):
    writer = runtime.writer
    await writer.parsing.wait()
    async with writing(runtime.db):
        recording = asyncio.create_task(writer.record([draft(settings)]))
        await asyncio.wait([recording], timeout=0.05)
        waiting = asyncio.create_task(writer.parsing.wait())
        await asyncio.wait([waiting], timeout=0.05)
        assert not waiting.done()
    await waiting
    assert not recording.done()
    await recording


async def test_a_commit_that_fails_leaves_no_batch_waiting(runtime, settings):
    writer, backend = runtime.writer, await runtime.db.decisions.fetchval("SELECT pg_backend_pid()")
    async with writing(runtime.db):
        recording = asyncio.create_task(writer.record([draft(settings)]))
        await asyncio.wait([recording], timeout=0.05)
        waiting = asyncio.create_task(writer.parsing.wait())
        run_sql(settings, "SELECT pg_terminate_backend(%s::integer)", backend)
        with pytest.raises(Unavailable):
            await recording
        await asyncio.wait_for(waiting, 10)
