"""Where TimescaleDB, left to itself, would give a wrong answer or hold up others."""

import asyncio

import psycopg
import pytest

from swipewatch.db.admin import timescale
from swipewatch.db.admin.backends import Timescale
from swipewatch.db.admin.backup import dump, load
from swipewatch.db.admin.migrate import connect, migrate
from swipewatch.db.admin.retention import compress_old_chunks
from swipewatch.db.connection.upkeep import run_upkeep
from swipewatch.db.rollups.declarations import ROLLUPS
from swipewatch.db.rollups.refresh import refresh_all, refresh_rollup
from swipewatch.db.write.lock import writing
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import LATEST
from swipewatch.embedded.programs import POSTGRES, programs
from swipewatch.ingest.writer import store
from tests.databases import run_sql
from tests.factories import draft, sent


@pytest.fixture
def db(runtime):
    if not runtime.db.backend.has_chunks:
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


@pytest.mark.parametrize("verb", ["compress", "forget"])
async def test_upkeep_leaves_a_chunk_that_is_in_use_for_later(db, record, verb):
    verbs = Timescale()
    statements = verbs.compress(LATEST) if verb == "compress" else verbs.forget("transactions", LATEST)
    untouched = "SELECT FROM timescaledb_information.chunks WHERE NOT is_compressed"
    await record(sent())
    async with db.snapshot() as backup:
        await backup.execute("SELECT FROM transactions")
        await asyncio.wait_for(run_upkeep(db, statements), 30)
    assert len(await db.fetch(untouched)) == 1
    await run_upkeep(db, statements)
    assert await db.fetch(untouched) == []


@pytest.mark.usefixtures("db")
async def test_a_half_restored_database_is_refused(settings):
    run_sql(settings, "SELECT timescaledb_pre_restore()")
    with pytest.raises(Refusal, match="has not finished"):
        migrate(settings)


@pytest.mark.usefixtures("db")
async def test_a_backup_from_another_version_is_refused_before_it_is_loaded(
    settings, blank_settings, tmp_path
):
    def tools(_):
        return programs(POSTGRES)

    run_sql(
        settings, "UPDATE _timescaledb_catalog.metadata SET value = '2.1.0' WHERE key = 'timescaledb_version'"
    )
    dump(settings, tools, tmp_path / "dump")
    with pytest.raises(Refusal, match=r"made on TimescaleDB 2\.1\.0"):
        load(blank_settings, tools, tmp_path / "dump")
    assert run_sql(blank_settings, "SELECT to_regclass('store')") == [(None,)]


@pytest.mark.usefixtures("db")
async def test_too_old_a_version_is_refused(settings):
    with connect(settings) as connection, pytest.raises(Refusal, match=r"needs 2\.100 or later"):
        timescale.check_usable(connection, oldest="2.100")
