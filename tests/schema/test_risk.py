import math
import random
from collections import defaultdict

import pytest

from swipewatch.db.rollups.refresh import refresh_all
from tests.databases import run_sql
from tests.engines import both_engines
from tests.factories import sent

TABLE = """query ($by: Dimension!, $unit: RiskUnit! = TRANSACTION, $where: TransactionFilter,
                  $target: TransactionFilter, $smoothing: Float! = 50) {
    riskTable(by: $by, unit: $unit, where: $where, target: $target, smoothing: $smoothing) {
        baseRate entries { key count positiveCount risk smoothedRisk } scores(first: 500) { key score } } }"""

# From the Apache Drill tutorial on risk tables. By type: positive accounts, other accounts, risk.
PUBLISHED = [
    (16446, 48901, 1.0066874),
    (16296, 47154, 1.0273286),
    (17470, 46879, 1.0859531),
    (13305, 41163, 0.9770874),
    (9385, 40848, 0.7473175),
    (14393, 39246, 1.0733235),
    (11801, 30952, 1.1041096),
    (5138, 29608, 0.5914925),
    (8331, 28687, 0.9002107),
    (1103, 8893, 0.4413765),
    (9940, 6863, 2.366244),
    (1139, 6145, 0.6254805),
]


async def test_the_published_table_is_reproduced(settings, ask):
    # Of 100,000 accounts the first 25,000 are positive. Type 0 starts at the other end, so all have a row.
    counts = ", ".join(
        f"({type}, {positive}, {other})" for type, (positive, other, _) in enumerate(PUBLISHED)
    )
    for index in "transactions_account", "transactions_fraud":
        run_sql(settings, f"DROP INDEX {index}")
    run_sql(
        settings,
        f"""INSERT INTO transactions (seq, occurred_at, received_at, id, amount, currency, account,
            type, label)
        SELECT row_number() OVER (), '2099-06-01', now(), '', 1, 'USD', account, type,
            CASE WHEN account <= 25000 THEN 'FRAUD'::label END
        FROM (VALUES {counts}) AS published(type, positive, other), LATERAL (
            SELECT CASE type WHEN 0 THEN 25001 - n ELSE n END FROM generate_series(1, positive) AS n
            UNION ALL
            SELECT CASE type WHEN 0 THEN 100001 - n ELSE 25000 + n END FROM generate_series(1, other) AS n
        ) AS accounts(account);
        UPDATE store SET earliest = '2099-01-01', latest = '2099-12-31'""",
    )
    data = await ask("{ riskTable(by: TYPE, unit: ACCOUNT) { baseRate entries { key risk } } }")
    assert data["riskTable"]["baseRate"] == 0.25
    assert {int(entry["key"]): entry["risk"] for entry in data["riskTable"]["entries"]} == pytest.approx(
        {type: risk for type, (_, _, risk) in enumerate(PUBLISHED)}, abs=1e-6
    )


def expected_table(rows, field, unit, is_target, smoothing):
    values, positive = defaultdict(set), set()
    for row in rows:
        if row[unit] is not None:
            values[row[unit]] |= set(row[field] or [None]) if field == "tags" else {row[field]}
            positive |= {row[unit]} if is_target(row) else set()
    base = len(positive) / len(values)
    entries = {}
    for key in set().union(*values.values()):
        units = {name for name, held in values.items() if key in held}
        count, hits = len(units), len(units & positive)
        entries[key] = [
            count,
            hits,
            hits / count / base,
            (hits + smoothing * base) / (count + smoothing) / base,
        ]
    return (
        base,
        entries,
        {name: sum(math.log(entries[key][3]) for key in held) for name, held in values.items()},
    )


