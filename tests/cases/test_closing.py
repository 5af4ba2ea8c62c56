import pytest

from tests.cases.team import FRAUD, LEGITIMATE, held, story
from tests.factories import sent

pytestmark = pytest.mark.limits(case_verdicts_per_commit=2)

VERDICTS = "query ($id: ID!) { transaction(id: $id) { verdicts { kind author note } } }"


@pytest.fixture(autouse=True)
async def four_alerts(ann, record):
    await record(*(sent(id=id, card="k", merchant=id) for id in "abcd"))
    await ann.cases()


async def verdicts(person, id):
    found = await person.ask(VERDICTS, {"id": id})
    return [tuple(verdict.values()) for verdict in found["transaction"]["verdicts"]]


@pytest.mark.parametrize(
    ("given", "label", "expected"),
    [
        ({"label": FRAUD}, "FRAUD", ["FRAUD"] * 4),
        ({}, None, ["DISMISSED"] * 4),
        ({"label": FRAUD, "transactions": ["a", "d", "a"]}, "FRAUD", ["FRAUD", *["DISMISSED"] * 2, "FRAUD"]),
        (
            {"label": LEGITIMATE, "transactions": ["a"], "others": FRAUD},
            "FRAUD",
            ["LEGITIMATE", *["FRAUD"] * 3],
        ),
    ],
)
async def test_a_verdict_goes_to_all_or_some_and_reopening_takes_it_back(ann, given, label, expected):
    case = await ann.does("closeCase", id=1, note="called", **given)
    assert (case["state"], case["label"], case["closedBy"]) == ("CLOSED", label, "ann")
    assert held(case) == dict(zip("abcd", expected, strict=True))
    assert story(await ann.case(1)) == ["OPENED", *["ALERT_ADDED"] * 3, "CLOSED"]

    case = await ann.does("reopenCase", id=1)
    assert (case["state"], case["label"], case["openAlertCount"]) == ("OPEN", None, 4)
    assert held(case) == dict.fromkeys("abcd", "OPEN")
    assert await verdicts(ann, "a") == []


async def test_neither_closing_nor_reopening_touches_what_others_have_said(ann, bob):
    await bob.labels(["a"], LEGITIMATE)
    await bob.ask('mutation { dismissAlerts(where: {merchant: ["b"]}) { dismissedCount } }')
    refusal = await ann.is_refused("closeCase", id=1, label=FRAUD, transactions=["a"])
    assert "is labelled LEGITIMATE already" in refusal["message"]
    case = await ann.does("closeCase", id=1, label=FRAUD)
    assert held(case) == {"a": "LEGITIMATE", "b": "FRAUD", "c": "FRAUD", "d": "FRAUD"}
    await bob.labels(["c"], FRAUD)
    case = await ann.does("reopenCase", id=1)
    assert held(case) == {"a": "LEGITIMATE", "b": "DISMISSED", "c": "FRAUD", "d": "OPEN"}


async def test_a_colleagues_verdict_stays_in_the_history_when_the_case_is_reopened(ann, bob):
    await ann.does("closeCase", id=1, label=FRAUD, note="stolen")
    case = await bob.does("reopenCase", id=1, note="it was her son")
    assert await verdicts(ann, "d") == [("LABEL", "ann", "stolen"), ("TAKE_BACK", "bob", None)]
    (event,) = [event for event in case["timeline"]["nodes"] if event["type"] == "CASE_REOPENED"]
    assert (event["author"], event["note"]) == ("bob", "it was her son")


async def test_reopening_takes_back_only_the_last_closing(ann, bob):
    await ann.does("closeCase", id=1, label=FRAUD)
    await bob.labels(["a"], None)
    await bob.does("closeCase", id=1, label=LEGITIMATE)
    assert held(await bob.does("reopenCase", id=1)) == {"a": "OPEN", "b": "FRAUD", "c": "FRAUD", "d": "FRAUD"}
    await bob.labels(["a"], FRAUD)
    assert "take back the label" in (await bob.is_refused("reopenCase", id=1))["message"]


async def test_alerts_that_the_analyst_has_not_seen_are_not_judged(ann, record):
    seen = (await ann.does("claimCase"))["version"]
    await record(sent(id="late", card="k", amount="1000"))
    refusal = await ann.is_refused("closeCase", id=1, label=FRAUD, transactions=["late"], version=seen)
    assert refusal["code"] == "CONFLICT"
    closed = await ann.does("closeCase", id=1, label=LEGITIMATE, version=seen)
    assert (held(closed), closed["rules"]) == (dict.fromkeys("abcd", "LEGITIMATE"), ["any"])
    (following,) = await ann.cases("OPEN")
    assert (held(following), following["priority"], following["assignee"]) == ({"late": "OPEN"}, "HIGH", None)


async def test_reopening_joins_the_newer_case_and_leaves_no_outcome_behind(ann, record):
    await ann.does("closeCase", id=1, label=FRAUD)
    await record(sent(id="e", card="k"))
    case = await ann.does("reopenCase", id=1)
    assert (case["id"], held(case)) == ("2", dict.fromkeys("abcde", "OPEN"))
    assert await ann.ask("{ caseMetrics { openCount closedCount } }") == {
        "caseMetrics": {"openCount": 1, "closedCount": 0}
    }


async def test_a_verdict_is_refused_after_a_colleagues_note_or_verdict(ann, bob):
    seen = (await ann.case(1))["version"]
    await ann.does("addCaseNote", id=1, note="her own note is no news to her")
    await bob.does("addCaseNote", id=1, note="wait")
    refusal = await ann.is_refused("closeCase", id=1, label=FRAUD, version=seen)
    assert (refusal["code"], refusal["field"]) == ("CONFLICT", "version")
    await bob.does("closeCase", id=1, label=LEGITIMATE)
    assert (await ann.is_refused("closeCase", id=1, label=FRAUD))[
        "message"
    ] == "case 1 has been closed by bob"
    assert set(held(await ann.case(1)).values()) == {"LEGITIMATE"}


async def test_a_later_label_shows_in_the_timeline_and_leaves_the_outcome(ann, bob):
    await ann.does("closeCase", id=1, label=LEGITIMATE)
    await bob.labels(["a"], FRAUD)
    case = await ann.case(1)
    assert (case["state"], case["label"]) == ("CLOSED", "LEGITIMATE")
    assert case["timeline"]["nodes"][0].items() >= {"author": "bob", "label": "FRAUD"}.items()
