from datetime import timedelta

import msgspec
import pytest

from swipewatch.detect.model import offline
from swipewatch.detect.model.training import train
from swipewatch.domain.models import Recipe
from swipewatch.domain.time import Span
from tests.factories import adjust, adjustment

RULE = """mutation { saveRule(name: "model", condition: "score > 50", action: REVIEW, mode: LIVE) {
    errors { message } } }"""
RECORD = """mutation ($all: [TransactionInput!]!) { recordTransactions(transactions: $all) { transactionId
    decision { outcome score model { id } challengerScore challenger { id } reasons { text } } } }"""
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
