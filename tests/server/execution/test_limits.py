import json
import subprocess
import sys
from pathlib import Path

from graphql import get_introspection_query

from swipewatch.domain.caller import Role
from tests.factories import sent
from tests.server.execution import zoo


def _nested(levels, innermost, wrap):
    for _ in range(levels):
        innermost = wrap(innermost)
    return innermost


def _doubling(levels):
    steps = (
        f"fragment F{n} on Node {{ a: twin {{ ...F{n + 1} }} b: twin {{ ...F{n + 1} }} }}"
        for n in range(levels)
    )
    return f"{{ node {{ ...F0 }} }} {' '.join(steps)} fragment F{levels} on Node {{ id }}"


def _fanning(levels):
    steps = (
        f"fragment F{n} on Node {{ twin {{ ...F{n + 1} }} parent {{ ...F{n + 1} }} }}" for n in range(levels)
    )
    return f"{{ node {{ ...F0 }} }} {' '.join(steps)} fragment F{levels} on Node {{ id }}"


def _excesses():
    """(the limit that the refusal names, document, variables)"""
    where = "query ($w: Where) { node { echo(where: $w) } }"
    pages = "query ($n: Int!) { nodes(first: $n) { children(first: $n) { children(first: $n) { id } } } }"
    deep_literal = _nested(20, '{id: "a"}', lambda inner: f'{{id: "a", anyOf: [{inner}]}}')
    return [
        ("500,000 characters", "{ node { id } }" + " " * 500_000, {}),
        ("25,000 tokens", "{ node { " + "id " * 25_000 + "} }", {}),
        (
            "20 levels of depth",
            "{ node " + _nested(20, "{ id }", lambda inner: f"{{ twin {inner} }}") + " }",
            {},
        ),
        ("500 aliases", "{ node { " + " ".join(f"a{n}: id" for n in range(501)) + " } }", {}),
        ("500 aliases", _doubling(18), {}),
        ("5,000 fields", _fanning(18), {}),
        ("32 levels of nesting", where, {"w": _nested(900, {"id": 1}, lambda w: {"id": 1, "anyOf": [w]})}),
        ("32 levels of nesting", where, {"w": {"id": 1, "extra": _nested(900, [], lambda inner: [inner])}}),
        ("32 levels of nesting", f"{{ node {{ echo(where: {deep_literal}) }} }}", {}),
        ("1,000,000 in cost", pages, {"n": 2**31 - 1}),
        ("1,000,000 in cost", "{ nodes(first: 2000) { children(first: 1000) { id } } }", {}),
        ("1,000,000 in cost", "{ every(count: 10000) { children(first: 1000) { id } } }", {}),
        ("1,000,000 in cost", f"{{ nodes(first: 10000) {{ {'a' * 100_000}: id }} }}", {}),
        ("bytes in a response", "{ every(count: 100000) { essay } }", {}),
    ]


_CAPPED = """
import asyncio, json, resource
from swipewatch.server.execution import limits, run
from tests.factories import sent
from tests.server.execution import test_limits, zoo

resource.setrlimit(resource.RLIMIT_DATA, (2**28, 2**28))
print(json.dumps([asyncio.run(zoo.run(*case)) for _, *case in test_limits._excesses()]))
"""


def test_each_excess_is_refused_by_name_under_a_memory_cap():
    ran = subprocess.run([sys.executable, "-c", _CAPPED], capture_output=True, cwd=Path(__file__).parents[3])
    assert ran.returncode == 0, ran.stderr.decode()
    for (limit, _, _), response in zip(_excesses(), json.loads(ran.stdout), strict=True):
        [error] = response["errors"]
        assert limit in error["message"]
        assert error["extensions"]["code"] == "LIMIT"
        assert not response.get("data")


async def test_nesting_that_would_exhaust_the_stack_is_an_ordinary_error():
    document = "{ node " + _nested(5000, "{ id }", lambda inner: f"{{ twin {inner} }}") + " }"
    assert "nested too deeply" in (await zoo.run(document))["errors"][0]["message"]


async def test_a_field_that_is_skipped_costs_nothing():
    document = "query ($on: Boolean!) { node { id } nodes(first: 9999999) @include(if: $on) { id } }"
    assert await zoo.run(document, {"on": False}) == {"data": {"node": {"id": "1"}}}
    assert "cost" in (await zoo.run(document, {"on": True}))["errors"][0]["message"]


async def test_a_mutation_whose_response_is_too_large_says_that_it_was_applied(ask, respond, record):
    notes = " ".join(f"n{n}: notes" for n in range(101))
    await record(*(sent(id=str(n), notes="n" * 10_000) for n in range(100)))
    document = f"""mutation ($ids: [ID!]!) {{
        labelTransactions(ids: $ids, label: FRAUD) {{ transactions {{ {notes} }} }} }}"""
    (error,) = (await respond(document, {"ids": [str(n) for n in range(100)]}))["errors"]
    assert "100,000,000 bytes" in error["message"]
    assert "were applied" in error["message"]
    assert (await ask("{ activity { metrics { fraudCount } } }"))["activity"]["metrics"]["fraudCount"] == 100


async def test_a_response_lists_a_hundred_errors_at_most():
    response = await zoo.run("{ nodes(first: 1000) { parent { id } } }")
    assert len(response["data"]["nodes"]) == 1000
    assert len(response["errors"]) == 100


async def test_graphiql_can_introspect_the_real_schema_with_any_role(ask):
    for role in Role:
        answer = await ask(get_introspection_query(input_value_deprecation=True), role=role)
        assert answer["__schema"]["queryType"]["name"] == "Query"


async def test_the_largest_page_with_every_plain_field_is_within_the_cost_limit(ask):
    answer = await ask("""{ activity { transactions(first: 10000) { pageInfo { endCursor hasNextPage } nodes {
        id occurredAt receivedAt amount currency type location status label labelledAt riskScore tags notes
        attributes items { name amount } card { id display network bin { prefix } } merchant { name }
        account { id name } category { id name } decision { outcome score hits { values } } } } } }""")
    assert answer["activity"]["transactions"]["nodes"] == []
