"""Which back end a store gets, on servers where TimescaleDB is there but must not be used."""

from pathlib import Path

import pytest

from swipewatch.db.admin import timescale
from swipewatch.db.admin.backup import dump, load
from swipewatch.db.admin.migrate import connect, migrate
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.domain.problems import Refusal
from swipewatch.embedded.programs import POSTGRES, programs
from swipewatch.resolvers.runtime import open_runtime
from tests import cluster
from tests.databases import created, name_of, rolled_up, run_sql
from tests.factories import draft


@pytest.fixture(autouse=True)
def needs_timescale(servers):
    if run_sql(servers, timescale.LOADED) != [(True,)]:
        pytest.skip("the tests' server has no TimescaleDB")


@pytest.fixture
def unprivileged(servers, blank_settings):
    """An empty database, and a user who may make tables in it but no extension."""
    name = name_of(blank_settings)
    run_sql(blank_settings, f"CREATE ROLE {name}; GRANT ALL ON SCHEMA public TO {name}")
    joint = "&" if "?" in blank_settings.database_url else "?"
    yield blank_settings.model_copy(
        update={"database_url": f"{blank_settings.database_url}{joint}options=-crole%3D{name}"}
    )
    run_sql(blank_settings, f"DROP OWNED BY {name} CASCADE; DROP ROLE {name}")


@pytest.fixture
def own_server(servers, tmp_path_factory):
    """A server that runs the same programs as the tests' own, with TimescaleDB loaded."""
    ((folder,),) = run_sql(servers, "SELECT setting FROM pg_config WHERE name = 'BINDIR'")
    if not (program := Path(folder, "postgres")).exists():
        pytest.skip("the tests' server is on another machine")

    class Server(cluster.Node):
        def _command(self):
            _, *options = super()._command()
            return [program, *options, "--shared_preload_libraries=timescaledb"]

        def restart_under(self, licence):
            self.process.stop()
            with (self.process.home / "postgresql.conf").open("a") as conf:
                conf.write(f"timescaledb.license = {licence}\ntimescaledb.telemetry_level = off\n")
            self.start()

    node = Server(tmp_path_factory.mktemp("t") / "d")
    node.start()
    yield node
    node.process.stop()


def tools(_):
    return programs(POSTGRES)


async def add_one(settings):
    """Starts on the store and adds a row. Returns whether it is on TimescaleDB, and its rolled-up count."""
    migrate(settings)
    async with open_runtime(settings) as runtime:
        await runtime.writer.load([draft(settings)])
        await refresh_all(runtime.db)
        return runtime.db.backend.has_chunks, *rolled_up(runtime.settings)


async def test_a_store_keeps_stock_tables_when_the_extension_is_added_later(
    servers, unprivileged, blank_settings, caplog, tmp_path
):
    assert await add_one(unprivileged) == (False, 1)
    assert "not TimescaleDB, because the extension can't be created: permission denied" in caplog.text
    run_sql(blank_settings, "CREATE EXTENSION timescaledb")
    assert await add_one(blank_settings) == (False, 2)

    dump(blank_settings, tools, tmp_path / "dump")
    with created(servers) as target:
        load(target, tools, tmp_path / "dump")
        assert await add_one(target) == (True, 3)


async def test_under_the_apache_licence_a_store_has_stock_tables(servers, own_server, caplog, tmp_path):
    server = servers.model_copy(update={"database_url": own_server.url})
    own_server.restart_under("timescale")
    with created(server) as earlier, created(server) as new, created(server) as restored:
        assert await add_one(earlier) == (True, 1)
        dump(earlier, tools, tmp_path / "timescale.dump")
        own_server.restart_under("apache")

        assert await add_one(new) == (False, 1)
        assert "not TimescaleDB, because the extension runs under the Apache licence" in caplog.text
        assert run_sql(new, timescale.VERSION) == [(None,)]
        run_sql(new, "CREATE EXTENSION timescaledb")
        assert await add_one(new) == (False, 2)

        with pytest.raises(Refusal, match=r"store was made on TimescaleDB.*Apache licence"):
            migrate(earlier)
        with pytest.raises(Refusal, match=r"backup was made on TimescaleDB.*Apache licence"):
            load(restored, tools, tmp_path / "timescale.dump")
        dump(new, tools, tmp_path / "stock.dump")
        load(restored, tools, tmp_path / "stock.dump")
        assert await add_one(restored) == (False, 3)


def test_too_old_an_extension_is_left_out_of_a_new_store(blank_settings, caplog):
    with connect(blank_settings) as connection:
        assert not timescale.adopt(connection, oldest="2.100")
    assert "needs 2.100 or later" in caplog.text
    assert run_sql(blank_settings, timescale.VERSION) == [(None,)]


def test_a_backup_from_timescaledb_is_refused_where_the_extension_cannot_serve(
    settings, unprivileged, tmp_path
):
    dump(settings, tools, tmp_path / "dump")
    with pytest.raises(
        Refusal, match="made on TimescaleDB, and needs it, but the extension can't be created"
    ):
        load(unprivileged, tools, tmp_path / "dump")
    assert run_sql(unprivileged, "SELECT to_regclass('store')") == [(None,)]
