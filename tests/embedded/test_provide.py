import os
import signal
import stat
import subprocess
import sys

import psycopg
import pytest
import redis

from swipewatch.domain.problems import Refusal
from swipewatch.embedded.provide import provide
from swipewatch.embedded.servers import Postgres, Redis, tuning
from swipewatch.settings import Settings
from tests.databases import run_sql
from tests.processes import environment, eventually

HOLD = """
import sys
from swipewatch.embedded.provide import provide
from swipewatch.settings import Settings
with provide(Settings()):
    print("ready", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """One data folder for all, inside a folder that only its owner can enter."""
    return Settings(data_dir=tmp_path_factory.mktemp("closed") / "data")


def alive(settings):
    return [kind(settings.data_dir).process.is_alive() for kind in (Postgres, Redis)]


def other_command(settings):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", HOLD], env=environment(settings), **pipes)


def test_data_and_keys_are_found_again(given):
    with provide(given) as first:
        run_sql(first, "CREATE TABLE kept AS SELECT 7 AS n")
    assert alive(given) == [False, False]
    with provide(given) as second:
        assert run_sql(second, "SELECT n FROM kept") == [(7,)]
    assert (second.admin_key, second.secret_key) == (first.admin_key, first.secret_key)
    assert first.admin_key != first.secret_key


def test_the_servers_are_private_and_durable(given):
    with provide(given) as settings:
        assert run_sql(settings, "SHOW listen_addresses") == [("",)]
        assert run_sql(settings, "SHOW fsync") == run_sql(settings, "SHOW synchronous_commit") == [("on",)]
        with redis.from_url(settings.redis_url) as client:
            config = client.config_get("*")
        assert (config["port"], config["save"], config["appendonly"]) == ("0", "", "no")
        assert int(config["maxmemory"]) > 0
        for path in (given.data_dir, *given.data_dir.iterdir()):
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_the_last_command_out_stops_the_servers(given):
    with other_command(given) as other:
        assert other.stdout.readline() == b"ready\n"
        with provide(given) as settings:
            other.stdin.close()
            assert other.wait() == 0
            assert run_sql(settings, "SELECT 1") == [(1,)]
    assert alive(given) == [False, False]


def test_commands_that_start_together_share_one_new_store(tmp_path):
    given = Settings(data_dir=tmp_path / "data")
    with other_command(given) as one, other_command(given) as another:
        assert one.stdout.readline() == another.stdout.readline() == b"ready\n"
    assert (one.returncode, another.returncode) == (0, 0)
    assert (given.data_dir / "postgres.log").read_text().count("ready to accept connections") == 1
    assert alive(given) == [False, False]


def test_a_killed_command_leaves_no_server_behind(given):
    with other_command(given) as other:
        assert other.stdout.readline() == b"ready\n"
        other.kill()
    assert eventually(lambda: alive(given) == [False, False])


def test_killed_servers_come_back_with_their_data(given):
    def survivors():
        try:
            with redis.from_url(settings.redis_url) as client:
                return client.ping() and run_sql(settings, "SELECT n FROM survivor")
        except (psycopg.OperationalError, redis.ConnectionError):
            return None

    with provide(given) as settings:
        run_sql(settings, "CREATE TABLE survivor AS SELECT 8 AS n")
        processes = [kind(given.data_dir).process for kind in (Postgres, Redis)]
        killed = {process.pid() for process in processes}
        for pid in killed:
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: killed.isdisjoint(process.pid() for process in processes))
        assert eventually(survivors) == [(8,)]


def test_a_process_id_left_by_a_power_cut_is_not_believed(given):
    with provide(given):
        left = {path: path.read_text() for path in given.data_dir.glob("*/*.pid")}
    for path, text in left.items():
        path.write_text(f"{os.getpid()}\n{text.partition(chr(10))[2]}")
    with provide(given) as settings:
        assert run_sql(settings, "SELECT 1") == [(1,)]
    assert len(left) == 2


@pytest.mark.parametrize("name", ["long" * 40, "a, b: é 100%"])
def test_any_folder_name_will_do(tmp_path, name):
    with (
        provide(Settings(data_dir=tmp_path / name)) as settings,
        redis.from_url(settings.redis_url) as client,
    ):
        assert run_sql(settings, "SELECT 1") == [(1,)]
        assert client.ping()


def test_a_server_that_cannot_start_says_why(tmp_path):
    given = Settings(data_dir=tmp_path / "data", secret_key="any key" * 5)
    (given.data_dir / "postgres").mkdir(parents=True)
    with pytest.raises(Refusal, match=r"postgres did not start.*postgresql\.conf"), provide(given):
        pass


def test_a_database_of_ones_own_needs_the_secret_key(tmp_path):
    given = Settings(data_dir=tmp_path / "data", database_url="postgresql:///own")
    with pytest.raises(Refusal, match="SWIPEWATCH_SECRET_KEY"), provide(given):
        pass


@pytest.mark.parametrize("content", [b"", b"\n", b"\xff\xfe"])
def test_a_key_file_with_no_key_in_it_is_refused(tmp_path, content):
    (tmp_path / "secret.key").write_bytes(content)
    with pytest.raises(Refusal, match=r"secret\.key holds no key"), provide(Settings(data_dir=tmp_path)):
        pass


def test_nothing_is_written_when_all_is_given(servers, tmp_path):
    given = servers.model_copy(update={"data_dir": tmp_path / "data"})
    with provide(given) as settings:
        assert settings == given
    assert not given.data_dir.exists()


@pytest.mark.parametrize(
    ("megabytes", "buffers"), [(1024, "256MB"), (16_384, "4096MB"), (1 << 20, "16384MB")]
)
def test_buffers_follow_the_machines_memory(megabytes, buffers):
    assert tuning(megabytes)["shared_buffers"] == buffers
