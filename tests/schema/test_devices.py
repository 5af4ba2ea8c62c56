"""A transaction's device, IP address, email and country, wherever a field can be used."""

import pytest

from swipewatch.domain.caller import Role
from tests.detect.rule_calls import decide, outcome, save_rule
from tests.factories import sent

FOUND = (
    "query ($w: TransactionFilter) { activity(where: $w) { transactions(direction: ASC) { nodes { id } } } }"
)
SAVE_LIST = "mutation ($n: String!, $i: [String!]!) { saveList(name: $n, items: $i) { errors { code } } }"
ROWS = [
    sent(id="a", device="D-1", ip="203.0.113.7", email=" Ada@Example.com", country="fra", account="ada"),
    sent(id="b", device="D-1", ip="2001:DB8:0::1", email="bo@example.com", country="840", account="bo"),
    sent(id="c", device="d-1", ip="::ffff:198.51.100.9", country="UK"),
    sent(id="d", device="", ip=" ", email="", country=""),
]


async def found(ask, **where):
    nodes = (await ask(FOUND, {"w": where}))["activity"]["transactions"]["nodes"]
    return "".join(node["id"] for node in nodes)


async def test_each_is_stored_in_one_spelling_and_groups(record, ask):
    await record(*ROWS)
    data = await ask("{ activity { groups(by: [COUNTRY, DEVICE, IP, EMAIL]) { nodes { key } } } }")
    assert [node["key"] for node in data["activity"]["groups"]["nodes"]] == [
        ["FR", "D-1", "203.0.113.7", "ada@example.com"],
        ["GB", "d-1", "198.51.100.9", None],
        ["US", "D-1", "2001:db8::1", "bo@example.com"],
        [None] * 4,
    ]


async def test_a_filter_takes_any_spelling(record, ask):
    await record(*ROWS)
    assert await found(ask, device=["D-1"]) == "ab"
    assert await found(ask, email=["ADA@example.com"]) == "a"
    assert await found(ask, country=["250", "usa"]) == "ab"
    assert await found(ask, ip=["2001:db8:0:0::1"]) == "b"
    assert await found(ask, ip=["203.0.113.0/24", "198.51.100.9"]) == "ac"
    assert await found(ask, **{"not": {"ip": ["0.0.0.0/0"]}}) == "bd"


@pytest.mark.parametrize(("field", "value"), [("ip", "203.0.113"), ("country", "France")])
async def test_a_bad_value_is_refused_by_its_field(ask, respond, field, value):
    document = """mutation ($t: [TransactionInput!]!) {
        recordTransactions(transactions: $t) { state errors { field } } }"""
    receipts = (await ask(document, {"t": [sent(**{field: value})]}))["recordTransactions"]
    assert receipts == [{"state": "REJECTED", "errors": [{"field": field}]}]
    assert (await respond(FOUND, {"w": {field: [value]}}))["errors"][0]["message"].startswith(f"{field} must")
    assert (await save_rule(ask, "r", f'{field} == "{value}"'))["errors"][0]["field"] == "condition"


CONDITIONS = {
    'ip in ["203.0.113.0/24", "2001:db8::/32"]': "ab",
    'ip not in ["203.0.113.0/24"]': "bc",
    'ip == "2001:DB8::1"': "b",
    'country == "FRA" or country in ["826"]': "ac",
    'email == "ADA@example.com" or endswith(email, ".ORG")': "a",
    "ip in lists.mixed": "ac",
    "country in lists.mixed": "bc",
    "email in lists.mixed": "b",
}


@pytest.mark.parametrize("_", ["held", pytest.param("long", marks=pytest.mark.limits(held_list_items=1))])
async def test_rules_backtests_and_filters_agree(ask, _):
    items = ["203.0.113.0/25", "198.51.100.9", "2001:db9::/32", "USA", "gb", "BO@example.com"]
    await ask(SAVE_LIST, {"n": "mixed", "i": items})
    for place, condition in enumerate(CONDITIONS):
        assert (await save_rule(ask, str(place), condition))["errors"] == []
    hits = {row["id"]: [hit["rule"]["name"] for hit in (await decide(ask, **row))["hits"]] for row in ROWS}
    for place, (condition, ids) in enumerate(CONDITIONS.items()):
        assert "".join(id for id in hits if str(place) in hits[id]) == ids, condition
        assert await found(ask, condition=condition) == ids, condition
        tested = await ask(
            "query ($c: String!) { backtest(condition: $c) { hits { id } } }", {"c": condition}
        )
        assert "".join(hit["id"] for hit in tested["backtest"]["hits"]) == ids, condition


async def test_a_window_goes_by_a_device_or_an_email(ask):
    await save_rule(ask, "cards", 'distinct(card, by=device, over="1h") > 1', "BLOCK")
    await save_rule(ask, "emails", 'count(by=email, over="1h") > 1')
    assert await outcome(ask, card="x", device="A", email="e@example.com") == "ALLOW"
    assert await outcome(ask, card="y", device="B", email="E@example.com") == "REVIEW"
    assert await outcome(ask, card="y", device="A") == "BLOCK"


async def test_account_search_finds_an_email_on_a_transaction_or_among_attributes(record, ask):
    await record(*ROWS)
    await ask("""mutation { saveAccounts(accounts: [{id: "cy", attributes: {contact: "Ada@example.com"}}]) {
        changedCount } }""")
    data = await ask('{ accounts(search: "ada@EXAMPLE.com") { nodes { id } } }')
    assert data["accounts"]["nodes"] == [{"id": "ada"}, {"id": "cy"}]


async def test_the_anonymised_view_has_only_the_country(record, ask, respond):
    await record(ROWS[0])
    document = '{ activity(where: {country: ["FR"]}) { transactions { nodes { country device ip email } } } }'
    nodes = (await ask(document, role=Role.ANONYMOUS))["activity"]["transactions"]["nodes"]
    assert nodes == [{"country": "FR", "device": None, "ip": None, "email": None}]
    for where in ({"device": ["D-1"]}, {"ip": ["0.0.0.0/0"]}, {"condition": 'ip in ["203.0.113.0/24"]'}):
        response = await respond(FOUND, {"w": where}, role=Role.ANONYMOUS)
        assert response["errors"][0]["extensions"]["code"] == "FORBIDDEN"


async def test_erasure_takes_what_is_the_persons_own_out_of_rows_lists_and_rules(record, ask):
    await record(*ROWS)
    await ask(SAVE_LIST, {"n": "watch", "i": ["ADA@example.com", "203.0.113.7", "203.0.113.0/24", "D-1"]})
    await save_rule(ask, "r", 'email == "Ada@example.com" or ip in ["203.0.113.7"] or device == "D-1"')
    await ask(
        "mutation ($t: [TransactionInput!]!) { recordTransactions(transactions: $t) { state } }",
        {"t": [sent(email="ADA@example.com", ip="none")]},
    )
    await ask('mutation { eraseAccount(id: "ada") { errors { code } } }')
    data = await ask("""{ transaction(id: "a") { country device ip email } rule(name: "r") { condition }
        list(name: "watch") { items { nodes { value } } } rejectedRows { nodes { id } } }""")
    assert data["transaction"] == {"country": "FR", "device": None, "ip": None, "email": None}
    assert data["list"]["items"]["nodes"] == [{"value": "203.0.113.0/24"}, {"value": "D-1"}]
    assert data["rejectedRows"]["nodes"] == []
    assert [text in data["rule"]["condition"] for text in ("example", "203", "D-1")] == [False, False, True]
    assert await outcome(ask, device="D-1", ip="203.0.113.7") == "REVIEW"
