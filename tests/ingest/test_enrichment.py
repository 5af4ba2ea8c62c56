"""Accounts, categories and recurring payments."""

import pytest

from swipewatch.domain.caller import Role
from tests.factories import sent

SAVE = (
    "mutation ($all: [AccountInput!]!) { saveAccounts(accounts: $all) { changedCount errors { message } } }"
)
PAYMENTS = """id,client_id,product_category,product_company,amount,date_start,date_end
1,a,4,Boom,149,2020-01-01,
2,a,4,Tunes,199.50,2020-01-01,2021-01-01
3,b,4,Boom,149,2020-06-01,9999-12-31
4,b,29,,10 €,2020-01-01,
5,b,29,,1,2020-01-01,2019-01-01
1,a,4,Boom,150,2020-01-01,
"""


async def test_a_transaction_shows_its_names_whichever_came_first(imported, record, ask):
    await imported('id,name,mcc-code\n1,Travel,"3000\u20133299; 4121"\n2,Taxi,4121\n3,Pets,742', "CATEGORIES")
    await record(
        *(sent(account="7", category=category) for category in ("1", "3001", "4121", "0742", "other"))
    )
    await imported("customer_id,Full Name,segment\n7,Zoë Park,gold", "ACCOUNTS")
    data = await ask(
        "{ activity { groups(by: [CATEGORY, ACCOUNT]) "
        "{ nodes { category { id name } account { name attributes } } } } }"
    )
    groups = data["activity"]["groups"]["nodes"]
    assert [tuple(group["category"].values()) for group in groups] == [
        ("0742", "Pets"),
        ("1", "Travel"),
        ("3001", "Travel"),
        ("4121", "Taxi"),
        ("other", None),
    ]
    assert groups[0]["account"] == {"name": "Zoë Park", "attributes": {"segment": "gold"}}


async def test_saving_keeps_what_it_leaves_out_and_a_bad_entry_costs_no_other(ask):
    await ask(SAVE, {"all": [{"id": "1", "name": "Ann", "attributes": {"a": 1}}, {"id": "2", "name": "Bob"}]})
    saved = await ask(
        SAVE,
        {
            "all": [
                {"id": " "},
                {"id": "1", "attributes": {"b": "4111111111111111"}},
                {"id": "2", "name": "Bob"},
            ]
        },
    )
    assert saved["saveAccounts"] == {"changedCount": 1, "errors": [{"message": "entry 1: id is empty"}]}
    await ask('mutation { deleteAccounts(ids: ["2"]) { changedCount } }')
    assert await ask('{ one: account(id: "1") { name attributes } two: account(id: "2") { id } }') == {
        "one": {"name": "Ann", "attributes": {"a": 1, "b": "411111******1111"}},
        "two": None,
    }


@pytest.mark.parametrize("role", [Role.ADMIN, Role.ANONYMOUS])
async def test_paging_meets_every_account_once_wherever_it_is_known_from(imported, record, ask, role):
    await record(*(sent(account=account) for account in "aacce"))
    await ask(SAVE, {"all": [{"id": "c"}, {"id": "d"}]})
    await imported(PAYMENTS, "RECURRING")
    ids, after = [], None
    for _ in range(3):
        document = """query ($after: String) {
            accounts(first: 2, after: $after) { nodes { id } pageInfo { endCursor hasNextPage } } }"""
        page = (await ask(document, {"after": after}, role=role))["accounts"]
        ids, after = ids + [node["id"] for node in page["nodes"]], page["pageInfo"]["endCursor"]
    assert (len(set(ids)), page["pageInfo"]["hasNextPage"]) == (5, False)
    assert role is Role.ANONYMOUS or ids == list("abcde")


@pytest.mark.parametrize(
    ("search", "found"), [("ann", "12"), ("PARK an", "1"), ("nn", ""), ("'&!", ""), (" ", "123")]
)
async def test_accounts_are_found_by_the_beginnings_of_their_names(ask, search, found):
    await ask(
        SAVE,
        {
            "all": [
                {"id": id, "name": name}
                for id, name in zip("123", ["Ann Park", "Jo Annan", "Bob"], strict=True)
            ]
        },
    )
    data = await ask(
        "query ($search: String) { accounts(search: $search) { nodes { id } } }", {"search": search}
    )
    assert [node["id"] for node in data["accounts"]["nodes"]] == list(found)


async def test_recurring_payments_are_listed_and_totalled(imported, ask):
    summary = await imported(PAYMENTS, "RECURRING")
    assert (summary.recorded, [row.line for row in summary.first_rejected]) == (4, [6, 7])
    data = await ask("""{
        all: recurringPayments { totals(by: [MERCHANT]) { nodes { currency merchant { name } count total } } }
        then: recurringPayments(where: {active: true, at: "2020-03-01T00:00:00Z", currency: ["usd"]}) {
            totals { nodes { total } } }
        accounts { nodes { recurringPayments(where: {active: true}) { payments { nodes { id } } } } } }""")
    assert [tuple(total.values()) for total in data["all"]["totals"]["nodes"]] == [
        ("EUR", None, 1, "10.0000"),
        ("USD", {"name": "Boom"}, 2, "298.0000"),
        ("USD", {"name": "Tunes"}, 1, "199.5000"),
    ]
    assert data["then"]["totals"]["nodes"] == [{"total": "348.5000"}]
    active = [account["recurringPayments"]["payments"]["nodes"] for account in data["accounts"]["nodes"]]
    assert active == [[{"id": "1"}], [{"id": "3"}, {"id": "4"}]]


async def test_a_later_file_with_no_ids_ends_the_same_payment(imported, ask):
    for end in ("", "2021-01-01"):
        await imported(f"account,merchant,amount,start,end\na,Boom,5,2020-01-01,{end}", "RECURRING")
    data = await ask("{ recurringPayments { payments { nodes { end } } } }")
    assert data["recurringPayments"]["payments"]["nodes"] == [{"end": "2021-01-01T00:00:00Z"}]
