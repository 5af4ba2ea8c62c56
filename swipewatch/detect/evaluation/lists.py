"""Tests a batch's texts against the saved lists that rules use, keeping small lists in memory."""

from collections.abc import Collection
from datetime import datetime
from itertools import chain

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables import lists
from swipewatch.db.tables.lists import ListState
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.evaluation.evaluate import passes
from swipewatch.domain.conditions import InList, Kind, kind_of
from swipewatch.domain.lists import match_keys
from swipewatch.limits import Limits


class HeldLists:
    def __init__(self, limits: Limits) -> None:
        self._most_items = limits.held_list_items
        self.states: dict[str, ListState] = {}
        self._keys: dict[ListState, frozenset[str] | None] = {}

    def expired(self, now: datetime) -> bool:
        """Whether an item has expired since the lists were read."""
        return any(state.next_expiry and state.next_expiry <= now for state in self._keys)

    async def refresh(self, connection: Connection, names: Collection[str]) -> None:
        self.states = {state.name: state for state in await lists.states(connection, names)}
        self._keys = {
            state: self._keys[state]
            if state in self._keys
            else await lists.keys(connection, name, self._most_items)
            for name, state in self.states.items()
        }

    async def look_up(self, connection: Connection, table: ColumnTable, node: InList) -> None:
        values = table[node.value].tolist()
        texts = set().union(*values) if kind_of(node.value) is Kind.TEXTS else set(values) - {None}
        keys = {text: match_keys(text, node.salt) for text in texts}
        if (listed := self._keys[self.states[node.name]]) is None:
            listed = await lists.among(connection, node.name, [*chain(*keys.values())])
        table[node] = passes(
            table, node.value, {text for text, own in keys.items() if not listed.isdisjoint(own)}.__contains__
        )
