"""Rules, filters and lists see a masked value as it is shown, less its fingerprint."""

import pytest

from tests.detect.rule_calls import decide, save_rule

VISA, MASKED_ALIKE = "4012888888881881", "4012880000051881"
FIELDS = {
    "notes": f"paid with {VISA} thanks",
    "tags": [f"PAY {VISA}"],
    "account": VISA,
    "attributes": {"a": f"PAY {VISA}", "all": [f"PAY {VISA}"], "imei": "490154203237518"},
}
CONDITIONS = {
    'endswith(notes, "thanks")': True,
    'endswith(attributes.a, "1881")': True,
    '"~" in notes': False,
    "len(notes) == 33 and len(attributes.a) == 20": True,
    f'attributes.a == "PAY {VISA}"': True,
    f'attributes.a == "PAY {MASKED_ALIKE}"': False,
    'attributes.a == "PAY 401288******1881"': True,
    'attributes.a != "PAY 401288******1881"': False,
    'attributes.a != "PAY 401288******1882"': True,
    'attributes.a == "401288******1881"': False,
    'attributes.a in ["other", "pay 401288******1881"]': True,
    '"PAY 401288******1881" in tags and "PAY 401288******1881" in attributes.all': True,
    'attributes.imei == "490154*****7518" and startswith(attributes.imei, "490154*****7")': True,
    'account == "401288******1881"': False,
    "attributes.a in lists.shown and tags in lists.shown": True,
    "attributes.a in lists.alike or notes in lists.shown": False,
    "amount not in [4012, 8888, 8888, 1881]": True,
}
SAVE_LIST = "mutation ($n: String!, $i: [String!]!) { saveList(name: $n, items: $i) { errors { message } } }"


async def test_a_rule_a_filter_and_a_backtest_agree_on_masked_text(ask):
    for name, item in (("shown", "PAY 401288******1881"), ("alike", f"PAY {MASKED_ALIKE}")):
        assert (await ask(SAVE_LIST, {"n": name, "i": [item]}))["saveList"]["errors"] == []
    for place, condition in enumerate(CONDITIONS):
        assert (await save_rule(ask, str(place), condition))["errors"] == []
    hits = {hit["rule"]["name"] for hit in (await decide(ask, **FIELDS))["hits"]}
    counts = """query ($c: String!) {
        backtest(condition: $c) { hitCount } activity(where: {condition: $c}) { metrics { count } } }"""
    for place, (condition, holds) in enumerate(CONDITIONS.items()):
        found = await ask(counts, {"c": condition})
        answers = str(place) in hits, found["backtest"]["hitCount"], found["activity"]["metrics"]["count"]
        assert answers == (holds,) * 3, condition


async def test_a_search_finds_no_word_in_a_fingerprint(ask):
    await decide(ask, id="t", location=f"ATM {VISA}")
    letters = (await ask('{ transaction(id: "t") { location } }'))["transaction"]["location"].split("~")[1]
    found = await ask(
        "query ($t: String) { activity(where: {text: $t}) { metrics { count } } }", {"t": letters}
    )
    assert found["activity"]["metrics"]["count"] == 0


@pytest.mark.parametrize("masked", ["Visa ****9999", "999999......9999", "999999######9999 12/27"])
async def test_a_masked_number_that_no_card_has_is_refused(ask, masked):
    async def errors():
        rule = await save_rule(ask, "r", f'card == "{masked}"')
        return rule["errors"] + (await ask(SAVE_LIST, {"n": "l", "i": [masked]}))["saveList"]["errors"]

    assert ["never match" in error["message"] for error in await errors()] == [True, True]
    await decide(ask, card=masked)
    assert await errors() == []
