"""Decisions in memory are those that a store makes."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from swipewatch.db.tables.rules import current_rules
from swipewatch.detect.standalone import decide_in_memory
from swipewatch.detect.windows.functions import FUNCTIONS
from swipewatch.domain.lists import keep_item
from tests.detect.rule_calls import SAVE_ACCOUNTS, save_rule
from tests.factories import draft

ITEMS = ["M1", "203.0.113.0/24", "DEU", "odd"]
ACCOUNTS = {"a1": {"limit": 5}}
CONDITIONS = [
    *(f"{function.example} > 1" for function in FUNCTIONS.values()),
    *(f"{field} in lists.some" for field in ("merchant", "ip", "country", "tags")),
    'count(by=card, over="1h", where=merchant in lists.some and status == "DECLINED") > 0',
    'sum(amount, by=[card, hour], over="day", prior=True) > 100 and attributes.channel == "web"',
    'distinct(attributes.channel, by=account, over="1h", offset="10m") > 1',
    "previous(country, by=card) != country and amount > account.limit",
    'count(by=card, over="1h", where=outcome != "ALLOW") > 1',
]


def traffic(random):
    time = datetime(2024, 3, 9, 20, tzinfo=UTC)
    for number in range(80):
        time += timedelta(minutes=random.choice([0, 1, 5, 10, 60]))
        label, place = random.choice([None, None, "FRAUD"]), random.choice([(48.85, 2.35), (40.7, -74.0)])
        choices = {
            "amount": ["0.1", "-7.5", "5", "120"],
            "card": ["c1", "c2", None],
            "account": ["a1", "a2"],
            "merchant": ["m1", "M2", None],
            "status": [None, "APPROVED", "DECLINED"],
            "ip": ["203.0.113.9", "198.51.100.1"],
            "country": ["DE", "FR"],
            "tags": [["Odd"], None],
            "attributes": [{"channel": "web"}, {"channel": "atm"}],
            "labelledAt": [label and time + timedelta(minutes=minutes) for minutes in (0, 30)],
        }
        fixed = {
            "id": f"t{number}",
            "occurredAt": time,
            "label": label,
            "latitude": place[0],
            "longitude": place[1],
        }
        yield fixed | {name: random.choice(options) for name, options in choices.items()}


@pytest.mark.parametrize("seed", range(2))
async def test_outcomes_hits_and_window_values_are_those_of_live_decisions(seed, runtime, ask):
    random = Random(seed)
    await ask(
        'mutation ($i: [String!]!) { saveList(name: "some", items: $i) { errors { code } } }', {"i": ITEMS}
    )
    await ask(SAVE_ACCOUNTS, {"all": [{"id": id, "attributes": each} for id, each in ACCOUNTS.items()]})
    for number, condition in enumerate(CONDITIONS):
        action, mode = (
            random.choice(["ALLOW", "CHALLENGE", "REVIEW", "BLOCK"]),
            random.choice(["LIVE", "SHADOW"]),
        )
        await save_rule(ask, f"r{number}", condition, action=action, mode=mode)
    limit = 'sum(net_amount, by=card, over="2h") > 130 and net_amount > 1'
    await save_rule(ask, "limit", limit, action="BLOCK", mode="LIVE", priority=1)
    rows = list(traffic(random))
    live = [
        receipt.stored
        for receipt in await runtime.writer.record([draft(runtime.settings, **row) for row in rows])
    ]

    in_memory = [draft(runtime.settings, **row).transaction for row in rows]
    for seq, t in enumerate(in_memory, 1):
        t.seq = seq
    async with runtime.db.connection() as connection:
        rules = await current_rules(connection)
    items = [keep_item(item, runtime.secret, runtime.salt) for item in ITEMS]
    in_memory = decide_in_memory(rules, {"some": items}, in_memory, runtime.secret, ACCOUNTS)
    assert [(t.outcome, t.explanation) for t in in_memory] == [(t.outcome, t.explanation) for t in live]
    assert len({name for t in live for name in t.rules or ()}) > 0.8 * len(CONDITIONS)
