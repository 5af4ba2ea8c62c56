from concurrent.futures import ThreadPoolExecutor

import pytest

from swipewatch.db.admin.migrate import migrate
from swipewatch.db.rollups.declarations import FAMILIES
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.domain.problems import Refusal
from swipewatch.domain.transaction import Transaction
from tests.databases import name_of, run_sql
from tests.factories import sent


def test_instances_that_start_together_migrate_once(blank_settings):
    with ThreadPoolExecutor() as pool:
        list(pool.map(migrate, [blank_settings] * 3))
    assert run_sql(blank_settings, "SELECT count(*) FROM store") == [(1,)]


def test_the_table_has_a_column_for_each_field_of_a_transaction(settings):
    columns = run_sql(
        settings, "SELECT column_name FROM information_schema.columns WHERE table_name = 'transactions'"
    )
    assert {name for (name,) in columns} == set(Transaction.__struct_fields__)


def test_another_secret_key_is_refused(settings):
    with pytest.raises(
        Refusal, match=r"SWIPEWATCH_SECRET_KEY.* is not the key that this database was made with"
    ):
        migrate(settings.model_copy(update={"secret_key": "another-secret-key-0123456789-0123456789"}))


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("CREATE TABLE transactions ()", "already exists"),
        ("ALTER DATABASE {} SET default_transaction_read_only = on", "read-only"),
        ("DROP SCHEMA public CASCADE", "no schema"),
    ],
)
def test_a_database_that_cannot_take_a_store_is_refused_with_the_cause(blank_settings, mistake, cause):
    run_sql(blank_settings, mistake.format(name_of(blank_settings)))
    with pytest.raises(Refusal, match=f"{cause}.*a database of its own"):
        migrate(blank_settings)


def test_a_database_from_a_newer_release_is_refused(settings):
    run_sql(settings, "INSERT INTO migrations (name) VALUES ('9999_future')")
    with pytest.raises(Refusal, match="newer Swipewatch"):
        migrate(settings)


async def test_a_rollup_declared_anew_is_rebuilt_with_all_that_is_made_from_it(
    settings, runtime, record, ask
):
    await record(sent(amount="5"))
    await refresh_all(runtime.db)
    finest, *_, coarsest = (rollup.name for rollup in FAMILIES[0].rollups if not rollup.recent)
    run_sql(settings, "UPDATE rollups SET definition = 'as an older release had it' WHERE name = %s", finest)
    migrate(settings)
    assert run_sql(settings, f"SELECT count FROM {coarsest}") == []
    assert (await ask("{ activity { metrics { count } } }"))["activity"]["metrics"]["count"] == 1
    await refresh_all(runtime.db)
    assert run_sql(settings, f"SELECT count FROM {coarsest}") == [(1,)]
