"""What a rule tells the sender, which alerts it raises, and what it can know of the account and the past."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from swipewatch.db.admin.retention import close_history, drop_closed_history
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.domain.caller import Role
from tests.detect.rule_calls import SAVE_ACCOUNTS, decide, outcome, save_rule
from tests.factories import draft, sent
from tests.serving import bearer

NUMBER = "4111111111111111"
ANSWER = """mutation ($all: [TransactionInput!]!) {
    recordTransactions(transactions: $all) { decision { outcome responseCode } } }"""
PROPERTIES = '{ rule(name: "r") { description responseCode silent } }'
BACKTEST = "query ($c: String!) { backtest(condition: $c) { hits { id } caveats { code } } }"


async def answers(ask, *transactions, role=Role.ADMIN):
    receipts = (await ask(ANSWER, {"all": transactions}, role=role))["recordTransactions"]
    return [tuple(receipt["decision"].values()) for receipt in receipts]


async def alerted(ask):
    nodes = (await ask("{ alerts { nodes { transaction { id } } } }"))["alerts"]["nodes"]
    return sorted(node["transaction"]["id"] for node in nodes)


async def hits(ask, condition):
    return [hit["id"] for hit in (await ask(BACKTEST, {"c": condition}))["backtest"]["hits"]]


async def describe(ask, account, **attributes):
    await ask(SAVE_ACCOUNTS, {"all": [{"id": account, "attributes": attributes}]})


async def test_a_challenge_loses_a_tie_to_a_block_wins_one_with_a_review_and_raises_no_alert(ask):
    for action, least in ("REVIEW", 10), ("CHALLENGE", 20), ("BLOCK", 30), ("ALLOW", 40):
        await save_rule(ask, action, f"amount > {least}", action)
    found = [await outcome(ask, id=f"t{amount}", amount=amount) for amount in (15, 25, 35, 45)]
    assert found == ["REVIEW", "CHALLENGE", "BLOCK", "ALLOW"]
    assert await alerted(ask) == ["t15", "t35"]


async def test_rollups_count_a_challenge_under_its_outcome_and_not_as_flagged(ask, runtime, record):
    await save_rule(ask, "step-up", "amount == 20", "CHALLENGE")
    await save_rule(ask, "stop", "amount == 30", "BLOCK")
    await record(*(sent(amount=amount) for amount in (10, 20, 20, 30)))
    report = """{ activity {
        metrics { flaggedCount amounts { flaggedTotal netTotal } }
        groups(by: [OUTCOME]) { nodes { key metrics { count flaggedCount } } } } }"""
    from_rows = await ask(report)
    await refresh_all(runtime.db)
    assert await ask(report) == from_rows
    metrics, groups = from_rows["activity"].values()
    assert (metrics["flaggedCount"], *map(float, metrics["amounts"][0].values())) == (1, 30, 50)
    assert {node["key"][0]: tuple(node["metrics"].values()) for node in groups["nodes"]} == {
        "ALLOW": (1, 0),
        "CHALLENGE": (2, 0),
        "BLOCK": (1, 1),
    }


async def test_a_receipt_has_the_deciding_rules_code_as_it_was_even_for_an_ingest_key(ask):
    await save_rule(ask, "large", "amount > 100", "BLOCK", responseCode="61")
    await save_rule(ask, "larger", "amount > 200", "BLOCK", priority=1)
    await save_rule(ask, "trial", "amount > 0", "BLOCK", "SHADOW", 2, responseCode="05")
    rows = [sent(amount=amount) for amount in (50, 150, 250)]
    expected = [("ALLOW", None), ("BLOCK", "61"), ("BLOCK", None)]
    assert await answers(ask, *rows, role=Role.INGEST) == expected
    await save_rule(ask, "large", "amount > 100", "BLOCK", responseCode="65")
    assert await answers(ask, *rows, sent(amount=150)) == [*expected, ("BLOCK", "65")]


async def test_a_line_of_ingest_gets_the_code_and_nothing_else_of_the_rule(api):
    await save_rule(api.ask, "large", "amount > 100", "BLOCK", responseCode="61", description="Secret")
    body = "\n".join(json.dumps(sent(amount=amount)) for amount in (5, 150))
    response = await api.http.post("/ingest", content=body, headers=bearer(await api.new_key("INGEST")))
    assert [json.loads(line)["decision"] for line in response.text.splitlines()] == [
        {"outcome": "ALLOW"},
        {"outcome": "BLOCK", "responseCode": "61"},
    ]


async def test_a_silent_block_raises_an_alert_only_if_another_live_rule_would_have(ask, record):
    await save_rule(ask, "gambling", "mcc == 7995", "BLOCK", priority=1, silent=True)
    await save_rule(ask, "large", "amount > 100", "REVIEW")
    await save_rule(ask, "trial", "amount > 0", "REVIEW", "SHADOW")
    await save_rule(ask, "step-up", "amount > 0", "CHALLENGE", priority=-1)
    rows = sent(id="policy", category="7995"), sent(id="both", category="7995", amount=500)
    assert await answers(ask, *rows) == [("BLOCK", None)] * 2
    assert await alerted(ask) == ["both"]
    data = await ask('{ transaction(id: "policy") { alert { id } } cases { nodes { rules alertCount } } }')
    assert data == {
        "transaction": {"alert": None},
        "cases": {"nodes": [{"rules": ["large"], "alertCount": 1}]},
    }
    await ask('mutation { labelTransactions(ids: ["policy"], label: FRAUD) { errors { code } } }')
    dismissed = await ask('mutation { dismissAlerts(where: {rule: ["large"]}) { dismissedCount } }')
    assert dismissed["dismissAlerts"]["dismissedCount"] == 1


async def test_a_case_can_let_a_card_past_a_challenge(ask):
    await save_rule(ask, "odd", "amount == 7")
    await save_rule(ask, "step-up", "amount > 100", "CHALLENGE")
    await decide(ask, card="c", amount=7)
    (case,) = (await ask("{ cases { nodes { id } } }"))["cases"]["nodes"]
    exempt = (
        'mutation ($id: ID!) { exemptFromCase(id: $id, rule: "step-up", duration: "1h") { errors { code } } }'
    )
    assert (await ask(exempt, case))["exemptFromCase"]["errors"] == []
    assert [await outcome(ask, card=card, amount=500) for card in "cd"] == ["ALLOW", "CHALLENGE"]


async def test_properties_stay_until_they_are_given_again(ask):
    await save_rule(ask, "r", "amount > 1", "BLOCK", description=" Why ", responseCode="57", silent=True)
    await save_rule(ask, "r", "amount > 2", "BLOCK")
    assert (await ask(PROPERTIES))["rule"] == {"description": "Why", "responseCode": "57", "silent": True}
    assert (await ask(PROPERTIES, role=Role.ANONYMOUS))["rule"]["description"] is None
    await save_rule(ask, "r", "amount > 2", "REVIEW", description=None, responseCode="")
    assert (await ask(PROPERTIES))["rule"] == {"description": None, "responseCode": None, "silent": False}
    await ask('mutation { restoreRule(name: "r", version: 1) { errors { code } } }')
    assert (await ask(PROPERTIES))["rule"] == {"description": "Why", "responseCode": "57", "silent": True}


@pytest.mark.parametrize(
    "given",
    [
        {"description": f"For {NUMBER}"},
        {"description": "x" * 2_001},
        {"responseCode": NUMBER},
        {"responseCode": "do not honour"},
        {"silent": True},
    ],
)
async def test_a_bad_property_is_refused_by_its_name(ask, given):
    (error,) = (await save_rule(ask, "r", "amount > 1", "REVIEW", **given))["errors"]
    assert [error["field"]] == list(given)
    assert NUMBER not in error["message"]


async def test_an_accounts_attributes_count_as_they_stood_when_each_transaction_arrived(ask):
    condition = 'account.segment == "vip" and sum(amount, by=account, over="1h") > account.limits.hourly'
    await save_rule(ask, "r", condition)
    found = [await outcome(ask, id="unknown", account="a")]
    await describe(ask, "a", segment="vip", limits={"hourly": 25})
    found += [await outcome(ask, id=id, account="a") for id in ("under", "over")]
    await describe(ask, "a", segment="basic")
    found.append(await outcome(ask, id="demoted", account="a"))
    await describe(ask, "a", segment="vip")
    found += [await outcome(ask, id="promoted", account="a"), await outcome(ask, id="nobody")]
    await ask('mutation { deleteAccounts(ids: ["a"]) { errors { code } } }')
    found.append(await outcome(ask, id="deleted", account="a"))
    assert found == ["ALLOW", "ALLOW", "REVIEW", "ALLOW", "REVIEW", "ALLOW", "ALLOW"]
    assert await hits(ask, condition) == ["over", "promoted"]


async def test_history_gets_the_earliest_known_attributes_but_not_those_of_an_undone_import(
    ask, runtime, cli, tmp_path
):
    await runtime.writer.load([draft(runtime.settings, id=id, account=id) for id in "ab"])
    for name, text in {"wrong": "a,basic\nb,vip", "right": "a,vip\nb,basic"}.items():
        (file := tmp_path / f"{name}.csv").write_text(f"id,segment\n{text}\n")
        assert cli("import", file, "--as", "accounts").returncode == 0
    await describe(ask, "a", segment="closed for fraud", country="FR")
    assert await hits(ask, 'account.segment == "vip"') == ["b"]
    await ask("mutation { undoImport(id: 1) { errors { code } } }")
    assert await hits(ask, 'account.segment == "vip" and account.attributes.country == "FR"') == ["a"]
    caveats = (await ask(BACKTEST, {"c": "account.segment is None"}))["backtest"]["caveats"]
    assert caveats == [{"code": "ACCOUNT_ATTRIBUTES"}]


async def test_erasure_and_retention_remove_an_accounts_former_attributes(ask, runtime):
    for account in "ab":
        await describe(ask, account, employer="First")
        await describe(ask, account, employer="Second")
    await ask('mutation { eraseAccount(id: "a") { errors { code } } }')
    assert [row[0] for row in await runtime.db.fetch("SELECT account FROM account_changes")] == ["b", "b"]
    await runtime.db.fetch("UPDATE account_changes SET changed_at = changed_at - interval '40 days'")
    await close_history(runtime.db, datetime.now(UTC) - timedelta(days=30))
    await drop_closed_history(runtime.db)
    assert await runtime.db.fetch("SELECT FROM account_changes") == []


async def test_erasure_rewords_a_test_of_the_previous_device(ask):
    await save_rule(ask, "r", 'previous(device, by=card) == "their-phone"')
    await decide(ask, account="a", card="c", device="their-phone")
    await ask('mutation { eraseAccount(id: "a") { errors { code } } }')
    assert "their-phone" not in (await ask('{ rule(name: "r") { condition } }'))["rule"]["condition"]


async def test_only_a_rule_or_a_backtest_of_a_full_reader_can_test_an_accounts_attributes(ask, respond):
    condition = {"c": 'account.segment == "vip"'}
    in_filter = "query ($c: String!) { activity(where: {condition: $c}) { metrics { count } } }"
    assert "run the condition as a backtest" in (await respond(in_filter, condition))["errors"][0]["message"]
    for each in (condition, {"c": 'previous(email, by=card) == "a@example.com"'}):
        assert "ANONYMOUS" in (await respond(BACKTEST, each, role=Role.ANONYMOUS))["errors"][0]["message"]
    await save_rule(ask, "r", condition["c"])
    assert (await ask("{ rules { condition } }", role=Role.ANONYMOUS))["rules"] == [{"condition": "(hidden)"}]


async def test_each_row_of_a_batch_sees_the_outcomes_of_those_before_it(ask):
    await save_rule(ask, "step-up", "amount > 100", "CHALLENGE")
    await save_rule(ask, "failed", 'count(by=card, over="1h", where=outcome == "CHALLENGE") >= 2', "BLOCK")
    await save_rule(ask, "after", 'previous(outcome, by=card) == "BLOCK"', "REVIEW", priority=1)
    found = await answers(ask, *(sent(card="c", amount=amount) for amount in (5, 500, 500, 500, 5, 5)))
    assert [each for each, _ in found] == ["ALLOW", "CHALLENGE", "CHALLENGE", "BLOCK", "REVIEW", "BLOCK"]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("previous(amount, by=card) < 2 and amount > 100", "b"),
        ("previous(country, by=card) != country", "d"),
        ('previous(country, by=card) in ["fra", "DE"]', "b c d"),
        ('previous(country, by=card, over="90s") == "FR"', "b c"),
        ('previous(mcc, by=card) in ["5500-5599"]', "b"),
        ('previous(ip, by=card) in ["203.0.113.0/24"]', "c d"),
        ('startswith(previous(merchant, by=card), "fuel")', "b"),
        ('"fuel" not in previous(merchant, by=card)', "c d"),
        ('"x" in previous(tags, by=card) and previous(len(tags), by=card) == 1', "c"),
        ("previous(attributes.pin_tries, by=card) > 1", "b c d"),
        (f'previous(card, by=[]) == "{NUMBER}" and previous(ip, by=card) is None', "b"),
    ],
)
async def test_the_previous_value_is_that_of_the_latest_row_which_has_one(ask, condition, expected):
    assert NUMBER not in (await save_rule(ask, "r", condition))["rule"]["condition"]
    rows = {
        "a": {"amount": 1, "country": "FR", "category": "5542", "merchant": "Fuel 24"}
        | {"attributes": {"pin_tries": 2}},
        "b": {"amount": 500, "country": "FR", "category": "5732", "merchant": "TVs"}
        | {"ip": "203.0.113.9", "tags": ["x"]},
        "c": {},
        "d": {"country": "US"},
    }
    live = [
        id
        for minute, (id, row) in enumerate(rows.items())
        if await outcome(ask, id=id, card=NUMBER, occurredAt=f"2024-03-09T12:0{minute}:00Z", **row)
        == "REVIEW"
    ]
    assert live == await hits(ask, condition) == expected.split()


@pytest.mark.limits(hot_key_records=0)
async def test_a_late_status_does_not_change_which_of_two_equal_times_is_previous(ask):
    await save_rule(ask, "r", 'previous(status, by=card) == "DECLINED"')
    await decide(ask, id="first", card="c")
    await decide(ask, card="c", status="APPROVED")
    await ask('mutation { setTransactionStatus(ids: ["first"], status: DECLINED) { errors { code } } }')
    assert await outcome(ask, card="c") == "ALLOW"


async def test_a_day_in_a_zone_runs_from_its_midnight_even_when_it_has_25_hours(ask):
    window = 'count(by=card, over="day", zone="America/New_York")'
    await save_rule(ask, "r", f"{window} > 0")
    times = ["11-02T23:59:00-04:00", "11-03T00:00:00-04:00", "11-03T23:59:00-05:00", "11-04T00:00:00-05:00"]
    decisions = [await decide(ask, card="c", occurredAt=f"2024-{time}") for time in times]
    assert [decision["hits"][0]["values"][window] for decision in decisions] == [1, 1, 2, 1]
