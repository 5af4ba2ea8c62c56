import tempfile
from datetime import UTC, datetime, timedelta

import pytest

from swipewatch.db.admin.retention import close_history, drop_closed_history
from swipewatch.detect import rulebook
from swipewatch.domain.caller import Caller, Role
from swipewatch.limits import Limits
from swipewatch.resolvers.context import Context
from swipewatch.schema.roots import schema
from swipewatch.server.execution import Executor, RequestError
from tests.detect.rule_calls import outcome, save_rule
from tests.factories import sent

RECORD = """hitCount caughtCount fraudCount precision recall
    amounts { currency fraudCaught fraudMissed goodStopped }"""
TRAFFIC = [
    {"id": "caught", "amount": "-150.25", "label": "FRAUD"},
    {"id": "missed", "amount": "20", "label": "FRAUD"},
    {"id": "stopped", "amount": "300", "occurredAt": "2024-03-11T00:00:00Z"},
    {
        "id": "euros",
        "amount": "101",
        "currency": "EUR",
        "label": "LEGITIMATE",
        "occurredAt": "2024-03-11T01:00:00Z",
    },
    {"id": "fine", "amount": "5"},
]
EXPECTED = {
    "hitCount": 3,
    "caughtCount": 1,
    "fraudCount": 2,
    "precision": 1 / 3,
    "recall": 0.5,
    "amounts": [
        {"currency": "EUR", "fraudCaught": "0.0000", "fraudMissed": "0.0000", "goodStopped": "101.0000"},
        {"currency": "USD", "fraudCaught": "150.2500", "fraudMissed": "20.0000", "goodStopped": "300.0000"},
    ],
}


async def test_a_new_rule_starts_in_shadow_and_an_edit_keeps_its_mode_and_priority(ask):
    first = await save_rule(ask, "r", "amount > 1", mode=None)
    await save_rule(ask, "r", "amount > 2", priority=7)
    third = await save_rule(ask, " r ", "amount > 3", mode=None)
    assert first["rule"] == {
        "version": 1,
        "condition": "amount > 1",
        "mode": "SHADOW",
        "priority": 0,
        "savedBy": "tester",
    }
    assert third["rule"] == {
        "version": 3,
        "condition": "amount > 3",
        "mode": "LIVE",
        "priority": 7,
        "savedBy": "tester",
    }


async def test_a_faulty_rule_is_not_saved(ask):
    for name, condition, field in (
        ("r", "ammount > 1", "condition"),
        ("", "True", "name"),
        ("4111111111111111", "True", "name"),
    ):
        saved = await save_rule(ask, name, condition)
        assert (saved["rule"], [error["field"] for error in saved["errors"]]) == (None, [field])
    assert await ask("{ rules { name } }") == {"rules": []}


@pytest.mark.limits(armed_rules=1)
async def test_only_so_many_rules_can_be_on(ask):
    saves = [("a", "LIVE"), ("a", "SHADOW"), ("b", "OFF"), ("b", "SHADOW")]
    errors = [(await save_rule(ask, name, "True", mode=mode))["errors"] for name, mode in saves]
    assert [[error["code"] for error in each] for each in errors] == [[], [], [], ["LIMIT"]]


async def test_the_rules_windows_together_must_fit_one_statement(ask):
    def reading(first):
        tests = " or ".join(f'attributes.a{n} == "x"' for n in range(first, first + 300))
        return f'count(by=card, over="1h", where={tests}) == 0'

    assert (await save_rule(ask, "a", reading(0)))["errors"] == []
    assert [error["code"] for error in (await save_rule(ask, "b", reading(300)))["errors"]] == ["LIMIT"]
    assert await outcome(ask, card="c") == "REVIEW"


async def test_a_filter_that_names_an_unknown_list_is_refused_with_no_row_to_test(respond):
    for document in (
        "{ activity(where: TYPO) { metrics { count } } }",
        "{ activity(where: TYPO) { series(every: DAY) { start } } }",
        "{ activity(where: TYPO) { groups(by: [MERCHANT]) { nodes { key } } } }",
        "{ activity(where: TYPO) { transactions { nodes { id } } } }",
        "{ alerts(where: TYPO) { nodes { id } } }",
        "{ riskTable(by: TYPE, target: TYPO) { __typename } }",
        '{ backtest(condition: "amount > 1", where: TYPO) { __typename } }',
        "mutation { dismissAlerts(where: TYPO) { __typename } }",
    ):
        response = await respond(document.replace("TYPO", '{condition: "merchant not in lists.typo"}'))
        assert response["errors"][0]["message"] == 'unknown list "typo"', document


