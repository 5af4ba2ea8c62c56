"""A rules file against a store."""

import asyncio
from datetime import timedelta

import pytest

from swipewatch.db.tables.rules import current_rules
from swipewatch.db.write.lock import writing
from swipewatch.detect.rulebook import add_versions
from swipewatch.domain.problems import Refusal
from swipewatch.rules_file import backtests
from swipewatch.rules_file.file import EMPTY, RulesFile
from swipewatch.rules_file.rules import PROPERTIES
from swipewatch.rules_file.section import Others
from swipewatch.schema.roots import schema
from tests.detect.rule_calls import save_rule
from tests.factories import sent
from tests.rules_file.test_reading import EXAMPLE, RULE
from tests.serving import until

STATE = "{ rules { name version } lists { name items { nodes { value } } } auditLog { nodes { id } } }"
LIST = """mutation ($name: String!, $items: [String!]!) {
    saveList(name: $name, items: $items) { errors { message } } }"""
ADD_FOR_A_WHILE = """mutation ($name: String!) {
    addListItems(name: $name, items: ["Today"], expiresAt: "2099-01-01T00:00:00Z") { errors { code } } }"""
# A value other than the default for each property of a rule. If `saveRule` checks a new one, the file must
# too.
SAMPLES = {
    "condition": "amount > 1",
    "action": "BLOCK",
    "mode": "OFF",
    "priority": "-3",
    "description": "Over a dollar.",
    "response_code": "DO_NOT_HONOR",
    "silent": "true",
}


@pytest.fixture
def apply(runtime):
    async def apply(text, others=None):
        changes = await RulesFile(text, runtime.settings).apply(runtime.db, others, "ci")
        return [f"{verb} {kind} {name}" for verb, kind, name, _ in changes]

    return apply


@pytest.fixture
def export(runtime):
    return lambda text=EMPTY: RulesFile(text, runtime.settings).updated(runtime.db)


async def versions(ask):
    return {rule["name"]: rule["version"] for rule in (await ask(STATE))["rules"]}


async def items(ask, name):
    (found,) = (each for each in (await ask(STATE))["lists"] if each["name"] == name)
    return [item["value"] for item in found["items"]["nodes"]]


async def test_a_file_decides_the_next_payment_and_applying_it_again_writes_nothing(apply, ask, record):
    assert len(await apply(EXAMPLE)) == 5
    await record(sent(id="t", amount="500", merchant="quick crypto"))
    assert await ask('{ transaction(id: "t") { decision { outcome } } }') == {
        "transaction": {"decision": {"outcome": "REVIEW"}}
    }
    before = await ask(STATE)
    assert await apply(EXAMPLE) == await apply(EXAMPLE.replace("|-", "|").replace("\n", "\r\n")) == []
    assert await ask(STATE) == before


async def test_only_a_changed_rule_gets_a_version(apply, ask):
    await apply(EXAMPLE)
    assert await apply(EXAMPLE.replace("    priority: 10\n", "")) == ["change rule stolen"]
    assert await versions(ask) == {"card-testing": 1, "stolen": 2, "watched": 1}
    entry = "{ auditLog(first: 1) { nodes { author action subject } } }"
    assert (await ask(entry))["auditLog"]["nodes"] == [
        {"author": "ci", "action": "saveRule", "subject": "stolen"}
    ]


async def test_a_rule_that_the_file_lacks_is_neither_dropped_nor_kept_unasked(apply, ask):
    await apply(EXAMPLE)
    await save_rule(ask, "emergency", "amount > 9000")
    with pytest.raises(Refusal, match=r'"emergency" \(saved by tester\)'):
        await apply(EXAMPLE)
    assert await apply(EXAMPLE, Others.KEEP) == []
    assert await apply(EXAMPLE, Others.DELETE) == ["delete rule emergency"]
    await apply(RULE.replace("r:", "emergency:"), Others.DELETE)
    assert await versions(ask) == {"emergency": 3}
    assert await items(ask, "watch") == ["Gift Cards Direct", "Quick Crypto"]


