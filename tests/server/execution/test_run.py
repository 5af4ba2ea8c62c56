"""The executor beside its oracle: Strawberry's stock execution."""

import asyncio
import json
import logging
from random import Random

import pytest
from graphql import get_introspection_query, get_named_type, get_nullable_type, is_leaf_type, is_list_type

from swipewatch.domain.problems import Refusal
from tests.server.execution import zoo

_LEAVES = {
    "ID": ["a", 7],
    "String": ["", "é\n"],
    "Int": [0, 1, 2, 3, 4, 6, 10],
    "Float": [1, 2.5],
    "Decimal": ["1.50"],
    "JSON": [{"a": [1, None]}, "b"],
    "Colour": ["RED", "BLUE"],
    "Size": ["SMALL", "LARGE"],
}
_WRONG = [None, True, 1.5, 2**40, "RED?", [None], {"nonsense": 1}]


class Author:
    """Writes a random valid operation. One variable in thirty has a value that may not fit."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.fragments, self.declared, self.variables, self.arguments = [], [], {}, {}

    def chance(self, probability):
        return self.random.random() < probability

    def operation(self):
        kind = "Mutation" if self.chance(0.2) else "Query"
        body = self.selections(zoo.schema._schema.type_map[kind], 3)
        declared = f"({', '.join(self.declared)})" if self.declared else ""
        return "\n".join([f"{kind.lower()} {declared} {body}", *(text for _, _, text in self.fragments)])

    def selections(self, parent, depth):
        chosen = [self.selection(parent, depth) for _ in range(self.random.randint(1, 4))]
        return "{ " + "\n".join(chosen) + " }"

    def selection(self, parent, depth):
        if depth and self.chance(0.08):
            condition = self.random.choice(["", f"on {parent}"])
            return f"... {condition} {self.directives()} {self.selections(parent, depth - 1)}"
        if depth and self.chance(0.1):
            known = [name for name, type_, _ in self.fragments if type_ is parent]
            if known and self.chance(0.5):
                return f"...{self.random.choice(known)} {self.directives()}"
            body = self.selections(parent, depth - 1)
            name = f"F{len(self.fragments)}"
            self.fragments.append((name, parent, f"fragment {name} on {parent} {body}"))
            return f"...{name} {self.directives()}"
        fields = {
            name: field
            for name, field in parent.fields.items()
            if name != "crash" and (depth or is_leaf_type(get_named_type(field.type)))
        }
        if not fields or self.chance(0.05):
            return "__typename"
        name = self.random.choice([*fields, *({"echo"} & fields.keys())])
        return self.field(name, fields[name], depth)

    def field(self, name, field, depth):
        key = self.random.choice([name, name, f"{name}_1", f"{name}_2"])
        # Fields with one key are merged, and so must agree on their arguments.
        if key not in self.arguments:
            self.arguments[key] = self.members(field.args, 2, variables=True)
        arguments = f"({self.arguments[key]})" if self.arguments[key] else ""
        type_ = get_named_type(field.type)
        below = "" if is_leaf_type(type_) else self.selections(type_, depth - 1)
        return f"{key}: {name}{arguments} {self.directives()} {below}"

    def directives(self):
        written = []
        for name in ("skip", "include"):
            if self.chance(0.08):
                value = self.chance(0.5)
                condition = self.variable("Boolean!", value) if self.chance(0.5) else json.dumps(value)
                written.append(f"@{name}(if: {condition})")
        return " ".join(written)

    def variable(self, type_, value, *, given=True):
        name = f"v{len(self.declared)}"
        self.declared.append(f"${name}: {type_}")
        if given:
            self.variables[name] = self.random.choice(_WRONG) if self.chance(1 / 30) else value
        return f"${name}"

    def picked(self, members, depth):
        return {
            name: member
            for name, member in members.items()
            if name in ("id", "count") or (depth and self.chance(0.7 if name == "where" else 0.35))
        }

    def members(self, members, depth, *, variables):
        picked = self.picked(members, depth).items()
        return ", ".join(f"{name}: {self.literal(each.type, depth, variables)}" for name, each in picked)

    def literal(self, type_, depth, variables):
        inner = get_nullable_type(type_)
        if variables and self.chance(0.3):
            if self.chance(0.3):
                default = self.literal(type_, depth, variables=False)
                return self.variable(f"{inner} = {default}", self.value(inner, depth), given=self.chance(0.5))
            return self.variable(
                type_, self.value(type_, depth), given=inner is not type_ or self.chance(0.8)
            )
        if inner is type_ and self.chance(0.1):
            return "null"
        if is_list_type(inner):
            if self.chance(0.2):
                return self.literal(inner.of_type, depth, variables=False)
            items = (self.literal(inner.of_type, depth, variables) for _ in range(self.random.randint(0, 2)))
            return f"[{', '.join(items)}]"
        if not is_leaf_type(inner):
            return "{" + self.members(inner.fields, depth - 1, variables=variables) + "}"
        if inner.name == "JSON":
            item = self.variable("Int", 3) if variables and self.chance(0.5) else "RED"
            return f'{{a: [1.5, {item}], b: "c"}}'
        value = self.random.choice(_LEAVES[inner.name])
        return value if inner.name in ("Colour", "Size") else json.dumps(value)

    def value(self, type_, depth):
        inner = get_nullable_type(type_)
        if inner is type_ and self.chance(0.1):
            return None
        if is_list_type(inner):
            items = [self.value(inner.of_type, depth) for _ in range(self.random.randint(0, 2))]
            return items[0] if items and self.chance(0.2) else items
        if is_leaf_type(inner):
            return self.random.choice(_LEAVES[inner.name])
        picked = self.picked(inner.fields, depth - 1)
        return {name: self.value(member.type, depth - 1) for name, member in picked.items()}


def _nulls(data, errors):
    """Where each error's null landed. Of several errors under one null, either executor may report any."""
    places = set()
    for error in errors:
        value, depth = data, 0
        while value is not None:
            value, depth = value[error["path"][depth]], depth + 1
        places.add(tuple(error["path"][:depth]))
    return places


