"""A case that takes in a ring."""

from datetime import UTC, datetime
from random import Random

import pytest

from swipewatch.access.scopes import make_scope
from swipewatch.db.admin.retention import close_history, drop_closed_history
from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.scope import Reveal
from swipewatch.resolvers.context import Context
from tests.cases.team import FRAUD, held, story
from tests.conftest import _as_json, _executor
from tests.databases import every_row, run_sql
from tests.factories import adjust, adjustment, sent


async def unclosed(person):
    return {case["id"]: sorted(held(case)) for case in await person.cases() if case["state"] != "CLOSED"}


async def members(person, id):
    data = await person.ask(f"{{ case(id: {id}) {{ members {{ card {{ id }} account {{ id }} }} }} }}")
    return [(each["card"] or each["account"])["id"] for each in data["case"]["members"]]


@pytest.mark.limits(gathered_per_commit=2)
async def test_a_ring_is_one_case_until_it_closes_and_one_again_when_it_reopens(ann, record):
    await record(
        sent(id="1", card="k1", account="ada"),
        sent(id="2", card="k2", amount="1000"),
        sent(id="3", card="4111111111111111", account="ben"),
        sent(id="4", card="k4", account="ben"),
        sent(id="5", account="cy"),
    )
    await ann.does("prioritiseCase", id=4, dueAt="2020-01-01T00:00:00Z")
    ring = await ann.does("addToCase", id=1, cards=["k2", "4111 1111 1111 1111", "k2"], accounts=["cy"])
    assert (ring["account"], ring["alertCount"], ring["priority"]) == (None, 4, "HIGH")
    assert ring["dueAt"].startswith("2020")
    assert await unclosed(ann) == {"1": ["1", "2", "3", "5"], "3": ["4"]}
    assert story(await ann.case(2)) == ["OPENED", "ALERT_MOVED", "CLOSED"]
    assert [each[:4] for each in await members(ann, 1)] == ["ada", "k2", "card", "cy"]
    found = await ann.ask("""{ cases(state: OPEN, where: {card: "k2"}) { nodes { id memberCount } }
        caseMetrics { closedCount } }""")
    assert found == {"cases": {"nodes": [{"id": "1", "memberCount": 4}]}, "caseMetrics": {"closedCount": 0}}

    # The author has not seen these two. One goes to a case that is open, and the other opens one.
    await record(sent(id="6", card="4111111111111111", account="ben"), sent(id="7", account="ada"))
    assert (await unclosed(ann))["1"] == ["1", "2", "3", "5", "6", "7"]
    closed = await ann.does("closeCase", id=1, label=FRAUD, version=ring["version"])
    assert held(closed) == dict.fromkeys("1235", "FRAUD")
    await record(sent(id="8", card="k2"))
    assert await unclosed(ann) == {"3": ["4", "6"], "5": ["7"], "6": ["8"]}

    assert held(await ann.does("reopenCase", id=1)) == dict.fromkeys("1235", "OPEN")
    await record(sent(id="9", account="cy"))
    assert (await unclosed(ann))["1"] == ["1", "2", "3", "5", "9"]


async def test_the_alert_of_an_increment_moves_with_its_card(ann, ask, record):
    await record(sent(card="k1"), sent(id="hotel", card="k2", amount="0"))
    await adjust(ask, adjustment("hotel", "INCREMENT"))
    assert (await ann.does("addToCase", id=1, cards=["k2"]))["alertCount"] == 2
    assert list(await unclosed(ann)) == ["1"]


