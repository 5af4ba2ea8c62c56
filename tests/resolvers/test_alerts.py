import pytest

from tests.detect.rule_calls import save_rule
from tests.factories import sent

QUEUE = """query ($where: TransactionFilter, $state: AlertState, $by: TransactionOrder, $after: String) {
    alerts(where: $where, state: $state, orderBy: $by, first: 2, after: $after) {
        totalCount liveCursor nodes { id cursor transaction { id } } pageInfo { hasNextPage endCursor } } }"""


@pytest.fixture(autouse=True)
async def raised(ask, record):
    await save_rule(ask, "large", "amount > 100")
    await save_rule(ask, "bad", 'merchant == "m"', "BLOCK")
    await save_rule(ask, "quiet", "True", mode="SHADOW")
    await record(
        sent(id="a", amount="300", riskScore=5),
        sent(id="allowed"),
        sent(id="b", merchant="m", occurredAt="2024-03-01T00:00:00Z"),
        sent(id="c", amount="200", merchant="m"),
    )


async def listed(ask, **variables):
    ids = ""
    while True:
        page = (await ask(QUEUE, variables))["alerts"]
        ids += "".join(alert["transaction"]["id"] for alert in page["nodes"])
        if not page["pageInfo"]["hasNextPage"]:
            assert page["totalCount"] == len(ids)
            return ids
        variables["after"] = page["pageInfo"]["endCursor"]


async def alert_of(ask, id):
    return (await ask(f'{{ transaction(id: "{id}") {{ alert {{ state note resolvedBy }} }} }}'))[
        "transaction"
    ]["alert"]


async def test_the_queue_is_paged_in_each_order_and_filtered(ask):
    orders = [None, "AMOUNT", "OCCURRED_AT", "RISK_SCORE"]
    assert [await listed(ask, by=order) for order in orders] == ["cba", "acb", "cab", "acb"]
    assert await listed(ask, where={"rule": ["large"]}) == "ca"
    assert await listed(ask, where={"outcome": ["BLOCK"]}) == "cb"
    assert await alert_of(ask, "allowed") is None


async def test_an_alert_is_found_by_id_and_the_live_cursor_is_the_last_raised(ask):
    page = (await ask(QUEUE))["alerts"]
    assert page["liveCursor"] == page["nodes"][0]["cursor"]
    document = "query ($id: ID!) { alert(id: $id) { transaction { id } } }"
    assert await ask(document, {"id": page["nodes"][1]["id"]}) == {"alert": {"transaction": {"id": "b"}}}
    assert await ask(document, {"id": "nonsense"}) == {"alert": None}


@pytest.mark.parametrize("batch", [1, 300])
async def test_a_transaction_that_comes_labelled_raises_a_resolved_alert(ask, record, batch):
    await record(sent(id="known", amount="300", label="FRAUD"), *(sent() for _ in range(batch)))
    assert await listed(ask, state="OPEN") == "cba"
    (alert,) = (await ask("{ alerts(state: RESOLVED) { nodes { raisedAt resolvedAt } } }"))["alerts"]["nodes"]
    assert alert["resolvedAt"] == alert["raisedAt"]


async def test_a_label_resolves_an_alert_and_taking_it_back_reopens_it(ask):
    await ask(
        """mutation { labelTransactions(ids: ["a"], label: FRAUD, note: "4111111111111111 stolen") {
            errors { code } } }"""
    )
    assert await alert_of(ask, "a") == {
        "state": "RESOLVED",
        "note": "411111******1111 stolen",
        "resolvedBy": "tester",
    }
    assert await listed(ask, state="OPEN") == "cb"
    await ask('mutation { labelTransactions(ids: ["a"], label: null) { errors { code } } }')
    assert await alert_of(ask, "a") == {"state": "OPEN", "note": None, "resolvedBy": None}


async def test_a_repeat_that_brings_a_label_resolves_the_alert(ask, record):
    await record(sent(id="a", amount="300", riskScore=5, label="LEGITIMATE"))
    assert await listed(ask, state="RESOLVED") == "a"


@pytest.mark.limits(dismissals_per_commit=1)
async def test_dismissing_closes_the_open_alerts_that_match_and_labels_nothing(ask):
    await ask('mutation { labelTransactions(ids: ["c"], label: FRAUD) { errors { code } } }')
    done = await ask(
        'mutation { dismissAlerts(where: {rule: ["bad", "large"]}, note: "oops") { dismissedCount } }'
    )
    assert done == {"dismissAlerts": {"dismissedCount": 2}}
    assert [await listed(ask, state=state) for state in ("OPEN", "RESOLVED", "DISMISSED")] == ["", "c", "ba"]
    assert await alert_of(ask, "b") == {"state": "DISMISSED", "note": "oops", "resolvedBy": "tester"}
    assert await ask('{ transaction(id: "b") { label } }') == {"transaction": {"label": None}}


@pytest.mark.parametrize(
    ("where", "left"),
    [
        ({"rule": ["quiet"]}, "cba"),
        ({"rule": ["large"]}, "cb"),
        ({"or": [{"rule": ["large"]}, {"rule": ["bad"]}]}, ""),
        ({"not": {"rule": ["bad"]}}, "cb"),
    ],
)
async def test_dismissing_by_a_rule_closes_only_what_it_alone_raised_while_live(ask, where, left):
    await save_rule(ask, "quiet", "True")
    await ask(
        "mutation ($where: TransactionFilter!) { dismissAlerts(where: $where) { dismissedCount } }",
        {"where": where},
    )
    assert await listed(ask, state="OPEN") == left


async def test_a_hit_that_awaits_review_is_neither_right_nor_wrong(ask):
    await ask('mutation { labelTransactions(ids: ["a"], label: FRAUD) { errors { code } } }')
    figures = "hitCount pendingCount precision amounts { goodStopped }"
    found = await ask(
        f"""{{ rule(name: "large") {{ record {{ {figures} }} }}
        backtest(condition: "amount > 100") {{ {figures} caveats {{ code }} }} }}"""
    )
    assert found["backtest"].pop("caveats") == [{"code": "AWAITING_REVIEW"}]
    expected = {"hitCount": 2, "pendingCount": 1, "precision": 1, "amounts": [{"goodStopped": "0.0000"}]}
    assert found["rule"]["record"] == found["backtest"] == expected


async def test_a_dismissal_can_be_counted_first_and_spares_what_is_raised_meanwhile(ask, respond, record):
    count = '{ alerts(where: {rule: ["bad"]}) { totalCount dismissableCount liveCursor } }'
    counted = (await ask(count))["alerts"]
    assert (counted["totalCount"], counted["dismissableCount"]) == (2, 1)

    await record(sent(id="d", merchant="m"))
    dismiss = """mutation ($seen: String) {
        dismissAlerts(where: {rule: ["bad"]}, through: $seen) { dismissedCount } }"""
    assert "`through` is not" in (await respond(dismiss, {"seen": "soon"}))["errors"][0]["message"]
    assert await ask(dismiss, {"seen": counted["liveCursor"]}) == {"dismissAlerts": {"dismissedCount": 1}}
    assert await listed(ask, state="OPEN") == "dca"