async def test_a_subscription_that_names_an_unknown_list_is_refused_before_any_alert(runtime):
    document = 'subscription { alerts(where: {not: {condition: "merchant in lists.typo"}}) { id } }'
    with pytest.raises(RequestError, match='unknown list "typo"'):
        await (
            Executor(schema)
            .prepare(document, None, Caller("tester", Role.VIEWER))
            .source(Context(runtime, Caller("tester", Role.VIEWER)))
        )


async def test_no_backtest_or_record_is_made_from_the_part_that_retention_has_left(ask, respond, record, db):
    await save_rule(ask, "r", "amount > 1")
    await record(*(sent(card="c", occurredAt=f"2024-03-{day}T12:00:00Z") for day in ("09", "10", "13")))
    await close_history(db, datetime(2024, 3, 10, tzinfo=UTC))
    await drop_closed_history(db)
    first = """backtest(condition: "count(by=card, over='36h') == 1" """
    for fields, advice in {
        f"{first}) {{ hitCount }}": "`from` 2024-03-12",
        f'{first}, where: {{from: "2024-03-10T00:00:00Z"}}) {{ hitCount }}': "`from` 2024-03-12",
        'backtest(condition: "True", where: {cardHas: {label: [FRAUD]}}) { hitCount }': "`from` that day",
        'rule(name: "r") { record(where: {from: "2024-03-01T00:00:00Z"}) { hitCount } }': "`from` that day",
    }.items():
        assert advice in (await respond(f"{{ {fields} }}"))["errors"][0]["message"]
    assert await ask(f'{{ {first}, where: {{from: "2024-03-12T00:00:00Z"}}) {{ hitCount }} }}') == {
        "backtest": {"hitCount": 1}
    }


async def test_a_deleted_rule_stops_deciding_and_an_old_version_can_be_restored(ask):
    await save_rule(ask, "r", "amount > 1", "BLOCK")
    await save_rule(ask, "r", "amount > 2", "REVIEW")
    await ask('mutation { deleteRule(name: "r") { errors { code } } }')
    assert (await outcome(ask), await ask("{ rules { name } }")) == ("ALLOW", {"rules": []})

    await ask('mutation { restoreRule(name: "r", version: 1) { errors { code } } }')
    assert await outcome(ask) == "BLOCK"
    versions = (await ask('{ rule(name: "r") { versions { version condition deleted } } }'))["rule"][
        "versions"
    ]
    assert [tuple(version.values()) for version in versions] == [
        (4, "amount > 1", False), (3, "amount > 2", True), (2, "amount > 2", False), (1, "amount > 1", False),
    ]  # fmt: skip
    missing = await ask('mutation { restoreRule(name: "r", version: 9) { errors { code field } } }')
    assert missing["restoreRule"]["errors"] == [{"code": "NOT_FOUND", "field": "version"}]


async def test_the_editor_gets_problems_and_words_without_saving(ask):
    await ask('mutation { saveList(name: "watch", items: []) { errors { code } } }')
    data = await ask("""{
        bad: checkCondition(condition: "amount > 1 and card in lists.wath") { message start end line column }
        good: checkCondition(condition: "card in lists.watch") { message }
        ruleLanguage { name kind } }""")
    message = 'unknown list "wath": did you mean "watch"?'
    assert data["bad"] == [{"message": message, "start": 23, "end": 33, "line": 1, "column": 24}]
    assert data["good"] == []
    words = {term["name"]: term["kind"] for term in data["ruleLanguage"]}
    assert (
        words.items()
        >= {"amount": "FIELD", "count": "WINDOW", "abs": "FUNCTION", "lists.watch": "LIST"}.items()
    )


async def test_a_backtest_reports_counts_amounts_days_and_samples(ask, record):
    await record(*(sent(**fields) for fields in TRAFFIC))
    fields = f"""{RECORD} transactionCount days {{ start transactionCount hitCount caughtCount }}
        hits(first: 2) {{ id }} missed {{ id }}"""
    assert (await ask(f'{{ backtest(condition: "abs(amount) > 100") {{ {fields} }} }}'))[
        "backtest"
    ] == EXPECTED | {
        "transactionCount": 5,
        "days": [
            {"start": "2024-03-09T00:00:00Z", "transactionCount": 3, "hitCount": 1, "caughtCount": 1},
            {"start": "2024-03-11T00:00:00Z", "transactionCount": 2, "hitCount": 2, "caughtCount": 0},
        ],
        "hits": [{"id": "caught"}, {"id": "stopped"}],
        "missed": [{"id": "missed"}],
    }


