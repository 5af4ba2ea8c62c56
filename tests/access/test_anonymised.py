"""The anonymised view, probed as a curious holder of an ANONYMOUS key would."""

import json
import re
from base64 import urlsafe_b64decode
from contextlib import suppress

import pytest
from graphql import get_named_type, is_input_object_type, is_object_type
from hypothesis import given
from hypothesis import strategies as st

from swipewatch.access import anonymised as anonymous
from swipewatch.access.pseudonyms import Pseudonyms
from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.cards import keep_card
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.problems import Refusal
from swipewatch.domain.secret import Secret
from swipewatch.domain.transaction import Transaction
from swipewatch.resolvers.context import Context
from swipewatch.server.execution import read_where
from tests.factories import sent
from tests.planted import ACCOUNT, LATITUDE, MARK, NUMBER, TOKEN, plant, plant_incidents, telltales_in
from tests.server.walking import OBJECTS, TYPES, allowed, everything, reachable
from tests.serving import bearer

ANONYMOUS = Role.ANONYMOUS
ID = f"{MARK}-"  # Begins each planted transaction's id.


def readable(response):
    """The response, and whatever Base64 hides in its strings."""
    texts = [json.dumps(response)]
    for run in re.findall(r"[\w=-]{8,}", texts[0]):
        with suppress(ValueError):
            texts.append(urlsafe_b64decode(run.removeprefix("anon_") + "==").decode(errors="ignore"))
    return " ".join(texts)


def fields_with_values(value, found):
    if isinstance(value, list):
        for item in value:
            fields_with_values(item, found)
    elif isinstance(value, dict) and "__typename" in value:
        for name, inner in value.items():
            if inner not in (None, []):
                found.add(f"{value['__typename']}.{name}")
            fields_with_values(inner, found)


def walks(ids):
    """An operation for each root field that ANONYMOUS has, and for each dimension and unit."""
    required = {
        **{f"Query.{kind}.id": json.dumps(id) for kind, id in ids.items()},
        "Query.merchant.name": '"Cafe"',
        "Query.rule.name": '"named"',
        "Query.list.name": '"people"',
        "Query.checkCondition.condition": '"nonsense"',
        "condition": '"amount > 1"',
        "prefix": '"4"',
        "Query.riskTable.by": "ACCOUNT",
        "Query.suggestRules.first": "5, target: {label: [FRAUD]}",  # There are too few to need no target.
        "Query.caseGroups.by": "RULE",
        "Incident.causes.by": "MERCHANT",
        "monitor": '{by: [ACCOUNT, CARD], measure: COUNT, over: "1h", range: {gt: 0}}',
        "from": '"2024-03-09T12:00:00Z"',
        "to": '"2024-03-09T13:00:00Z"',
        "by": "[ACCOUNT, CARD, MERCHANT, BIN, CATEGORY]",
        "id": '"1"',
        "of": "MERCHANT",
        "text": '""',
        "every": "YEAR",
        "threshold": "50",
        "first": "5",
    }

    def argument(coordinate, name):
        return required.get(f"{coordinate}.{name}") or required[name]

    query = TYPES["Query"]
    for name in allowed(ANONYMOUS, query):
        # A request may have only a few rings.
        skipped = () if name == "card" else ("linked", "ring")
        yield f"{{ __typename {everything(ANONYMOUS, query, name, argument, set(), skipped)} }}"
    for by in Dimension:
        attribute = ', attribute: "email"' if by is Dimension.ATTRIBUTE else ""
        yield f"{{ activity {{ groups(by: [{by}]{attribute}) {{ edges {{ cursor node {{ key }} }} }} }} }}"
        yield f"{{ riskTable(by: {by}{attribute}) {{ entries {{ key }} }} }}"
    for unit in ("TRANSACTION", "CARD", "ACCOUNT"):
        yield f"{{ riskTable(by: TYPE, unit: {unit}) {{ scores {{ key }} }} }}"
    yield "{ recurringPayments { totals(by: [ACCOUNT]) { edges { cursor node { account { id name } } } } } }"


