import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import asyncpg
import numpy as np
import pytest

from swipewatch.db.write.lock import writing
from swipewatch.detect.decider import Decider
from swipewatch.detect.starters import install_starter_rules
from swipewatch.domain.conditions import AMOUNT
from swipewatch.domain.time import Span
from swipewatch.domain.transaction import Label
from swipewatch.ingest.writer import Writer
from swipewatch.simulator.simulation import Simulation
from tests.detect.rule_calls import DECIDE, SAVE_RULE, decide, outcome, save_rule
from tests.factories import draft, sent

COUNT = 'count(by=card, over="1h")'


async def counted(ask, **fields):
    return (await decide(ask, card="c", **fields))["hits"][0]["values"][COUNT]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([], "ALLOW"),
        ([("REVIEW", "LIVE", 0), ("BLOCK", "LIVE", 0)], "BLOCK"),
        ([("BLOCK", "LIVE", 0), ("ALLOW", "LIVE", 0)], "ALLOW"),
        ([("ALLOW", "LIVE", 0), ("REVIEW", "LIVE", 1), ("BLOCK", "LIVE", -1)], "REVIEW"),
        ([("BLOCK", "SHADOW", 9), ("BLOCK", "OFF", 9), ("REVIEW", "LIVE", 0)], "REVIEW"),
    ],
)
async def test_the_live_hit_of_highest_priority_decides(ask, rules, expected):
    for number, rule in enumerate(rules):
        await save_rule(ask, f"rule {number}", "amount > 1", *rule)
    decision = await decide(ask)
    assert decision["outcome"] == expected
    assert len(decision["hits"]) == sum(mode != "OFF" for _, mode, _ in rules)


async def test_a_decision_keeps_the_version_and_values_that_it_was_made_with(ask):
    mean = 'mean(amount, by=card, over="1h", prior=True)'
    await save_rule(ask, "r", f"{COUNT} == 1 or {mean} > 0")
    first = await decide(ask, id="first", card="c")
    await save_rule(ask, "r", "amount > 999")

    assert first == {
        "outcome": "REVIEW",
        "hits": [{"rule": {"name": "r", "version": 1}, "values": {COUNT: 1, mean: None}}],
    }
    assert await decide(ask, id="first", card="c") == first
    stored = await ask(
        '{ transaction(id: "first") { decision { outcome hits { rule { name version } values } } } }'
    )
    assert stored["transaction"]["decision"] == first


async def test_a_new_rule_sees_imported_history_which_is_itself_not_decided(ask, runtime, settings):
    await runtime.writer.load([draft(settings, id=f"old{n}", card="c") for n in range(3)])
    await save_rule(ask, "r", f"{COUNT} > 0")
    assert await counted(ask) == 4
    assert await ask('{ transaction(id: "old1") { decision { outcome } } }') == {
        "transaction": {"decision": None}
    }


async def test_a_commit_that_fails_leaves_nothing_in_the_windows(ask, runtime, settings):
    await save_rule(ask, "r", f"{COUNT} > 0")
    assert await counted(ask) == 1
    await runtime.db.fetch("ALTER TABLE ledger ADD CONSTRAINT refuses CHECK (id <> 'doomed')")
    with pytest.raises(asyncpg.PostgresError, match="violates check constraint"):
        await runtime.writer.record([draft(settings, id="doomed", card="c")])
    await runtime.writer.load([draft(settings, card="another")])  # Takes the seq that the doomed row had.
    assert await counted(ask) == 2


@pytest.mark.limits(history_rows_under_lock=4)
async def test_a_large_key_is_read_while_other_processes_write(ask, runtime, settings, monkeypatch):
    await runtime.writer.load([draft(settings, card="c") for _ in range(10)])
    await save_rule(ask, "r", f"{COUNT} > 0")
    prepare = Decider.prepare

    async def interrupted(*arguments):
        await Writer(runtime.db).load([draft(settings, card="c")])  # It needs the write lock.
        await prepare(*arguments)

    monkeypatch.setattr(Decider, "prepare", interrupted)
    assert [await counted(ask), await counted(ask)] == [12, 13]


@pytest.mark.parametrize("by", ["card", "category"])
@pytest.mark.parametrize("each_time", [2, 100])
async def test_a_key_in_steady_use_is_never_read_again(ask, runtime, settings, by, each_time):
    await save_rule(ask, "r", f'count(by={by}, over="1h") > 0')
    for step in range(12):
        time = datetime(2024, 3, 9, tzinfo=UTC) + timedelta(minutes=20 * step)
        batch = [draft(settings, occurredAt=time, **{by: "k"}) for _ in range(each_time)]
        (hit,) = (await runtime.writer.record(batch))[-1].stored.explanation["hits"]
        assert list(hit["values"].values()) == [each_time * min(step + 1, 3)]
        await runtime.db.fetch("DELETE FROM transactions")  # Reading them again would now give a lower count.


