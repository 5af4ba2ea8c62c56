"""Adjustments, one case at a time. `test_adjustments_property` adds them up in every order."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from swipewatch.db.admin.retention import close_history, drop_closed_history
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.domain.caller import Role
from swipewatch.ingest.adjustments import read_adjustment
from swipewatch.ingest.export import encode
from swipewatch.ingest.ndjson import parse_line
from swipewatch.ingest.undo import undo_import
from swipewatch.resolvers import export
from tests.detect.rule_calls import decide, outcome, save_rule
from tests.factories import adjust, adjustment, save_rates, sent

LATER = "2024-03-09T14:00:00Z"
ALERTS = """query ($where: TransactionFilter, $order: TransactionOrder) {
    alerts(where: $where, orderBy: $order) { totalCount nodes {
        state adjustment { id } transaction { id decision { outcome } } decision { outcome } } } }"""


@pytest.fixture
def read(ask):
    async def read(id, fields="netAmount"):
        found = (await ask(f'{{ transaction(id: "{id}") {{ {fields} }} }}'))["transaction"]
        return found if " " in fields else found[fields]

    return read


def outcomes(receipts):
    return [receipt["decision"] and receipt["decision"]["outcome"] for receipt in receipts]


async def test_a_retry_is_a_duplicate_and_other_content_a_conflict(ask, record, read):
    await record(sent(id="p", amount="400"))
    refund = adjustment("p", "REFUND", "30", id="r")
    receipts = await adjust(ask, refund, refund | {"amount": "30.00"}, refund | {"amount": "31"})
    assert [each["state"] for each in receipts] == ["RECORDED", "DUPLICATE", "REJECTED"]
    assert receipts[2]["errors"] == [{"field": "id", "code": "CONFLICT"}]
    assert await read("p") == "370.0000"


@pytest.mark.parametrize(
    ("wrong", "field"),
    [
        ({"amount": "0"}, "amount"),
        ({"amount": "-5"}, "amount"),
        ({"amount": "1.00001"}, "amount"),
        ({"id": " "}, "id"),
        ({"occurredAt": "2999-01-01T00:00:00Z"}, "occurredAt"),
        ({"reason": "x" * 101}, "reason"),
    ],
)
async def test_a_faulty_one_is_kept_as_rejected_and_the_rest_are_stored(wrong, field, ask, record):
    await record(sent(id="p"))
    first, second = await adjust(ask, adjustment("p", "REFUND") | wrong, adjustment("p", "REFUND"))
    assert ([error["field"] for error in first["errors"]], second["state"]) == ([field], "RECORDED")
    kept = await ask("{ rejectedRows { nodes { source } } }")
    assert kept["rejectedRows"]["nodes"] == [{"source": "adjustTransactions"}]


@pytest.mark.limits(adjustments_of_a_transaction=2)
async def test_a_transaction_has_a_limit_whether_or_not_it_has_arrived(ask, record):
    await record(sent(id="here"))
    for id in ("here", "awaited"):
        await adjust(ask, adjustment(id, "REFUND"))
        receipts = await adjust(ask, adjustment(id, "REFUND"), adjustment(id, "REFUND"))
        assert [[error["code"] for error in each["errors"]] for each in receipts] == [[], ["LIMIT"]]


async def test_one_that_comes_early_waits_and_is_never_decided(ask, record, read):
    waiting = "{ waitingAdjustments { nodes { transactionId } } }"
    await save_rule(ask, "large", "amount > 500", "BLOCK")
    (receipt,) = await adjust(ask, adjustment("p", "INCREMENT", "900"))
    assert (receipt["decision"], receipt["warnings"]) == (None, [{"code": "WAITING"}])
    assert (await ask(waiting))["waitingAdjustments"]["nodes"] == [{"transactionId": "p"}]
    assert await outcome(ask, id="p", amount="400") == "ALLOW"
    assert await read("p") == "1300.0000"
    assert (await ask(waiting))["waitingAdjustments"]["nodes"] == []


async def test_a_transaction_and_its_adjustments_from_many_senders_at_once(ask, record, read):
    sends = [record(sent(id=f"p{n}", amount="400")) for n in range(10)]
    life = [
        adjustment(f"p{n}", kind, "100") for kind in ("INCREMENT", "REVERSAL", "REFUND") for n in range(10)
    ]
    await asyncio.gather(
        *(adjust(ask, each) for each in life[::2]), *sends, *(adjust(ask, each) for each in life)
    )
    assert {await read(f"p{n}") for n in range(10)} == {"300.0000"}


@pytest.mark.limits(increments_in_a_commit=2)
async def test_an_increment_is_decided_as_its_payment_at_the_raised_amount(ask, record, read):
    await save_rule(ask, "limit", 'sum(net_amount, by=card, over="24h") > 700', "BLOCK")
    await record(sent(id="hotel", card="c", amount="400"), sent(card="c", amount="100"))
    steps = [("INCREMENT", "150"), ("INCREMENT", "60"), ("REVERSAL", "100"), ("INCREMENT", "150")]
    life = [adjustment("hotel", *step) for step in steps]
    receipts = await adjust(ask, *life)
    assert outcomes(receipts) == ["ALLOW", "BLOCK", None, "ALLOW"]
    assert [*receipts[1]["decision"]["hits"][0]["values"].values()] == [710]
    assert outcomes(await adjust(ask, *life)) == outcomes(receipts)
    assert await read("hotel") == "600.0000"
    assert await outcome(ask, card="c", amount="0.01", occurredAt=LATER) == "BLOCK"


@pytest.mark.limits(history_rows_under_lock=2)
async def test_an_increment_with_a_long_history_is_decided_all_the_same(ask, record):
    await record(*(sent(id=f"p{n}", card="c", amount="100") for n in range(6)))
    await save_rule(ask, "limit", 'sum(amount, by=card, over="24h") > 700', "BLOCK")
    raised = [adjustment("p0", "INCREMENT", size) for size in ("100", "1")]
    assert outcomes(await adjust(ask, *raised)) == ["ALLOW", "BLOCK"]


async def test_a_blocked_payment_counts_as_nothing_for_the_rest_of_its_batch(ask, record):
    await save_rule(ask, "limit", 'sum(net_amount, by=card, over="24h") > 700', "BLOCK")
    batch = [sent(card="c", amount=amount) for amount in ("600", "200", "90", "20", "10")]
    await record(*batch)
    found = await ask("{ activity { transactions(direction: ASC) { nodes { decision { outcome } } } } }")
    assert outcomes(found["activity"]["transactions"]["nodes"]) == [
        "ALLOW",
        "BLOCK",
        "ALLOW",
        "BLOCK",
        "ALLOW",
    ]


async def test_only_a_flagged_increment_raises_an_alert_which_a_label_resolves(ask, record):
    await save_rule(ask, "large", "amount > 500")
    await record(sent(id="p", card="c", amount="400"), sent(id="q", card="c", amount="501"))
    await adjust(ask, adjustment("p", "INCREMENT", "150", id="up"), adjustment("p", "CLEARING", "900"))
    raised = {
        "state": "OPEN",
        "adjustment": {"id": "up"},
        "transaction": {"id": "p", "decision": {"outcome": "ALLOW"}},
        "decision": {"outcome": "REVIEW"},
    }
    for where in (None, {"rule": ["large"]}, {"outcome": ["REVIEW"], "card": ["c"]}):
        newest, by_amount = [
            (await ask(ALERTS, {"where": where, "order": o}))["alerts"] for o in (None, "AMOUNT")
        ]
        assert (newest["totalCount"], newest["nodes"][0], by_amount["nodes"][1]) == (2, raised, raised)
    await ask('mutation { labelTransactions(ids: ["p"], label: FRAUD) { errors { code } } }')
    assert [each["state"] for each in (await ask(ALERTS))["alerts"]["nodes"]] == ["RESOLVED", "OPEN"]


async def test_a_silent_rule_blocks_an_increment_with_no_alert(ask, record):
    await ask("""mutation { saveRule(name: "r", condition: "amount > 500", action: BLOCK, mode: LIVE,
        silent: true) { errors { code } } }""")
    await record(sent(id="p", amount="400"))
    assert outcomes(await adjust(ask, adjustment("p", "INCREMENT", "150"))) == ["BLOCK"]
    assert (await ask(ALERTS))["alerts"]["totalCount"] == 0


@pytest.mark.parametrize("label", [None, "FRAUD"])
async def test_the_alerts_of_a_payment_and_its_increment_close_and_reopen_in_one_case(
    label, ask, record, read
):
    await save_rule(ask, "large", "amount > 500")
    await record(sent(id="p", card="c", amount="600"))
    await adjust(ask, adjustment("p", "INCREMENT", "150"))
    (case,) = (await ask("{ cases { nodes { id alertCount amounts { total } } } }"))["cases"]["nodes"]
    assert (case["alertCount"], case["amounts"]) == (2, [{"total": "750.0000"}])

    async def states():
        return {each["state"] for each in (await ask(ALERTS))["alerts"]["nodes"]}

    close = "mutation ($id: ID!, $label: Label) { closeCase(id: $id, label: $label) { errors { code } } }"
    assert await ask(close, {"id": case["id"], "label": label}) == {"closeCase": {"errors": []}}
    assert await states() == {"RESOLVED" if label else "DISMISSED"}
    assert len((await read("p", "id verdicts { label }"))["verdicts"]) == bool(label)
    reopened = await ask(
        "mutation ($id: ID!) { reopenCase(id: $id) { errors { code } } }", {"id": case["id"]}
    )
    assert (reopened, await states(), await read("p", "label")) == (
        {"reopenCase": {"errors": []}},
        {"OPEN"},
        None,
    )


@pytest.mark.parametrize(
    ("reason", "label"),
    [("10.4", "FRAUD"), ("fraudulent", "FRAUD"), ("Visa 13.1", None), (None, None)],
)
async def test_only_a_chargeback_for_fraud_labels_and_its_reversal_leaves_that(
    reason, label, ask, record, read
):
    await record(sent(id="p", amount="400"))
    day = "2024-04-18T00:00:00Z"
    await adjust(ask, adjustment("p", "CHARGEBACK", "400", reason=reason, occurredAt=day))
    await adjust(ask, adjustment("p", "CHARGEBACK_REVERSAL", "150"), adjustment("p", "REFUND", reason="10.4"))
    assert await read("p", "label labelledAt chargebackTotal netAmount") == {
        "label": label,
        "labelledAt": label and day,
        "chargebackTotal": "250.0000",
        "netAmount": "395.0000",
    }


async def test_a_backtest_sees_an_imported_adjustment_from_when_it_occurred(ask, imported):
    await imported(
        "id,time,amount,card\n"
        + "".join(f"p{hour},2024-03-09T{hour}:00:00Z,400,c\n" for hour in (10, 11, 13))
    )
    await imported(
        "id,transaction_id,kind,time,amount\nr,p10,Reversal,2024-03-09T12:00:00Z,-400\n", "ADJUSTMENTS"
    )
    found = await ask(
        """{ backtest(condition: "sum(net_amount, by=card, over='24h') == 800") { hits { id } } }"""
    )
    assert found["backtest"]["hits"] == [{"id": "p11"}, {"id": "p13"}]


async def test_a_decline_reason_and_a_result_of_3_d_secure_come_late(ask, record, read):
    await save_rule(ask, "poor", 'count(by=card, over="1h", where=decline_reason == "51") > 0', mode="SHADOW")
    await record(first := sent(id="p", card="c"))
    assert (await decide(ask, card="c"))["hits"] == []
    document = """mutation {
        setTransactionStatus(ids: ["p"], status: DECLINED, reason: "51") { errors { code } }
        wrong: setTransactionStatus(ids: ["p"], status: APPROVED, reason: "00") { errors { field } } }"""
    assert (await ask(document, role=Role.INGEST))["wrong"]["errors"] == [{"field": "reason"}]
    await record(first | {"threeDSecure": "N", "declineReason": "05"})
    assert [*(await read("p", "status declineReason threeDSecure")).values()] == ["DECLINED", "51", "N"]
    assert len((await decide(ask, id="last", card="c"))["hits"]) == 1
    found = await ask("""{
        backtest(condition: "count(by=card, over='1h', where=decline_reason == '51') > 0") { hits { id } }
        activity(where: {threeDSecure: ["N"]}) { groups(by: [DECLINE_REASON]) { nodes { key } } } }""")
    assert found == {
        "backtest": {"hits": [{"id": "last"}]},
        "activity": {"groups": {"nodes": [{"key": ["51"]}]}},
    }


async def test_undoing_a_file_takes_back_the_late_fields_that_only_it_gave(ask, record, read, imported, db):
    await record(sent(id="p"), sent(id="q"))
    rows = "".join(f"{id},2024-03-09T12:00:00Z,10,Y\n" for id in "pq")
    summary = await imported(
        "id,occurredAt,amount,threeDSecure\n" + rows, columns={"threeDSecure": "threeDSecure"}
    )
    assert (summary.duplicates, await read("p", "threeDSecure")) == (2, "Y")
    await ask('mutation { setThreeDSecure(ids: ["q"], result: "Y") { errors { code } } }')
    await undo_import(db, summary.import_id, "tests")
    assert [await read(id, "threeDSecure") for id in "pq"] == [None, "Y"]


async def test_an_adjusted_row_outlives_an_undo_unless_forced_and_its_adjustments_then_wait(
    ask, read, imported, db
):
    file = "id,time,amount\np,2024-03-09T12:00:00Z,400\n"
    await save_rule(ask, "large", "amount > 500")
    first = await imported(file)
    await adjust(ask, adjustment("p", "INCREMENT", "150"), adjustment("p", "CHARGEBACK", "9", reason="10.4"))
    assert (await undo_import(db, first.import_id, "tests")).revised == 1
    assert (await undo_import(db, first.import_id, "tests", force=True)).removed == 1
    assert (await ask(ALERTS))["alerts"]["totalCount"] == 0
    await imported(file)
    assert await read("p", "netAmount label") == {"netAmount": "550.0000", "label": "FRAUD"}


async def test_retention_keeps_the_totals_and_drops_the_adjustments(ask, record, db):
    totals = "{ activity { metrics { chargebackRatio billing { netTotal chargebackTotal fraudLoss } } } }"
    await save_rates(ask, ("EUR", "2"))
    await record(sent(id="p", amount="400", currency="EUR"), sent(occurredAt="2024-06-01T00:00:00Z"))
    life = [adjustment("p", "REFUND", "30"), adjustment("p", "CHARGEBACK", "370", reason="10.4")]
    await adjust(ask, *life, adjustment("never sent", "REFUND"))
    before = await ask(totals)
    await refresh_all(db)
    await close_history(db, datetime(2024, 5, 1, tzinfo=UTC))
    await drop_closed_history(db)
    assert await db.fetch("SELECT FROM adjustments") == []
    assert await ask(totals) == before
    assert [*before["activity"]["metrics"]["billing"].values()] == ["750.0000", "740.0000", "740.0000"]
    late = await adjust(ask, life[0], adjustment("p", "REFUND", occurredAt="2024-06-01T00:00:00Z"))
    assert [each["errors"][0]["code"] for each in late] == ["BEHIND_RETENTION"] * 2


async def test_a_payment_of_zero_is_billed_at_the_saved_rate_once_it_clears(ask, record, read):
    await save_rates(ask, ("EUR", "2"))
    await record(sent(id="p", amount="0", currency="EUR", billingAmount="0"))
    await adjust(ask, adjustment("p", "CLEARING", "40"))
    assert await read("p", "billingNetAmount") == "80.0000"


async def test_a_reason_in_words_is_hidden_from_anonymous_and_erased_and_a_code_is_not(ask, record, runtime):
    await record(sent(id="p", account="ada"), sent(id="other", account="bob"))
    told = [
        adjustment("p", "REFUND", id="r", reason="Goodwill for Ada Byron"),
        adjustment("p", "CHARGEBACK", reason="10.4", occurredAt="2024-04-01T00:00:00Z"),
        adjustment("other", "REFUND", reason="Late delivery"),
    ]
    await adjust(ask, *told)

    async def reasons(**caller):
        found = await ask("{ activity { transactions { nodes { adjustments { reason } } } } }", **caller)
        return {
            each["reason"] for t in found["activity"]["transactions"]["nodes"] for each in t["adjustments"]
        }

    assert await reasons() == {"Goodwill for Ada Byron", "10.4", "Late delivery"}
    assert await reasons(role=Role.ANONYMOUS) == {None, "10.4"}
    exported = b"".join([part async for part in encode(*export.adjustments(runtime, anonymised=True), "csv")])
    assert (b"10.4" in exported, b"Ada" in exported) == (True, False)
    await ask('mutation { eraseAccount(id: "ada") { errors { code } } }')
    assert [each["state"] for each in await adjust(ask, *told)] == ["DUPLICATE"] * 3
    assert await reasons() == {"(erased)", "10.4", "Late delivery"}


def test_a_line_may_give_a_reason_code_as_a_number():
    line = json.dumps(adjustment("p", "CHARGEBACK", reason=10.4)).encode()
    assert read_adjustment(parse_line(line)).reason == "10.4"
