import pytest

from swipewatch.domain.caller import Role
from tests.factories import sent

COMPLETE = """query ($of: Dimension!, $text: String!, $where: TransactionFilter) {
    completions(of: $of, text: $text, where: $where, first: 3) { key name } }"""


@pytest.fixture
def keys(ask):
    async def keys(of, text, where=None, role=Role.VIEWER):
        found = await ask(COMPLETE, {"of": of, "text": text, "where": where}, role=role)
        return [each["key"] for each in found["completions"]]

    return keys


async def test_a_merchant_or_place_is_completed_from_its_own_words_the_commonest_first(record, keys):
    await record(
        sent(merchant="Long John's", location="Leeds", amount="1"),
        *(sent(merchant="THE LONGBOAT", location="Leeds") for _ in range(2)),
        *(sent(merchant=f"Shop {n}", location="London", notes="a long queue") for n in range(5)),
    )
    assert await keys("MERCHANT", "lon") == ["THE LONGBOAT", "Long John's"]
    assert await keys("MERCHANT", "john LON") == ["Long John's"]
    assert await keys("MERCHANT", "lon", {"amount": {"lt": "2"}}) == ["Long John's"]
    assert await keys("LOCATION", "lon") == ["London"]
    assert await keys("LOCATION", "") == ["London", "Leeds"]


async def test_an_account_is_completed_from_its_id_or_its_name(ask, record, keys):
    await record(*(sent(account=id) for id in ("ACC-1", "ACC-10", "ACC-2", "B-1")))
    await ask('mutation { saveAccounts(accounts: [{id: "B-1", name: "Ada Accardi"}]) { changedCount } }')
    assert await keys("ACCOUNT", "acc-1") == ["ACC-1", "ACC-10"]
    assert await keys("ACCOUNT", "acc") == ["ACC-1", "ACC-10", "ACC-2"]
    assert await ask(COMPLETE, {"of": "ACCOUNT", "text": "accar"}) == {
        "completions": [{"key": "B-1", "name": "Ada Accardi"}]
    }


async def test_a_category_is_completed_from_its_name(ask, record, keys):
    await record(sent(category="5411"), sent(category="5812"))
    await ask('mutation { saveCategories(categories: [{id: "5411", name: "Groceries"}]) { changedCount } }')
    assert await keys("CATEGORY", "groc") == ["5411"]


async def test_the_anonymised_view_completes_no_identity_and_learns_nothing_of_notes(record, respond, keys):
    await record(sent(merchant="Bakery", account="ada", notes="for ada"))
    assert await keys("MERCHANT", "bak", role=Role.ANONYMOUS) == ["Bakery"]
    assert await keys("MERCHANT", "ada", role=Role.ANONYMOUS) == []
    response = await respond(COMPLETE, {"of": "ACCOUNT", "text": "a"}, role=Role.ANONYMOUS)
    assert [error["extensions"]["code"] for error in response["errors"]] == ["FORBIDDEN"]


async def test_a_dimension_that_has_no_completions_is_refused(respond):
    response = await respond(COMPLETE, {"of": "CARD", "text": "4"})
    assert "must be one of MERCHANT" in response["errors"][0]["message"]
