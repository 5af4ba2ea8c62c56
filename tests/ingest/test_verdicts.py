"""No verdict is lost, and the latest known stands, in whatever order they come."""

import asyncio
import re
from itertools import permutations

import pytest

from swipewatch.domain.caller import Role
from tests.detect.rule_calls import save_rule
from tests.factories import sent

SHOWN = "label labelledAt labelVersion verdicts { kind label note author } alert { state resolvedBy note }"
HEADER = "id,time,amount,is_fraud"


@pytest.fixture
def say(ask):
    """`await say('label: FRAUD')`: what `labelTransactions` answers for the transaction "a"."""

    async def say(arguments=""):
        document = (
            f'labelTransactions(ids: ["a"], {arguments}) {{ transactions {{ {SHOWN} }} errors {{ code }} }}'
        )
        return (await ask(f"mutation {{ {document} }}"))["labelTransactions"]

    return say


@pytest.fixture
def shown(ask):
    async def shown(role=Role.ADMIN):
        return (await ask(f"{{ activity {{ transactions {{ nodes {{ {SHOWN} }} }} }} }}", role=role))[
            "activity"
        ]["transactions"]["nodes"][0]

    return shown


@pytest.fixture
async def flagged(ask, record):
    await save_rule(ask, "all", "amount > 0")
    await record(sent(id="a"))


@pytest.mark.parametrize("days", list(permutations([10, 20, 30])))
async def test_dated_verdicts_come_to_the_same_in_any_order(imported, shown, days):
    labels = {10: "LEGITIMATE", 20: "FRAUD", 30: "FRAUD"}
    await imported(f"{HEADER}\na,2024-05-05T12:00:00Z,5,0")
    for day in (*days, days[0]):
        await imported(f"id,label,knownAt\na,{labels[day]},2024-05-{day}", "LABELS")
    now = await shown()
    assert (now["label"], now["labelledAt"]) == ("FRAUD", "2024-05-20T00:00:00Z")
    assert [each["label"] for each in now["verdicts"]] == ["LEGITIMATE", *map(labels.get, days)]


async def test_a_chargeback_dated_before_the_assumed_delay_beats_an_undated_not_fraud(imported, shown):
    await imported(f"{HEADER}\na,2024-05-01T12:00:00Z,5,0")
    await imported("id,label,knownAt\na,FRAUD,2024-05-03", "LABELS")
    assert (await shown())["label"] == "FRAUD"


async def test_a_dated_label_that_came_with_its_row_beats_an_older_verdict(imported, shown):
    await imported(f"{HEADER},labelledAt\na,2024-05-01T12:00:00Z,5,0,2024-06-01")
    await imported("id,label,knownAt\na,FRAUD,2024-05-03", "LABELS")
    assert (await shown())["label"] == "LEGITIMATE"


@pytest.mark.parametrize(
    ("first", "person", "again", "label"),
    [
        ("", None, "0", "LEGITIMATE"),
        ("0", None, "1", "FRAUD"),
        ("1", None, "0", "FRAUD"),
        ("0", "label: LEGITIMATE", "1", "LEGITIMATE"),
        ("1", "label: null", "1", None),
        ("0", 'note: "odd"', "1", "FRAUD"),
    ],
)
async def test_an_undated_label_in_a_later_export_only_fills_or_raises(
    imported, say, shown, first, person, again, label
):
    await imported(f"{HEADER}\na,2024-05-01T12:00:00Z,5,{first}")
    if person:
        await say(person)
    await imported(f"{HEADER}\na,2024-05-01T12:00:00Z,5,{again}")
    assert (await shown())["label"] == label


async def test_a_file_of_labels_imported_again_does_not_overrule_an_analyst(flagged, imported, say, shown):
    await imported("id,label\na,FRAUD", "LABELS")
    await say("label: LEGITIMATE")
    assert (await imported("id,label\na,FRAUD", "LABELS")).duplicates == 1
    assert (await shown())["label"] == "LEGITIMATE"


async def test_an_undated_file_that_was_a_duplicate_does_not_overrule_an_analyst(imported, say, shown):
    await imported(f"{HEADER}\na,2024-05-01T12:00:00Z,5,0")
    assert (await imported("id,label\na,LEGITIMATE", "LABELS")).duplicates == 1
    await say("label: FRAUD")
    assert (await imported("id,label\na,LEGITIMATE", "LABELS")).duplicates == 1
    assert (await shown())["label"] == "FRAUD"


@pytest.mark.parametrize("occurred", ["2024-05-01T12:00:00Z", "2024-05-01T12:00:00.999999Z"])
@pytest.mark.parametrize(
    ("first", "then", "correction"),
    [
        ("1", None, "LEGITIMATE"),
        ("0", "id,label\na,FRAUD", "LEGITIMATE"),
        ("", "id,label,knownAt\na,LEGITIMATE,2024-07-01", "FRAUD"),
        ("", 'label: LEGITIMATE, knownAt: "2024-05-02T00:00:00Z"', "FRAUD"),
        ("", "label: FRAUD", "LEGITIMATE"),
        ("", "label: null", "FRAUD"),
    ],
)
async def test_an_undated_correction_is_rejected_and_works_with_the_date_that_the_message_gives(
    imported, say, shown, occurred, first, then, correction
):
    await imported(f"{HEADER}\na,{occurred},5,{first}")
    if then:
        await (imported(then, "LABELS") if then.startswith("id") else say(then))
    before = await shown()
    (rejected,) = (await imported(f"id,label\na,{correction}", "LABELS")).first_rejected
    assert (rejected.errors[0].code, await shown()) == ("CONFLICT", before)
    date = re.search(r"a knownAt of (\S+) or later", rejected.errors[0].message)[1]
    await imported(f"id,label,knownAt\na,{correction},{date}", "LABELS")
    assert (await shown())["label"] == correction


