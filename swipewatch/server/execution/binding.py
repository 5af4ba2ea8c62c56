"""Calls a field's Python function directly, past the wrappers that Strawberry puts around it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, cast

from graphql import (
    FieldNode,
    FragmentDefinitionNode,
    GraphQLField,
    GraphQLResolveInfo,
    GraphQLSchema,
    OperationDefinitionNode,
    Undefined,
)
from graphql.utilities.coerce_input_value import coerce_default_value
from msgspec import Struct
from msgspec.structs import replace
from strawberry import UNSET, Info

from swipewatch.server.execution.inputs import definition, member

Resolve = Callable[[Any], Any]  # A parent -> the field's value, or an awaitable of it.
Bind = Callable[[Any, dict[str, Any]], Resolve]  # A request's context and the field's arguments -> Resolve.


class ResolveInfo(Struct):
    """The part of graphql-core's `GraphQLResolveInfo` that is the same for every parent of a field."""

    field_name: str
    field_nodes: list[FieldNode]
    fragments: dict[str, FragmentDefinitionNode]
    operation: OperationDefinitionNode
    schema: GraphQLSchema
    # For what a resolver works out from `field_nodes`. It lasts as long as the plan.
    memo: dict[object, Any] = {}
    context: Any = None


@dataclass(frozen=True, slots=True)
class Fixed:
    """A Bind that needs neither context nor arguments, so a plan can skip it."""

    resolve: Resolve

    def __call__(self, context: Any, arguments: dict[str, Any]) -> Resolve:
        return self.resolve


def binder(field: GraphQLField, info: ResolveInfo) -> Bind:
    declared = definition(field)
    if declared is None:
        introspect = cast("Callable[..., Any]", field.resolve)
        return lambda _, arguments: lambda parent: introspect(parent, info, **arguments)
    if declared.extensions:
        raise NotImplementedError(f"{info.field_name}: field extensions are not supported")
    resolver = declared.base_resolver
    if resolver is None:
        return Fixed(attrgetter(declared.python_name))

    function = _parent_first(resolver)
    if resolver.info_parameter is None:
        return (lambda _, arguments: partial(function, **arguments)) if field.args else Fixed(function)
    info_name = resolver.info_parameter.name

    def bind(context: Any, arguments: dict[str, Any]) -> Resolve:
        raw_info = cast("GraphQLResolveInfo[Any]", replace(info, context=context))
        return partial(function, **arguments, **{info_name: Info(raw_info, declared)})

    return bind


def _parent_first(resolver: Any) -> Callable[..., Any]:
    """The resolver, as a function of the parent and then keywords."""
    function: Callable[..., Any] = resolver.wrapped_func
    by_name = [each.name for each in (resolver.parent_parameter, resolver.root_parameter) if each]
    if resolver.self_parameter:
        if not by_name:
            return function
        return lambda parent, /, **keywords: function(parent, **{by_name[0]: parent}, **keywords)
    if not by_name:
        return lambda _, /, **keywords: function(**keywords)
    first = next(iter(resolver.signature.parameters.values()))
    if first.name == by_name[0] and first.kind is not first.KEYWORD_ONLY:
        return function
    return lambda parent, /, **keywords: function(**{by_name[0]: parent}, **keywords)


def default_arguments(field: GraphQLField) -> dict[str, Any]:
    defaults = {}
    for name, argument in field.args.items():
        python_name, maybe = member(name, argument)
        declared = definition(argument)
        default = None if maybe else declared.default if declared else coerce_default_value(argument)
        if default is not UNSET and default is not Undefined:
            defaults[python_name] = default
    return defaults