@both_engines
async def test_tables_equal_a_plain_count_with_and_without_rollups(engine, runtime, record, ask):
    dice = random.Random(5)
    rows = [
        sent(
            occurredAt=f"2024-0{dice.randint(1, 3)}-{dice.randint(10, 28)}T{dice.randint(10, 23)}:00:00Z",
            amount=dice.randint(1, 100),
            card=dice.choice([None, *"abcdefghijklmnop"]),
            account=dice.choice([None, *"qrstuvwxyz"]),
            merchant=dice.choice([None, *"ABCDE"]),
            tags=dice.sample("xyz", dice.randint(0, 2)),
            label=dice.choice(["FRAUD", "LEGITIMATE", *[None] * 12]),
        )
        for _ in range(200)
    ]
    await record(*rows)
    start = "2024-01-20T15:00:00Z"
    targets = [
        (None, lambda row: row["label"] == "FRAUD"),
        ({"amount": {"gt": 90}}, lambda row: row["amount"] > 90),
        ({"to": "2024-02-15T00:00:00Z"}, lambda row: row["occurredAt"] < "2024-02-15"),
    ]
    for by, field in [("MERCHANT", "merchant"), ("TAG", "tags"), ("MERCHANT", "merchant")]:
        for unit, column in [("TRANSACTION", "id"), ("CARD", "card"), ("ACCOUNT", "account")]:
            for target, is_target in targets:
                variables = {
                    "by": by,
                    "unit": unit,
                    "where": {"from": start},
                    "target": target,
                    "smoothing": 3,
                }
                table = (await ask(TABLE, variables))["riskTable"]
                chosen = [row for row in rows if row["occurredAt"] >= start]
                base, entries, scores = expected_table(chosen, field, column, is_target, 3)
                assert table["baseRate"] == pytest.approx(base)
                found = {entry.pop("key"): list(entry.values()) for entry in table["entries"]}
                assert found == {key: pytest.approx(values) for key, values in entries.items()}
                assert [row[3] for row in found.values()] == sorted(
                    (r[3] for r in found.values()), reverse=True
                )
                assert {score["key"]: score["score"] for score in table["scores"]} == pytest.approx(scores)
        await refresh_all(runtime.db)


async def test_without_positives_risks_are_null(record, ask):
    assert (await ask(TABLE, {"by": "TYPE"}))["riskTable"] == {"baseRate": None, "entries": [], "scores": []}
    await record(sent(type="atm"))
    assert (await ask(TABLE, {"by": "TYPE"}))["riskTable"] == {
        "baseRate": 0,
        "entries": [{"key": "atm", "count": 1, "positiveCount": 0, "risk": None, "smoothedRisk": None}],
        "scores": [],
    }


async def test_a_risk_of_zero_scores_last_and_stays_finite(record, ask):
    await record(sent(id="bad", type="atm", label="FRAUD"), sent(id="good", type="shop"))
    scores = (await ask(TABLE, {"by": "TYPE", "smoothing": 0}))["riskTable"]["scores"]
    assert scores == [
        {"key": "bad", "score": pytest.approx(math.log(2))},
        {"key": "good", "score": pytest.approx(math.log(1e-300))},
    ]


async def test_negative_smoothing_is_refused(respond):
    (error,) = (await respond(TABLE, {"by": "TYPE", "smoothing": -1}))["errors"]
    assert "`smoothing` must be 0, or from" in error["message"]


async def test_keys_link_to_what_they_name(record, ask):
    await record(sent(card="4111111111111111", account="a", category="fuel", label="FRAUD"))
    data = await ask("""{ riskTable(by: CATEGORY, unit: CARD) {
        entries { category { id } card { id } } scores { card { display } account { id } } } }""")
    assert data["riskTable"] == {
        "entries": [{"category": {"id": "fuel"}, "card": None}],
        "scores": [{"card": {"display": "411111******1111"}, "account": None}],
    }


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
@both_engines
async def test_a_few_scores_are_the_head_of_all_of_them(engine, record, ask, direction):
    kinds = [("a", 2, 2), ("b", 3, 1), ("c", 3, 1), (None, 4, 3), ("d", 5, 0)]
    await record(
        *(
            sent(type=kind, label="FRAUD" if place < frauds else None)
            for kind, count, frauds in kinds
            for place in range(count)
        )
    )
    document = """query ($first: Int!, $direction: Direction!) {
        riskTable(by: TYPE, unit: TRANSACTION) {
            scores(first: $first, direction: $direction) { key score } } }"""

    async def scores(first):
        return (await ask(document, {"first": first, "direction": direction}))["riskTable"]["scores"]

    everything = await scores(100)
    assert len(everything) == 17
    for first in 0, 1, 4, 5, 7, 12:
        assert await scores(first) == everything[:first]
