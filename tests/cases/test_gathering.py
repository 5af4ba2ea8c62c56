import asyncio
import random
from collections import Counter
from datetime import datetime, timedelta

import psycopg
import pytest

from swipewatch.db.tables.case_alerts import places_of
from swipewatch.db.write.casework import casework
from swipewatch.domain.imports import ImportKind
from swipewatch.resolvers.runtime import open_runtime
from tests.cases.team import FRAUD, LEGITIMATE, Enum, Person, held, story
from tests.detect.rule_calls import outcome, save_rule
from tests.factories import adjust, adjustment, sent

pytestmark = pytest.mark.limits(gathered_per_commit=3, case_verdicts_per_commit=2)


def hours_allowed(case):
    return (datetime.fromisoformat(case["dueAt"]) - datetime.fromisoformat(case["openedAt"])) / timedelta(
        hours=1
    )


async def test_alerts_gather_by_account_or_else_card_or_else_alone(ann, record):
    await record(sent(id="a1", account="x", card="k"), sent(id="c1", card="x"), sent(id="t1"), sent(id="t2"))
    await ann.cases()
    await record(
        sent(id="a2", account="x", card="other"),
        sent(id="c2", card="x"),
        sent(id="k1", card="k"),
        sent(id="allowed", account="x", amount="0.5"),
        sent(id="known", account="y", label="FRAUD"),
    )
    assert [(case["account"], case["card"], set(held(case))) for case in await ann.cases()] == [
        ({"id": "x"}, None, {"a1", "a2"}),
        (None, {"id": "x"}, {"c1", "c2"}),
        (None, None, {"t1"}),
        (None, None, {"t2"}),
        (None, {"id": "k"}, {"k1"}),
    ]
    found = await ann.ask('{ transaction(id: "c2") { alert { case { id amounts { currency total } } } } }')
    assert found["transaction"]["alert"]["case"] == {
        "id": "2",
        "amounts": [{"currency": "USD", "total": "20.0000"}],
    }


async def test_a_case_sums_what_was_approved_apart(ann, ask, record):
    await save_rule(ask, "over", "amount > 40", action="BLOCK")
    paid = {"account": "x", "status": "APPROVED"}
    await record(sent(id="p", amount="20", **paid), sent(amount="7", currency="EUR", **paid))
    await record(sent(account="x", amount="5000", status="DECLINED"))
    await adjust(ask, adjustment("p", "INCREMENT", "3"))
    await adjust(ask, adjustment("p", "INCREMENT", "100"))
    found = await ann.ask("{ case(id: 1) { amounts { total } approvedAmounts { total } } }")
    totals = [[float(each["total"]) for each in sums] for sums in found["case"].values()]
    assert totals == [[7, 5123], [7, 23]]


async def test_rules_are_suggested_from_the_payment_of_an_increment_that_raised_an_alert(
    ann, ask, record, db
):
    await record(sent(id="p", account="x", amount="0.5"))
    await adjust(ask, adjustment("p", "INCREMENT", "3"), adjustment("p", "INCREMENT", "4"))
    assert (await ann.case(1))["alertCount"] == 2
    stored = await db.fetch("SELECT occurred_at, seq FROM transactions")
    assert await places_of(db, 1) == [tuple(row) for row in stored]


async def test_a_case_names_only_the_rules_that_raised_its_alerts(ann, ask, record):
    await save_rule(ask, "trial", "amount > 0", mode="SHADOW")
    await record(sent(card="k"), sent(card="k", amount="5000"))
    assert (await ann.case(1))["rules"] == ["any", "large"]


async def test_priority_rises_with_the_alerts_and_brings_the_due_time_forward(ann, record):
    await record(sent(card="a"), sent(card="b", amount="1000"), sent(card="c", riskScore=61))
    await record(*(sent(card="d") for _ in range(9)))
    await record(*(sent(card="e") for _ in range(10)))
    assert [(case["priority"], hours_allowed(case)) for case in await ann.cases()] == [
        ("NORMAL", 24),
        ("HIGH", 4),
        ("HIGH", 4),
        ("NORMAL", 24),
        ("URGENT", 1),
    ]
    await ann.does("prioritiseCase", id=4, priority=Enum("LOW"))
    await record(sent(card="d", amount="1000"))
    assert (await ann.case(4))["priority"] == "LOW"


async def test_the_time_allowed_is_a_setting(ann, record, settings):
    await record(sent())
    async with open_runtime(settings.model_copy(update={"case_due": "10m, 1h, 3d"})) as runtime:
        assert hours_allowed(await Person(runtime, "cy").case(1)) == 72


async def test_a_case_closes_with_its_last_open_alert_and_the_next_alert_opens_another(ann, bob, record):
    await record(sent(id="a", card="k"), sent(id="b", card="k"), sent(id="c", card="k", merchant="m"))
    await ann.cases()
    await ann.labels(["a"], FRAUD)
    await ann.ask('mutation { dismissAlerts(where: {merchant: ["m"]}) { dismissedCount } }')
    assert (await ann.case(1))["openAlertCount"] == 1
    await bob.labels(["b"], LEGITIMATE)
    case = await ann.case(1)
    assert (case["state"], case["label"], case["closedBy"]) == ("CLOSED", "FRAUD", "bob")
    assert story(case) == ["OPENED", *["ALERT_ADDED"] * 2, *["ALERT_SETTLED"] * 3, "CLOSED"]
    await record(sent(id="d", card="k"))
    assert [held(each) for each in await ann.cases("OPEN")] == [{"d": "OPEN"}]


