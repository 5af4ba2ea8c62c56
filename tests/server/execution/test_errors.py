import json

import pytest

from swipewatch.domain.caller import Caller, Role
from tests.server.execution import zoo

NUMBER = "4111111111111111"
WHERE = "query ($w: Where) { node { echo(where: $w) } }"


@pytest.mark.parametrize(
    ("document", "variables"),
    [
        (f"{{ node {NUMBER} }}", {}),
        (f'{{ node "{NUMBER}" }}', {}),
        (f"{{ node(n: {NUMBER}) {{ id }} }}", {}),
        ('{ node(n: "4111 1111 1111 1111") { id } }', {}),
        (f'{{ node {{ echo(where: {{from: "{NUMBER}"}}) }} }}', {}),
        (f"{{ node {{ echo(words: [{NUMBER}]) }} }}", {}),
        (WHERE, {"w": {"id": 1, "from": int(NUMBER)}}),
        (WHERE, {"w": {"id": 1, "limit": float(NUMBER)}}),
        (WHERE, {"w": {"id": [NUMBER]}}),
        (WHERE, {"w": {"id": 1, "colours": ["4111-1111-1111-1111"]}}),
        (WHERE, {"w": {"id": 1, "price": f"card {NUMBER}"}}),
        (WHERE, {"w": {"id": 1, NUMBER: 1}}),
        (WHERE, {"w": {"from": NUMBER}}),
        (f'{{ crash(text: "{NUMBER}") }}', {}),
    ],
)
async def test_no_error_or_log_echoes_a_card_number(document, variables, caplog):
    response = await zoo.run(document, variables)
    assert response["errors"]
    assert "1111" not in json.dumps(response) + caplog.text


async def test_a_bad_variable_is_located():
    response = await zoo.run(WHERE, {"w": {"id": 1, "anyOf": [{"id": 2}, {"id": 3, "limit": "x"}]}})
    assert "data" not in response
    assert response["errors"][0]["message"].startswith(
        "Variable '$w' has invalid value at .anyOf[1].limit: Int"
    )


@pytest.mark.parametrize(
    ("document", "variables", "cause"),
    [
        (WHERE, {"w": {"id": "a\0"}}, "NUL"),
        (WHERE, {"w": {"id": 1, "extra": {"\0": 1}}}, "NUL"),
        (r'{ node { echo(words: ["\u0000"]) } }', {}, "NUL"),
        (r'query ($w: [String!] = ["\u0000"]) { node { echo(words: $w) } }', {}, "NUL"),
        (r'{ node { echo(words: ["\ud800"]) } }', {}, "Invalid Unicode"),
        ("{ node { echo(where: {id: 1, ratio: 1e999}) } }", {}, "finite"),
        (WHERE, {"w": {"id": 1, "extra": [float("nan")]}}, "finite"),
        ("{ node { echo(where: {id: 1, extra: %s}) } }" % ("9" * 5000), {}, "finite"),
    ],
    ids=range(8),
)
async def test_values_that_cannot_be_stored_are_refused_with_the_cause(document, variables, cause):
    response = await zoo.run(document, variables)
    assert "data" not in response
    assert cause in response["errors"][0]["message"]


async def test_a_refusal_shows_its_message_and_code():
    [error] = (await zoo.run("{ node(n: 4) { parent { id } } }"))["errors"]
    assert error == {
        "message": "no 4",
        "extensions": {"code": "INVALID"},
        "locations": [{"line": 1, "column": 16}],
        "path": ["node", "parent"],
    }


async def test_any_other_failure_is_masked_and_logged_under_one_id_without_the_input(caplog):
    document = 'query ($t: String!) { a: crash(text: $t) b: crash(text: "Grace Hopper") node { id } }'
    response = await zoo.run(document, {"t": "Ada Lovelace"})

    assert response["data"] == {"a": None, "b": None, "node": {"id": "1"}}
    [request_id] = {error["extensions"]["requestId"] for error in response["errors"]}
    assert "KeyError" not in json.dumps(response)
    assert all(part in caplog.text for part in (request_id, "Query.crash", "KeyError", "zoo.py"))
    assert not any(word in caplog.text for word in ("Ada", "Lovelace", "Grace", "Hopper"))


def test_a_document_is_planned_once_unless_it_may_hold_a_card_number():
    def kept(document):
        return zoo.executor.prepare(document, None, Caller("tester", Role.ADMIN)) is zoo.executor.prepare(
            document, None, Caller("tester", Role.ADMIN)
        )

    assert kept('{ crash(text: "token") }')
    assert not kept(f'{{ crash(text: "{NUMBER}") }}')
