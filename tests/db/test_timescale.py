"""What TimescaleDB does beside a running statement, which answers rest on."""

import asyncio

import psycopg
import pytest

from swipewatch.db.refresh import refresh_all, refresh_rollup
from swipewatch.db.retention import compress_old_chunks
from swipewatch.db.rollups import ROLLUPS
from swipewatch.db.writing import writing
from swipewatch.ingest.writer import store
from tests.factories import draft, sent


@pytest.fixture
def db(runtime):
    if not runtime.db.timescale:
        pytest.skip("the tests' server has no TimescaleDB")
    return runtime.db


async def test_a_row_that_commits_during_its_buckets_first_refresh_is_counted(db, settings, record, ask):
    """TimescaleDB finds the row to be past all that was ever refreshed, and so logs no invalidation."""

    async def commit_slowly():
        async with writing(db) as write:
            await store(write, [draft(settings)])
            # The table is emptied in the midst of the commit, just after TimescaleDB's part of it.
            await write.connection.execute("SELECT FROM gate")

    await record(sent())
    async with db.connection() as connection:  # The pool hands this one out next.
        await connection.execute("CREATE TEMPORARY TABLE gate () ON COMMIT DELETE ROWS")
        gate = await connection.fetchval("SELECT pg_my_temp_schema()::regnamespace || '.gate'")
    with psycopg.connect(settings.database_url) as blocker:
        blocker.execute(f"LOCK {gate} IN ACCESS SHARE MODE")
        committing = asyncio.create_task(commit_slowly())
        while not blocker.execute(
            "SELECT FROM pg_locks WHERE relation = %s::regclass AND NOT granted", [gate]
        ).rowcount:
            assert not (await asyncio.wait([committing], timeout=0.01))[0]
        await refresh_rollup(db, ROLLUPS[0])
    await committing
    await refresh_all(db)
    assert await ask("{ activity { metrics { count } } }") == {"activity": {"metrics": {"count": 2}}}


async def test_a_report_sees_each_row_once_while_its_chunk_is_compressed(db, record):
    for rows in 1, 2:  # The second time, the chunk is compressed in part.
        await record(sent())
        async with db.snapshot() as connection:
            await connection.execute("SELECT FROM store")
            await compress_old_chunks(db)
            assert await connection.fetchval("SELECT count(*) FROM transactions") == rows