@pytest.mark.parametrize("hundred", range(3))
async def test_responses_equal_the_stock_executors(hundred):
    logging.disable(logging.ERROR)
    outcomes = set()
    try:
        for seed in range(hundred * 100, hundred * 100 + 100):
            outcomes.add(await _compare(seed))
    finally:
        logging.disable(logging.NOTSET)
    assert outcomes == {"clean", "field errors", "request error"}


async def _compare(seed):
    author = Author(seed)
    document = author.operation()
    stock = await zoo.schema.execute(document, author.variables, zoo.context())
    ours = await zoo.run(document, author.variables)
    case = f"seed {seed}: {document} {author.variables}"
    errors = [error.formatted for error in stock.errors or ()]

    if any("path" not in error for error in errors):
        assert "data" not in ours, case
        return "request error"
    assert json.dumps(ours.get("data", ours)) == json.dumps(stock.data), case
    assert _nulls(ours["data"], ours.get("errors", [])) == _nulls(stock.data, errors), case
    by_path = {tuple(error["path"]): error for error in ours.get("errors", ())}
    for error in stock.errors or ():
        if isinstance(error.original_error, Refusal) and (found := by_path.get(tuple(error.path))):
            assert found == error.formatted | {"extensions": {"code": "INVALID"}}, case
    return "field errors" if errors else "clean"


async def test_introspection_equals_the_stock_executors():
    document = get_introspection_query(
        specified_by_url=True,
        directive_is_repeatable=True,
        schema_description=True,
        input_value_deprecation=True,
    )
    assert await zoo.run(document) == {"data": (await zoo.schema.execute(document)).data}


async def test_mutations_run_in_order_and_stop_at_a_failure_that_nulls_the_response():
    context = zoo.context()
    document = "mutation { a: add { id } b: add { id } c: add(n: 4) { id } d: add { id } }"
    response = await zoo.executor.execute(document, context)
    assert response["data"] is None
    assert context.step == 3


async def test_the_named_operation_runs():
    document = "query A { node(n: 1) { id } } query B { node(n: 2) { id } }"
    assert await zoo.run(document, name="B") == {"data": {"node": {"id": "2"}}}
    assert "operationName" in (await zoo.run(document))["errors"][0]["message"]
    assert "no operation named 'C'" in (await zoo.run(document, name="C"))["errors"][0]["message"]


async def test_one_plan_serves_each_setting_of_its_directives():
    document = "query ($on: Boolean!) { node { id @skip(if: $on) name @include(if: $on) } }"
    answers = await asyncio.gather(*(zoo.run(document, {"on": on}) for on in (True, False, True)))
    assert [answer["data"]["node"] for answer in answers] == [
        {"name": "row 1"},
        {"id": "1"},
        {"name": "row 1"},
    ]
