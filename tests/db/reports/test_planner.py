"""How much an answer reads, and in how many statements. The property test shows that it is right."""

import json
from datetime import UTC, datetime, timedelta
from itertools import product
from types import SimpleNamespace

import pytest
from asyncpg import Connection

from swipewatch.db.reports.cover import cover
from swipewatch.db.reports.snapshots import reading
from swipewatch.db.rollups import refresh
from swipewatch.db.rollups.declarations import FAMILIES
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.db.write.lock import writing
from swipewatch.domain.time import Span
from tests.factories import draft, sent

YEAR = 'from: "2024-01-01T00:00:00Z", to: "2025-01-01T00:00:00Z"'
START = datetime(2024, 1, 1, tzinfo=UTC)


@pytest.fixture
def statements(monkeypatch):
    """Each statement that the driver fetches, with its arguments and its rows."""
    seen, fetch = [], Connection.fetch

    async def watched(connection, sql, *arguments, **options):
        rows = await fetch(connection, sql, *arguments, **options)
        if "last_commit" not in sql:  # On Citus, that only checks a snapshot.
            seen.append(SimpleNamespace(sql=sql, arguments=arguments, rows=rows))
        return rows

    monkeypatch.setattr(Connection, "fetch", watched)
    return seen


async def steps_of(statement, db):
    """Every node of the statement's plan, with what it did when it was run."""
    ((plan,),) = await db.fetch(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement.sql}", *statement.arguments)
    parts = [json.loads(plan)]
    for part in parts:  # Citus nests its workers' plans under other keys than "Plans".
        if isinstance(part, dict | list):
            parts += part.values() if isinstance(part, dict) else part
    return [part for part in parts if isinstance(part, dict) and "Actual Loops" in part]


# How many of each hold any of the year's transactions.
MONTHS, DAYS, HOURS, MINUTES, ROWS = 12, 36, 108, 324, 972


@pytest.fixture
async def year(runtime, settings):
    """Each minute that has transactions has one at each of three merchants."""
    rows = [
        draft(
            settings,
            id=f"{month}.{day}.{hour}.{minute}.{shop}",
            occurredAt=datetime(2024, month, day, hour, minute, tzinfo=UTC),
            merchant=f"Shop {shop}",
            card=f"411111000000000{shop}",
        )
        for month, day, hour, minute, shop in product(
            range(1, 13), (5, 15, 25), (2, 10, 18), (10, 20, 40), range(3)
        )
    ]
    await runtime.writer.load(rows)
    await refresh_all(runtime.db)


# A question, and how many buckets answer it exactly. The next finer ones are at least three times as many.
BUCKETS = [
    ("", "metrics { count fraudCount }", 2),
    ("", "series(every: MONTH) { metrics { count } }", DAYS),
    ("", "groups(by: [MERCHANT], direction: ASC) { nodes { key } }", 3),
    ("", "groups(by: [AMOUNT_BAND, STATUS]) { nodes { key } }", DAYS),
    ("", "groups(by: [LOCATION, CATEGORY]) { nodes { key } }", MONTHS),
    ("", "groups(by: [BIN], orderBy: APPROVAL_RATE) { nodes { key } }", MONTHS),
    ("", "groups(by: [NETWORK, STATUS]) { nodes { key } }", MONTHS),
    ("", "groups(by: [HOUR_OF_DAY]) { nodes { key } }", HOURS),
    ("", "metrics { merchantCount }", 1 + 3),
    # Midnight there cuts the hour from 18:00 UTC, so that hour's minutes are read too.
    ('timeZone: "Asia/Kolkata"', "series(every: DAY) { start }", HOURS + 3 * DAYS),
]


async def test_the_coarsest_buckets_that_are_exact_answer(year, ask, rows_read):
    for arguments, fields, buckets in BUCKETS:
        async with rows_read() as read:
            await ask(f"{{ activity(where: {{{YEAR}}} {arguments}) {{ {fields} }} }}")
        assert read.raw == 0, fields
        assert 0 < read.rolled_up < 3 * buckets, fields


async def test_a_late_row_costs_only_its_own_minute_and_a_late_label_nothing(
    year, ask, db, record, rows_read
):
    count = f"{{ activity(where: {{{YEAR}}}) {{ metrics {{ count }} }} }}"
    await ask('mutation { labelTransactions(ids: ["1.5.2.10.0"], label: FRAUD) { errors { code } } }')
    async with rows_read() as read:
        await ask(count)
    assert read.raw == 0
    assert read.rolled_up < MONTHS

    await record(*(sent(occurredAt="2024-06-05T10:55:00Z") for _ in range(50)))
    await refresh_all(db)
    await record(sent(occurredAt="2024-06-05T10:20:30Z"))
    async with rows_read() as read:
        assert (await ask(count))["activity"]["metrics"]["count"] == ROWS + 51
    # Its minute has four rows, and its hour sixty. PostgreSQL's planner may read the ends of each index too.
    assert 4 <= read.raw < 30
    assert read.rolled_up < MINUTES


