"""Where the policy in `swipewatch.access` meets a request: roles, the anonymised view and scopes."""

from collections.abc import Awaitable
from copy import copy
from functools import cache
from inspect import isawaitable
from typing import Any

import msgspec
from graphql import GraphQLField, GraphQLInputObjectType, GraphQLObjectType, get_named_type

from swipewatch.access import roles
from swipewatch.access.anonymised import ANONYMISED_VIEW, is_veiled
from swipewatch.access.scoped_view import require_field, scoped_view
from swipewatch.access.views import View
from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.filter import Filter
from swipewatch.domain.scope import Reveal
from swipewatch.resolvers.context import Context
from swipewatch.schema.filters import read_filter
from swipewatch.schema.roots import schema
from swipewatch.server.execution.binding import Bind, Fixed, Resolve, default_arguments
from swipewatch.server.execution.inputs import BadInput, member, reader, screen
from swipewatch.server.execution.plan import Guard

_FILTER = schema._schema.type_map["TransactionFilter"]
_read_filter_input = reader(_FILTER)


def guard(role: Role, parent: GraphQLObjectType, name: str, bind: Bind) -> Bind:
    """Runs once for each field of a plan, so a request pays nothing for its role."""
    coordinate = roles.coordinate_of(parent.name, name)
    if role is not Role.ANONYMOUS:
        roles.require(role, coordinate)
        return bind
    if not is_veiled(coordinate):
        roles.require(role, coordinate)
    return _through(ANONYMISED_VIEW, coordinate, parent.fields[name], bind)


def guard_scope(
    revealed: frozenset[Reveal], guard_role: Guard, parent: GraphQLObjectType, name: str, bind: Bind
) -> Bind:
    """The guard of a scoped caller. It lets through only what both the role and the scoped view do."""
    coordinate = roles.coordinate_of(parent.name, name)
    require_field(revealed, coordinate)
    bind = _through(scoped_view(revealed), coordinate, parent.fields[name], guard_role(parent, name, bind))
    if isinstance(bind, Fixed):  # It is given no context, so it can't read the store.
        return bind

    def in_scope(context: Context, arguments: dict[str, Any]) -> Resolve:
        _read_scope(context)
        return bind(context, arguments)

    return in_scope


def require(caller: Caller, coordinate: str) -> None:
    """For an address outside GraphQL, which is open to those who may use this field."""
    roles.require(caller.role, coordinate)
    if caller.scope:
        require_field(caller.scope.revealed, coordinate)


async def read_where(where: object, context: Context) -> Filter:
    """A `TransactionFilter` that came as JSON outside any operation, read as it would be inside one."""
    value = filter_input(where, "The filter")
    if context.caller.scope:
        _read_scope(context)
        value = _admit(scoped_view(context.caller.scope.revealed), context, value, _FILTER)
    if context.caller.role is Role.ANONYMOUS:
        value = _admit(ANONYMISED_VIEW, context, value, _FILTER)
    return await read_filter(value, context)


def filter_input(where: object, what: str) -> Any:
    """A `TransactionFilter` from JSON. `what` begins the message if it is refused."""
    screen(where)
    try:
        return _read_filter_input(where)
    except Exception as error:
        raise BadInput.at("where", error).refusal(what) from None


def _read_scope(context: Context) -> None:
    """The scope passes no gate: whoever granted it may test what the caller may not."""
    if context.caller.scope and context.scope_filter is None:
        where = msgspec.json.decode(context.caller.scope.where)
        context.scope_filter = filter_input(where, "The scope").read(context)


def _through(view: View, coordinate: str, field: GraphQLField, bind: Bind) -> Bind:
    """The field, as the view has it."""
    if stand_in := view.stand_ins.get(coordinate):
        return lambda context, _: lambda parent: stand_in(context.runtime.pseudonyms, parent)
    veil, check, defaults = view.veils.get(coordinate), view.checks.get(coordinate), default_arguments(field)
    if not field.args and veil is None:
        return bind
    declared = _by_python_name(field.args)

    def guarded(context: Context, arguments: dict[str, Any]) -> Resolve:
        if check:
            check(arguments)
        resolve = bind(context, _admitted(view, context, coordinate, declared, arguments, defaults))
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


# The name and the type of each argument or input field, by its name in Python.
_Declared = dict[str, tuple[str, Any]]


def _by_python_name(elements: dict[str, Any]) -> _Declared:
    return {member(name, element).python_name: (name, element.type) for name, element in elements.items()}


@cache
def _input_fields(type_: GraphQLInputObjectType) -> _Declared:
    return _by_python_name(type_.fields)


def _admit(view: View, context: Context, value: Any, type_: Any) -> Any:
    """A copy of an input that has been through the view's gates, unless it asks what the view refuses."""
    named = get_named_type(type_)
    if value is None or not isinstance(named, GraphQLInputObjectType):
        return value
    if isinstance(value, list):
        return [_admit(view, context, each, named) for each in value]
    admitted = copy(value)
    vars(admitted).update(_admitted(view, context, named.name, _input_fields(named), vars(value), {}))
    return admitted


def _admitted(
    view: View,
    context: Context,
    owner: str,
    declared: _Declared,
    values: dict[str, Any],
    defaults: dict[str, Any],
) -> dict[str, Any]:
    admitted = dict(values)
    for python_name, (name, type_) in declared.items():
        value = values.get(python_name)
        if value is not None and value != defaults.get(python_name):
            gated = view.gate_of(owner, name)(context.runtime.pseudonyms, value)
            admitted[python_name] = _admit(view, context, gated, type_)
    return admitted