async def test_a_walk_of_the_whole_schema_finds_no_planted_identity(ask, respond, runtime):
    await plant(ask, ID)
    await plant_incidents(runtime)
    card = keep_card(NUMBER, runtime.secret).id
    true_ids = {"transaction": f"{ID}1", "card": card, "account": ACCOUNT}
    veiled_ids = {kind: runtime.pseudonyms.of(kind, id) for kind, id in true_ids.items()}

    seen = set()
    for document in walks(veiled_ids):
        response = await respond(document, role=ANONYMOUS)
        assert not telltales_in(readable(response)), document
        assert card not in readable(response), document
        assert {error["extensions"]["code"] for error in response.get("errors", ())} <= {"FORBIDDEN"}, (
            response
        )
        fields_with_values(response.get("data"), seen)

    # The walk had a value to leak at every veil, and the same walk does leak to a role that may see.
    veils = {name for name in anonymous.VEILS if not name.startswith(("Edge.", "Connection."))}
    assert veils - seen == set()
    shown = await respond(next(each for each in walks(true_ids) if "{ __typename account(" in each))
    assert set(telltales_in(readable(shown))) >= {MARK, "*5556", str(LATITUDE)}


def test_the_arguments_that_are_kept_from_it_are_the_ones_meant_to_be():
    """A new argument or input field shows up here, refused, until it is given a gate."""
    mine = reachable(ANONYMOUS)
    pending = [
        (f"{t}.{name}", f.args) for t in OBJECTS for name, f in t.fields.items() if f"{t}.{name}" in mine
    ]
    refused, visited = set(), set()
    while pending:
        owner, members = pending.pop()
        for name, member in members.items():
            inner = get_named_type(member.type)
            if not {name, f"{owner}.{name}"} & anonymous.GATES.keys():
                refused.add(f"{owner}.{name}")
            elif is_input_object_type(inner) and inner not in visited:
                visited.add(inner)
                pending.append((inner.name, inner.fields))
    assert refused == {
        *("TransactionFilter.text", "TransactionFilter.last4", "Query.accounts.search"),
        *("TransactionFilter.device", "TransactionFilter.ip", "TransactionFilter.email"),
        *("CaseFilter.assignee", "Query.suggestRules.features"),
        *("Activity.groups.attribute", "Query.riskTable.attribute"),
    }


def test_only_plain_values_are_veiled():
    """A veil on a link would hide nothing below it."""
    for coordinate in anonymous.VEILS:
        type_name, name = coordinate.split(".")
        if type_name in TYPES:
            assert not is_object_type(get_named_type(TYPES[type_name].fields[name].type))


async def test_it_gets_the_same_totals_and_can_look_up_by_pseudonym(ask):
    await plant(ask, ID)
    totals = """{ activity { metrics { count cardCount amounts { total } }
        groups(by: [ACCOUNT], orderBy: TOTAL_AMOUNT) { nodes { metrics { count } } } } }"""
    assert await ask(totals, role=ANONYMOUS) == await ask(totals)

    fields = "{ id notes card { id display } account { id name } }"
    first = (
        f"{{ activity {{ transactions(orderBy: AMOUNT, direction: ASC, first: 1) {{ nodes {fields} }} }} }}"
    )
    [seen] = (await ask(first, role=ANONYMOUS))["activity"]["transactions"]["nodes"]
    assert re.fullmatch(r"400005\*{6}[A-Z]{4}", seen["card"]["display"])
    assert re.fullmatch(r"\w+ \w\. \w+", seen["account"]["name"])

    found = await ask(
        f"""query ($t: ID!, $c: ID!, $a: ID!) {{
            transaction(id: $t) {fields} card(id: $c) {{ id display }} account(id: $a) {{ id name }}
            activity(where: {{or: [{{cardHas: {{account: [$a]}}}}], not: {{card: [$c]}}}}) {{
                metrics {{ count }} }}
            recurringPayments(where: {{account: [$a]}}) {{ totals {{ nodes {{ count }} }} }} }}""",
        {"t": seen["id"], "c": seen["card"]["id"], "a": seen["account"]["id"]},
        role=ANONYMOUS,
    )
    assert (found["transaction"], found["card"], found["account"]) == (seen, seen["card"], seen["account"])
    assert found["activity"]["metrics"]["count"] == 4
    assert found["recurringPayments"]["totals"]["nodes"] == [{"count": 1}]


