from datetime import datetime, timedelta

import pytest

from swipewatch.detect.model.training import train
from swipewatch.domain.caller import Role
from swipewatch.domain.models import Recipe
from swipewatch.domain.time import Span
from tests.detect.conftest import SIMULATION, START
from tests.detect.rule_calls import save_rule
from tests.factories import sent

RECORD = "hitCount caughtCount fraudCount precision recall amounts { currency fraudCaught goodStopped }"
SUGGEST = f"""query ($where: TransactionFilter, $target: TransactionFilter, $case: ID, $first: Int! = 5,
    $features: [String!]) {{
    suggestRules(where: $where, target: $target, case: $case, first: $first, features: $features) {{
        condition testedFrom testedTo targetCount targetHitCount
        alone {{ {RECORD} }} added {{ {RECORD} }} together {{ {RECORD} }} }} }}"""
BACKTEST = f"""query ($condition: String!, $where: TransactionFilter) {{
    backtest(condition: $condition, where: $where) {{ {RECORD} }} }}"""
HITS = "query ($condition: String!) { backtest(condition: $condition) { hits(first: 1000) { id } } }"
LABEL = (
    "mutation ($ids: [ID!]!, $label: Label) { labelTransactions(ids: $ids, label: $label) { __typename } }"
)
SMALL_CHARGES = "0 < amount < 3"


@pytest.fixture
def suggest(ask):
    async def suggest(**variables):
        return (await ask(SUGGEST, variables, role=Role.VIEWER))["suggestRules"]

    return suggest


@pytest.fixture
def backtest(ask):
    async def backtest(condition, suggestion):
        later = {"from": suggestion["testedFrom"], "to": suggestion["testedTo"]}
        return (await ask(BACKTEST, {"condition": condition, "where": later}))["backtest"]

    return backtest


def conditions(suggestions):
    return [each["condition"] for each in suggestions]


def any_of(texts):
    return " or ".join(f"({text})" for text in texts) or "False"


