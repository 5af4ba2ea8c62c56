import asyncio
from collections import defaultdict

import psycopg
import pytest

from swipewatch.db.write import recording
from swipewatch.db.write.lock import writing
from swipewatch.domain.problems import Unavailable
from tests.factories import draft

BLOCKED = "SELECT pid FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"


async def insert_large(db, settings):
    rows = [draft(settings, id=f"t{seq}").transaction for seq in range(16)]
    for seq, row in enumerate(rows, 1):
        row.seq, row.received_at, row.notes = seq, row.occurred_at, "x" * 2**20
    async with writing(db) as write:
        await recording.insert(write, rows, defaultdict(int))


@pytest.mark.parametrize("ending", [asyncio.CancelledError, Unavailable])
async def test_an_insert_that_waits_ends_when_cancelled_or_disconnected(db, settings, ending):
    with psycopg.connect(settings.database_url) as blocker:
        blocker.execute("LOCK ledger IN SHARE MODE")
        inserting = asyncio.create_task(insert_large(db, settings))
        while not (backend := blocker.execute(BLOCKED).fetchone()):
            assert not (await asyncio.wait([inserting], timeout=0.01))[0]
        if ending is Unavailable:
            blocker.execute("SELECT pg_terminate_backend(%s::integer)", backend)
        else:
            inserting.cancel()
        blocker.rollback()
    assert (await asyncio.wait([inserting], timeout=20))[0]
    with pytest.raises(ending):
        await inserting
    async with writing(db) as write:
        assert await write.connection.fetch("SELECT FROM transactions") == []


async def test_a_running_server_goes_on_recording_when_a_migration_adds_columns(runtime, settings):
    await runtime.writer.record([draft(settings, id="before")])
    for table in ("transactions", "ledger", "verdicts", "status_changes"):
        await runtime.db.fetch(f"ALTER TABLE {table} ADD newer integer NOT NULL DEFAULT 7")
    rows = [draft(settings, id="before", status="APPROVED", label="FRAUD"), draft(settings, id="after")]
    assert [receipt.state for receipt in await runtime.writer.record(rows)] == ["DUPLICATE", "RECORDED"]
    stored = await runtime.db.fetch("SELECT id, label, newer FROM transactions ORDER BY seq")
    assert list(map(tuple, stored)) == [("before", "FRAUD", 7), ("after", None, 7)]