async def test_a_true_identity_gets_the_answer_that_an_invented_one_does(ask, respond):
    await plant(ask, ID)
    count = "{ metrics { count } }"
    probes = [
        *(
            (f"{{ {root}(id: $) {{ id }} }}", id)
            for root, id in [("account", ACCOUNT), ("transaction", f"{ID}1")]
        ),
        *(("{ card(id: $) { id } }", card) for card in (TOKEN, NUMBER)),
        ("{ accounts(search: $) { nodes { id } } }", MARK),
        ("{ recurringPayments(where: {account: [$]}) { totals { nodes { count } } } }", ACCOUNT),
        ("{ alerts(where: {account: [$]}) { totalCount } }", ACCOUNT),
        ("{ riskTable(by: TYPE, target: {account: [$]}) { baseRate } }", ACCOUNT),
        ('{ list(name: "people") { items(search: $) { nodes { addedAt } } } }', ACCOUNT),
        *(
            (f"{{ activity(where: {where}) {count} }}", value)
            for where, value in [
                ("{account: [$]}", ACCOUNT),
                ("{not: {or: [{cardHas: {card: [$]}}]}}", NUMBER),
                ("{last4: [$]}", NUMBER[-4:]),
                ("{text: $}", MARK),
            ]
        ),
    ]
    conditions = [
        *(
            f"{name} == '{value}'"
            for name, value in [("account", ACCOUNT), ("card", TOKEN), ("id", f"{ID}1")]
        ),
        *(f"'{MARK}' in {name}" for name in ("notes", "account", "attributes.email")),
        *("latitude > 48.8", "len(account) == 12", f"last4 == '{NUMBER[-4:]}'"),
        "attributes.email is not None",
    ]
    cases = [(probe.replace("$", f'"{value}"'), probe.replace("$", '"0000"')) for probe, value in probes]
    for template in (
        f'{{ activity(where: {{condition: "$"}}) {count} }}',
        '{ backtest(condition: "$") { hitCount } }',
        """{ backtest(condition: "count(by=type, over='1h', where=$) > 0") { hitCount } }""",
    ):
        cases += [(template.replace("$", each), template.replace("$", "notes == 'x'")) for each in conditions]

    def gist(response):
        return response.get("data"), [error["message"] for error in response.get("errors", ())]

    for true, invented in cases:
        assert gist(await respond(true, role=ANONYMOUS)) == gist(await respond(invented, role=ANONYMOUS)), (
            true
        )
        assert await ask(true) != await ask(invented), true


async def test_conditions_that_only_group_by_an_identity_are_shown_and_may_be_run(ask):
    await plant(ask, ID)
    rules = (await ask("{ rules { name condition } }", role=ANONYMOUS))["rules"]
    assert {rule["name"]: rule["condition"] for rule in rules} == {
        "listed": "(hidden)",
        "named": "(hidden)",
        "plain": "count(by=card, over='1h') > 0",
    }
    backtest = """{ backtest(condition: "distinct(card, by=account, over='1d') > 1") { hitCount } }"""
    assert await ask(backtest, role=ANONYMOUS) == await ask(backtest) == {"backtest": {"hitCount": 2}}


@pytest.mark.parametrize(
    "listing",
    [
        "activity { groups(by: [ACCOUNT], first: 7, after: $after) { nodes { id: key } PAGE } }",
        "activity { groups(by: [CARD], first: 7, after: $after) { nodes { id: key } PAGE } }",
        "accounts(first: 7, after: $after) { nodes { id } PAGE }",
        "riskTable(by: ACCOUNT) { nodes: entries { id: key } }",
        "riskTable(by: TYPE, unit: ACCOUNT) { nodes: scores(first: 20) { id: key } }",
        "riskTable(by: TYPE, unit: CARD) { nodes: scores(first: 20) { id: key } }",
    ],
)
async def test_paging_works_and_order_says_nothing_of_the_true_ids(ask, record, runtime, listing):
    ids = [f"n{n:02}" for n in range(20)]
    await record(*(sent(account=id, card=id, label="FRAUD") for id in ids))
    document = f"query ($after: String) {{ {listing} }}" if "$" in listing else f"{{ {listing} }}"
    listed, page = [], {"hasNextPage": True, "endCursor": None}
    while page["hasNextPage"]:
        paged = document.replace("PAGE", "pageInfo { hasNextPage endCursor }")
        data = await ask(paged, {"after": page["endCursor"]}, role=ANONYMOUS)
        while "nodes" not in data:
            [data] = data.values()
        listed += re.findall(r"anon_[\w-]+", json.dumps(data["nodes"]))
        page = data.get("pageInfo", {"hasNextPage": False})

    kind = "card" if "CARD" in listing else "account"
    true_order = [runtime.pseudonyms.identity(kind, pseudonym) for pseudonym in listed]
    assert sorted(true_order) == ids
    assert true_order not in (ids, ids[::-1])


