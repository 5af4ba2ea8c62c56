"""Plans an operation as a tree of fields, precomputing all that doesn't depend on the request."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from types import NoneType
from typing import Any

from graphql import (
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLEnumType,
    GraphQLField,
    GraphQLList,
    GraphQLNonNull,
    GraphQLObjectType,
    GraphQLSchema,
    InlineFragmentNode,
    OperationDefinitionNode,
    SelectionNode,
    SelectionSetNode,
    is_leaf_type,
    value_from_ast_untyped,
)
from msgspec import Struct, defstruct

from swipewatch.server.execution import limits
from swipewatch.server.execution.binding import Bind, Fixed, Resolve, ResolveInfo, binder, default_arguments
from swipewatch.server.execution.inputs import Variables, definition, keywords, needs_screening, screen

# Given a type, the name of one of its fields and how that is resolved: refuses it, or says how to resolve it.
Guard = Callable[[GraphQLObjectType, str, Bind], Bind]

# msgspec writes these values just as their scalars would serialize them.
_NATIVE: dict[str, set[type]] = {
    "String": {str},
    "ID": {str},
    "Boolean": {bool},
    "Float": {float},
    "Count": {int},
    "Decimal": {Decimal},
    "DateTime": {datetime},
    "JSON": {dict, list},
}


@dataclass(slots=True)
class Shape:
    """A field's type. Just one of `serialize`, `item` and `selection` is set."""

    required: bool
    ready: frozenset[type]  # Values of these types go into the response as they are.
    serialize: Callable[[Any], Any] | None = None
    item: "Shape | None" = None
    selection: "SelectionPlan | None" = None
    unpaged: "SelectionPlan | None" = None  # For a list of objects that no `first` bounds: each one's fields.

    @property
    def innermost(self) -> "Shape":
        return self.item.innermost if self.item else self


@dataclass(slots=True)
class Field:
    key: str
    slot: str  # Its attribute in `SelectionPlan.row`.
    coordinate: str
    nodes: list[FieldNode]
    arguments: Callable[[Variables], dict[str, Any]]
    bind: Bind
    fixed: Resolve | None
    shape: Shape


@dataclass(slots=True)
class SelectionPlan:
    fields: list[Field]
    row: type[Struct]
    # The cost of one row, in two parts: the fields that it has once, and those under a page size.
    flat_cost: int
    pages: list[tuple[Callable[[Variables], int], "SelectionPlan"]]

    def cost(self, variables: Variables) -> int:
        total = self.flat_cost
        for size, page in self.pages:
            total += size(variables) * page.cost(variables)
        return total