async def test_a_fault_that_only_the_store_can_find_changes_nothing(apply, ask):
    before = await ask(STATE)
    foreign = "card_" + "a" * 24
    for old, new in (
        ("lists.stolen_cards\n", f'lists.stolen_cards or card == "{foreign}"\n'),
        ("external", f"[{foreign}]"),
    ):
        with pytest.raises(Refusal, match="no card in this store has it"):
            await apply(EXAMPLE.replace(old, new))
    assert await ask(STATE) == before


async def test_a_rule_saved_meanwhile_stops_it_and_its_staged_items_are_undone(apply, ask, runtime):
    await apply(EXAMPLE)

    async def waiting():
        return await runtime.db.fetch(
            "SELECT FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()"
        )

    async with writing(runtime.db) as write:
        applying = asyncio.create_task(
            apply(EXAMPLE.replace("Gift Cards Direct", "New").replace("100", "200"))
        )
        await until(waiting)
        await add_versions(write, (await current_rules(write.connection))[:1], "colleague", "saveRule")
    with pytest.raises(Refusal, match="nothing was applied"):
        await applying
    assert await versions(ask) == {"card-testing": 2, "stolen": 1, "watched": 1}
    assert await items(ask, "watch") == ["Gift Cards Direct", "Quick Crypto"]


async def test_items_that_expire_and_external_lists_are_left_to_the_store(apply, export, ask):
    await apply(EXAMPLE)
    await ask(LIST, {"name": "stolen_cards", "items": ["tok-1"]})
    await ask(ADD_FOR_A_WHILE, {"name": "watch"})
    assert await apply(EXAMPLE.replace("Gift Cards Direct, ", "")) == ["change list watch"]
    assert [await items(ask, "watch"), await items(ask, "stolen_cards")] == [
        ["Quick Crypto", "Today"],
        ["tok-1"],
    ]
    assert (await export()).endswith("lists:\n  stolen_cards: external\n  watch:\n    - Quick Crypto\n")


async def test_an_export_holds_no_card_number_and_no_large_or_personal_list(apply, export, ask):
    await save_rule(ask, "one card", 'card == "4111111111111111"')
    await ask(LIST, {"name": "mixed", "items": ["Shop", "5555555555554444"]})
    await ask(LIST, {"name": "large", "items": [f"m{number}" for number in range(1_001)]})
    await ask(LIST, {"name": "phones", "items": ["phone-1"]})
    await save_rule(ask, "phones", "device in lists.phones")
    text = await export()
    assert text.endswith("lists:\n  large: external\n  mixed: external\n  phones: external\n")
    assert "1111" not in text
    assert await apply(text) == []


CONDITIONS = [
    '"vip" in tags',
    "'a' in tags",
    "not amount > 1",
    "-amount > 1",
    "(amount > 1)",
    'notes == "a: b" or notes == "c #d" or notes == "\\\\"',
    "amount > 1  # why: because\r\n  and amount < 9 \n",
    '  merchant == "Zürich 東京"\tand amount > 1',
    'notes == "a\u2028b\u0085c"',
    "# first\namount > 1\n\n\nor amount < 0",
    "True",
]
AWKWARD = [
    "0742",
    "NO",
    "null",
    "~",
    "a: b",
    "#1",
    "[x]",
    "*x",
    "'q'",
    '"',
    "- x",
    "<<",
    "external",
    "1,5",
    "Zoë",
]


async def test_an_export_applies_as_no_change_whatever_its_texts(apply, export, ask, runtime):
    for name, condition in zip(AWKWARD, CONDITIONS * 2, strict=False):
        await save_rule(ask, name, condition)
    await ask(LIST, {"name": "odd", "items": AWKWARD})
    await ask(LIST, {"name": "empty", "items": []})
    text = await export()
    assert len(RulesFile(text, runtime.settings).lists.items["odd"]) == len(AWKWARD)
    assert await apply(text) == []
    assert await export(text) == text == (await ask("{ rulesFile }"))["rulesFile"]