@pytest.mark.limits(suggestion_negatives=2_000)
async def test_the_figures_are_those_of_backtests_on_later_days(history, load, ask, suggest, backtest):
    await load(rows := history(0, 60))
    await save_rule(ask, "small", SMALL_CHARGES)
    await save_rule(ask, "trusted", trusted := 'category == "travel"', "ALLOW")
    suggestions = await suggest()
    assert len(suggestions) > 1
    assert datetime.fromisoformat(suggestions[0]["testedFrom"]) > rows[len(rows) // 2].occurred_at
    for place, each in enumerate(suggestions):
        own, before = each["condition"], any_of([SMALL_CHARGES, *conditions(suggestions[:place])])
        assert each["alone"] == await backtest(own, each)
        assert each["added"] == await backtest(f"({own}) and not ({before}) and not {trusted}", each)
        assert each["together"] == await backtest(f"({own} or {before}) and not {trusted}", each)
    assert suggestions[-1]["together"]["precision"] > 0.6
    assert suggestions[-1]["together"]["recall"] > 0.6


async def test_the_later_days_have_no_say_in_what_is_suggested(history, load, ask, suggest):
    await load(rows := history(0, 40))
    before = await suggest()
    cut = datetime.fromisoformat(before[0]["testedFrom"])
    later = [t for t in rows if t.occurred_at >= cut]
    # Each later fraud's label goes to a good transaction of its day, so that the days are split as before.
    goods = [t for t in later if t.label is None]
    frauds = [t for t in later if t.label == "FRAUD"]
    swapped = []
    for fraud in frauds:
        swapped.append(next(t for t in goods if t.occurred_at.date() == fraud.occurred_at.date()))
        goods.remove(swapped[-1])
    await ask(LABEL, {"ids": [t.id for t in frauds], "label": "LEGITIMATE"})
    await ask(LABEL, {"ids": [t.id for t in swapped], "label": "FRAUD"})
    after = await suggest()
    assert conditions(after) == conditions(before)
    assert after[-1]["together"]["recall"] < 0.2 < before[-1]["together"]["recall"]


@pytest.fixture
async def two_kinds(history, load):
    """Fraud is whatever is a gift, or else has the attribute `odd`."""
    rows = history(0, 30)
    for place, t in enumerate(rows):
        t.attributes = {"odd": place % 60 == 0}
        t.category = "gifts" if place % 20 == 1 else "other"
        t.label, t.labelled_at = "FRAUD" if t.category == "gifts" or t.attributes["odd"] else None, None
    await load(rows)


async def test_a_suggestion_adds_to_the_live_rules_and_not_to_those_in_shadow(two_kinds, ask, suggest):
    gifts, odd = 'category == "gifts"', "attributes.odd == True"
    await save_rule(ask, "gifts", gifts, mode="SHADOW")
    assert conditions(await suggest(features=[odd])) == [gifts, odd]
    await save_rule(ask, "gifts", gifts)
    assert conditions(await suggest(features=[odd])) == [odd]
    await save_rule(ask, "odd", odd)
    assert await suggest(features=[odd]) == []


async def test_nothing_outside_where_is_learned_from(two_kinds, suggest):
    odd, end = "attributes.odd == True or amount > 1e9", START + timedelta(25)
    (only,) = await suggest(features=[odd], where={"not": {"category": ["gifts"]}, "to": end})
    assert only["condition"] == f"({odd})"
    assert datetime.fromisoformat(only["testedTo"]) == end


async def test_a_live_rule_that_reads_the_score_counts_with_or_without_a_model(
    runtime, history, load, ask, suggest
):
    await load(history(0, 40))
    await save_rule(ask, "model", "score > 50")
    (unscored, *_) = await suggest()
    assert unscored["added"] == unscored["alone"]
    await train(runtime.db, Recipe("tester"))
    assert all(each["targetCount"] < unscored["targetCount"] / 2 for each in await suggest())


async def test_a_search_can_be_the_target(history, load, suggest):
    await load(history(0, 30))
    (first,) = await suggest(target={"type": ["online"], "from": START + timedelta(24)})
    assert first["targetHitCount"] == first["targetCount"] > 0
    assert first["condition"] == 'type == "online"'


async def test_a_case_leads_to_the_other_attacks_like_it(history, load, ask, record, suggest):
    rows = history(0, 30)
    testing = {
        id for id, kind in SIMULATION.attacks(Span(START, START + timedelta(30))).items() if "test" in kind
    }
    for t in rows:
        t.label = t.labelled_at = None
    await load(rows)
    await save_rule(ask, "by hand", 'card == "stolen"')
    burst = [
        sent(
            card="stolen",
            amount=f"{0.7 + n / 4:.2f}",
            occurredAt=START + timedelta(30, 20 * n),
            merchant=shop,
        )
        for n, shop in enumerate(t.merchant for t in rows[-8:])
    ]
    await record(*burst)
    (case,) = (await ask("{ cases { nodes { id } } }"))["cases"]["nodes"]

    (first, *_) = await suggest(case=case["id"])
    assert first["targetCount"] == 8
    assert first["testedFrom"] == first["testedTo"]
    assert "stolen" not in first["condition"]
    found = {hit["id"] for hit in (await ask(HITS, {"condition": first["condition"]}))["backtest"]["hits"]}
    assert len(found & testing) > max(len(testing), len(found)) / 2


async def test_the_anonymous_role_gets_the_same_rules_but_can_name_no_feature(history, load, ask, respond):
    await load(history(0, 30))
    plain = "{ suggestRules { condition alone { precision } } }"
    assert await ask(plain, role=Role.ANONYMOUS) == await ask(plain)
    for argument in ('features: ["latitude"]', 'target: {condition: "latitude > 5"}'):
        response = await respond(f"{{ suggestRules({argument}) {{ condition }} }}", role=Role.ANONYMOUS)
        assert response["errors"][0]["extensions"]["code"] == "FORBIDDEN"


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"where": {"to": "2025-01-02T00:00:00Z"}}, "too few labels"),
        ({"where": {"from": "2030-01-02T00:00:00Z"}}, "too few labels: 0 "),
        ({"target": {"merchant": ["Nobody"]}}, "none of the target's transactions"),
        ({"case": "7"}, "no case has this id"),
        ({"case": "7", "target": {}}, "not both"),
        ({"first": 11}, "from 0 to 10"),
        ({"features": ["card == 'a'"]}, "names one card"),
    ],
)
async def test_a_question_that_has_no_answer_says_why(history, load, respond, variables, message):
    await load(history(0, 3))
    assert message in (await respond(SUGGEST, variables))["errors"][0]["message"]
