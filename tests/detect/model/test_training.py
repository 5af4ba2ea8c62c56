import random
import re
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import msgspec
import polars as pl
import pytest

from swipewatch.detect.model import offline
from swipewatch.detect.model.features import FEATURES, say, with_extras
from swipewatch.detect.model.training import train
from swipewatch.domain.models import Recipe
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import ALWAYS, Span
from tests.databases import run_sql
from tests.processes import eventually

RECIPE = Recipe("tester")
LABEL = """mutation ($ids: [ID!]!, $label: Label, $at: DateTime) {
    labelTransactions(ids: $ids, label: $label, knownAt: $at) { errors { message } } }"""
RULE = """mutation { saveRule(name: "model", condition: "score > 50", action: REVIEW, mode: LIVE) {
    errors { message } } }"""
RECORD = """mutation ($all: [TransactionInput!]!) { recordTransactions(transactions: $all) {
    transactionId decision { outcome score model { id } reasons { text weight } } } }"""
REPORT = """{ activeModel { end report { heldOutFrom transactionCount fraudCount rocAuc cardPrecision(k: 1)
    curve { recall } importance { share }
    all: at(threshold: 0) { falsePositives amounts { fraudCaught } } } } }"""
BACKTEST = """query ($from: DateTime) {
    backtest(condition: "score > 50", where: {from: $from}) { hits(first: 500) { id riskScore } } }"""


async def scores(db, span=ALWAYS, model=None):
    scorer = await offline.scorer(db, model)
    return {id: score async for frame in offline.scores(db, scorer, span) for id, score in frame.iter_rows()}


