from datetime import timedelta
from decimal import Decimal

import msgspec
import pytest

from swipewatch.db.reports.scores import ScorePair
from swipewatch.detect.model import offline
from swipewatch.detect.model.comparison import Winner, compare
from swipewatch.detect.model.training import train
from swipewatch.domain.caller import Role
from swipewatch.domain.models import Recipe
from swipewatch.domain.time import Span
from tests.engines import both_engines
from tests.factories import adjust, adjustment

RULE = """mutation { saveRule(name: "model", condition: "score > 50", action: REVIEW, mode: LIVE) {
    errors { message } } }"""
RECORD = """mutation ($all: [TransactionInput!]!) { recordTransactions(transactions: $all) { transactionId
    decision { outcome score model { id } challengerScore challenger { id } reasons { text } } } }"""
COMPARE = """{ compareModels { transactionCount fraudCount winner gain { value low high }
    champion { ...Figures } challenger { ...Figures } } }
    fragment Figures on Contender {
        averagePrecision at(threshold: 30) { truePositives falsePositives billing { fraudCaught } } }"""
STATE = "{ activeModel { id } challengerModel { id } }"


@pytest.fixture
async def two_models(runtime, history, load):
    """Model 1 is active. Model 2 has learned from more days."""
    await load(rows := history(0, 40))
    await train(runtime.db, Recipe("tester", end=rows[0].occurred_at + timedelta(22)))
    await train(runtime.db, Recipe("tester", activate=False))


async def decide(ask, rows):
    receipts = (await ask(RECORD, {"all": msgspec.to_builtins(rows)}))["recordTransactions"]
    return {receipt["transactionId"]: receipt["decision"] for receipt in receipts}


async def test_a_challenger_scores_live_traffic_and_decides_nothing(two_models, runtime, history, ask):
    await ask(RULE)
    await ask("mutation { setChallenger(id: 2) { errors { code } } }")
    decisions = await decide(ask, rows := history(40, 46))
    for model, score, by in ((1, "score", "model"), (2, "challengerScore", "challenger")):
        frames = offline.scores(
            runtime.db, await offline.scorer(runtime.db, model), Span(rows[0].occurred_at)
        )
        expected = {id: score async for frame in frames for id, score in frame.iter_rows()}
        assert {id: decision[score] for id, decision in decisions.items()} == expected
        assert {decision[by]["id"] for decision in decisions.values()} == {str(model)}
    assert any((each["score"] > 50) != (each["challengerScore"] > 50) for each in decisions.values())
    assert all((each["outcome"] == "REVIEW") == (each["score"] > 50) for each in decisions.values())


async def test_no_model_is_both_active_and_the_challenger(two_models, ask):
    steps = [
        ("setChallenger(id: 1)", ["INVALID"], "1", None),
        ("setChallenger(id: 9)", ["NOT_FOUND"], "1", None),
        ("setChallenger(id: 2)", [], "1", "2"),
        ("activateModel(id: 2)", [], "2", None),
        ("setChallenger(id: 1)", [], "2", "1"),
        ("rollBackModel", [], "1", None),
        ("setChallenger(id: 2)", [], "1", "2"),
        ("deactivateModel", [], None, "2"),
        ("clearChallenger", [], None, None),
    ]
    for step, codes, *expected in steps:
        (payload,) = (await ask(f"mutation {{ {step} {{ errors {{ code }} }} }}")).values()
        assert [error["code"] for error in payload["errors"]] == codes, step
        assert [model and model["id"] for model in (await ask(STATE)).values()] == expected, step


