import asyncio

import pytest

from swipewatch.db.write import erasure
from swipewatch.db.write.lock import preparing, writing
from tests.factories import sent

CHANGE = "UPDATE transactions SET status = 'APPROVED' WHERE id = $1"


async def test_an_erasure_gives_way_at_once_to_a_write_that_waits_for_one_of_its_rows(db, record):
    async def write():
        async with writing(db) as write:
            await write.connection.execute(CHANGE, "t")

    sessions = "citus_stat_activity" if db.backend.has_shards else "pg_stat_activity"
    waiting = f"SELECT FROM {sessions} WHERE datname = current_database() AND wait_event_type = 'Lock'"
    await record(sent(id="t"))
    async with asyncio.TaskGroup() as tasks, preparing(db) as connection:
        await connection.execute(CHANGE, "t")
        await erasure.give_way(connection)
        tasks.create_task(write())
        while not await db.fetch(waiting):
            pass
        with pytest.raises(erasure.Overtaken):
            await erasure.give_way(connection)