async def test_a_hundred_merchants_with_everything_nested_take_a_few_statements(
    ask, runtime, settings, statements
):
    rows = [
        draft(settings, occurredAt=START + timedelta(n), merchant=f"Shop {n % 100}", card=f"c{n % 50}")
        for n in range(300)
    ]
    await runtime.writer.load(rows)
    await refresh_all(runtime.db)
    statements.clear()
    answer = await ask(
        """{ activity { groups(by: [MERCHANT], first: 100) { nodes { merchant { activity {
            series(every: MONTH) { metrics { count } }
            groups(by: [CARD], first: 2) { nodes { card { display } } }
            transactions(first: 2) { nodes { id } } } } } } } }"""
    )
    merchants = [group["merchant"]["activity"] for group in answer["activity"]["groups"]["nodes"]]
    assert [sum(point["metrics"]["count"] for point in each["series"]) for each in merchants] == [3] * 100
    assert len(statements) <= 20


async def test_only_the_selected_columns_are_fetched(ask, record, statements):
    await record(sent(merchant="Shop", amount="12.5", notes="unasked", attributes={"a": "unasked"}))
    statements.clear()
    await ask('{ activity(where: {merchant: ["Shop"]}) { transactions { nodes { amount } } } }')
    (statement,) = statements
    assert "12.5" in str(statement.rows)
    assert "unasked" not in str(statement.rows)


SEARCHES = ['merchant: ["Shop 7"]', 'card: ["4000070000000000"]', 'card: ["4000070000000000", "other"]']


async def test_a_search_by_card_or_merchant_reads_few_rows(ask, runtime, settings, rows_read):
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
    for where in SEARCHES:
        async with rows_read() as read:
            await ask(f"{{ activity(where: {{{where}}}) {{ transactions {{ nodes {{ id }} }} }} }}")
        assert 0 < read.raw < len(rows) / 20, where


async def test_a_row_that_commits_during_a_refresh_is_not_lost(ask, record, runtime, monkeypatch):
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
        assert (await ask("{ activity { metrics { count } } }"))["activity"]["metrics"]["count"] == len(late)
        await refresh_all(runtime.db)
    assert await runtime.db.fetch("SELECT FROM stale") == []


async def test_the_open_minute_comes_from_rollups_but_for_its_late_and_latest_rows(ask, record, runtime):
    minute = datetime.now(UTC).replace(second=0, microsecond=0) + timedelta(minutes=2)
    await record(*(sent(occurredAt=minute + timedelta(seconds=second)) for second in range(45)))

    async def raw_seconds(count):
        assert (await ask("{ activity { metrics { count } } }"))["activity"]["metrics"]["count"] == count
        async with reading(runtime.db) as snapshot:
            whole = Span(minute, minute + timedelta(seconds=50))
            spans = dict(cover(snapshot, whole, FAMILIES[0].rollups, ())).get(None, [])
        return [(start.second, end.second) for start, end in spans]

    async def close(seconds):
        async with writing(runtime.db) as write:
            await write.advance_watermark(minute + timedelta(seconds=seconds))
        for rollup in FAMILIES[0].rollups:
            await refresh.refresh_rollup(runtime.db, rollup)

    await close(40)
    assert await raw_seconds(45) == [(40, 50)]
    await record(sent(occurredAt=minute + timedelta(seconds=12)))
    assert await raw_seconds(46) == [(10, 20), (40, 50)]
    await close(60)
    assert await raw_seconds(46) == []


async def test_live_traffic_marks_nothing_stale(record, runtime):
    await record(sent(occurredAt=datetime.now(UTC)), sent(occurredAt=datetime.now(UTC) + timedelta(days=1)))
    assert await runtime.db.fetch("SELECT FROM stale") == []


@pytest.mark.parametrize(
    ("zone", "hours", "buckets"), [("Europe/Paris", ["1", "13"], 2), ("Asia/Kolkata", ["5", "18"], 21)]
)
async def test_hours_of_the_day_come_from_the_coarsest_buckets_that_the_zone_allows(
    ask, record, runtime, rows_read, zone, hours, buckets
):
    times = ["1970-01-01T00:10:00Z", *(f"2024-01-01T12:{minute}:00Z" for minute in range(30, 50))]
    await record(*(sent(occurredAt=time) for time in times))
    await refresh_all(runtime.db)
    async with rows_read() as read:
        answer = await ask(
            f'{{ activity(timeZone: "{zone}") {{ groups(by: [HOUR_OF_DAY]) {{ nodes {{ key }} }} }} }}'
        )
    assert {node["key"][0] for node in answer["activity"]["groups"]["nodes"]} == set(hours)
    assert read.raw == 0
    assert buckets <= read.rolled_up < 5 * buckets


async def test_card_has_under_not_keeps_one_row_for_each_card(ask, record, runtime, statements):
    await record(*(sent(card="a", label="FRAUD") for _ in range(9)), sent(card="a"), sent(card="b"), sent())
    answer = await ask("{ activity(where: {not: {cardHas: {label: [FRAUD]}}}) { metrics { count } } }")
    assert answer["activity"]["metrics"]["count"] == 2
    steps = await steps_of(statements[-1], runtime.db)
    assert max(step["Actual Rows"] for step in steps if step.get("Parent Relationship") == "SubPlan") == 1


async def test_local_days_never_try_every_span_on_every_row(year, ask, runtime, statements):
    await runtime.db.fetch("ANALYZE transactions")
    where = f"{{{YEAR}, not: {{status: [DECLINED]}}}}"
    await ask(
        f'{{ activity(where: {where}, timeZone: "Asia/Kolkata") {{ series(every: DAY) {{ start }} }} }}'
    )
    steps = await steps_of(statements[-1], runtime.db)
    assert any(step["Actual Loops"] > DAYS for step in steps)
    assert not any(step.get("Rows Removed by Join Filter") for step in steps)
