import asyncio

import pytest

from swipewatch.domain.caller import Role
from swipewatch.resolvers.runtime import open_runtime
from tests.cases.team import Enum, Person, story
from tests.detect.rule_calls import outcome, save_rule
from tests.factories import sent
from tests.serving import until

VISA = "4111111111111111"
CARD = Enum("CARD")
ITEMS = '{ list(name: "deny") { items { nodes { value expiresAt } } } }'


async def deny_list(ask, field, items="[]"):
    await ask(f'mutation {{ saveList(name: "deny", items: {items}) {{ errors {{ code }} }} }}')
    await save_rule(ask, "denied", f"{field} in lists.deny", "BLOCK")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("card", card) for card in (VISA, "Tok_ABC", "123456789012", "453201******5770")),
        ("device", "Pixel-9 A1"),
        *(("merchant", name) for name in ("Café Uno", "PAYMENT TO 5555555555554444")),
    ],
)
async def test_what_a_case_puts_on_a_list_is_stopped_next_time(ann, ask, record, field, value):
    await deny_list(ask, field)
    await record(sent(**{field: value}))
    case = await ann.does("addToListFromCase", id=1, list="deny", field=Enum(field.upper()))
    assert story(case)[-1] == "LISTED"
    assert await outcome(ask, **{field: value}) == "BLOCK"
    assert await outcome(ask, **{field: "another"}) == "REVIEW"


async def test_a_listed_card_is_shown_masked_and_its_number_takes_it_off(ann, ask, record):
    await deny_list(ask, "card")
    await record(sent(card=VISA))
    await ann.does("addToListFromCase", id=1, list="deny", field=CARD)
    await ann.does("addToListFromCase", id=1, list="deny", field=CARD, expiresAt="2090-01-01T00:00:00Z")
    assert (await ask(ITEMS))["list"]["items"]["nodes"] == [{"value": "411111******1111", "expiresAt": None}]
    await ask(f'mutation {{ removeListItems(name: "deny", items: ["{VISA}"]) {{ errors {{ code }} }} }}')
    assert await outcome(ask, card=VISA) == "REVIEW"


async def test_a_listing_that_is_ambiguous_or_could_do_nothing_is_refused(ann, ask, record):
    await deny_list(ask, "card")
    await record(*(sent(id=id, account="x", card=id, merchant="m") for id in "ab"), sent(id="bare"))
    for given, reason in [
        ({}, "more than one card"),
        ({"id": 2}, "this case has no card"),
        ({"transaction": "bare"}, "is not in case 1"),
        ({"list": "denny"}, "deny"),
        ({"field": Enum("MERCHANT")}, "only with card"),
    ]:
        refusal = await ann.is_refused(
            "addToListFromCase", **{"id": 1, "list": "deny", "field": CARD} | given
        )
        assert reason in refusal["message"]
    await ann.does("addToListFromCase", id=1, list="deny", field=CARD, transaction="b")
    assert [await outcome(ask, card=card) for card in "ab"] == ["REVIEW", "BLOCK"]


async def test_an_exemption_lets_one_card_past_one_rule_on_every_server_until_it_is_ended(
    ann, ask, record, settings
):
    await record(sent(card=VISA, amount="1000"))
    async with open_runtime(settings) as runtime:
        elsewhere = Person(runtime, "gateway", Role.ADMIN).ask
        assert await outcome(elsewhere, card=VISA, amount="1000") == "BLOCK"
        await ann.does("exemptFromCase", id=1, rule="large", duration="1d")
        assert await outcome(elsewhere, id="passed", card=VISA, amount="1000") == "REVIEW"
        assert await outcome(elsewhere, card="another", amount="1000") == "BLOCK"
        await ann.does("exemptFromCase", id=1, rule="any", duration="2d")
        assert await outcome(elsewhere, card=VISA, amount="1000") == "ALLOW"
        listed = await ann.ask("{ exemptions { nodes { rule card { display } grantedBy case { id } } } }")
        assert [each["rule"] for each in listed["exemptions"]["nodes"]] == ["large", "any"]
        case = await ann.does("endExemption", rule="large", card=VISA)
        assert await outcome(elsewhere, card=VISA, amount="1000") == "BLOCK"
    assert story(case)[-1] == "EXEMPTION_ENDED"
    assert (await ann.is_refused("endExemption", rule="large", card=VISA))["code"] == "NOT_FOUND"
    passed = await ask(
        """{ transaction(id: "passed") { decision { hits { exempt rule { name } } } }
        alerts(where: {rule: ["any"], outcome: [REVIEW]}) { dismissableCount } }"""
    )
    hits = passed["transaction"]["decision"]["hits"]
    assert [(hit["rule"]["name"], hit["exempt"]) for hit in hits] == [("large", True), ("any", False)]
    assert passed["alerts"] == {"dismissableCount": 1}


async def test_an_exemption_lapses_with_no_write(ann, ask, record):
    await record(sent(card="k"))
    await ann.does("exemptFromCase", id=1, rule="any", duration="1s")

    async def held_again():
        await asyncio.sleep(0.2)
        return await outcome(ask, card="k") == "REVIEW"

    await until(held_again)
    assert await ann.ask("{ case(id: 1) { exemptions { rule } } }") == {"case": {"exemptions": []}}


async def test_an_exemption_is_for_a_rule_that_flags_and_for_a_limited_time(ann, ask, record):
    await save_rule(ask, "trusted", "amount < 0", "ALLOW")
    await record(sent(card="k"))
    for rule, duration, field in (
        ("trusted", "1d", "rule"),
        ("anny", "1d", "rule"),
        ("any", "91d", "duration"),
    ):
        assert (await ann.is_refused("exemptFromCase", id=1, rule=rule, duration=duration))["field"] == field
