"""Variables and literals, read in one step into the Python values that resolvers take."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING
from functools import cache
from math import isfinite
from typing import Any, NamedTuple

from graphql import (
    GraphQLError,
    GraphQLID,
    GraphQLInputObjectType,
    GraphQLList,
    GraphQLNonNull,
    GraphQLString,
    ListValueNode,
    ObjectValueNode,
    Undefined,
    ValueNode,
    VariableNode,
    coerce_input_literal,
    get_named_type,
    value_from_ast_untyped,
)
from graphql.pyutils import print_path_list
from strawberry import Some
from strawberry.schema.schema_converter import GraphQLCoreConverter
from strawberry.types.base import StrawberryMaybe

from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal
from swipewatch.server.execution.limits import NESTING

Variables = Mapping[str, Any]
Read = Callable[[Any], Any]  # A JSON value -> a Python value.
Build = Callable[[Variables], Any]  # The variables, once read -> a Python value, or Undefined.

# A bad value in one of these rejects its own row, with a receipt, and not the whole request.
_CHECKED_BY_ROW = "TransactionInput"


class BadInput(Exception):
    """A value that isn't of its type, and where in the input it lies."""

    def __init__(self, reason: str, path: list[str | int]) -> None:
        super().__init__(reason)
        self.path = path

    @staticmethod
    def at(key: str | int, cause: Exception) -> "BadInput":
        reason = cause.message if isinstance(cause, GraphQLError) else str(cause)
        return BadInput(reason, [key, *cause.path] if isinstance(cause, BadInput) else [key])

    def refusal(self, what: str) -> Refusal:
        name, *path = self.path
        return Refusal(mask_digits(f"{what} '{name}' has invalid value{print_path_list(path)}: {self}"))


class Member(NamedTuple):
    """A field of an input object, or an argument."""

    python_name: str
    maybe: bool  # A `strawberry.Maybe`, which tells null from absent.


def definition(element: Any) -> Any:
    """The Strawberry definition behind a part of the graphql-core schema. Introspection has none."""
    return element.extensions.get(GraphQLCoreConverter.DEFINITION_BACKREF)


def member(name: str, element: Any) -> Member:
    if declared := definition(element):
        return Member(declared.python_name, isinstance(declared.type, StrawberryMaybe))
    return Member(element.out_name or name, maybe=False)


def needs_screening(type_: Any) -> bool:
    return str(get_named_type(type_)) != _CHECKED_BY_ROW


def screen(value: object, depth: int = 0) -> None:
    """Refuses what GraphQL's types let through but PostgreSQL, or our recursion, can't take."""
    if isinstance(value, str):
        if "\0" in value:
            raise Refusal("Text can't hold a NUL character (\\u0000)")
    elif isinstance(value, dict | list):
        NESTING.check(depth + 1)
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            screen(item, depth + 1)
    elif isinstance(value, float) and not isfinite(value):
        raise Refusal("A number must be finite: not NaN, and within the range of a 64-bit float")


def reader(type_: Any) -> Read:
    """Reads a variable's value, or raises."""
    required = isinstance(type_, GraphQLNonNull)
    inner = type_.of_type if required else type_
    if isinstance(inner, GraphQLList):
        read = _list_reader(reader(inner.of_type))
    elif isinstance(inner, GraphQLInputObjectType):
        read = _object_reader(inner)
    else:
        read = inner.coerce_input_value

    def read_or_null(value: Any) -> Any:
        if value is not None:
            return read(value)
        if required:
            raise BadInput(f"Expected a value of type '{type_}', found null.", [])
        return None

    return read_or_null


def _list_reader(read_item: Read) -> Read:
    def read(value: Any) -> list[Any]:
        items: list[Any] = []
        try:
            items.extend(map(read_item, value if isinstance(value, list | tuple) else [value]))
        except Exception as error:
            raise BadInput.at(len(items), error) from None
        return items

    return read


