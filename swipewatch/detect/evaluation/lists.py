"""Tests a batch's texts against the saved lists that rules use, keeping small lists in memory."""

from collections.abc import Collection
from datetime import datetime

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables import lists
from swipewatch.db.tables.lists import ListState
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.evaluation.evaluate import passes
from swipewatch.domain.addresses import AddressRanges
from swipewatch.domain.conditions import COUNTRY, IP, InList, Kind, kind_of
from swipewatch.domain.lists import COUNTRY_PREFIX, KeptItem, match_keys
from swipewatch.limits import Limits


class HeldLists:
    def __init__(self, limits: Limits) -> None:
        self._most_items = limits.held_list_items
        self.states: dict[str, ListState] = {}
        self._keys: dict[ListState, frozenset[str] | None] = {}
        self._ranges: dict[ListState, AddressRanges] = {}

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
        self._ranges = {state: ranges for state, ranges in self._ranges.items() if state in self._keys}

    async def look_up(self, connection: Connection, table: ColumnTable, node: InList) -> None:
        texts = _texts(table, node)
        find = self._listed_addresses if node.value == IP else self._listed_texts
        table[node] = passes(table, node.value, (await find(connection, node, texts)).__contains__)

    async def _listed_texts(self, connection: Connection, node: InList, texts: set[str]) -> Collection[str]:
        keys = _keys(node, texts)
        if (listed := self._keys[self.states[node.name]]) is None:
            listed = await lists.among(connection, node.name, [key for _, key in keys])
        return {text for text, key in keys if key in listed}

    async def _listed_addresses(
        self, connection: Connection, node: InList, texts: set[str]
    ) -> Collection[str]:
        if self._keys[state := self.states[node.name]] is None:
            return await lists.addresses_among(connection, node.name, list(texts))
        if state not in self._ranges:
            self._ranges[state] = AddressRanges(await lists.address_ranges(connection, node.name))
        return set(filter(self._ranges[state].__contains__, texts))


def look_up_among(items: Collection[KeptItem], table: ColumnTable, node: InList) -> None:
    """As `HeldLists.look_up`, for a list that is in no store."""
    if node.value == IP:
        ranges = AddressRanges([item.addresses for item in items if item.addresses])
        found = set(filter(ranges.__contains__, _texts(table, node)))
    else:
        listed = {key for item in items for key in (item.key, item.number_key)}
        found = {text for text, key in _keys(node, _texts(table, node)) if key in listed}
    table[node] = passes(table, node.value, found.__contains__)


def _texts(table: ColumnTable, node: InList) -> set[str]:
    values = table[node.value].tolist()
    return set().union(*values) if kind_of(node.value) is Kind.TEXTS else set(values) - {None}


def _keys(node: InList, texts: set[str]) -> list[tuple[str, str]]:
    """Each text, with each key under which a list may have it."""
    keys = [(text, key) for text in texts for key in match_keys(text, node.salt)]
    return keys + [(text, COUNTRY_PREFIX + text) for text in texts if node.value == COUNTRY]
