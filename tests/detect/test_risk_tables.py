from datetime import UTC, datetime, timedelta

import pytest

from swipewatch.domain.caller import Role
from swipewatch.rules_file.document import FileFaults
from swipewatch.rules_file.file import RulesFile
from tests.detect.rule_calls import save_rule
from tests.engines import both_engines
from tests.factories import sent
from tests.monitors import watching

SAVE = """mutation ($name: String! = "shops", $by: Dimension! = MERCHANT, $attribute: String,
    $where: TransactionFilter) {
    saveRiskTable(name: $name, by: $by, attribute: $attribute, where: $where, smoothing: 0) {
        table { size entries { key risk } } errors { code field message } } }"""
DELETE = 'mutation { deleteRiskTable(name: "shops") { errors { code } } }'
RECORD = """mutation ($all: [TransactionInput!]!) {
    recordTransactions(transactions: $all) { decision { outcome } } }"""
BACKTEST = """query ($condition: String!, $from: DateTime) {
    backtest(condition: $condition, where: {from: $from}) { hitCount caveats { code } } }"""
COUNT = "query ($condition: String) { activity(where: {condition: $condition}) { metrics { count } } }"
LATER = datetime.now(UTC) + timedelta(hours=1)


@pytest.fixture
async def save(record, ask):
    """A quarter of all is fraud: three of four at Bad, none of ten at Good, one of two with no shop."""
    shops = [*["Bad"] * 4, *["Good"] * 10, None, None]
    await record(
        *(
            sent(merchant=shop, card=f"c{n}", label="FRAUD" if n in (0, 1, 2, 15) else None)
            for n, shop in enumerate(shops)
        )
    )

    async def save(**variables):
        return (await ask(SAVE, variables))["saveRiskTable"]

    return save


async def outcomes(ask, *rows):
    rows = [sent(occurredAt=LATER, **row) for row in rows]
    return [each["decision"]["outcome"] for each in (await ask(RECORD, {"all": rows}))["recordTransactions"]]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("risk.shops == 3", [1, 0, 0, 0]),
        ("risk.shops < 0.5", [0, 1, 0, 0]),
        ("risk.shops == 1", [0, 0, 1, 0]),
        ("risk.shops * amount == 20", [0, 0, 0, 1]),
    ],
)
async def test_a_rule_a_backtest_and_a_filter_read_the_same_risks(save, ask, condition, expected):
    await save()
    await save_rule(ask, "risky", condition)
    got = await outcomes(ask, *({"merchant": shop} for shop in ("Bad", "Good", "New", None)))
    assert [outcome == "REVIEW" for outcome in got] == expected
    assert (await ask(BACKTEST, {"condition": condition, "from": LATER}))["backtest"] == {
        "hitCount": 1,
        "caveats": [{"code": "AWAITING_REVIEW"}],
    }
    everywhere = (await ask(BACKTEST, {"condition": condition}))["backtest"]
    assert {"code": "LEARNED_RISKS"} in everywhere["caveats"]
    assert (await ask(COUNT, {"condition": condition}))["activity"]["metrics"]["count"] == everywhere[
        "hitCount"
    ]


async def test_a_window_sees_the_risk_of_earlier_transactions_as_it_is_now_saved(save, ask):
    await save()
    await save_rule(ask, "exposed", 'max(risk.shops, by=card, over="7d") > 2')
    assert await outcomes(ask, {"card": "a", "merchant": "Bad"}, {"card": "b", "merchant": "New"}) == [
        "REVIEW",
        "ALLOW",
    ]
    assert await outcomes(ask, {"card": "a", "merchant": "Good"}) == ["REVIEW"]
    await save(where={"merchant": ["Bad"]})
    assert await outcomes(ask, {"card": "a", "merchant": "Good"}) == ["ALLOW"]


