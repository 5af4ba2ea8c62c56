"""What a query selects below a field, so that only those columns and totals are fetched."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from typing import TypeVar

from graphql import (
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    InlineFragmentNode,
    SelectionSetNode,
)
from strawberry.utils.str_converters import to_snake_case

from swipewatch.schema.fields import Info

T = TypeVar("T")


class Selected:
    """The fields selected on one object, whatever their aliases, fragments and directives."""

    def __init__(self, nodes: Iterable[FieldNode], fragments: Mapping[str, FragmentDefinitionNode]) -> None:
        self._fragments = fragments
        seen: set[str] = set()
        self._fields = [field for node in nodes for field in self._flatten(node.selection_set, seen)]

    @property
    def names(self) -> set[str]:
        """In snake_case."""
        return {to_snake_case(field.name.value) for field in self._fields if field.name.value != "__typename"}

    def below(self, name: str) -> "Selected":
        return Selected((field for field in self._fields if field.name.value == name), self._fragments)

    def nodes(self) -> "Selected":
        """Of a connection: what is selected on its nodes, either way."""
        fields = (*self._fields, *self.below("edges")._fields)
        return Selected((field for field in fields if field.name.value in ("nodes", "node")), self._fragments)

    def _flatten(self, selections: SelectionSetNode | None, seen: set[str]) -> Iterator[FieldNode]:
        for selection in selections.selections if selections else ():
            if isinstance(selection, FieldNode):
                yield selection
            elif isinstance(selection, InlineFragmentNode):
                yield from self._flatten(selection.selection_set, seen)
            elif isinstance(selection, FragmentSpreadNode) and selection.name.value not in seen:
                seen.add(selection.name.value)
                yield from self._flatten(self._fragments[selection.name.value].selection_set, seen)


def lookahead(read: Callable[[Selected], T]) -> Callable[[Info], T]:
    """Makes `read` a function of a resolver's `info`, worked out once for each place in a document."""

    @wraps(read)
    def cached(info: Info) -> T:
        raw = info._raw_info
        # Our executor gives each place a memo, which goes when the document's plan does.
        memo: dict[object, T] = getattr(raw, "memo", {})
        if read not in memo:
            memo[read] = read(Selected(raw.field_nodes, raw.fragments))
        return memo[read]

    return cached
