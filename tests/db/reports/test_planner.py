"""Where answers come from, and in how many statements. That they are right is the property test's to show."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from asyncpg import Connection

from swipewatch.db.reports import searches
from swipewatch.db.rollups import refresh
from swipewatch.db.rollups.refresh import refresh_all
from tests.factories import draft, sent

YEAR = 'from: "2024-01-01T00:00:00Z", to: "2025-01-01T00:00:00Z"'
START = datetime(2024, 1, 1, tzinfo=UTC)


@pytest.fixture
def statements(monkeypatch):
    """Each statement that returns rows, with its arguments, as it goes to PostgreSQL."""
    seen, fetch = [], Connection.fetch

    def watched(connection, sql, *arguments, **options):
        seen.append((sql, arguments))
        return fetch(connection, sql, *arguments, **options)

    monkeypatch.setattr(Connection, "fetch", watched)
    return seen


@pytest.fixture
async def year(runtime, settings):
    rows = [
        draft(
            settings,
            occurredAt=START + timedelta(minutes=1762 * index),
            amount=index,
            merchant=f"Shop {index % 100}",
            card=f"4{index % 50:05}0000000000",
            label="FRAUD" if index % 30 == 0 else None,
        )
        for index in range(300)
    ]
    await runtime.writer.load(rows)
    await refresh_all(runtime.db)


def sources(statements):
    return {
        table for sql, _ in statements for table in re.findall(r"\b(transactions|\w+_by_\w+) AS t\b", sql)
    }


PLANS = [
    ("", "metrics { count fraudCount }", {"totals_by_year", "fraud_by_day"}),
    ("", "series(every: MONTH) { metrics { count } }", {"totals_by_day"}),
    ("", "groups(by: [MERCHANT], direction: ASC) { nodes { key } }", {"merchants_by_year"}),
    ("", "groups(by: [AMOUNT_BAND, STATUS]) { nodes { key } }", {"bands_by_day"}),
    ("", "groups(by: [LOCATION, CATEGORY]) { nodes { key } }", {"places_by_month"}),
    ("", "groups(by: [BIN], orderBy: APPROVAL_RATE) { nodes { key } }", {"bins_by_month"}),
    ("", "groups(by: [NETWORK, STATUS]) { nodes { key } }", {"segments_by_month"}),
    ("", "groups(by: [HOUR_OF_DAY]) { nodes { key } }", {"totals_by_hour"}),
    ("", "metrics { merchantCount }", {"totals_by_year", "merchants_by_year"}),
    ('timeZone: "Asia/Kolkata"', "series(every: DAY) { start }", {"totals_by_hour", "totals_by_minute"}),
    ("", "metrics { cardCount }", {"totals_by_year", "transactions"}),
]


async def test_the_coarsest_rollup_that_is_exact_answers(year, ask, statements):
    for arguments, fields, expected in PLANS:
        statements.clear()
        await ask(f"{{ activity(where: {{{YEAR}}} {arguments}) {{ {fields} }} }}")
        assert sources(statements) == expected, fields


async def test_a_late_row_costs_only_its_own_minute_and_a_late_label_no_large_rollup(
    year, ask, record, statements
):
    count = f"{{ activity(where: {{{YEAR}}}) {{ metrics {{ count }} }} }}"
    (receipt,) = (await ask("{ activity { transactions(first: 1) { nodes { id } } } }"))["activity"][
        "transactions"
    ]["nodes"]
    await ask(
        "mutation ($id: ID!) { labelTransactions(ids: [$id], label: FRAUD) { errors { code } } }", receipt
    )
    statements.clear()
    await ask(count)
    assert sources(statements) == {"totals_by_year"}

    await record(sent(occurredAt="2024-06-05T10:20:30Z"))
    statements.clear()
    assert (await ask(count))["activity"]["metrics"]["count"] == 301
    assert sources(statements) == {"totals_by_day", "totals_by_hour", "totals_by_minute", "transactions"}


async def test_a_hundred_merchants_with_everything_nested_take_a_few_statements(year, ask, statements):
    answer = await ask(
        """{ activity { groups(by: [MERCHANT], first: 100) { nodes { merchant { activity {
            series(every: MONTH) { metrics { count } }
            groups(by: [CARD], first: 2) { nodes { card { display } } }
            transactions(first: 2) { nodes { id } } } } } } } }"""
    )
    merchants = [group["merchant"]["activity"] for group in answer["activity"]["groups"]["nodes"]]
    assert [sum(point["metrics"]["count"] for point in each["series"]) for each in merchants] == [3] * 100
    assert len(statements) <= 12


async def test_only_the_selected_columns_are_fetched(year, ask, statements):
    await ask('{ activity(where: {merchant: ["Shop 1"]}) { transactions { nodes { amount } } } }')
    ((sql, _),) = statements
    assert "amount" in sql
    assert not any(unasked in sql for unasked in ("attributes", "notes", "t.*"))


SEARCHES = [
    ('merchant: ["Shop 7"]', "merchant"),
    ('card: ["4000070000000000"]', "card"),
    ('bin: ["400007"]', "bin"),
    ('bin: ["40000700"]', "bin"),
    ('bin: ["55"]', "bin"),
    ('amount: {gte: "7", lte: "7"}', "amount"),
    ('text: "bakery"', "words"),
]


async def test_a_search_uses_its_index(ask, runtime, settings, statements, monkeypatch):
    monkeypatch.setattr(searches, "_GROWTHS", ())
    rows = [
        draft(
            settings,
            occurredAt=START + timedelta(minutes=index),
            amount=index,
            merchant=f"Shop {index % 999}",
            card=f"4{index % 999:05}0000000000",
        )
        for index in range(5000)
    ]
    await runtime.writer.load(rows)
    await runtime.db.fetch("VACUUM ANALYZE transactions")
    for where, index in SEARCHES:
        await ask(f"{{ activity(where: {{{where}}}) {{ transactions {{ nodes {{ id }} }} }} }}")
        sql, arguments = statements[-1]
        plan = "\n".join(row[0] for row in await runtime.db.fetch(f"EXPLAIN {sql}", *arguments))
        assert f"transactions_{index} " in plan, plan


async def test_a_row_that_commits_during_a_refresh_is_not_lost(year, ask, record, runtime, monkeypatch):
    run_upkeep = refresh.run_upkeep

    async def then_a_late_row(db, statements):
        await run_upkeep(db, statements)
        await record(sent(occurredAt="2024-06-05T10:20:30Z"))
        late.append(1)

    late = [await record(sent(occurredAt="2024-06-05T10:20:30Z"))]
    with monkeypatch.context() as patch:
        patch.setattr(refresh, "run_upkeep", then_a_late_row)
        await refresh_all(runtime.db)
    for _ in range(2):
        assert (await ask("{ activity { metrics { count } } }"))["activity"]["metrics"]["count"] == 300 + len(
            late
        )
        await refresh_all(runtime.db)
    assert await runtime.db.fetch("SELECT FROM stale") == []


async def test_live_traffic_marks_nothing_stale(record, runtime):
    await record(sent(occurredAt=datetime.now(UTC)), sent(occurredAt=datetime.now(UTC) + timedelta(days=1)))
    assert await runtime.db.fetch("SELECT FROM stale") == []


@pytest.mark.parametrize(
    ("zone", "hours", "rollup"),
    [("Europe/Paris", ["1", "13"], "hour"), ("Asia/Kolkata", ["5", "18"], "minute")],
)
async def test_hours_of_the_day_come_from_the_coarsest_buckets_that_the_zone_allows(
    ask, record, runtime, statements, zone, hours, rollup
):
    await record(sent(occurredAt="1970-01-01T00:10:00Z"), sent(occurredAt="2024-01-01T12:40:00Z"))
    await refresh_all(runtime.db)
    statements.clear()
    answer = await ask(
        f'{{ activity(timeZone: "{zone}") {{ groups(by: [HOUR_OF_DAY]) {{ nodes {{ key }} }} }} }}'
    )
    assert [node["key"][0] for node in answer["activity"]["groups"]["nodes"]] == hours
    assert f"totals_by_{rollup}" in sources(statements)
    assert "transactions" not in sources(statements)


async def test_card_has_under_not_keeps_one_row_for_each_card(ask, record, statements):
    await record(sent(card="a", label="FRAUD"), sent(card="a"), sent(card="b"), sent())
    answer = await ask("{ activity(where: {not: {cardHas: {label: [FRAUD]}}}) { metrics { count } } }")
    assert answer["activity"]["metrics"]["count"] == 2
    assert any("IN (SELECT DISTINCT t.card" in sql for sql, _ in statements)


async def test_local_days_never_try_every_span_on_every_row(year, ask, runtime, statements):
    await runtime.db.fetch("ANALYZE")
    where = f"{{{YEAR}, status: [DECLINED]}}"
    await ask(
        f'{{ activity(where: {where}, timeZone: "Asia/Kolkata") {{ series(every: DAY) {{ start }} }} }}'
    )
    sql, arguments = statements[-1]
    plan = "\n".join(row[0] for row in await runtime.db.fetch(f"EXPLAIN {sql}", *arguments))
    assert "Function Scan on" in plan
    assert "Join Filter" not in plan