async def test_a_table_that_a_rule_reads_keeps_its_name_and_its_field(save, ask, respond):
    await save()
    await save_rule(ask, "risky", "risk.shops > 2")
    assert (await save(by="CATEGORY"))["errors"][0]["code"] == "IN_USE"
    assert await ask(DELETE) == {"deleteRiskTable": {"errors": [{"code": "IN_USE"}]}}
    assert await outcomes(ask, {"merchant": "Bad"}) == ["REVIEW"]

    await save_rule(ask, "risky", "amount > 2")
    assert await ask(DELETE) == {"deleteRiskTable": {"errors": []}}
    assert await ask("{ savedRiskTables { name } }") == {"savedRiskTables": []}
    response = await respond(COUNT, {"condition": "risk.shops > 2"})
    assert 'unknown risk table "shops"' in response["errors"][0]["message"]


async def test_a_table_that_a_monitor_reads_is_not_deleted(save, ask):
    await save()
    where = {"not": {"condition": "risk.shops < 2"}}
    await ask(watching.SAVE, {"name": "risky", "monitor": watching.BURST | {"where": where}})
    assert await ask(DELETE) == {"deleteRiskTable": {"errors": [{"code": "IN_USE"}]}}
    await ask(watching.SAVE, {"name": "risky", "monitor": watching.BURST})
    assert await ask(DELETE) == {"deleteRiskTable": {"errors": []}}


async def test_a_misspelt_name_is_pointed_at(save, ask):
    await save()
    (fault,) = (await ask('{ checkCondition(condition: "1 < risk.shop") { message start end } }'))[
        "checkCondition"
    ]
    assert fault == {"message": 'unknown risk table "shop": did you mean "shops"?', "start": 4, "end": 13}


@both_engines
@pytest.mark.limits(people_per_shared_value=3)
async def test_an_attributes_value_is_kept_only_if_many_people_share_it(engine, record, ask):
    await record(
        *(sent(account=f"a{n}", attributes={"via": "web"}, label="FRAUD" if n else None) for n in range(3)),
        *(sent(account="ann", card=f"c{n}", attributes={"via": "ann@example.com"}) for n in range(5)),
    )
    saved = (await ask(SAVE, {"by": "ATTRIBUTE", "attribute": "via"}))["saveRiskTable"]
    assert saved["table"] == {"size": 1, "entries": [{"key": "web", "risk": 2.66667}]}


@pytest.mark.limits(saved_risk_entries=2, saved_risk_tables=1)
@pytest.mark.parametrize(
    ("variables", "field", "message"),
    [
        ({"by": "DEVICE"}, "by", "use a window"),
        ({"by": "ATTRIBUTE"}, "attribute", "needs `attribute`"),
        ({"by": "ATTRIBUTE", "attribute": "none"}, "attribute", "may identify someone"),
        ({"name": "my shops"}, "name", "letters, digits and underscores"),
        ({"where": {"merchant": ["Good"]}}, "target", "there is no risk"),
        ({}, "where", "limited to 2 values"),
        ({"by": "TYPE"}, None, "at most 1 risk tables"),
    ],
)
async def test_a_table_that_can_not_be_saved_says_why(save, ask, variables, field, message):
    await save(name="first", by="TYPE")
    (error,) = (await save(**variables))["errors"]
    assert (error["field"], message in error["message"]) == (field, True), error
    assert await ask("{ savedRiskTables { name } }") == {"savedRiskTables": [{"name": "first"}]}


async def test_the_anonymous_role_can_not_probe_a_table(save, respond):
    await save()
    for document in (COUNT, BACKTEST):
        response = await respond(document, {"condition": "risk.shops > 2"}, role=Role.ANONYMOUS)
        assert response["errors"][0]["extensions"]["code"] == "FORBIDDEN"


async def test_a_rules_file_gives_its_tests_their_risks_and_needs_the_table_to_apply(save, runtime):
    text = """
        rules:
          r: {condition: risk.shops > 2, action: BLOCK, mode: LIVE}
        tests:
          t:
            transactions:
              - {amount: 1, expect: ALLOW}
              - {amount: 1, risk: {shops: 2.5}, expect: BLOCK}"""
    assert list(RulesFile(text, runtime.settings).failures()) == []
    with pytest.raises(FileFaults) as raised:
        await RulesFile(text, runtime.settings).plan(runtime.db, None)
    assert "unknown risk table" in str(raised.value.faults)
    await save()
    assert len(await RulesFile(text, runtime.settings).apply(runtime.db, None, "tester")) == 1
