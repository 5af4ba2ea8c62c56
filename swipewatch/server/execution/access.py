"""Where the policy of `roles` and the anonymised view meet a request."""

from collections.abc import Awaitable
from copy import copy
from inspect import isawaitable
from typing import Any

from graphql import GraphQLField, GraphQLInputObjectType, GraphQLObjectType, get_named_type

from swipewatch.access.anonymised import STAND_INS, VEILS, gate_of, is_veiled
from swipewatch.access.roles import coordinate_of, require
from swipewatch.domain.caller import Role
from swipewatch.domain.filter import Filter
from swipewatch.resolvers.context import Context
from swipewatch.schema.filters import read_filter
from swipewatch.schema.roots import schema
from swipewatch.server.execution.binding import Bind, Fixed, Resolve, default_arguments
from swipewatch.server.execution.inputs import BadInput, member, reader, screen


def guard(role: Role, parent: GraphQLObjectType, name: str, bind: Bind) -> Bind:
    """Runs once for each field of a plan, so a request pays nothing for its role."""
    coordinate = coordinate_of(parent.name, name)
    if role is not Role.ANONYMOUS:
        require(role, coordinate)
        return bind
    if not is_veiled(coordinate):
        require(role, coordinate)
    return _veiled(coordinate, parent.fields[name], bind)


async def read_where(where: object, context: Context) -> Filter:
    """A `TransactionFilter` that came as JSON outside any operation, read as it would be inside one."""
    type_ = schema._schema.type_map["TransactionFilter"]
    screen(where)
    try:
        value = reader(type_)(where)
    except Exception as error:
        raise BadInput.at("where", error).refusal("The filter") from None
    if context.caller.role is Role.ANONYMOUS:
        value = _admit(context, value, type_)
    return await read_filter(value, context)


def _veiled(coordinate: str, field: GraphQLField, bind: Bind) -> Bind:
    """The field, as the ANONYMOUS role has it."""
    if stand_in := STAND_INS.get(coordinate):
        return lambda context, _: lambda parent: stand_in(context.runtime.pseudonyms, parent)
    veil, defaults = VEILS.get(coordinate), default_arguments(field)
    if isinstance(bind, Fixed) and veil is None:
        return bind

    def guarded(context: Context, arguments: dict[str, Any]) -> Resolve:
        resolve = bind(context, _admitted(context, coordinate, field.args, arguments, defaults))
        if veil is None:
            return resolve

        async def later(parent: Any, value: Awaitable[Any]) -> Any:
            return shown(parent, await value)

        def shown(parent: Any, value: Any) -> Any:
            if isawaitable(value):
                return later(parent, value)
            return None if value is None else veil(context.runtime.pseudonyms, parent, value)

        return lambda parent: shown(parent, resolve(parent))

    return guarded


def _admit(context: Context, value: Any, type_: Any) -> Any:
    """A copy of an input with its pseudonyms turned back, unless it asks what this role may not."""
    named = get_named_type(type_)
    if value is None or not isinstance(named, GraphQLInputObjectType):
        return value
    if isinstance(value, list):
        return [_admit(context, each, named) for each in value]
    admitted = copy(value)
    vars(admitted).update(_admitted(context, named.name, named.fields, vars(value), {}))
    return admitted


def _admitted(
    context: Context, owner: str, declared: dict[str, Any], values: dict[str, Any], defaults: dict[str, Any]
) -> dict[str, Any]:
    admitted = dict(values)
    for name, element in declared.items():
        python_name = member(name, element).python_name
        value = values.get(python_name)
        if value is None or value == defaults.get(python_name):
            continue
        admitted[python_name] = _admit(
            context, gate_of(owner, name)(context.runtime.pseudonyms, value), element.type
        )
    return admitted
