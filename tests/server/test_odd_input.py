"""Each argument and input field of the whole schema is given odd values. None may be an internal error."""

from base64 import urlsafe_b64encode

import pytest
from graphql import (
    get_named_type,
    get_nullable_type,
    is_enum_type,
    is_input_object_type,
    is_leaf_type,
    is_list_type,
    is_required_argument,
)

from tests.planted import ACCOUNT, plant
from tests.server.walking import TYPES

_CURSORS = [b"-1", b"9" * 30, b'"\\u0000"', b"[-1]", b'["AMOUNT","NaN",1]']
_TEXTS = ["", "\0", "9" * 30, "-1", "'\"%\\:*", "é" * 9_000]
_ODD = {
    "String": _TEXTS,
    "ID": _TEXTS,
    "Int": [-1, 0, 2**31 - 1],
    "Float": [-1.7e308, 5e-324, 1.7e308],
    "Decimal": ["NaN", "1e999", "-1e-999"],
    "DateTime": ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1900-01-01T00:00:00Z"],
    "Count": [0, -1, 2**63],
    "Duration": ["0s", "47000d", "9999999999d"],
    "JSON": [{"\0": "\0"}, {"a": 10**400}, []],
}
_USUAL = {
    "String": "named",
    "ID": "1",
    "Int": 1,
    "Float": 1,
    "Decimal": "1",
    "Count": 1,
    "Duration": "1h",
    "DateTime": "2024-03-09T12:00:00Z",
    "condition": "amount > 1",
    "prefix": "4",
    "every": "YEAR",
    "Query.list.name": "people",
    "Query.account.id": ACCOUNT,
    "Query.merchant.name": "Cafe",
}


def _usual(coordinate, type_):
    inner = get_nullable_type(type_)
    if is_list_type(inner):
        return [_usual(coordinate, inner.of_type)]
    if is_input_object_type(inner):
        return _required(inner.name, inner.fields)
    known = _USUAL.get(coordinate) or _USUAL.get(coordinate.rpartition(".")[2])
    return known or (next(iter(inner.values)) if is_enum_type(inner) else _USUAL[inner.name])


def _required(owner, members):
    return {
        name: _usual(f"{owner}.{name}", each.type)
        for name, each in members.items()
        if is_required_argument(each)
    }


def _spoilt(owner, members, tried):
    """The required members, with one member made odd. An input type's own fields are tried once in all."""
    for name, member in members.items():
        inner, listed = get_named_type(member.type), is_list_type(get_nullable_type(member.type))
        odd = _ODD.get(inner.name, [])
        if name == "after":
            odd = [*odd, *(urlsafe_b64encode(cursor).decode() for cursor in _CURSORS)]
        elif is_input_object_type(inner) and inner not in tried:
            tried.add(inner)
            odd = list(_spoilt(inner.name, inner.fields, tried))
        for value in [*odd, []] if listed else odd:
            yield _required(owner, members) | {name: value}


def _operations(kind):
    """For each field with arguments, by the shortest way to it: a document, and variables to run it with."""
    pending, visited, tried = [(TYPES[kind], "HERE", {}, {})], set(), set()
    for type_, around, declared, usual in pending:
        for name, field in type_.fields.items():
            below, depth = get_named_type(field.type), len(declared)
            own = {f"{argument}{depth}": each for argument, each in field.args.items()}
            given = ", ".join(f"{argument}: ${argument}{depth}" for argument in field.args)
            head = f"{name}({given})" if given else name
            here = around.replace("HERE", head if is_leaf_type(below) else f"{head} {{ HERE }}")
            types = ", ".join(
                f"${variable}: {each.type if is_required_argument(each) else get_nullable_type(each.type)}"
                for variable, each in (declared | own).items()
            )
            leaf = "metrics { count }" if below.name == "Activity" else "__typename"
            for values in _spoilt(f"{type_}.{name}", field.args, tried):
                variables = usual | {f"{argument}{depth}": value for argument, value in values.items()}
                yield f"{kind.lower()} ({types}) {{ {here.replace('HERE', leaf)} }}", variables
            if kind == "Query" and not is_leaf_type(below) and below not in visited:
                visited.add(below)
                values = _required(f"{type_}.{name}", field.args)
                pending.append(
                    (below, here, declared | own, usual | {f"{a}{depth}": v for a, v in values.items()})
                )


@pytest.mark.parametrize("kind", ["Query", "Mutation"])
async def test_odd_values_are_answered_or_clearly_refused(ask, respond, kind):
    await plant(ask)
    failures, ran = [], 0
    for document, variables in _operations(kind):
        response = await respond(document, variables)
        ran += "data" in response
        if any(error["extensions"]["code"] == "INTERNAL" for error in response.get("errors", ())):
            failures.append(f"{document[document.index('{') :]} {str(variables)[:150]}")
    assert not failures, "\n".join(failures)
    assert ran > 200