async def test_taking_a_label_back_reopens_the_case_or_joins_the_newer_one(ann, record):
    await record(sent(id="a", card="k"), sent(id="b", card="k"))
    await ann.does("closeCase", id=1, label=FRAUD)
    await ann.labels(["a"], None)
    case = await ann.case(1)
    assert (case["state"], case["label"], held(case)) == ("OPEN", None, {"a": "OPEN", "b": "FRAUD"})

    await ann.does("closeCase", id=1, label=LEGITIMATE)
    await record(sent(id="c", card="k"))
    await ann.cases()
    await ann.labels(["b"], None)
    old, new = await ann.cases()
    assert (old["state"], old["label"], held(old)) == ("CLOSED", "LEGITIMATE", {"a": "LEGITIMATE"})
    assert old["timeline"]["nodes"][0]["movedTo"] == {"id": "2"}
    assert held(new) == {"b": "OPEN", "c": "OPEN"}


async def test_undoing_an_import_of_labels_reopens_the_case_that_it_closed(ann, ask, record, imported):
    await record(sent(id="a", card="k"))
    await ann.cases()
    summary = await imported("id,label\na,FRAUD", ImportKind.LABELS)
    assert (await ann.case(1))["closedBy"] == "import 1"
    await ask(f"mutation {{ undoImport(id: {summary.import_id}) {{ errors {{ code }} }} }}")
    assert [story(case)[-1] for case in await ann.cases("OPEN")] == ["REOPENED"]


async def test_decisions_and_labels_go_on_while_the_cases_are_locked(ann, ask, db):
    async with casework(db), asyncio.timeout(20):
        assert await outcome(ask, id="a", card="k") == "REVIEW"
        await ann.labels(["a"], FRAUD)


async def test_work_on_cases_goes_on_while_decisions_hold_the_write_lock(ann, record, settings):
    await record(sent(card="k"))
    with psycopg.connect(settings.database_url) as connection:
        connection.execute("SELECT pg_advisory_xact_lock(hashtext('swipewatch'), 1)")
        async with asyncio.timeout(20):
            await ann.does("claimCase")
            await ann.does("addCaseNote", id=1, note="called")
            assert (await ann.does("snoozeCase", id=1, until="2090-01-01T00:00:00Z"))["state"] == "SNOOZED"


@pytest.mark.limits(gathering_wait_seconds=0)
async def test_a_long_backlog_is_told_of_rather_than_waited_for(ann, record, respond):
    await record(*(sent() for _ in range(4)))
    (error,) = (await respond("{ cases { totalCount } }"))["errors"]
    assert error["extensions"]["code"] == "UNAVAILABLE"
    assert len(await ann.cases()) == 4


@pytest.mark.parametrize("seed", range(3))
async def test_whatever_two_servers_do_at_once_each_open_alert_is_in_its_subjects_one_case(
    ann, ask, record, settings, seed
):
    chance, ids = random.Random(seed), ["first"]
    await record(sent(id="first"))

    async def step(person):
        verdict, id = chance.choice(["FRAUD", "LEGITIMATE", "null"]), chance.randint(1, 1 + len(ids) // 3)
        if chance.random() < 0.35:
            subject = chance.choice([{"account": "a", "card": "k"}, {"card": "k"}, {"card": "j"}, {}])
            ids.append((await record(sent(**subject)))[0]["transactionId"])
            return
        mutation = chance.choice(
            [
                f'labelTransactions(ids: ["{chance.choice(ids)}"], label: {verdict})',
                f"closeCase(id: {id}, label: {verdict})",
                f"closeCase(id: {id}, label: {verdict}, version: {chance.randint(1, 3 * len(ids))})",
                f"reopenCase(id: {id})",
                f'snoozeCase(id: {id}, until: "2090-01-01T00:00:00Z")',
                'dismissAlerts(where: {card: ["j"]})',
            ]
        )
        await person.ask(f"mutation {{ {mutation} {{ __typename }} }}")

    async with open_runtime(settings) as other:
        for _ in range(40):
            await asyncio.gather(step(ann), step(Person(other, "ann")), step(Person(other, "bob")))
    cases = await ann.cases()
    listed = await ask("{ alerts(state: OPEN, first: 1000) { nodes { transaction { id } } } }")
    unclosed = [case for case in cases if case["state"] != "CLOSED"]
    in_cases = [id for case in unclosed for id, state in held(case).items() if state == "OPEN"]
    assert sorted(in_cases) == sorted(alert["transaction"]["id"] for alert in listed["alerts"]["nodes"])
    subjects = Counter(subject["id"] for case in unclosed if (subject := case["account"] or case["card"]))
    assert set(subjects.values()) <= {1}
    for case in cases:
        states = [*held(case).values()]
        assert (case["alertCount"], case["openAlertCount"]) == (len(states), states.count("OPEN"))
        assert (case["state"] == "CLOSED") == ("OPEN" not in states)
