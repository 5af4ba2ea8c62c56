"""A write that is cut off while its statements are on their way ends, stores nothing and frees the lock."""

import asyncio
from collections import defaultdict
from itertools import islice

import psycopg
import pytest

from swipewatch.db import recording
from swipewatch.db.writing import _LOCK, writing
from swipewatch.domain.problems import Unavailable
from tests.factories import draft

BLOCKED = "SELECT pid FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"


async def insert(db, runs):
    async with writing(db) as write:
        await recording.insert(write, runs, defaultdict(int), lambda: None)


def large_runs(settings):
    """More than a socket's buffers hold."""
    for seq in range(16):
        row = draft(settings, id=f"t{seq}").transaction
        row.seq, row.received_at, row.notes = seq, row.occurred_at, "x" * 2**20
        yield [row]


@pytest.mark.parametrize("ending", [asyncio.CancelledError, Unavailable])
async def test_an_insert_that_waits_to_send_ends_when_cancelled_or_disconnected(db, settings, ending):
    with psycopg.connect(settings.database_url) as blocker:
        blocker.execute("INSERT INTO ledger VALUES (0, now(), 0, 't0')")
        inserting = asyncio.create_task(insert(db, large_runs(settings)))
        while not (backend := blocker.execute(BLOCKED).fetchone()):
            assert not (await asyncio.wait([inserting], timeout=0.01))[0]
        await asyncio.sleep(0.1)  # The buffers fill.
        if ending is Unavailable:
            blocker.execute("SELECT pg_terminate_backend(%s)", backend)
        else:
            inserting.cancel()
        blocker.rollback()
    assert (await asyncio.wait([inserting], timeout=20))[0]
    with pytest.raises(ending):
        await inserting
    async with writing(db) as write:
        assert await write.connection.fetch("SELECT FROM transactions") == []


async def test_a_process_that_freezes_in_an_insert_loses_the_lock(db, settings, monkeypatch):
    def freezing():
        yield from islice(large_runs(settings), 4)
        with psycopg.connect(settings.database_url, options="-c lock_timeout=20s") as another:
            another.execute(_LOCK)

    monkeypatch.setattr(recording, "_LONGEST_INSERT", "200ms")
    with pytest.raises(Unavailable):
        await insert(db, freezing())
    assert await db.fetch("SELECT FROM transactions") == []