async def test_a_renewed_verdict_stands_against_a_file_that_is_dated_before_it(flagged, imported, say, shown):
    for _ in range(2):
        await say('label: FRAUD, knownAt: "2024-06-01T00:00:00Z"')
    assert len((await shown())["verdicts"]) == 1
    await say("label: FRAUD")
    await imported("id,label,knownAt\na,LEGITIMATE,2024-07-01", "LABELS")
    assert (await shown())["label"] == "FRAUD"


async def test_a_verdict_dated_in_the_future_does_not_stand_for_ever(flagged, say, shown):
    await say('label: FRAUD, knownAt: "2072-01-01T00:00:00Z"')
    await say("label: LEGITIMATE")
    assert (await shown())["label"] == "LEGITIMATE"


async def test_a_chargeback_that_agrees_leaves_the_analysts_record(flagged, imported, say, shown):
    await say('label: FRAUD, note: "ring A"')
    await imported("id,label,note,knownAt\na,FRAUD,code 10.4,2024-05-01", "LABELS")
    now = await shown()
    assert now["alert"] == {"state": "RESOLVED", "resolvedBy": "tester", "note": "ring A"}
    assert [(each["author"], each["note"]) for each in now["verdicts"]] == [
        ("tester", "ring A"),
        ("import 1", "code 10.4"),
    ]
    hidden = (await shown(Role.ANONYMOUS))["verdicts"]
    assert {(each["author"], each["note"]) for each in hidden} == {("(hidden)", None)}


async def test_a_note_alone_leaves_the_label_and_can_be_read_again(record, say, shown):
    await record(sent(id="a", label="FRAUD"))
    for _ in range(2):
        await say('note: "called 4111111111111111"')
    now = await shown()
    assert (now["label"], now["verdicts"][1:]) == (
        "FRAUD",
        [{"kind": "NOTE", "label": None, "note": "called 411111******1111", "author": "tester"}],
    )
    assert (await say('note: " "'))["errors"] == [{"code": "INVALID"}]
    assert (await say())["transactions"][0]["label"] is None


async def test_of_two_analysts_who_saw_the_same_version_one_is_refused(flagged, say, shown):
    answers = await asyncio.gather(
        *(say(f"label: {label}, versions: [0]") for label in ("FRAUD", "LEGITIMATE"))
    )
    won, lost = sorted(answers, key=lambda answer: len(answer["errors"]))
    assert (won["errors"], lost["errors"]) == ([], [{"code": "CONFLICT"}])
    assert lost["transactions"] == won["transactions"] == [await shown()]
    assert (await say("label: FRAUD, versions: []"))["errors"] == [{"code": "INVALID"}]


async def test_undoing_a_verdict_restores_the_label_and_the_alert(flagged, ask, imported, say, shown):
    async def undo(version):
        document = f'mutation {{ undoVerdict(id: "a", version: {version}) {{ errors {{ code }} }} }}'
        return [error["code"] for error in (await ask(document))["undoVerdict"]["errors"]]

    await ask('mutation { dismissAlerts(where: {}, note: "flood") { dismissedCount } }')
    states = [await shown()]
    for arguments in ('label: FRAUD, note: "ring A"', "label: LEGITIMATE", "label: null"):
        states += (await say(arguments))["transactions"]
    assert [state["alert"]["state"] for state in states] == ["DISMISSED", "RESOLVED", "RESOLVED", "OPEN"]
    assert await undo(states[1]["labelVersion"]) == ["CONFLICT"]
    while len(states) > 1:
        assert await undo(states.pop()["labelVersion"]) == []
        assert await shown() == states[-1]
    await imported("id,label\na,FRAUD", "LABELS")
    assert await undo((await shown())["labelVersion"]) == ["FORBIDDEN"]


async def test_the_audit_log_says_which_transactions(flagged, ask, say):
    await say("label: FRAUD")
    (entry,) = (await ask('{ auditLog(action: "labelTransactions") { nodes { subject detail } } }'))[
        "auditLog"
    ]["nodes"]
    assert (entry["subject"], entry["detail"]["ids"]) == ("a", ["a"])


@pytest.mark.limits(rows_in_a_turn=2)
async def test_many_labels_and_statuses_are_written_in_turns(ask, record):
    await record(*(sent(id=id) for id in "abcde"))
    arguments = 'ids: ["a", "b", "a", "nope", "c", "d", "e"]'
    shown = "{ transactions { id label status } errors { code } }"
    await ask(f"mutation {{ setTransactionStatus({arguments}, status: DECLINED) {shown} }}")
    assert (await ask(f"mutation {{ labelTransactions({arguments}, label: FRAUD) {shown} }}"))[
        "labelTransactions"
    ] == {
        "transactions": [{"id": id, "label": "FRAUD", "status": "DECLINED"} for id in "abcde"],
        "errors": [{"code": "NOT_FOUND"}],
    }
