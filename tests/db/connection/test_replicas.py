import asyncio
import os
import signal
from contextlib import suppress

import pytest

from swipewatch.db.connection.database import Database
from swipewatch.domain.problems import Unavailable
from swipewatch.limits import Limits
from tests import cluster
from tests.databases import run_sql
from tests.processes import eventually

SEEN = "SELECT pg_is_in_recovery(), (SELECT version FROM store)"
# No rests, so that each read tries the replica; and pauses that a busy machine can't outlast.
EAGER = Limits(replica_rest_seconds=0, replica_pause_seconds=(0, 0.01, 0.05, 0.2))


@pytest.fixture(scope="module")
def primary(tmp_path_factory, servers):
    with cluster.primary(tmp_path_factory.mktemp("p") / "d", servers) as node:
        yield node


@pytest.fixture
def replica(tmp_path_factory, primary):
    with cluster.standby(tmp_path_factory.mktemp("r") / "d", primary) as node:
        yield node


def reading_from(servers, primary, *others, limits=EAGER):
    urls = " ".join(node.url for node in others)
    settings = servers.model_copy(update={"database_url": primary.url, "replica_urls": urls})
    return Database.open(settings.with_limits(limits))


async def write(db):
    return (await db.fetch("UPDATE store SET version = version + 1 RETURNING version"))[0][0]


async def read(db):
    async with db.snapshot() as connection:
        return tuple(await connection.fetchrow(SEEN))


async def test_a_report_goes_to_a_replica_only_when_it_has_every_write(servers, primary, replica):
    async with reading_from(servers, primary, replica) as db:
        answers = [(await write(db), *await read(db)) for _ in range(50)]
        assert all(written == seen for written, _, seen in answers)
        assert any(on_replica for _, on_replica, _ in answers)

        replica.sql("SELECT pg_wal_replay_pause()")
        eventually(lambda: replica.sql("SELECT pg_get_wal_replay_pause_state()") == [("paused",)])
        version = await write(db)
        assert await read(db) == (False, version)

        replica.sql("SELECT pg_wal_replay_resume()")
        replica.wait_for(primary)
        assert await read(db) == (True, version)


async def test_the_primary_answers_if_it_refuses_to_tell_its_position(settings, db, caplog):
    if db.backend.has_shards:
        pytest.skip("Citus takes no replicas")
    run_sql(settings, "ALTER FUNCTION pg_current_wal_flush_lsn RENAME TO missing_here")
    async with Database.open(settings.model_copy(update={"replica_urls": settings.database_url})) as db:
        version = await write(db)
        assert [await read(db), await read(db)] == [(False, version)] * 2
    assert caplog.text.count("does not tell its WAL position") == 1


@pytest.mark.parametrize("fault", ["dead", "frozen"])
async def test_a_broken_replica_is_passed_over(servers, primary, replica, fault):
    async with reading_from(servers, primary, replica) as db:
        async with db.snapshot() as connection:
            on_replica, backend = await connection.fetchrow("SELECT pg_is_in_recovery(), pg_backend_pid()")
        assert on_replica
        replica.kill() if fault == "dead" else os.kill(backend, signal.SIGSTOP)
        try:
            version = await write(db)
            assert await read(db) == (False, version)
        finally:
            if fault == "frozen":
                os.kill(backend, signal.SIGCONT)


async def test_a_replica_of_the_old_primary_is_passed_over_though_it_is_ahead(
    servers, primary, replica, tmp_path_factory
):
    with cluster.standby(tmp_path_factory.mktemp("s") / "d", primary) as promoted:
        promoted.promote()
        primary.sql("UPDATE store SET version = -1")
        for _ in range(3):
            primary.sql("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal()")
        replica.wait_for(primary)
        async with reading_from(servers, promoted, replica) as db:
            version = await write(db)
            assert await read(db) == (False, version)


async def test_a_statement_ends_when_the_whole_server_hangs_and_not_before(servers, primary):
    watchful = Limits(host_probe_seconds=0.01, host_answer_seconds=0.4)
    async with reading_from(servers, primary, limits=watchful) as db:
        slow = asyncio.create_task(db.fetch("SELECT pg_sleep(600)"))
        assert not (await asyncio.wait([slow], timeout=0.3))[0]
        backends = primary.sql("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
        frozen = [primary.process.pid(), *(pid for (pid,) in backends)]
        try:
            send_all(frozen, signal.SIGSTOP)
            with pytest.raises(Unavailable):
                await asyncio.wait_for(slow, 30)
        finally:
            send_all(frozen, signal.SIGCONT)
        version = await write(db)
        assert await read(db) == (False, version)


def send_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
