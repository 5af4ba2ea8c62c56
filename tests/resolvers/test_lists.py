import pytest

from swipewatch.limits import Limits
from tests.detect.rule_calls import outcome, save_rule
from tests.factories import sent

NUMBER = "4111111111111111"


async def edit(ask, mutation, items, name="l"):
    document = f"""mutation ($name: String!, $items: [String!]!) {{
        edit: {mutation}(name: $name, items: $items) {{
            list {{ size }} errors {{ code field message }} }} }}"""
    return (await ask(document, {"name": name, "items": items}))["edit"]


async def page(ask, **variables):
    document = """query ($search: String, $first: Int! = 50, $after: String) { list(name: "l") {
        items(search: $search, first: $first, after: $after) {
            nodes { value key } pageInfo { hasNextPage endCursor } } } }"""
    return (await ask(document, variables))["list"]["items"]


async def test_items_are_replaced_added_and_removed_from_the_next_decision_on(ask):
    assert (await edit(ask, "saveList", ["A", " a ", "", "b"]))["list"] == {"size": 2}
    await save_rule(ask, "r", "merchant in lists.l")
    seen = []
    for mutation, items in (("addListItems", ["C"]), ("removeListItems", [" B"]), ("saveList", ["b"])):
        await edit(ask, mutation, items)
        seen.append("".join([name for name in "abc" if await outcome(ask, merchant=name) == "REVIEW"]))
    assert seen == ["abc", "ac", "b"]


async def test_items_are_paged_and_searched(ask):
    # With the blanks, they are saved in several parts.
    await edit(ask, "saveList", ["Cherry", "apple", *[""] * 5_000, "Avocado", "APPLE", "banana"])
    first = await page(ask, first=3)
    second = await page(ask, first=3, after=first["pageInfo"]["endCursor"])
    assert [item["value"] for item in first["nodes"] + second["nodes"]] == [
        "apple",
        "Avocado",
        "banana",
        "Cherry",
    ]
    assert (first["pageInfo"]["hasNextPage"], second["pageInfo"]["hasNextPage"]) == (True, False)
    assert [item["value"] for item in (await page(ask, search="AV"))["nodes"]] == ["Avocado"]


async def test_a_card_number_in_a_list_matches_and_is_not_kept(ask, db):
    await edit(ask, "saveList", ["4111 1111 1111 1111", f"see {NUMBER}"])
    await save_rule(ask, "r", "card in lists.l")
    assert [await outcome(ask, card=card) for card in (NUMBER, "4111111111111112")] == ["REVIEW", "ALLOW"]
    ((stored,),) = await db.fetch("SELECT string_agg(item::text, '') FROM list_items AS item")
    assert NUMBER not in stored.replace(" ", "")

    (item,) = (await page(ask, search=NUMBER))["nodes"]
    assert item["value"] == "411111******1111"
    await edit(ask, "removeListItems", [item["key"]])
    assert await outcome(ask, card=NUMBER) == "ALLOW"


@pytest.mark.parametrize("limits", [Limits(held_list_items=0), Limits()], ids=["looked up", "held"])
async def test_an_account_matches_though_part_of_it_could_be_a_card_number(ask, db):
    # The first two are masked alike, and the third is not masked.
    ibans = ["DE89 4111 1111 1111 1111 00", "DE89 4111 1100 0009 1111 00", "GB29 NWBK 9999 9999 9999 99"]
    assert (await edit(ask, "saveList", ibans))["list"] == {"size": 3}
    await save_rule(ask, "r", condition := "account in lists.l or attributes.iban in lists.l")
    for iban in ibans:
        assert await outcome(ask, account=iban.lower()) == "REVIEW"
        assert await outcome(ask, attributes={"iban": iban}) == "REVIEW"
    assert await outcome(ask, account="DE89 4111 1100 0011 1111 00") == "ALLOW"
    found = await ask(f'{{ activity(where: {{condition: "{condition}"}}) {{ metrics {{ count }} }} }}')
    assert found["activity"]["metrics"]["count"] == 6
    ((stored,),) = await db.fetch("SELECT string_agg(item::text, '') FROM list_items AS item")
    assert NUMBER not in stored.replace(" ", "")

    keys = [item["key"] for item in (await page(ask))["nodes"]]
    assert (await edit(ask, "removeListItems", keys))["list"] == {"size": 0}


async def test_an_item_with_a_long_number_is_removed_whatever_its_spaces(ask):
    await edit(ask, "saveList", ["GB29 NWBK 9999 9999 9999 99", "GB29 NWBK 9999 9999 9999 98"])
    assert (await edit(ask, "removeListItems", ["GB29NWBK99999999999999"]))["list"] == {"size": 1}


@pytest.mark.parametrize(
    ("mutation", "name", "items", "says"),
    [
        ("saveList", "stolen cards", [], "letters, digits and underscores"),
        ("addListItems", "ll", ["x"], 'did you mean "l"?'),
        ("saveList", "l", ["x", "y" * 501], "item 2 is longer than the limit of 500"),
    ],
)
async def test_a_refused_edit_changes_nothing(ask, mutation, name, items, says):
    await edit(ask, "saveList", ["kept"])
    (error,) = (await edit(ask, mutation, items, name))["errors"]
    assert says in error["message"]
    assert await ask("{ lists { name items { nodes { value } } } }") == {
        "lists": [{"name": "l", "items": {"nodes": [{"value": "kept"}]}}]
    }


async def test_a_list_can_be_deleted_only_when_no_rule_reads_it(ask):
    await edit(ask, "saveList", ["x"])
    await save_rule(ask, "r", "merchant in lists.l", mode="OFF")
    delete = 'mutation { deleteList(name: "l") { errors { code } } }'
    assert await ask(delete) == {"deleteList": {"errors": [{"code": "IN_USE"}]}}
    assert await ask("{ lists { size } }") == {"lists": [{"size": 1}]}
    await ask('mutation { deleteRule(name: "r") { errors { code } } }')
    assert await ask(delete) == {"deleteList": {"errors": []}}
    assert await ask("{ lists { size } }") == {"lists": []}


@pytest.mark.parametrize("foreign", ["card_" + "abcdefgh" * 3, "411111******1111", "**** **** **** 1111"])
async def test_another_stores_hash_or_masked_number_is_refused_until_a_card_has_it(ask, record, foreign):
    async def errors():
        document = (
            'mutation ($items: [String!]!) { saveList(name: "stolen", items: $items) { errors { message } } }'
        )
        listed = (await ask(document, {"items": ["tok", foreign]}))["saveList"]["errors"]
        return [
            error["message"]
            for error in listed + (await save_rule(ask, "r", f'card in ["{foreign}"]'))["errors"]
        ]

    await record(sent(card="4111111111111111"))
    in_list, in_rule = await errors()
    assert in_list.startswith("item 2: ")
    assert "would never match" in in_list
    assert "would never match" in in_rule
    await record(sent(card=foreign))
    assert await errors() == []


async def test_a_wrapped_number_in_a_list_is_that_card(ask):
    await ask(
        'mutation { saveList(name: "stolen", items: ["Visa 4111 1111 1111 1111 12/27"]) { errors { code } } }'
    )
    await save_rule(ask, "r", "card in lists.stolen")
    assert [await outcome(ask, card=card) for card in ("4111111111111111", "4111110000091111")] == [
        "REVIEW",
        "ALLOW",
    ]
