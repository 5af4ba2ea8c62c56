"""A condition means the same in a live decision, in a backtest and in a filter."""

from random import Random

from tests.detect.rule_calls import save_rule
from tests.engines import both_engines
from tests.factories import sent

CARD, ACCOUNT = "4111111111111111", "1234567890123456789"
ROWS = {
    "bare": {"amount": "0.3"},
    "shop": {
        "amount": "-200",
        "merchant": "Ünï Straße ΟΔΟΣ",
        "card": CARD,
        "account": ACCOUNT,
        "riskScore": 80.1,
        "tags": ["Suspicious", "b"],
        "notes": "100% Refund_now",
        "status": "DECLINED",
        "attributes": {"n": "1200", "ok": True, "flags": ["a", "b"], "deep": {"a b": 1.5}}
        | {"device": {"os": "ios"}, "payee": "\ufeffCafe\u0301\u00a0 Uno", "pan": int(CARD)},
        "location": f"ATM {CARD}",
        "category": "7011",
    },
    "huge": {
        "amount": "99999999999999.9999",
        "merchant": "İ-store",
        "account": "İ-store",
        "currency": "eur",
        "occurredAt": "2024-03-10T23:30:00-02:00",
        "items": [{"name": "Gift Card", "amount": "5"}],
        "attributes": {"n": 7, "serial": 123456789012347, "ok": False, "nothing": None, "deep": [1, "VIP"]}
        | {"long": 1234567890123456789, "device.os": "ios", "pan": "4111110000091111"},
        "category": "7032",
        "latitude": 10.5,
        "longitude": 0,
    },
}
CASES = {
    "True": "bare shop huge",
    'mcc in ["7000-7019", "0742"] and mcc in [7000-7011] and mcc == "7011"': "shop",
    "mcc not in [7011]": "huge",
    "7012 <= mcc < 8000 or mcc is None": "bare huge",
    # "huge" is at 01:30 UTC on a Monday, on the night after New York's clocks went forward.
    'hour("America/New_York") == 21 and weekday("America/New_York") == 7': "huge",
    'hour("America/New_York") == 7 and hour("Asia/Kathmandu") + 0.5 == 17.5': "bare shop",
    'weekday("Pacific/Auckland") == 7 and hour("CET") == 13': "bare shop",
    "abs(amount) > 100": "shop huge",
    "amount == 99999999999999.9999": "huge",
    "amount == 99999999999999.9998": "",
    "-300 < amount <= 0.3": "bare shop",
    "amount == 0.1 * 3 and amount / 3 * 3 >= 0.3 and amount - 0.1 - 0.2 == 0": "bare",
    "amount % 100 == 0": "shop",
    "amount % 0.1 == 0 and amount > 0 and amount < 1": "bare",
    "amount / 0 > 1 or amount / 0 <= 1 or amount % 0 != 1": "",
    "attributes.serial % 10 == 7": "huge",
    "amount in [0.3, 5]": "bare",
    "risk_score == 80.1": "shop",
    "risk_score != 5": "shop",
    "risk_score not in [5]": "shop",
    "not risk_score == 5": "bare shop huge",
    "risk_score is None": "bare huge",
    "latitude * 2 == 21": "huge",
    'merchant != "x"': "shop huge",
    'merchant not in ["x"]': "shop huge",
    "merchant not in []": "shop huge",
    'merchant == "ünï straße οδος"': "",
    'merchant in [" ünï straße οδος ", "i-STORE"]': "shop huge",
    "merchant == account": "huge",
    "merchant != account": "shop",
    "merchant in lists.watch": "shop",
    "merchant not in lists.watch": "huge",
    "card in lists.watch and account in lists.watch and tags in lists.watch": "shop",
    f'card == "{CARD}" and account == "{ACCOUNT}"': "shop",
    'bin == "411111" and bin8 == "41111111" and last4 == "1111" and network == "visa"': "shop",
    'startswith(bin, "41") and merchant.endswith("οδος")': "shop",
    '"0% refund_" in notes': "shop",
    '"0_" in notes or "%now" in notes': "",
    '"x" not in notes': "shop",
    '"suspicious" in tags and len(tags) == 2': "shop",
    '"suspicious" not in tags and len(tags) == 0': "bare huge",
    '"gift card" in items and len(items) == 1 and len(merchant) == 7': "huge",
    'status == "declined"': "shop",
    'currency == "EUR"': "huge",
    'currency == "EUR " and merchant == " İ-store"': "huge",
    "hour == 1 and weekday == 1": "huge",
    "weekday == 6": "bare shop",
    'occurred_at > "2024-03-09T12:00:00Z"': "huge",
    "attributes.n > 5": "shop huge",
    'attributes.n == "7"': "huge",
    "attributes.ok": "shop",
    "attributes.ok == False": "huge",
    'attributes.deep["a b"] == 1.5': "shop",
    "attributes.deep is not None and attributes.ok is not None": "shop huge",
    "attributes.nothing is None and attributes.deep.x is None": "bare shop huge",
    '"vip" in attributes.deep or "20" in attributes.n': "shop huge",
    '"v" not in attributes.deep': "huge",
    'attributes.deep in ["vip"] and attributes.deep not in lists.watch': "huge",
    "attributes.flags in lists.watch": "shop",
    "len(attributes.deep) == 2 or len(attributes.n) == 4": "shop huge",
    "attributes.ok > 0": "",
    "5 < amount": "huge",
    "amount > 99999999999999.99985": "huge",
    "attributes.long == 1234567890123456789 and attributes.long % 10 == 9": "huge",
    "attributes.long == 1234567890123456788 or attributes.long + 1 <= attributes.long": "",
    "risk_score > 80.0999999999999999999 and risk_score < 80.1000000000000000001": "shop",
    'attributes.device.os == "ios"': "shop huge",
    'attributes.payee in lists.watch and "caf\u00e9" in attributes.payee': "shop",
    f'attributes.pan == "{CARD}" and attributes.pan in lists.watch': "shop",
    'attributes.pan == "4111110000091111"': "huge",
    f'location == "ATM {CARD}" and "{CARD}" in tags': "",
    f'location == "ATM  {CARD}" and location in lists.watch': "shop",
    'category == "Lodging" and category in ["hotels"] and "lodg" in category': "shop",
    'category != "Lodging" and category not in lists.watch': "huge",
    'category in lists.watch and category == "7011"': "shop",
    'currency == "978"': "huge",
}