def test_the_file_has_all_that_a_rule_can_be_saved_with():
    arguments = schema._schema.mutation_type.fields["saveRule"].args
    assert {name.replace("_", "") for name in PROPERTIES} == set(map(str.lower, arguments)) - {
        "name",
        "version",
    }


async def test_every_property_of_a_rule_survives_the_file(apply, export, runtime):
    text = "rules:\n  r:\n" + "".join(f"    {name}: {SAMPLES[name]}\n" for name in PROPERTIES)
    await apply(text)
    async with runtime.db.connection() as connection:
        (rule,) = await current_rules(connection)
    assert {name: str(getattr(rule, name)).lower() for name in PROPERTIES} == {
        name: SAMPLES[name].lower() for name in PROPERTIES
    }
    assert text in await export()


async def test_an_update_brings_in_the_consoles_edits_and_keeps_tests_and_comments(apply, export, ask):
    await apply(EXAMPLE)
    assert await export(EXAMPLE) == EXAMPLE
    await ask('mutation { setRuleMode(name: "watched", mode: SHADOW) { errors { code } } }')
    assert await export(EXAMPLE) == EXAMPLE.replace("REVIEW\n    mode: LIVE", "REVIEW\n    mode: SHADOW")

    await save_rule(ask, "emergency", "amount > 9000")
    await ask('mutation { deleteRule(name: "card-testing") { errors { code } } }')
    await ask(LIST, {"name": "watch", "items": ["Other"]})
    text = await export(EXAMPLE)
    assert text[text.index("tests:") :] == EXAMPLE[EXAMPLE.index("tests:") :]
    assert await apply(text.replace("hits: [card-testing]", "hits: []")) == []


@pytest.mark.parametrize("own", ["", ", priority: 9"])
async def test_an_update_drops_a_merged_property_that_is_back_at_its_default(own, apply, export):
    first = "rules:\n  first: &first {condition: amount > 1, action: BLOCK, mode: LIVE, priority: 5}\n"
    await apply(first + "  second: {<<: *first, priority: 0}\n")
    assert await apply(await export(first + f"  second: {{<<: *first{own}}}\n")) == []


async def test_a_dry_runs_backtests_are_those_of_the_applied_file(apply, ask, record, runtime):
    tests = {
        "merchant": "shop",
        "ip": "203.0.113.0/24",
        "country": "DEU",
        "tags": "Odd",
        "account": "12345678901",
    }
    rules = "".join(f"  {f}: {{condition: {f} in lists.{f}, action: REVIEW, mode: LIVE}}\n" for f in tests)
    await apply(f"rules:\n{rules}lists:\n" + "".join(f"  {field}: []\n" for field in tests))
    await ask(ADD_FOR_A_WHILE, {"name": "merchant"})
    matching = {
        "merchant": "SHOP",
        "ip": "203.0.113.9",
        "country": "DE",
        "tags": ["odd"],
        "account": "12345678901",
    }
    await record(sent(**matching), sent(merchant="Today", ip="198.51.100.1", country="FR"), sent())

    text = f"rules:\n{rules}lists:\n" + "".join(f"  {field}: [{item}]\n" for field, item in tests.items())
    file, db = RulesFile(text, runtime.settings), runtime.db
    before = await ask(STATE)
    changes, span = await file.plan(db, None), await backtests.latest_span(db, timedelta(days=30))
    found = {
        rule: (now.hit_count, then.hit_count)
        async for rule, now, then in backtests.comparisons(db, runtime.secret, file, changes, span)
    }
    assert await ask(STATE) == before
    assert found == dict.fromkeys(tests, (0, 1)) | {"merchant": (1, 2)}
    await apply(text)
    for field, (_, hits) in found.items():
        assert await ask(f'{{ backtest(condition: "{field} in lists.{field}") {{ hitCount }} }}') == {
            "backtest": {"hitCount": hits}
        }