class Planner:
    """Plans one operation. With no `switches` (the variables of @skip and @include), every field is in."""

    def __init__(
        self,
        schema: GraphQLSchema,
        operation: OperationDefinitionNode,
        fragments: dict[str, FragmentDefinitionNode],
        guard: Guard,
        switches: Mapping[str, bool] | None = None,
    ) -> None:
        self._schema, self._operation, self._fragments = schema, operation, fragments
        self._guard, self._switches = guard, switches
        self.size = self._aliases = 0
        self.coordinates: set[str] = set()
        self.switched_by: set[str] = set()

    def plan(self) -> SelectionPlan:
        root = self._schema.get_root_type(self._operation.operation)
        assert root is not None
        return self._selection(root, [self._operation.selection_set], 1, paged=False)

    def _selection(
        self, parent: GraphQLObjectType, sets: Iterable[SelectionSetNode], depth: int, *, paged: bool
    ) -> SelectionPlan:
        limits.DEPTH.check(depth)
        grouped: dict[str, list[FieldNode]] = {}
        spread: set[str] = set()
        for each in sets:
            self._collect(each, grouped, spread)
        selection = SelectionPlan([], _row(tuple(grouped)), 0, [])
        for slot, (key, nodes) in zip(selection.row.__struct_fields__, grouped.items(), strict=True):
            name = nodes[0].name.value
            self._aliases += key != name
            limits.ALIASES.check(self._aliases)
            declared = self._schema.get_field(parent, name)
            assert declared is not None
            bind = self._bind(parent, declared, nodes)  # First, so that a refusal names the outermost field.
            shape = self._shape(declared.type, nodes, depth, paged=paged, sized="first" in declared.args)
            fixed = bind.resolve if isinstance(bind, Fixed) else None
            field = Field(
                key, slot, f"{parent.name}.{name}", nodes, _arguments(declared, nodes[0]), bind, fixed, shape
            )
            self.coordinates.add(field.coordinate)
            selection.fields.append(field)
            _add_cost(selection, field, declared)
        return selection

    def _collect(
        self, selections: SelectionSetNode, grouped: dict[str, list[FieldNode]], spread: set[str]
    ) -> None:
        # The schema has no interface or union, so after validation every type condition holds.
        for node in selections.selections:
            self.size += 1
            limits.FIELDS.check(self.size)
            if not self._included(node):
                continue
            if isinstance(node, FieldNode):
                grouped.setdefault((node.alias or node.name).value, []).append(node)
            elif isinstance(node, InlineFragmentNode):
                self._collect(node.selection_set, grouped, spread)
            elif isinstance(node, FragmentSpreadNode) and node.name.value not in spread:
                spread.add(node.name.value)
                self._collect(self._fragments[node.name.value].selection_set, grouped, spread)

    def _included(self, node: SelectionNode) -> bool:
        for directive in node.directives or ():
            if directive.name.value not in ("skip", "include"):
                continue
            condition: Any = (directive.arguments or ())[0].value
            if condition.kind == "boolean_value":
                holds = condition.value
            elif self._switches is None:
                self.switched_by.add(condition.name.value)
                continue
            else:
                holds = self._switches[condition.name.value]
            if holds == (directive.name.value == "skip"):
                return False
        return True

    def _bind(self, parent: GraphQLObjectType, declared: GraphQLField, nodes: list[FieldNode]) -> Bind:
        name = nodes[0].name.value
        if name == "__typename":
            return Fixed(lambda _: parent.name)
        bind = binder(declared, ResolveInfo(name, nodes, self._fragments, self._operation, self._schema))
        return bind if definition(declared) is None else self._guard(parent, name, bind)

    def _shape(self, type_: Any, nodes: list[FieldNode], depth: int, *, paged: bool, sized: bool) -> Shape:
        """`sized`: the field takes a page size. `paged`: its parent did, and is a connection."""
        required = isinstance(type_, GraphQLNonNull)
        inner = type_.of_type if required else type_
        ready = frozenset(() if required else (NoneType,))
        if isinstance(inner, GraphQLList):
            item = self._shape(inner.of_type, nodes, depth, paged=False, sized=False)
            return Shape(required, ready, item=item, unpaged=None if paged or sized else item.selection)
        if is_leaf_type(inner):
            return Shape(required, ready | _native(inner), serialize=inner.coerce_output_value)
        if not isinstance(inner, GraphQLObjectType):
            raise NotImplementedError(f"{inner}: interfaces and unions are not supported")
        sets = [node.selection_set for node in nodes if node.selection_set]
        return Shape(required, ready, selection=self._selection(inner, sets, depth + 1, paged=sized))


def _row(keys: tuple[str, ...]) -> type[Struct]:
    """A class for one object of the response. It is several times cheaper to make and encode than a dict."""
    names = {f"slot{index}": key for index, key in enumerate(keys)}
    return defstruct("Row", list(names), rename=names, gc=False)


def _native(leaf: Any) -> set[type]:
    if not isinstance(leaf, GraphQLEnumType):
        return _NATIVE.get(leaf.name, set())
    enum = getattr(leaf, "wrapped_cls", object)
    spelled_alike = all(name == member.value for name, member in leaf.values.items())
    return {enum} if issubclass(enum, StrEnum) and spelled_alike else set()


def _arguments(declared: GraphQLField, node: FieldNode) -> Callable[[Variables], dict[str, Any]]:
    given = {argument.name.value: argument.value for argument in node.arguments or ()}
    for name, value in given.items():
        if needs_screening(declared.args[name].type):
            screen(value_from_ast_untyped(value))
    return keywords(given, declared.args, default_arguments(declared))


def _add_cost(selection: SelectionPlan, field: Field, declared: GraphQLField) -> None:
    waits = getattr(definition(declared), "is_async", False)
    # Every row repeats the key, so a long alias has a price.
    selection.flat_cost += (limits.LOOKUP_COST if waits else 1) + len(field.key) // 32
    if below := field.shape.innermost.selection:
        if "first" in declared.args:
            selection.pages.append((_page_size(declared, field.nodes[0]), below))
        else:
            selection.flat_cost += below.flat_cost
            selection.pages += below.pages


def _page_size(declared: GraphQLField, node: FieldNode) -> Callable[[Variables], int]:
    default: int = default_arguments(declared).get("first") or 1
    given: Any = next((each.value for each in node.arguments or () if each.name.value == "first"), None)
    if given is not None and given.kind == "variable":
        name = given.name.value
        return lambda variables: max(variables.get(name) or default, 1)
    size = max(int(given.value), 1) if given is not None and given.kind == "int_value" else default
    return lambda _: size