async def test_a_score_keeps_its_model_and_reasons_until_its_owner_is_erased(two_models, history, ask):
    await ask(RULE)
    decisions = await decide(ask, rows := history(40, 46))
    flagged = max(rows, key=lambda t: decisions[t.id]["score"] * (t.status == "APPROVED"))
    await adjust(ask, adjustment(flagged.id, "INCREMENT", "900", occurredAt=flagged.occurred_at))
    await ask("mutation { activateModel(id: 2) { errors { code } } }")
    read = """query ($id: ID!) { transaction(id: $id) {
        decision { model { id } reasons { text } } adjustments { decision { model { id } reasons { text } } }
    } }"""

    stored = (await ask(read, {"id": flagged.id}))["transaction"]
    assert stored["decision"] == {"model": {"id": "1"}, "reasons": decisions[flagged.id]["reasons"]}
    assert stored["decision"]["reasons"]
    assert stored["adjustments"][0]["decision"]["reasons"]

    await ask("mutation ($id: ID!) { eraseAccount(id: $id) { errors { code } } }", {"id": flagged.account})
    erased = {"model": {"id": "1"}, "reasons": []}
    assert await ask(read, {"id": flagged.id}) == {
        "transaction": {"decision": erased, "adjustments": [{"decision": erased}]}
    }


@both_engines
async def test_the_two_are_compared_on_the_transactions_that_both_scored(engine, two_models, history, ask):
    assert await ask(COMPARE) == {"compareModels": None}
    await decide(ask, history(40, 41))
    await ask("mutation { setChallenger(id: 2) { errors { code } } }")
    nothing = (await ask(COMPARE))["compareModels"]
    assert (nothing["transactionCount"], nothing["champion"]["at"], nothing["winner"]) == (0, None, None)

    decisions = await decide(ask, rows := history(41, 60))
    compared = (await ask(COMPARE, role=Role.ANONYMOUS))["compareModels"]
    frauds = [t for t in rows if t.label == "FRAUD"]
    assert (compared["transactionCount"], compared["fraudCount"]) == (len(rows), len(frauds))
    for side, score in (("champion", "score"), ("challenger", "challengerScore")):
        ranked = sorted(rows, key=lambda t: -decisions[t.id][score])
        places = [place for place, t in enumerate(ranked, 1) if t.label == "FRAUD"]
        precision = sum(caught / place for caught, place in enumerate(places, 1)) / len(frauds)
        assert compared[side]["averagePrecision"] == pytest.approx(precision, abs=0.01)
        flagged = [t for t in rows if decisions[t.id][score] >= 30]
        caught = [t.billing_amount or 0 if t.currency else t.amount for t in flagged if t.label == "FRAUD"]
        at = compared[side]["at"]
        assert (at["truePositives"], at["falsePositives"]) == (len(caught), len(flagged) - len(caught))
        assert float(at["billing"]["fraudCaught"]) == pytest.approx(sum(map(float, caught)))
    assert compared["gain"]["low"] < compared["gain"]["value"] < compared["gain"]["high"]


@pytest.mark.parametrize(
    ("victims", "frauds_each", "winner"), [(30, 1, Winner.CHALLENGER), (1, 30, None), (0, 0, None)]
)
def test_one_attack_is_not_enough_to_name_a_winner(victims, frauds_each, winner):
    """Both catch the fraud on twenty cards. Only the challenger catches that on the others."""
    pairs = [ScorePair(1, 1, False, "USD", 0, 10_000, Decimal(1), Decimal(1))]
    pairs += [ScorePair(90, 90, True, "USD", 1 + card, 1, Decimal(1), Decimal(1)) for card in range(20)]
    pairs += [
        ScorePair(1, 90, True, "USD", 21 + card, frauds_each, Decimal(1), Decimal(1))
        for card in range(victims)
    ]
    assert compare(None, None, pairs).winner is winner


async def test_a_backtest_can_score_with_any_model(two_models, history, ask, respond):
    await ask("mutation { setChallenger(id: 2) { errors { code } } }")
    decisions = await decide(ask, rows := history(40, 46))
    document = """query ($model: ID, $from: DateTime, $condition: String! = "score > 20") {
        backtest(condition: $condition, model: $model, where: {from: $from}) { hits(first: 500) { id } } }"""
    for model, score in ((None, "score"), (2, "challengerScore")):
        hits = (await ask(document, {"model": model, "from": rows[0].occurred_at}))["backtest"]["hits"]
        assert {hit["id"] for hit in hits} == {id for id, each in decisions.items() if each[score] > 20}
    for variables, message in (
        ({"model": 9}, "no model has"),
        ({"model": 2, "condition": "amount > 1"}, "doesn't read"),
    ):
        assert message in (await respond(document, variables))["errors"][0]["message"]