async def test_rows_that_are_deleted_leave_the_windows(ask, runtime):
    await save_rule(ask, "r", f"{COUNT} > 0")
    assert [await counted(ask, id=id) for id in "ab"] == [1, 2]
    async with writing(runtime.db) as write:
        await write.connection.execute("DELETE FROM transactions WHERE id = 'a'")
        write.changed("history")
    assert await counted(ask) == 2


async def test_times_at_the_ends_of_the_calendar_spoil_no_window(ask):
    await save_rule(ask, "r", f'{COUNT} > 0 and sum(amount, by=card, over="400d") > 0')
    times = [
        "2024-03-09T12:00:00Z",
        datetime.now(UTC) + timedelta(hours=47),
        "1970-01-01T00:00:00Z",
        "2024-03-09T12:30:00Z",
    ]
    assert [await counted(ask, occurredAt=time) for time in times] == [1, 1, 1, 2]


async def test_one_card_sent_thousands_of_times_in_a_batch_counts_up(ask, runtime, settings):
    await save_rule(ask, "r", f'{COUNT} > 0 and sum(amount, by=card, over="1h") > 0', mode="SHADOW")
    receipts = await runtime.writer.record([draft(settings, card="c", amount="0.1") for _ in range(3000)])
    values = [sorted(receipt.stored.explanation["hits"][0]["values"].values()) for receipt in receipts]
    assert values == [[count / 10, count] for count in range(1, 3001)]


async def test_a_list_item_stops_matching_when_it_expires(ask):
    await ask('mutation { saveList(name: "held", items: []) { errors { code } } }')
    await save_rule(ask, "r", 'count(by=card, over="1h", where=merchant in lists.held) > 0')
    await outcome(ask, card="c", merchant="m")
    add = """mutation ($at: DateTime) {
        addListItems(name: "held", items: ["m"], expiresAt: $at) { list { size } } }"""
    await ask(add, {"at": datetime.now(UTC) + timedelta(hours=1)})
    assert await outcome(ask, card="c") == "REVIEW"

    await ask(add, {"at": (expiry := datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=2))})
    await outcome(ask, card="c")
    await asyncio.sleep((expiry - datetime.now(UTC)).total_seconds() + 0.01)
    assert await outcome(ask, card="c") == "ALLOW"
    assert await ask('{ list(name: "held") { size } }') == {"list": {"size": 0}}


def test_a_burst_through_two_processes_lets_exactly_five_by(serve):
    servers = [serve(), serve()]
    rule = {"name": "burst", "condition": f"{COUNT} > 5", "action": "BLOCK", "mode": "LIVE"}
    servers[0].ask(SAVE_RULE, rule)

    def send(number):
        (receipt,) = servers[number % 2].ask(DECIDE, {"all": [sent(id=f"b{number}", card="c")]})[
            "recordTransactions"
        ]
        return receipt["decision"]

    with ThreadPoolExecutor(50) as pool:
        decisions = list(pool.map(send, range(200)))
    assert Counter(decision["outcome"] for decision in decisions) == {"ALLOW": 5, "BLOCK": 195}
    assert sorted(hit["values"][COUNT] for decision in decisions for hit in decision["hits"]) == list(
        range(6, 201)
    )


async def test_the_starter_rules_catch_most_planted_fraud_and_little_else(runtime):
    await install_starter_rules(runtime.db, runtime.secret)
    start = datetime(2024, 3, 1, tzinfo=UTC)
    simulation = Simulation(cards=2000, merchants=200, per_day=600, attacks_per_day=6)
    flagged = Counter()
    for day in simulation.transactions(
        Span(start, start + timedelta(days=7)), known_by=start + timedelta(days=365)
    ):
        for receipt in await runtime.writer.record(list(map(runtime.validator, day))):
            flagged[receipt.stored.label is Label.FRAUD, receipt.stored.outcome != "ALLOW"] += 1
    assert flagged[True, True] > 1.5 * flagged[True, False]
    assert flagged[False, True] < 0.01 * flagged[False, False]


async def test_a_window_reads_the_risk_score_that_the_model_has_just_given(ask, monkeypatch):
    async def always_ninety(_):
        return SimpleNamespace(
            model=SimpleNamespace(id=1, reference=None),
            inputs=[AMOUNT],
            matrix=lambda table: table[AMOUNT][:, None],
            score=lambda matrix: np.full(len(matrix), 90.0),
        )

    monkeypatch.setattr("swipewatch.detect.model.live.active_scorer", always_ninety)
    risky = 'count(by=card, over="1h", where=risk_score > 80)'
    await save_rule(ask, "r", f'{risky} > fraud_sum(risk_score, by=card, over="1h")', mode="SHADOW")
    decisions = [await decide(ask, card="c", riskScore=score) for score in (None, 5, None)]
    assert [decision["hits"][0]["values"][risky] for decision in decisions] == [1, 1, 2]
