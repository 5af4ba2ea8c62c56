"""A test must find nothing that an earlier test left in its database."""

import pytest

from tests.databases import run_sql

STATE = """SELECT (SELECT count(*) FROM ledger), (SELECT arrivals FROM store), (SELECT count(*) FROM rollups),
    nextval(pg_get_serial_sequence('imports', 'id')), to_regclass('extra'), current_setting('DateStyle')"""


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE store SET arrivals = 9; DELETE FROM rollups",
        "INSERT INTO ledger (id, seq, occurred_at, digest) VALUES ('a', 1, now(), 0)",
        "CREATE TABLE extra ()",
        "DO $$BEGIN EXECUTE format('ALTER DATABASE %I SET DateStyle = German', current_database()); END$$",
    ],
)
def test_a_store_is_lent_as_new(new_store, change):
    with new_store() as first:
        before, id = run_sql(first, STATE), run_sql(first, "SELECT id FROM store")
        run_sql(first, change)
    with new_store() as second:
        assert run_sql(second, STATE) == before
        assert run_sql(second, "SELECT id FROM store") != id
