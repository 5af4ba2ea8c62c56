"""A plan that is made for one row can compare every row with every other, and so run into the time limit."""

import psycopg
import pytest

from tests.databases import run_sql

pytestmark = pytest.mark.limits(few_report_rows=10**6)


def store_unseen(settings, count, **columns):
    """Stores rows as PostgreSQL gathers statistics, which therefore say that the table is empty."""
    insert = f"""INSERT INTO transactions (seq, occurred_at, received_at, id, amount, currency,
        {", ".join(columns)})
    SELECT n, '2099-06-01', now(), '', 1, 'USD', {", ".join(columns.values())}
    FROM generate_series(1, %s::int) AS n"""
    with psycopg.connect(settings.database_url) as connection:
        connection.execute("ALTER TABLE transactions SET (autovacuum_enabled = false)")
        # On TimescaleDB, ANALYZE waits for an insert that makes a chunk. So the chunk is made first.
        connection.execute(insert, [1])
        connection.execute("DELETE FROM transactions")
        connection.commit()
        connection.execute(insert, [count])
        run_sql(settings, "ANALYZE transactions")
        connection.execute("UPDATE store SET earliest = '2099-01-01', latest = '2099-12-31'")


async def test_a_risk_table_of_many_keys_and_accounts_is_answered(settings, ask):
    store_unseen(settings, 50_000, account="n", merchant="n", label="CASE WHEN n > 1 THEN 'FRAUD'::label END")
    data = await ask(
        "{ riskTable(by: MERCHANT, unit: ACCOUNT) { baseRate scores(first: 1, direction: ASC) { key } } }"
    )
    assert data["riskTable"] == {"baseRate": 49_999 / 50_000, "scores": [{"key": "1"}]}


async def test_a_card_of_many_shared_devices_has_its_links_found(settings, ask):
    store_unseen(
        settings, 4_000, card="CASE WHEN n <= 2000 THEN 'hub' ELSE 'other' END", device="mod(n, 2000)"
    )
    data = await ask(
        '{ card(id: "hub") { linked(hops: 1, via: [DEVICE]) { card { id } shared { value } } } }'
    )
    assert [(each["card"]["id"], len(each["shared"])) for each in data["card"]["linked"]] == [("other", 2000)]
