import stat

import pytest

from swipewatch.db.admin.backends import IN_USE
from swipewatch.db.admin.migrate import migrate
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.domain.events import Stream
from swipewatch.domain.problems import Refusal
from swipewatch.embedded.provide import provide
from swipewatch.resolvers.runtime import open_runtime
from swipewatch.resolvers.subscriptions import resume_point
from tests.databases import created, rolled_up, run_sql
from tests.detect.rule_calls import save_rule
from tests.factories import draft, sent

STATE = "SELECT (SELECT count(*) FROM transactions), (SELECT count(*) FROM ledger)"
CARD = """{ card(id: "4111111111111111") { activity { metrics { count amounts { total } } } } }"""


async def fill(settings):
    async with open_runtime(settings) as runtime:
        times = [f"2024-{month:02}-09T12:00:00Z" for month in range(1, 13)]
        rows = [draft(settings, occurredAt=time, card="4111111111111111", merchant="A") for time in times]
        await runtime.writer.load(rows)
        await refresh_all(runtime.db)


@pytest.fixture
async def archive(settings, cli, tmp_path):
    await fill(settings)
    done = cli("backup", tmp_path / "store.dump")
    assert done.returncode == 0, done.stderr
    return tmp_path / "store.dump"


def assert_whole(cli, settings):
    assert (run_sql(settings, STATE), rolled_up(settings)) == ([(12, 12)], {12})
    answer = "".join(cli("query", CARD, database_url=settings.database_url).stdout.split())
    assert '"count":12,"amounts":[{"total":"120' in answer


def test_a_backup_restores_to_the_same_answers(archive, cli, blank_settings):
    done = cli("restore", archive, database_url=blank_settings.database_url)
    assert done.returncode == 0, done.stderr
    assert_whole(cli, blank_settings)
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600


async def test_the_embedded_store_moves_to_an_extension(servers, db, cli, blank_settings, tmp_path):
    if db.backend.key == "stock":
        pytest.skip("SWIPEWATCH_TEST_DATABASE_URL names no TimescaleDB or Citus")
    embedded = {"database_url": "", "data_dir": tmp_path / "data"}
    with provide(servers.model_copy(update=embedded)) as source:
        migrate(source)
        await fill(source)
        assert cli("backup", tmp_path / "moving", **embedded).returncode == 0
    done = cli("restore", tmp_path / "moving", database_url=blank_settings.database_url)
    assert done.returncode == 0, done.stderr
    assert_whole(cli, blank_settings)
    assert run_sql(blank_settings, IN_USE) == [(db.backend.key,)]
    if db.backend.has_chunks:
        assert run_sql(blank_settings, "SELECT count(*) FROM show_chunks('transactions')") == [(12,)]


def test_a_store_on_citus_moves_to_the_embedded_server(archive, servers, db, cli, tmp_path):
    if not db.backend.has_shards:
        pytest.skip("SWIPEWATCH_TEST_DATABASE_URL names no Citus")
    embedded = {"database_url": "", "data_dir": tmp_path / "data"}
    done = cli("restore", archive, **embedded)
    assert done.returncode == 0, done.stderr
    with provide(servers.model_copy(update=embedded)) as target:
        assert_whole(cli, target)


def test_nothing_is_overwritten(archive, cli, settings):
    before = archive.read_bytes()
    assert "exists" in cli("backup", archive).stderr
    assert "holds a store" in cli("restore", archive).stderr
    assert archive.read_bytes() == before
    assert (run_sql(settings, STATE), rolled_up(settings)) == ([(12, 12)], {12})


def test_a_damaged_backup_leaves_the_database_empty(archive, cli, servers):
    archive.write_bytes(archive.read_bytes()[:-200])
    with created(servers) as target:
        done = cli("restore", archive, database_url=target.database_url)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert run_sql(target, "SELECT to_regclass('store')") == [(None,)]


def test_a_restore_under_another_key_says_so(archive, cli, blank_settings):
    done = cli("restore", archive, database_url=blank_settings.database_url, secret_key="another" * 6)
    assert done.returncode == 1
    assert "restored" in done.stderr
    assert "SWIPEWATCH_SECRET_KEY" in done.stderr


def test_no_useless_key_is_made_for_a_restored_store(cli, settings, tmp_path):
    folder, file = tmp_path / "data", tmp_path / "first.dump"
    keyless = {"database_url": "", "data_dir": folder, "secret_key": ""}
    assert "holds no Swipewatch data" in cli("backup", file, **keyless).stderr
    assert f"copy the key to {folder}/secret.key" in cli("restore", file, **keyless).stderr
    assert not folder.exists()
    assert cli("restore", file, secret_key="").stderr.endswith("made with: set SWIPEWATCH_SECRET_KEY\n")

    with provide(settings.model_copy(update={"database_url": "", "data_dir": folder})) as restored:
        migrate(restored)
        assert f"copy the key to {folder}/secret.key" in cli("query", CARD, **keyless).stderr
        assert "needs the secret key: SWIPEWATCH_SECRET_KEY" in cli("backup", file, **keyless).stdout
    assert not (folder / "secret.key").exists()


def test_an_empty_database_is_not_backed_up(cli, blank_settings, tmp_path):
    assert (
        "no Swipewatch data" in cli("backup", tmp_path / "a", database_url=blank_settings.database_url).stderr
    )
    assert not list(tmp_path.iterdir())


async def test_a_cursor_from_beyond_a_backup_is_refused_after_its_restore(
    runtime, record, ask, cli, blank_settings, tmp_path
):
    await save_rule(ask, "all", "amount > 0")
    await record(sent(), sent())
    assert cli("backup", tmp_path / "a").returncode == 0
    await record(sent(), sent())
    lost, _, kept, _ = (
        alert["cursor"] for alert in (await ask("{ alerts { nodes { cursor } } }"))["alerts"]["nodes"]
    )
    assert [await resume_point(runtime, Stream.ALERTS, cursor) for cursor in (lost, "4")] == [4, 4]

    assert cli("restore", tmp_path / "a", database_url=blank_settings.database_url).returncode == 0
    async with open_runtime(blank_settings) as restored:
        await restored.writer.record([draft(blank_settings) for _ in range(5)])
        assert [await resume_point(restored, Stream.ALERTS, cursor) for cursor in (kept, "2", "0")] == [
            2,
            2,
            0,
        ]
        for cursor in (lost, "4"):
            with pytest.raises(Refusal, match="a restore has taken the store back"):
                await resume_point(restored, Stream.ALERTS, cursor)
