"""What a model learns from texts, devices and addresses, and what it leaves out."""

import random

import msgspec
import pytest

from swipewatch.detect.model import offline
from swipewatch.detect.model.features import _check, keys_of
from swipewatch.detect.model.training import train
from swipewatch.domain.conditions import Field
from swipewatch.domain.models import Recipe
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import Span

RECIPE = Recipe("tester")
RECORD = """mutation ($all: [TransactionInput!]!) {
    recordTransactions(transactions: $all) { transactionId decision { score } } }"""


def relabelled(rows, is_fraud):
    for t in rows:
        t.label, t.labelled_at = ("FRAUD", t.occurred_at) if is_fraud(t) else (None, None)
    return rows


def most_telling(model):
    return max(model.importance, key=lambda each: each.share).feature


async def test_a_text_is_learned_through_the_risks_that_a_risk_table_gives(runtime, history, load, ask):
    rows, dice = history(0, 32), random.Random(1)
    for t in rows:
        t.country = dice.choices(["US", "FR", "AQ", None], [80, 10, 5, 5])[0]
    relabelled(rows, lambda t: dice.random() < {"AQ": 0.8, None: 0.3}.get(t.country, 0.003))
    await load(rows[:-150])
    model = await train(runtime.db, RECIPE)

    document = """query ($where: TransactionFilter) {
        riskTable(by: COUNTRY, where: $where) { entries { key smoothedRisk } }
        activeModel { report { importance { feature { expression risks { key risk } } } } } }"""
    data = await ask(document, {"where": {"from": model.start, "to": model.end}})
    expected = [
        {"key": each["key"], "risk": pytest.approx(each["smoothedRisk"], 1e-5)}
        for each in data["riskTable"]["entries"]
    ]
    assert data["activeModel"]["report"]["importance"][0]["feature"] == {
        "expression": "country",
        "risks": expected,
    }

    receipts = (await ask(RECORD, {"all": msgspec.to_builtins(rows[-150:])}))["recordTransactions"]
    frames = offline.scores(runtime.db, await offline.scorer(runtime.db, None), Span(rows[-150].occurred_at))
    scores = {id: score async for frame in frames for id, score in frame.iter_rows()}
    assert {each["transactionId"]: each["decision"]["score"] for each in receipts} == scores


async def test_a_text_whose_values_are_nearly_all_different_does_not_give_its_label_away(
    runtime, history, load
):
    rows = history(0, 40)
    for place, t in enumerate(rows):
        t.type = f"type {place // 2}"
    await load(rows)
    model = await train(runtime.db, RECIPE)
    assert sum(each.share for each in model.importance if each.feature.name == "type_risk") < 0.01


@pytest.mark.limits(people_per_shared_value=10)
async def test_a_model_keeps_no_value_that_is_one_persons(runtime, history, load):
    rows, dice = history(0, 30), random.Random(1)
    thief = rows[0].account
    for t in rows:
        via = "zebulon@example.com" if t.account == thief else dice.choices(["shop", "phone"], [9, 1])[0]
        t.attributes = {"via": via, "owner": t.account}
        t.device, t.email = ("zebulon's phone", via) if t.account == thief else (None, None)
    await load(relabelled(rows, lambda t: t.attributes["via"] != "shop"))

    model = await train(runtime.db, Recipe("tester", extra_texts=("attributes.via",)))
    assert [entry.key for entry in most_telling(model).risks] == ["phone", "shop"]
    assert "zebulon" not in str(await runtime.db.fetch("SELECT models::text FROM models"))
    for text, reason in ("attributes.owner", "may identify someone"), ("device", "can't identify a person"):
        with pytest.raises(Refusal, match=reason):
            await train(runtime.db, Recipe("tester", extra_texts=(text,)))


@pytest.mark.parametrize("trace", ["device", "ip"])
async def test_a_device_or_an_address_that_many_cards_share_is_learned(runtime, history, load, trace):
    rows, dice = history(0, 30), random.Random(1)
    cards = sorted({t.card for t in rows})
    for t in rows:
        is_stolen = dice.random() < 0.05
        setattr(
            t, trace, f"10.0.{is_stolen:d}.{t.occurred_at.day // 5 if is_stolen else cards.index(t.card)}"
        )
    await load(relabelled(rows, lambda t: getattr(t, trace).startswith("10.0.1.")))
    model = await train(runtime.db, RECIPE)
    assert Field(trace) in keys_of(most_telling(model))
    assert model.report.average_precision > 0.85


async def test_a_model_reads_no_history_that_it_can_do_without(runtime, history, load):
    dice = random.Random(1)
    await load(relabelled(history(0, 40), lambda t: float(t.amount) > 90 and dice.random() < 0.97))
    model = await train(runtime.db, RECIPE)
    assert most_telling(model).name == "amount"
    assert not any(map(keys_of, model.features))


@pytest.mark.parametrize(
    "expression",
    [
        'attributes.email == "ann"',
        'attributes.buyer.deviceId in ["d1", "d2"]',
        "attributes.customer_id == 1042",
        'startswith(account.phone, "555")',
        'attributes.contact == "ann@home.example"',
        'count(by=card, over="1h", where=attributes.origin == "10.1.2.3")',
    ],
)
def test_a_feature_may_not_name_a_person_through_an_attribute(expression):
    with pytest.raises(Refusal, match="it names one"):
        _check(expression)


def test_a_feature_may_test_an_attribute_without_naming_anyone():
    _check('attributes.channel == "web"')
    _check("attributes.email == account.email")
    _check('endswith(attributes.contact, "@home.example")')
    _check('distinct(attributes.email, by=card, over="1h") > 2')