@cache
def _object_reader(type_: GraphQLInputObjectType) -> Read:
    cls, implicit = definition(type_).origin, _implicit_nulls(type_)
    required = {
        name
        for name, field in type_.fields.items()
        if isinstance(field.type, GraphQLNonNull) and field.default_value is Undefined
    }
    # Filled as fields are first seen, since an input type can hold itself.
    members: dict[str, tuple[str, type | None, Read]] = {}

    def learn(name: str) -> tuple[str, type | None, Read]:
        if name not in type_.fields:
            raise BadInput(f"Type '{type_}' has no such field.", [])
        field = type_.fields[name]
        python_name, maybe = member(name, field)
        read = reader(field.type)
        if maybe:
            members[name] = python_name, None, lambda value: Some(read(value))
        else:
            nullable = field.type.of_type if isinstance(field.type, GraphQLNonNull) else field.type
            members[name] = python_name, str if nullable in (GraphQLString, GraphQLID) else None, read
        return members[name]

    def read(given: Any) -> Any:
        if not isinstance(given, dict):
            raise BadInput(f"Expected an object of type '{type_}'.", [])
        values = implicit.copy()
        try:
            for name, value in given.items():
                python_name, as_is, read_member = members.get(name) or learn(name)
                values[python_name] = value if type(value) is as_is else read_member(value)
        except Exception as error:
            raise BadInput.at(name, error) from None
        if not given.keys() >= required:
            raise BadInput(f"Type '{type_}' requires the field '{min(required - given.keys())}'.", [])
        return cls(**values)

    return read


def _implicit_nulls(type_: GraphQLInputObjectType) -> dict[str, Any]:
    """None for each optional field that its class gives no default."""
    return {
        declared.python_name: None
        for field in type_.fields.values()
        if not isinstance(field.type, GraphQLNonNull)
        and (declared := definition(field)).default_value is MISSING
        and declared.default_factory is MISSING
    }


def has_variables(node: ValueNode) -> bool:
    if isinstance(node, ListValueNode):
        return any(map(has_variables, node.values))
    if isinstance(node, ObjectValueNode):
        return any(has_variables(field.value) for field in node.fields)
    return isinstance(node, VariableNode)


def builder(node: ValueNode, type_: Any) -> Build:
    """Builds the value of a literal that has passed validation, and may hold variables."""
    if isinstance(node, VariableNode):
        return _variable(node.name.value, type_)
    build = _literal(node, type_.of_type if isinstance(type_, GraphQLNonNull) else type_)
    if has_variables(node):
        return build
    constant = build({})
    return lambda _: constant


def _variable(name: str, type_: Any) -> Build:
    required = isinstance(type_, GraphQLNonNull)

    def build(variables: Variables) -> Any:
        value = variables.get(name, Undefined)
        # Validation lets an optional variable fill a required place that has a default.
        if value is None and required:
            raise Refusal(f"Variable '${name}' is null where a value of type '{type_}' is expected.")
        return value

    return build


def _literal(node: ValueNode, type_: Any) -> Build:
    if node.kind == "null_value":
        return lambda _: None
    if isinstance(type_, GraphQLList):
        nodes = node.values if isinstance(node, ListValueNode) else [node]
        items = [builder(item, type_.of_type) for item in nodes]
        return lambda variables: [
            None if (value := item(variables)) is Undefined else value for item in items
        ]
    if isinstance(type_, GraphQLInputObjectType) and isinstance(node, ObjectValueNode):
        given = {field.name.value: field.value for field in node.fields}
        # A field whose variable is missing is passed its default of null, so the input knows that it was
        # named.
        named = (definition(type_.fields[name]) for name in given)
        nulls = _implicit_nulls(type_) | {
            each.python_name: None for each in named if each.default_value is None
        }
        cls, build = definition(type_).origin, keywords(given, type_.fields, nulls)
        return lambda variables: cls(**build(variables))
    if has_variables(node):
        return lambda variables: type_.coerce_input_value(_json(node, variables))
    return lambda _: coerce_input_literal(node, type_)


def _json(node: ValueNode, variables: Variables) -> Any:
    """A literal of the JSON scalar. A variable that was not given is null in a list, and absent elsewhere."""
    if isinstance(node, ListValueNode):
        return [None if (value := _json(item, variables)) is Undefined else value for item in node.values]
    if isinstance(node, ObjectValueNode):
        values = {field.name.value: _json(field.value, variables) for field in node.fields}
        return {name: value for name, value in values.items() if value is not Undefined}
    return value_from_ast_untyped(node, dict(variables))


def keywords(
    given: Mapping[str, ValueNode], declared: Mapping[str, Any], defaults: dict[str, Any]
) -> Callable[[Variables], dict[str, Any]]:
    """Builds the keyword arguments of a resolver, or of an input's class."""
    members = [
        (*member(name, declared[name]), builder(node, declared[name].type)) for name, node in given.items()
    ]

    def build(variables: Variables) -> dict[str, Any]:
        values = defaults.copy()
        for python_name, maybe, build_member in members:
            if (value := build_member(variables)) is not Undefined:
                values[python_name] = Some(value) if maybe else value
        return values

    return build
