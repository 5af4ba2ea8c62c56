"""Linked cards and rings."""

from random import Random

import pytest

from swipewatch.access.scopes import make_scope
from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.scope import Reveal
from swipewatch.resolvers.context import Context
from tests import links_oracle as oracle
from tests.conftest import _as_json, _executor
from tests.engines import both_engines
from tests.factories import sent

ARGUMENTS = "(via: $via, hops: $hops, where: $where, first: $first, maxHolders: $most)"
SHARED = "{ via value hops holderCount }"
FILTERS = [
    *[(None, lambda row: True)] * 3,
    ({"from": "2024-03-03T00:00:00Z"}, lambda row: row["occurredAt"] >= "2024-03-03"),
    ({"not": {"merchant": ["m0"]}}, lambda row: row.get("merchant") != "m0"),
    ({"merchant": ["m1", "m2"]}, lambda row: row.get("merchant") in ("m1", "m2")),
]


def document(kind):
    return f"""query ($id: ID!, $via: [Link!], $hops: Int!, $where: TransactionFilter, $first: Int!,
        $most: Int!) {{ found: {kind}(id: $id) {{
        linked{ARGUMENTS} {{ card {{ id }} hops fraudCount shared {SHARED} }}
        ring{ARGUMENTS} {{
            members {{ card {{ id }} account {{ id }} hops fraudCount shared {SHARED} }}
            passedOver {SHARED} truncated
        }} }} }}"""


def transaction(random):
    number = random.randrange(45)
    fields = {
        "card": (0.85, f"k{number}"),
        "account": (0.6, f"a{number * 2 // 3}"),
        "device": (0.35, f"k{random.randrange(40)}"),  # Spelt as cards are, to tell the kinds apart.
        "ip": (0.35, f"10.0.0.{random.choice([1, random.randrange(40)])}"),
        "email": (0.2, random.choice([str.lower, str.upper])(f"é{random.randrange(20)}@example.com")),
        "merchant": (0.9, f"m{random.randrange(4)}"),
        "label": (0.2, random.choice(["FRAUD", "FRAUD", "LEGITIMATE"])),
    }
    given = {name: value for name, (chance, value) in fields.items() if random.random() < chance}
    return sent(occurredAt=f"2024-03-0{random.randint(1, 9)}T12:00:00Z", **given)


@both_engines
async def test_random_rings_are_the_oracles_while_rows_arrive_and_are_labelled(engine, ask, record):
    random, rows, farthest = Random(engine), [], set()
    for _ in range(3):
        rows += (new := [transaction(random) for _ in range(50)])
        await record(*new, *random.sample(new, 3))
        late = random.sample([row for row in rows if "label" not in row], 4)
        label = "mutation ($ids: [ID!]!) { labelTransactions(ids: $ids, label: FRAUD) { __typename } }"
        await ask(label, {"ids": [row["id"] for row in late]})
        for row in late:
            row["label"] = "FRAUD"
        for _ in range(5 if engine == "copy" else 12):
            kind = random.choice(["card", "card", "account"])
            id, (where, test) = random.choice([r[kind] for r in rows if kind in r]), random.choice(FILTERS)
            via = random.choice([None, None, random.sample(oracle.LINKS, 2)])
            hops, first, most = (
                random.choice([1, 2, 3, 3]),
                random.choice([0, 3, 100, 100]),
                random.choice([3, 5, 9]),
            )
            given = {"id": id, "via": via, "hops": hops, "where": where, "first": first, "most": most}
            found = (await ask(document(kind), given))["found"]

            question = rows, list(filter(test, rows)), kind, id, via or oracle.LINKS
            members, common = oracle.ring(*question, hops, most)
            others = [member for member in members if member["hops"]]
            cards = [member for member in others if member["card"]]
            ring = found["ring"]
            assert ring["truncated"] == (len(others) > first), given
            assert places(ring["members"]) == places(members[: len(members) - len(others) + first]), given
            assert places(found["linked"]) == places(cards[:first]), given
            if not ring["truncated"]:
                assert (ring["members"], ring["passedOver"]) == (members, common), given
                assert [each | {"account": None} for each in found["linked"]] == cards, given
            farthest |= {member["hops"] for member in ring["members"]}
    assert farthest == {0, 1, 2, 3}


def places(members):
    """Each member, with the values that lead to it. A search that has found enough looks no further."""
    return [
        (m["card"], m.get("account"), m["fraudCount"], [v for v in m["shared"] if v["hops"] == m["hops"]])
        for m in members
    ]


async def test_a_cached_ring_gains_a_late_row_and_loses_an_erased_person(api):
    async def linked():
        data = await api.ask('{ card(id: "k1") { linked { card { id } } } }')
        return [each["card"]["id"] for each in data["card"]["linked"]]

    await api.record(sent(card="k1", device="d"), sent(card="k2", device="d", account="a2"))
    assert await linked() == await linked() == ["k2"]
    await api.record(sent(card="k3", device="d", occurredAt="2020-01-01T00:00:00Z"))
    assert await linked() == ["k2", "k3"]
    await api.ask('mutation { eraseAccount(id: "a2") { __typename } }')
    assert await linked() == ["k3"]


async def test_anonymous_gets_the_shape_of_a_ring_and_no_identity_and_a_scope_gets_nothing(
    ask, record, runtime
):
    own = {"device": "zeb-phone", "ip": "203.0.113.9", "email": "zeb@example.com", "account": "zeb"}
    cards = [f"zeb-{number:02}" for number in range(12)]
    await record(*(sent(card=card, **own) for card in cards))
    given = {"id": runtime.pseudonyms.of("card", cards[0]), "hops": 2, "first": 20, "most": 20}
    found = (await ask(document("card"), given, role=Role.ANONYMOUS))["found"]
    assert not any(telltale in str(found) for telltale in ("zeb-", "203.0", "@"))
    shown = [runtime.pseudonyms.identity("card", each["card"]["id"]) for each in found["linked"]]
    assert sorted(shown) == cards[1:] != shown, "their order would tell of their ids"
    shared = {each["via"]: each["value"] for each in found["linked"][0]["shared"]}
    assert sorted(shared) == sorted(oracle.LINKS)
    assert shared["ACCOUNT"] == runtime.pseudonyms.of("account", "zeb")

    scoped = Caller("app", Role.VIEWER, scope=make_scope(Role.VIEWER, {"account": ["zeb"]}, Reveal))
    for kind, id in ("card", cards[0]), ("account", "zeb"):
        for field in "linked", "ring":
            query = f'{{ {kind}(id: "{id}") {{ {field} {{ __typename }} }} }}'
            response = _as_json(await _executor().execute(query, Context(runtime, scoped), None))
            assert [error["extensions"]["code"] for error in response["errors"]] == ["FORBIDDEN"]


@pytest.mark.limits(ring_start_cards=2)
async def test_a_search_past_a_limit_is_refused_with_its_name(respond, record):
    await record(*(sent(card=f"k{number}", account="a") for number in range(26)))
    card = '{{ card(id: "k1") {{ linked({}) {{ hops }} }} }}'.format
    for query, named in {
        card("hops: 4"): "`hops`",
        card("hops: 0"): "`hops`",
        card("via: []"): "`via`",
        card("first: -1"): "`first`",
        card("maxHolders: 1001"): "`maxHolders`",
        '{ account(id: "a") { linked { hops } } }': "limit of 2 cards",
        "{ activity { groups(by: [CARD], first: 26) { nodes { card { linked { hops } } } } } }": "25 rings",
    }.items():
        assert named in (await respond(query))["errors"][0]["message"]
