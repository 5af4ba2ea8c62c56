"""What a query selects below a field, so that only those columns and totals are fetched."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from typing import TypeVar

from cachetools import LRUCache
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
    known: LRUCache[tuple[int, ...], tuple[T, object]] = LRUCache(maxsize=256)

    @wraps(read)
    def cached(info: Info) -> T:
        nodes = info._raw_info.field_nodes
        place = tuple(map(id, nodes))
        if (entry := known.get(place)) is None:
            # The entry holds the nodes, so their ids can't pass to other objects.
            entry = known[place] = read(Selected(nodes, info._raw_info.fragments)), nodes
        return entry[0]

    return cached
