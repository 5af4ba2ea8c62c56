import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import pytest

from swipewatch.domain.caller import Role
from swipewatch.resolvers.runtime import open_runtime
from tests.cases.team import Enum, Person, story
from tests.databases import run_sql
from tests.factories import sent

LATER = "2090-01-01T00:00:00Z"


async def test_analysts_who_race_on_several_servers_never_claim_the_same_case(ann, record, settings):
    await record(*(sent(card=f"k{number % 30}") for number in range(90)))

    async def claim_all(person):
        document, ids = "mutation { claimCase { case { id } } }", []
        while case := (await person.ask(document))["claimCase"]["case"]:
            ids.append(case["id"])
        return ids

    async with AsyncExitStack() as stack:
        servers = [await stack.enter_async_context(open_runtime(settings)) for _ in range(3)]
        people = {f"p{number}": Person(servers[number % 3], f"p{number}") for number in range(9)}
        claims = await asyncio.gather(*map(claim_all, people.values()))
    told = sorted((int(id), name) for name, ids in zip(people, claims, strict=True) for id in ids)
    assert told == [(int(case["id"]), case["assignee"]) for case in await ann.cases()]
    assert len(told) == 30


async def test_of_two_who_claim_one_case_by_its_id_one_is_told_who_has_it(ann, record, settings):
    await record(sent())
    document = "mutation { claimCase(id: 1) { case { assignee } errors { code message } } }"
    async with open_runtime(settings) as other:
        replies = await asyncio.gather(ann.ask(document), Person(other, "bob").ask(document))
    won, lost = sorted((reply["claimCase"] for reply in replies), key=lambda payload: len(payload["errors"]))
    assert lost["errors"] == [
        {"code": "CONFLICT", "message": f"{won['case']['assignee']} has case 1 already"}
    ]


async def test_claims_go_by_priority_and_then_due_time_and_pass_over_snoozed_cases(ann, record):
    await record(sent(), sent(), sent(amount="1000"), sent(amount="1000"), sent())
    await ann.does("prioritiseCase", id=2, dueAt=datetime.now(UTC))
    await ann.does("snoozeCase", id=3, until=LATER)
    await ann.does("prioritiseCase", id=5, priority=Enum("URGENT"))
    assert [(await ann.does("claimCase"))["id"] for _ in range(4)] == ["5", "4", "2", "1"]
    assert await ann.does("claimCase") is None
    assert [case["id"] for case in await ann.cases() if case["overdue"]] == ["2"]


async def test_a_case_is_handed_only_to_someone_who_can_work_on_it(ann, bob, ask, record):
    await record(sent())
    for name, role in ("cy", "REVIEWER"), ("viewer", "VIEWER"), ("bob", "ANALYST"):
        await ask(f'mutation {{ createKey(name: "{name}", role: {role}) {{ secret }} }}')
    await ann.does("claimCase")
    await bob.does("addCaseNote", id=1, note="leaving")
    await ask('mutation { revokeKey(name: "bob") { errors { code } } }')
    assert await ann.ask("{ caseworkers }") == {"caseworkers": ["admin", "ann", "cy"]}
    for name in "viewer", "bob", "Cy", "":
        assert (await ann.is_refused("assignCase", id=1, to=name))["field"] == "to"
    case = await ann.does("assignCase", id=1, to=" cy ", note="yours")
    assert (
        case["timeline"]["nodes"][0].items() >= {"author": "ann", "assignee": "cy", "note": "yours"}.items()
    )
    assert (await ann.does("assignCase", id=1, to=None))["assignee"] is None


async def test_a_hand_over_is_refused_if_a_colleague_has_acted_since(ann, bob, record):
    await record(sent())
    seen = (await ann.case(1))["version"]
    await bob.does("claimCase")
    assert (await ann.is_refused("assignCase", id=1, to="ann", version=seen))["code"] == "CONFLICT"


async def test_a_snooze_ends_at_its_time_with_the_next_alert_or_on_request(ann, record, settings):
    await record(*(sent(card=card) for card in "abcd"))
    for id in 1, 2, 3, 4:
        await ann.does("snoozeCase", id=id, until=LATER)
    await ann.does("claimCase", id=1)
    run_sql(settings, "UPDATE cases SET snoozed_until = now() WHERE id = 1")
    await record(sent(card="b"))
    await ann.does("snoozeCase", id=3, until=None)
    assert [(case["id"], case["assignee"], story(case)[-1]) for case in await ann.cases("OPEN")] == [
        ("1", "ann", "WOKEN"),
        ("2", None, "WOKEN"),
        ("3", None, "WOKEN"),
    ]


async def test_a_note_is_masked_and_kept_once_and_a_closed_case_takes_one(ann, record):
    await record(sent())
    await ann.does("closeCase", id=1)
    for _ in range(2):
        case = await ann.does("addCaseNote", id=1, note=" read out 4111 1111 1111 1111\n")
    assert story(case) == ["OPENED", "CLOSED", "NOTED"]
    assert case["timeline"]["nodes"][0]["note"] == "read out 4111 11** **** 1111"


async def test_bad_arguments_are_refused_by_name_and_change_nothing(ann, record):
    await record(sent(id="t", card="k"), sent(id="elsewhere"))
    before = await ann.cases()
    for mutation, given, field in [
        *(("claimCase", {"id": id}, "id") for id in ("7", "", "x", "-1", "9" * 30)),
        ("addCaseNote", {"note": " \n"}, "note"),
        ("addCaseNote", {"note": "a" * 10_001}, "note"),
        ("assignCase", {"to": "x" * 5000}, "to"),
        ("snoozeCase", {"until": "2020-01-01T00:00:00Z"}, "until"),
        ("snoozeCase", {"until": "9999-12-31T23:59:59-12:00"}, "until"),
        ("prioritiseCase", {}, "priority"),
        ("prioritiseCase", {"dueAt": "0001-01-01T00:00:00+12:00"}, "dueAt"),
        *(("closeCase", {"version": version}, "version") for version in (0, -1, 99, 2**63 - 1)),
        *(("closeCase", {"transactions": ids}, "transactions") for ids in ([], ["elsewhere"], [""])),
        ("closeCase", {"others": Enum("FRAUD")}, "others"),
        ("reopenCase", {}, "id"),
        ("exemptFromCase", {"rule": " ", "duration": "1d"}, "rule"),
        ("exemptFromCase", {"rule": "any", "duration": "1d", "transaction": ""}, "transaction"),
        ("addToListFromCase", {"list": "", "field": Enum("CARD")}, "list"),
    ]:
        assert (await ann.is_refused(mutation, **{"id": 1} | given))["field"] == field, (mutation, given)
    assert await ann.cases() == before


@pytest.mark.parametrize("role", [Role.VIEWER, Role.INGEST, Role.ANONYMOUS])
async def test_only_those_who_review_work_on_cases(respond, role):
    (error,) = (await respond("mutation { claimCase { __typename } }", role=role))["errors"]
    assert error["extensions"]["code"] == "FORBIDDEN"