@both_engines
async def test_each_condition_picks_the_same_transactions_everywhere(ask, record, engine):
    items = [
        "ÜNÏ STRAßE ΟΔΟΣ ",
        "4111-1111-1111-1111",
        ACCOUNT,
        "B",
        "caf\u00e9 uno",
        f"atm {CARD}",
        "Lodging",
    ]
    await ask("""mutation { saveCategories(categories: [
        {id: "hotels", name: "Lodging", codes: ["7000-7099"]}, {id: "camps", name: "Camps", codes: ["7032"]}
    ]) { changedCount } }""")
    await ask(
        'mutation ($all: [String!]!) { saveList(name: "watch", items: $all) { errors { code } } }',
        {"all": items},
    )
    for number, condition in enumerate(CASES):
        assert (await save_rule(ask, str(number), condition))["errors"] == []
    await record(*(sent(id=id, **fields) for id, fields in ROWS.items()))

    for number, (condition, expected) in enumerate(CASES.items()):
        found = await ask(
            """query ($n: String!, $c: String!) {
                live: activity(where: {rule: [$n]}) { ...ids }
                filter: activity(where: {condition: $c}) { ...ids }
                others: activity(where: {not: {condition: $c}}) { metrics { count } }
                backtest(condition: $c) { hits { id } }
            } fragment ids on Activity { transactions(direction: ASC) { nodes { id } } }""",
            {"n": str(number), "c": condition},
        )
        picked = {way: found[way]["transactions"]["nodes"] for way in ("live", "filter")}
        for way, rows in (picked | {"backtest": found["backtest"]["hits"]}).items():
            assert [row["id"] for row in rows] == expected.split(), (way, condition)
        assert found["others"]["metrics"]["count"] == len(ROWS) - len(expected.split())