async def test_planted_fraud_is_learned_and_reported_on_later_days(runtime, history, load, ask):
    rows = history(0, 40)
    await load(rows)
    await train(runtime.db, RECIPE)
    model = (await ask(REPORT))["activeModel"]
    report = model["report"]
    start, end = map(datetime.fromisoformat, (report["heldOutFrom"], model["end"]))
    held_out = [t for t in rows if start <= t.occurred_at < end]
    frauds = [t for t in held_out if t.label == "FRAUD"]
    assert start > rows[len(rows) // 2].occurred_at
    assert (report["transactionCount"], report["fraudCount"]) == (len(held_out), len(frauds))
    assert report["all"]["falsePositives"] == len(held_out) - len(frauds)
    assert sum(float(each["fraudCaught"]) for each in report["all"]["amounts"]) == pytest.approx(
        sum(float(t.amount) for t in frauds)
    )
    assert report["rocAuc"] > 0.9
    assert report["cardPrecision"] > 0.3
    assert all(a["recall"] >= b["recall"] for a, b in pairwise(report["curve"]))
    assert sum(each["share"] for each in report["importance"]) == pytest.approx(1)


async def test_shuffled_labels_do_no_better_than_chance_and_are_not_activated(runtime, history, load, ask):
    await load(history(0, 120), shuffled=True)
    model = await train(runtime.db, RECIPE)
    assert model.report.roc_auc == pytest.approx(0.5, abs=0.07)
    data = await ask("mutation { activateModel(id: 1) { errors { message } } }")
    assert "no better than chance" in data["activateModel"]["errors"][0]["message"]
    assert await ask("{ activeModel { id } }") == {"activeModel": None}


async def test_a_label_changes_no_feature_before_it_is_known(runtime, history, load, ask):
    rows = history(0, 40)
    await load(rows)

    async def features():
        frames = offline.feature_frames(runtime.db, FEATURES, ALWAYS)
        return {row["id"]: row async for frame in frames for row in frame.drop("label").to_dicts()}

    before, moment = await features(), rows[-300].occurred_at
    recent = rows[-1500:]
    # Good transactions become fraud, and fraud is cleared, whether or not it had been reported by then.
    for label, ids in (
        ("FRAUD", [t.id for t in recent[::3] if t.label is None]),
        ("LEGITIMATE", [t.id for t in recent if t.label == "FRAUD"]),
    ):
        await ask(LABEL, {"ids": ids, "label": label, "at": moment + timedelta(milliseconds=1)})
    after = await features()
    changed = [t.occurred_at for t in rows if before[t.id] != after[t.id]]
    assert min(changed) > moment


async def test_a_label_that_is_not_yet_known_is_not_learned(runtime, history, load, ask):
    rows = history(0, 40)
    await load(rows)
    await train(runtime.db, RECIPE)
    ids = [t.id for t in rows[::5] if t.label is None]
    await ask(LABEL, {"ids": ids, "label": "FRAUD", "at": datetime.now(UTC) + timedelta(days=1)})
    await train(runtime.db, RECIPE)
    assert await scores(runtime.db, model=1) == await scores(runtime.db, model=2)


async def test_live_scores_equal_offline_scores_and_a_backtest(runtime, history, load, ask):
    await load(history(0, 65))
    await train(runtime.db, RECIPE)
    await ask(RULE)
    live, rows = {}, history(65, 75)
    for start in range(0, len(rows), 97):
        batch = rows[start : start + 97]
        sent = [{k: v for k, v in t.items() if not k.startswith("label")} for t in msgspec.to_builtins(batch)]
        for receipt in (await ask(RECORD, {"all": sent}))["recordTransactions"]:
            live[receipt["transactionId"]] = receipt["decision"]
        frauds = [t.id for t in batch if t.label == "FRAUD"]
        await ask(LABEL, {"ids": frauds, "label": "FRAUD", "at": batch[-1].occurred_at + timedelta(hours=5)})

    span = Span(rows[0].occurred_at)
    assert {id: decision["score"] for id, decision in live.items()} == await scores(runtime.db, span)
    flagged = {id: decision for id, decision in live.items() if decision["outcome"] == "REVIEW"}
    hits = (await ask(BACKTEST, {"from": span.start}))["backtest"]["hits"]
    assert len(hits) > 10
    assert {hit["id"]: hit["riskScore"] for hit in hits} == {id: d["score"] for id, d in flagged.items()}
    for decision in flagged.values():
        assert decision["model"] == {"id": "1"}
        assert 1 <= len(decision["reasons"]) <= 3
        assert all(re.search(r"\d", reason["text"]) for reason in decision["reasons"])


async def test_activations_are_undone_in_turn_with_no_restart(runtime, history, load, ask):
    await load(history(0, 30))
    await train(runtime.db, RECIPE)
    await train(runtime.db, Recipe("tester", activate=False))
    steps = [
        ("activateModel(id: 2)", "2"),
        ("activateModel(id: 2)", "2"),
        ("deactivateModel", None),
        ("rollBackModel", "2"),
        ("rollBackModel", "1"),
        ("rollBackModel", None),
    ]
    for number, (step, expected) in enumerate(steps):
        (payload,) = (await ask(f"mutation {{ {step} {{ model {{ id }} errors {{ code }} }} }}")).values()
        assert payload == {"model": expected and {"id": expected}, "errors": []}
        sent = {"id": f"n{number}", "occurredAt": "2025-02-01T00:00:00Z", "amount": "5"}
        (receipt,) = (await ask(RECORD, {"all": [sent]}))["recordTransactions"]
        assert (receipt["decision"]["score"] is None) == (expected is None)
    for step in ("rollBackModel", "activateModel(id: 3)", 'activateModel(id: "x")'):
        (payload,) = (await ask(f"mutation {{ {step} {{ errors {{ code }} }} }}")).values()
        assert payload["errors"] == [{"code": "NOT_FOUND"}]


async def test_training_takes_the_history_that_retention_has_left(settings, runtime, history, load):
    rows = history(0, 40)
    await load(rows)
    run_sql(settings, "DELETE FROM transactions WHERE occurred_at < '2025-01-06Z'")
    run_sql(settings, "UPDATE store SET kept_from = '2025-01-06Z'")
    model = await train(runtime.db, Recipe("tester", datetime(2025, 1, 10, tzinfo=UTC)))
    assert model.active
    assert model.transaction_count == sum(model.start <= t.occurred_at < model.end for t in rows)


@pytest.mark.parametrize("days", [0, 2])
async def test_too_few_labels_get_a_clear_message(runtime, history, load, days):
    await load(history(0, days))
    with pytest.raises(Refusal, match=r"too few labels: \d+ transactions .* needs 20 to learn from"):
        await train(runtime.db, RECIPE)


async def test_a_start_in_the_days_that_are_left_out_is_named_as_the_cause(runtime):
    with pytest.raises(Refusal, match="the last 7 days are left out, since"):
        await train(runtime.db, Recipe("tester", datetime.now(UTC) - timedelta(days=3)))


async def test_an_amount_is_judged_within_its_currency(runtime, history, load):
    rows, dice = history(0, 25), random.Random(1)
    for sent in rows:
        sent.card = sent.account = None
        sent.currency, rate = dice.choice([("USD", 1), ("SEK", 10), ("JPY", 100)])
        sent.label = "FRAUD" if dice.random() < 0.05 else None
        sent.amount, sent.labelled_at = rate * (100 if sent.label else 10), None
    await load(rows)
    assert (await train(runtime.db, RECIPE)).report.average_precision > 0.95


async def test_attributes_are_read_only_when_named(runtime, history, load):
    rows = history(0, 30)
    for sent in rows:
        sent.attributes = {"tip": "yes" if sent.label == "FRAUD" else "no"}
    await load(rows)
    plain = await train(runtime.db, RECIPE)
    named = await train(runtime.db, Recipe("tester", extra_features=("attributes.tip == 'yes'",)))
    assert not any("attributes" in feature.expression for feature in plain.features)
    assert max(named.importance, key=lambda each: each.share).feature.name == "attributes.tip == 'yes'"
    with pytest.raises(Refusal, match=r"attributes\.tip is a number in no transaction"):
        await train(runtime.db, Recipe("tester", extra_features=("attributes.tip",)))


@pytest.mark.parametrize(
    "feature",
    [
        "risk_score / 2",
        "risk.shops",
        "label == 'FRAUD'",
        "account == 'a'",
        "amount + 4111111111111111",
        "merchant",
        "(",
    ],
)
def test_a_feature_that_would_leak_or_can_not_be_read_is_refused(feature):
    with pytest.raises(Refusal, match="a feature can't be used") as refusal:
        with_extras([feature])
    assert "4111111111111111" not in str(refusal.value)


def test_reasons_are_in_plain_words():
    features = {feature.name: feature for feature in FEATURES}
    assert say(features["amount_to_usual"], 6.234) == "amount is 6.2 times this card's usual"
    assert say(features["card_pause"], 185) == "this card was last used 3 minutes earlier"
    assert say(features["amount"], 1234.5) == "amount is 1,234.50"


async def test_the_server_trains_in_the_background(history, load, serve):
    await load(history(0, 30))
    server = serve()
    start = "mutation ($to: DateTime) { trainModel(to: $to) { training { id } errors { code } } }"

    def finished():
        (latest,) = server.ask("{ trainings(first: 1) { state progress message model { active } } }")[
            "trainings"
        ]
        return latest["state"] in ("DONE", "FAILED") and latest

    server.ask(start, {"to": "2025-01-02T00:00:00Z"})
    assert server.ask(start)["trainModel"] == {"training": None, "errors": [{"code": "BUSY"}]}
    assert eventually(finished)["message"].startswith("too few labels")
    server.ask(start)
    assert eventually(finished) == {
        "state": "DONE",
        "progress": 1,
        "message": "model 1 is active",
        "model": {"active": True},
    }


async def test_the_commands_train_score_and_export(history, load, cli, tmp_path):
    rows = history(0, 30)
    await load(rows)
    assert "model 1 is active" in cli("train", "--from", "2025-01-01", "--to", "2025-01-29T00:00:00Z").stdout
    last_day = [t for t in rows if t.occurred_at.day == 30]
    assert "no model has this id" in cli("score", "--model", "9" * 20).stderr
    scored = pl.read_csv(cli("score", "--from", "2025-01-30").stdout.encode())
    assert scored.columns == ["id", "score"]
    assert scored["id"].to_list() == [t.id for t in last_day]

    cli("export", "features", tmp_path / "features.parquet", "--from", "2025-01-30")
    exported = pl.read_parquet(tmp_path / "features.parquet")
    assert exported["id", "occurredAt", "label", "amount"].rows() == [
        (t.id, t.occurred_at, t.label, float(t.amount)) for t in last_day
    ]
    assert exported["card_count_1h"].to_list() == [
        sum(
            u.card == t.card and timedelta() <= t.occurred_at - u.occurred_at < timedelta(hours=1)
            for u in rows
        )
        for t in last_day
    ]


async def test_a_backtest_of_the_score_gives_what_the_models_report_does(
    runtime, history, load, ask, respond
):
    document = """{ backtest(condition: "score > 30") {
        transactionCount skippedCount recall precision caveats { code } } }"""
    await load(rows := history(0, 40))
    assert "no model is active" in (await respond(document))["errors"][0]["message"]
    await train(runtime.db, Recipe("tester", end=rows[-1].occurred_at + timedelta(seconds=1)))
    report = (
        await ask("{ activeModel { report { transactionCount at(threshold: 30) { recall precision } } } }")
    )["activeModel"]["report"]
    assert (await ask(document))["backtest"] == {
        "transactionCount": report["transactionCount"],
        "skippedCount": len(rows) - report["transactionCount"],
        **report["at"],
        "caveats": [{"code": "TRAINING_DAYS"}],
    }