async def test_each_open_alert_is_where_its_members_say_through_random_work(ann, record):
    random, rows, rings = Random(1), {}, []  # `rings` has each (case, member), the last added last.
    for _ in range(40):
        cases = {case["id"]: case for case in await ann.cases() if case["state"] != "CLOSED"}
        rings = [(id, member) for id, member in rings if id in cases]
        for id, case in cases.items():
            waiting = [rows[t] for t, state in held(case).items() if state == "OPEN"]
            assert case["openAlertCount"] == len(waiting) > 0
            for row in waiting:
                owners = [id for id, member in rings if member in (row["card"], row["account"])]
                subject = (case["account"] or case["card"] or {}).get("id")
                assert id == owners[-1] if owners else subject == (row["account"] or row["card"])
        assert sum(case["openAlertCount"] for case in cases.values()) == len(rows)

        action = random.choice(["send", "send", "add", "add", "remove", "close"] if cases else ["send"])
        if action == "send":
            new = [
                sent(card=f"k{random.randrange(9)}", account=random.choice([None, "a1", "a2"])) for _ in "abc"
            ]
            await record(*new)
            rows |= {row["id"]: row for row in new}
            continue
        id, row = random.choice(list(cases)), random.choice(list(rows.values()))
        member = random.choice([row["card"], row["account"] or row["card"]])
        if action == "remove" and rings:
            id, member = random.choice(rings)
        given = {"id": id, "cards" if member.startswith("k") else "accounts": [member]}
        if action == "close":
            for settled in held(await ann.does("closeCase", id=id, label=FRAUD)):
                rows.pop(settled, None)
        elif action == "add":
            await ann.does("addToCase", **given)
            subject = cases[id]["account"] or cases[id]["card"]
            rings += [(id, each) for each in (subject and subject["id"], member) if each]
        else:
            await ann.does("removeFromCase", **given)
            rings = [each for each in rings if each != (id, member)]


@pytest.mark.limits(case_members=2)
async def test_a_refused_change_changes_nothing(ann, bob, record):
    await record(*(sent(card=f"k{number}") for number in range(1, 5)))
    seen = await ann.case(1)
    await bob.does("addCaseNote", id=1, note="mine")
    await bob.does("closeCase", id=4)
    before = await ann.cases()
    for given, code in [
        ({"id": 1, "cards": ["k2"], "version": seen["version"]}, "CONFLICT"),
        ({"id": 4, "cards": ["k2"]}, "CONFLICT"),
        ({"id": 1, "cards": ["k2", "nobody"]}, "NOT_FOUND"),
        ({"id": 1, "accounts": ["4111111111111111"]}, "NOT_FOUND"),
        ({"id": 1, "cards": ["k2", "k3"]}, "LIMIT"),
        ({"id": 1, "cards": []}, "INVALID"),
    ]:
        error = await ann.is_refused("addToCase", **given)
        assert (error["code"], "4111" in error["message"]) == (code, False)
    assert await ann.cases() == before


async def test_a_ring_is_hidden_from_scopes_and_follows_erasure_and_retention(
    ann, ask, record, runtime, settings
):
    await record(sent(account="ada", card="hers"), sent(account="ben", card="his"))
    await record(sent(account="cy", card="theirs", amount="0"))  # It raises no alert.
    await ann.does("exemptFromCase", id=2, rule="any", duration="1d")
    await ann.does("addToCase", id=1, cards=["his", "theirs"], accounts=["cy"], note="cy runs it")
    assert (await ann.ask("{ case(id: 1) { exemptions { card { id } } } }"))["case"]["exemptions"] == [
        {"card": {"id": "his"}}
    ]

    scoped = Caller("app", Role.VIEWER, scope=make_scope(Role.VIEWER, {"account": ["ada"]}, Reveal))
    query = "{ cases { nodes { id } } alerts { nodes { case { id } } } }"
    seen = _as_json(await _executor().execute(query, Context(runtime, scoped), None))
    assert seen == {"data": {"cases": {"nodes": []}, "alerts": {"nodes": [{"case": None}]}}}

    await ask('mutation { eraseAccount(id: "cy") { __typename } }')
    assert [each[:7] for each in await members(ann, 1)] == ["ada", "his", "erased_", "erased_"]
    assert not any(event["note"] for event in (await ann.case(1))["timeline"]["nodes"])

    await close_history(runtime.db, datetime(2024, 4, 1, tzinfo=UTC))
    await drop_closed_history(runtime.db)
    assert run_sql(settings, "SELECT count(*) FROM case_members") == [(0,)]


@pytest.mark.parametrize("member", [{"accounts": ["zebulon"]}, {"cards": ["tok-zebulon"]}])
async def test_erasure_clears_the_notes_of_a_ring_that_the_person_has_left(
    ann, ask, record, settings, member
):
    await record(sent(account="ada"), sent(account="zebulon", card="tok-zebulon"))
    await ann.does("addToCase", id=1, note="zebulon shares her flat", **member)
    await ann.does("removeFromCase", id=1, note="zebulon is innocent", **member)
    await ask('mutation { eraseAccount(id: "zebulon") { __typename } }')
    assert "zebulon" not in str(every_row(settings))