async def test_a_window_keeps_the_small_digits_of_a_number(ask, record):
    windows = {
        "max(latitude": 48.856614,
        "min(latitude": 48.856612,
        "mean(latitude": 48.856613,
        "stddev(latitude": 0.000001,
        "sum(attributes.coins": 0.00003,
        "max(-attributes.coins": -0.00001,
        "min(attributes.serial": 2e20,
    }
    condition = " and ".join(f'{start}, by=card, over="1h") == {value}' for start, value in windows.items())
    await save_rule(ask, "fine", condition)
    await record(
        *(
            sent(id=id, card="c", latitude=north, longitude=0, attributes={"coins": coins, "serial": serial})
            for id, north, coins, serial in (("a", 48.856614, 0.00001, 3e20), ("b", 48.856612, 0.00002, 2e20))
        )
    )
    document = """query ($c: String!) {
        backtest(condition: $c) { hits { id } } alerts { nodes { transaction { id } } } }"""
    assert await ask(document, {"c": condition}) == {
        "backtest": {"hits": [{"id": "b"}]},
        "alerts": {"nodes": [{"transaction": {"id": "b"}}]},
    }


NUMBERS = [
    *("0", "1", "-7", "0.1", "0.3", "3", "1234567890123456789", "1234567890123456788", "9007199254740993"),
    *("99999999999999.9999", "0.000000000000000001", "33.333333333333336", "123456789012345.0001"),
]
NAMES = ["amount", "abs(amount)", "risk_score", "latitude", "hour", "attributes.a", "attributes.b", "len(id)"]


def random_number(random, depth):
    if not depth:
        return random.choice(NAMES) if random.random() < 0.7 else random.choice(NUMBERS)
    left, right = (random_number(random, random.randrange(depth)) for _ in range(2))
    return f"({left} {random.choice('+-*/%')} {right})"


def random_condition(random):
    left, right = random_number(random, random.randrange(4)), random_number(random, random.randrange(2))
    if random.random() < 0.1:
        return f"{left} is None"
    return f"{left} {random.choice(['<', '<=', '==', '!=', '>=', '>'])} {right}"


@both_engines
async def test_rules_filters_and_backtests_agree_on_generated_conditions(ask, record, engine):
    random = Random(1)
    conditions = [random_condition(random) for _ in range(150)]
    for number, condition in enumerate(conditions):
        assert (await save_rule(ask, str(number), condition, mode="SHADOW"))["errors"] == []
    await record(
        *(
            sent(
                amount=random.choice(["0", "0.3", "-7", "99999999999999.9999", "99999999999999.9998"]),
                riskScore=random.choice([None, 100 / 3, 0.1, 3, 5e-324]),
                latitude=random.choice([None, 0.1 + 0.2, -7]),
                attributes={
                    "a": random.choice([*NUMBERS, "x"]),
                    "b": random.choice([None, 0.1, 3, 2**53 + 1, 1e22]),
                },
            )
            for _ in range(60)
        )
    )
    sizes = set()
    for number, condition in enumerate(conditions):
        found = await ask(
            """query ($n: String!, $c: String!) {
                live: activity(where: {rule: [$n]}) { ...ids }
                filter: activity(where: {condition: $c}) { ...ids }
                backtest(condition: $c) { hits(first: 100) { id } }
            } fragment ids on Activity { transactions(direction: ASC, first: 100) { nodes { id } } }""",
            {"n": str(number), "c": condition},
        )
        assert found["live"] == found["filter"], condition
        assert found["backtest"]["hits"] == found["live"]["transactions"]["nodes"], condition
        sizes.add(len(found["backtest"]["hits"]))
    assert len(sizes) > 20