async def test_another_roles_cursor_is_refused(ask, respond, record):
    await record(sent(account="a"), sent(account="b"))
    page = "query ($after: String) { accounts(first: 1, after: $after) { pageInfo { endCursor } } }"
    cursor = (await ask(page))["accounts"]["pageInfo"]["endCursor"]
    assert "not a cursor" in (await respond(page, {"after": cursor}, role=ANONYMOUS))["errors"][0]["message"]


async def test_subscriptions_and_cached_replies_are_anonymised_too(api):
    key = await api.new_key("ANONYMOUS")
    alerts = """subscription ($after: String) { alerts(after: $after) {
        cursor transaction { id notes account { id name }
        decision { hits { values rule { condition } } } } } }"""
    async with api.socket() as admin, api.socket(key) as guest:
        await admin.subscribe(alerts)
        await guest.subscribe(alerts)
        await plant(api.ask, ID)
        assert telltales_in(readable(await admin.next()))
        first, second = await guest.next(), await guest.next()
        assert not telltales_in(readable([first, second]))
    async with api.socket(key) as resumed:
        await resumed.subscribe(alerts, {"after": first["cursor"]})
        assert await resumed.next() == second

    query = "{ activity { transactions { nodes { id notes } } } }"
    assert telltales_in((await api.post(query)).text)
    assert not telltales_in((await api.post(query, headers=bearer(key))).text)
    assert telltales_in((await api.post(query)).text)


async def test_an_exports_filter_passes_the_same_gates(runtime):
    def read(where, role):
        return read_where(where, Context(runtime, Caller("tester", role)))

    assert await read({"account": [runtime.pseudonyms.of("account", "a")]}, ANONYMOUS) == await read(
        {"account": "a"}, Role.VIEWER
    )
    with pytest.raises(Refusal, match="ANONYMOUS can't use `text`"):
        await read({"not": {"text": "a"}}, ANONYMOUS)
    with pytest.raises(Refusal, match=r"invalid value at \.amount\.over"):
        await read({"amount": {"over": 1}}, Role.VIEWER)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_a_pseudonym_opens_only_as_its_own_kind_under_its_own_secret(identity):
    ours, theirs = Pseudonyms(Secret("ours")), Pseudonyms(Secret("theirs"))
    pseudonym = ours.of("card", identity)
    assert Pseudonyms(Secret("ours")).identity("card", pseudonym) == identity
    assert ours.identity("account", pseudonym) is theirs.identity("card", pseudonym) is None
    assert ours.identity("card", identity) is None
    assert len(identity.encode()) > 32 or len(pseudonym) == len(ours.of("card", "a"))


def test_an_anonymised_row_keeps_only_what_the_view_shows():
    marked = dict.fromkeys(("id", "card", "account", "last4", "notes", "words"), MARK)
    row = Transaction(
        **marked, attributes={"a": MARK}, explanation={"a": MARK}, latitude=LATITUDE, merchant="m"
    )
    anonymised = Pseudonyms(Secret("")).anonymised(row)
    assert not telltales_in(repr(anonymised))
    assert anonymised.merchant == "m"


@pytest.mark.parametrize("condition", [f"amount > 1  # for {MARK}", f"account == '{MARK}' or True"])
async def test_a_rule_is_hidden_for_what_only_its_text_says(ask, condition):
    await ask(
        'mutation ($c: String!) { saveRule(name: "r", condition: $c, action: BLOCK) { errors { code } } }',
        {"c": condition},
    )
    assert await ask("{ rules { condition } }", role=ANONYMOUS) == {"rules": [{"condition": "(hidden)"}]}
