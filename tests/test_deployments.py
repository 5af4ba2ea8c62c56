"""The product on more than one machine's worth of parts: instances, PgBouncer, a standby, a full disk."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from swipewatch.db.admin.migrate import migrate
from tests import cluster
from tests.databases import rolled_up, run_sql
from tests.factories import sent
from tests.processes import eventually, free_port

RECORD = "mutation ($all: [TransactionInput!]!) { recordTransactions(transactions: $all) { state } }"
COUNT = "{ activity { metrics { count } } }"


def record(server, *transactions):
    """The receipts' states, or None if the server says to try again."""
    response = server.respond(RECORD, {"all": transactions})
    if errors := response.get("errors"):
        assert {error["extensions"]["code"] for error in errors} == {"UNAVAILABLE"}, errors
        return None
    return [receipt["state"] for receipt in response["data"]["recordTransactions"]]


def count(server):
    return server.ask(COUNT)["activity"]["metrics"]["count"]


def test_instances_that_start_together_migrate_once(blank_settings, settings):
    with ThreadPoolExecutor() as threads:
        list(threads.map(migrate, [blank_settings] * 3))
    applied = "SELECT name FROM migrations UNION ALL SELECT name FROM rollups ORDER BY 1"
    assert run_sql(blank_settings, applied) == run_sql(settings, applied)


def test_instances_see_each_others_writes_and_take_over_jobs(serve, settings):
    first = serve()
    held = set(
        eventually(lambda: run_sql(settings, "SELECT name, holder FROM leases WHERE name <> 'rollups'"))
    )
    second = serve()
    transaction = sent()
    assert count(second) == 0
    assert record(first, transaction) == ["RECORDED"]
    assert count(second) == 1
    assert record(second, transaction) == ["DUPLICATE"]

    first.kill()
    assert record(second, sent()) == ["RECORDED"]
    assert eventually(lambda: rolled_up(settings) == {2})
    assert eventually(lambda: held.isdisjoint(run_sql(settings, "SELECT name, holder FROM leases")))


@pytest.fixture
def pgbouncer(blank_settings, tmp_path):
    """The URL of an empty database behind PgBouncer, in transaction mode with only three connections."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        pytest.skip("pgbouncer is not installed")
    target = conninfo_to_dict(blank_settings.database_url)
    if os.geteuid() == 0 and target["host"].startswith("/"):
        # It won't run as root, and the embedded server's folder is closed to others.
        ((pid_file,),) = run_sql(blank_settings, "SELECT pg_read_file('postmaster.pid')")
        target["host"] = f"/proc/{pid_file.split()[0]}/cwd"
    port = free_port()
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\npooled = {' '.join(f'{name}={value}' for name, value in target.items())}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )
    url = f"postgresql://anyone@127.0.0.1:{port}/pooled"

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    user = ["--user", "nobody"] if os.geteuid() == 0 else []
    with subprocess.Popen([program, *user, tmp_path / "pgbouncer.ini"]) as process:
        try:
            eventually(answers, 10)
            yield url
        finally:
            process.kill()


def test_everything_works_through_pgbouncer(serve, pgbouncer, blank_settings):
    server = serve(database_url=pgbouncer, pgbouncer=True)

    def work(_):
        batch = [sent(card="4111111111111111", status="APPROVED", attributes={"a": 1}) for _ in range(5)]
        assert record(server, *batch) == ["RECORDED"] * 5
        return count(server)

    with ThreadPoolExecutor(8) as threads:
        assert max(threads.map(work, range(40))) == 200
    assert eventually(lambda: rolled_up(blank_settings) == {200})
    newest = "{ activity { transactions(first: 1) { nodes { status attributes } } } }"
    assert server.ask(newest)["activity"]["transactions"]["nodes"] == [
        {"status": "APPROVED", "attributes": {"a": 1}}
    ]


def test_a_promoted_synchronous_standby_is_followed_with_nothing_lost(serve, servers, tmp_path_factory):
    with (
        cluster.primary(tmp_path_factory.mktemp("p") / "d", servers) as primary,
        cluster.standby(tmp_path_factory.mktemp("s") / "d", primary) as standby,
    ):
        primary.set("synchronous_standby_names", "*")
        eventually(lambda: primary.sql("SELECT sync_state FROM pg_stat_replication") == [("sync",)])
        server = serve(database_url=cluster.url_of(standby, primary), replica_urls=standby.url)
        before = [sent() for _ in range(20)]
        assert record(server, *before) == ["RECORDED"] * 20
        assert count(server) == 20

        primary.kill()
        after = sent()
        assert record(server, after) is None
        assert not server.is_ready()
        standby.promote()
        assert eventually(lambda: record(server, *before, after)) == ["DUPLICATE"] * 20 + ["RECORDED"]
        assert count(server) == 21
        assert server.stop() == 0


@pytest.fixture
def small_disk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("disk")
    mount = ["mount", "-t", "tmpfs", "-o", "size=160m", "tmpfs", folder]
    if os.geteuid() != 0 or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_gets_errors_and_loses_nothing_acknowledged(small_disk, serve):
    server = serve(data_dir=small_disk / "data", database_url="", redis_url="")
    ballast = small_disk / "ballast"
    ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free - 2**20))
    acknowledged = 0
    for _ in range(200):
        batch = [sent(notes=os.urandom(500).hex()) for _ in range(100)]
        if not record(server, *batch):
            break
        acknowledged += len(batch)
    assert 0 < acknowledged < 20_000

    ballast.unlink()
    assert set(eventually(lambda: record(server, *batch))) in ({"RECORDED"}, {"DUPLICATE"})
    assert count(server) == acknowledged + len(batch)
    assert server.stop() == 0