async def test_a_backtest_of_nothing_has_no_rates(ask, record):
    document = """query ($where: TransactionFilter) {
        backtest(condition: "travel_kmh(by=card) > 1", where: $where) {
        transactionCount precision recall amounts { currency } days { start } hits { id } } }"""
    nothing = {
        "transactionCount": 0,
        "precision": None,
        "recall": None,
        "amounts": [],
        "days": [],
        "hits": [],
    }
    assert await ask(document) == {"backtest": nothing}
    await record(sent(card="c"))
    for where in ({"card": ["other"]}, {"from": "2024-03-10T00:00:00Z"}):
        assert await ask(document, {"where": where}) == {"backtest": nothing}


SPILLING = """{ backtest(condition: "sum(amount, by=card, over='1h') > 9.5e14") { hitCount } }"""


@pytest.mark.limits(history_memory_bytes=0, history_page_rows=1)
async def test_a_backtest_keeps_history_that_outgrows_memory_in_a_file(respond, record, monkeypatch):
    # Any nine of them fit a 64-bit sum, and ten don't.
    await record(*(sent(card="c", amount="99999999999999") for _ in range(12)))
    assert await respond(SPILLING) == {"data": {"backtest": {"hitCount": 3}}}

    monkeypatch.setattr(tempfile, "tempdir", "/no/such/folder")
    assert "set TMPDIR" in (await respond(SPILLING))["errors"][0]["message"]


@pytest.mark.limits(history_memory_bytes=0, history_file_bytes=1)
async def test_a_backtest_whose_history_outgrows_the_file_is_refused(respond, record):
    await record(sent(card="c"))
    assert "more than the limit" in (await respond(SPILLING))["errors"][0]["message"]


async def test_a_rules_record_starts_when_it_was_first_saved(ask, record):
    await record(sent(amount="999", label="FRAUD"))
    await save_rule(ask, "r", "abs(amount) > 100", mode="SHADOW")
    await record(*(sent(**fields) for fields in TRAFFIC))
    rule = (
        await ask(f'{{ rule(name: "r") {{ record {{ {RECORD} }} activity {{ metrics {{ count }} }} }} }}')
    )["rule"]
    assert rule == {"record": EXPECTED, "activity": {"metrics": {"count": 3}}}


async def test_retention_is_told_the_longest_window_in_use(ask, db):
    await save_rule(ask, "on", 'count(by=card, over="30d", offset="7d") > 1')
    await save_rule(ask, "off", 'count(by=card, over="90d") > 1', mode="OFF")
    assert await rulebook.longest_window(db) == timedelta(days=37)


async def test_an_edit_of_a_version_that_is_no_longer_the_latest_is_refused(ask):
    await save_rule(ask, "r", "amount > 1", mode="SHADOW")
    await save_rule(ask, "r", "amount > 2", mode=None, priority=3)
    found = await ask("""mutation {
        late: setRuleMode(name: "r", mode: LIVE, version: 1) { errors { code } }
        stale: saveRule(name: "r", condition: "True", action: BLOCK, version: 0) { errors { code } }
        unread: deleteRule(name: "r", version: 1) { errors { code } }
        missing: setRuleMode(name: "x", mode: LIVE) { errors { code } }
        setRuleMode(name: "r", mode: LIVE, version: 2) { rule { version condition mode priority } } }""")
    assert found.pop("setRuleMode")["rule"] == {
        "version": 3,
        "condition": "amount > 2",
        "mode": "LIVE",
        "priority": 3,
    }
    assert [each["errors"][0]["code"] for each in found.values()] == ["CONFLICT"] * 3 + ["NOT_FOUND"]


@pytest.mark.parametrize("limits", [Limits(), Limits(subprocess_rows=0)], ids=["ours", "its own"])
async def test_a_backtest_answers_and_refuses_alike_in_either_process(respond, record):
    await record(*(sent(card="a", amount=amount) for amount in (5, 6, 7)))
    document = """query ($condition: String!) { backtest(condition: $condition, where: {card: ["a"]}) {
        hitCount hits { amount } amounts { currency } } }"""
    conditions = "count(by=card, over='1h') > 1", "merchant in lists.missing"
    answered, refused = [await respond(document, {"condition": condition}) for condition in conditions]
    found = answered["data"]["backtest"]
    assert (found["hitCount"], [float(hit["amount"]) for hit in found["hits"]]) == (2, [6, 7])
    assert found["amounts"] == [{"currency": "USD"}]
    assert "missing" in refused["errors"][0]["message"]


async def test_restoring_is_refused_over_a_version_that_was_not_seen(ask):
    for condition in ("amount > 1", "amount > 2", "amount > 3"):
        await save_rule(ask, "r", condition)
    for latest, errors in ((2, [{"code": "CONFLICT"}]), (3, [])):
        restored = await ask(
            f'mutation {{ restoreRule(name: "r", version: 1, latest: {latest}) {{ errors {{ code }} }} }}'
        )
        assert restored["restoreRule"]["errors"] == errors
