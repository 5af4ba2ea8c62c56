"""The section `monitors`. A file that has no such section leaves the store's monitors alone."""

from collections.abc import Callable, Collection
from enum import Enum
from math import isfinite
from typing import Any, TypeVar

import msgspec
from ruamel.yaml.comments import CommentedSeq

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables.monitors import current_monitors
from swipewatch.db.write.lock import Write
from swipewatch.db.write.monitoring import lock_monitors
from swipewatch.detect.language.parse import parse_condition, parse_filter
from swipewatch.detect.language.references import require_risk_tables
from swipewatch.domain.card_numbers import find_cards
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.metrics import Measure
from swipewatch.domain.monitors import BOUNDS, Definition, Deviation
from swipewatch.domain.names import read_name
from swipewatch.domain.problems import Refusal
from swipewatch.domain.saved_filters import conditions_in
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import format_duration, parse_duration
from swipewatch.monitors import saving
from swipewatch.rules_file.document import Faults, Value
from swipewatch.rules_file.rules import styled
from swipewatch.rules_file.section import Change, Others, Verb, require_choice
from swipewatch.settings import Settings

E = TypeVar("E", bound=Enum)

# Checks a filter that a person wrote, and gives it as it is stored. Only the API's own types can do that, and
# they are in a higher layer, so the caller passes this in: see `schema.saved_filters.tidied`.
TidyFilter = Callable[[Secret, object], dict[str, Any]]


class MonitorSection:
    key = "monitors"

    def __init__(
        self,
        entries: dict[str, Value] | None,
        lists: Collection[str],
        settings: Settings,
        tidy: TidyFilter | None,
        faults: Faults,
    ) -> None:
        self._secret, self._limits, self._tidy = Secret(settings.secret_key), settings.limits, tidy
        self.in_the_file = entries is not None
        self._lines = {name: value.line for name, value in (entries or {}).items()}
        self.monitors: dict[str, Definition] = {}
        self._edits: saving.Edits = {}
        for name, value in (entries or {}).items():
            with faults.at(value.line, f'monitor "{name}"'):
                self.monitors[name] = self._read(name, value, lists)
        with faults.at(1, self.key):
            saving.check_room(len(self.monitors), self._limits)

    def _read(self, name: str, value: Value, lists: Collection[str]) -> Definition:
        if read_name(name) != name:
            raise value.fault("the name begins or ends with a space")
        readers: dict[str, Callable[[Value], object]] = {
            "where": lambda where: self._read_where(where, lists),
            "by": lambda by: tuple(
                _member(Dimension, each) for each in ([by] if by.is_text else by.sequence())
            ),
            "measure": lambda measure: _member(Measure, measure),
            "over": lambda over: over.read(parse_duration),
            "range": lambda bounds: {name: _plain(float, at) for name, at in bounds.mapping(BOUNDS).items()},
            "unusual": lambda unusual: _member(Deviation, unusual),
            "min_count": lambda count: _plain(int, count),
            "time_zone": Value.text,
            "paused": lambda paused: _plain(bool, paused),
        }
        given = value.mapping(readers, required=["measure", "over"])
        properties: dict[str, Any] = {
            key: readers[key](each) for key, each in given.items() if not each.is_null
        }
        if missing := {"measure", "over"} - properties.keys():
            raise value.fault(f"`{min(missing)}` has no value")
        saving.check_definition(definition := Definition(**properties))
        return definition

    def _read_where(self, value: Value, lists: Collection[str]) -> dict[str, Any]:
        assert self._tidy, "a file with monitors needs a way to read their filters"
        try:
            where = self._tidy(self._secret, value.plain())
            for condition in conditions_in(where):
                parse_condition(condition, self._secret, lists)
        except Refusal as refusal:
            raise value.fault(str(refusal)) from None
        return where

    def numbers(self) -> set[str]:
        """The numbers that look like cards but may be in a filter, such as an account's."""
        filters = (msgspec.json.encode(each.where).decode() for each in self.monitors.values())
        return {found.digits for text in filters for found in find_cards(text)}

    async def export(self, connection: Connection) -> dict[str, object]:
        return {
            each.name: None if each.definition == self.monitors.get(each.name) else _written(each.definition)
            for each in await current_monitors(connection)
        }

    async def plan(self, connection: Connection, others: Others | None, faults: Faults) -> list[Change]:
        stored = {each.name: each for each in await current_monitors(connection)} if self.in_the_file else {}
        before = {name: each.definition for name, each in stored.items()}
        absent = [each for name, each in stored.items() if name not in self.monitors]
        require_choice(self.key, absent, others, faults)
        if others is Others.KEEP:
            with faults.at(1, "with the monitors that are kept"):
                saving.check_room(len(self.monitors) + len(absent), self._limits)
        changed = {name: each for name, each in self.monitors.items() if each != before.get(name)}
        for name, definition in changed.items():
            with faults.at(self._lines[name], f'monitor "{name}"'):
                for text in conditions_in(definition.where):
                    await require_risk_tables(connection, parse_filter(text, self._secret), text)
        self._edits = {**changed, **{each.name: None for each in absent if others is Others.DELETE}}
        return [
            Change(
                Verb.DELETE if after is None else Verb.CHANGE if name in before else Verb.ADD,
                "monitor",
                name,
                _difference(before.get(name), after),
            )
            for name, after in self._edits.items()
        ]

    async def stage(self, connection: Connection, author: str) -> None:
        if self._edits:
            await lock_monitors(connection)
            self._edits = await saving.stage(connection, self._edits, author, self._limits)

    async def commit(self, write: Write, author: str) -> None:
        await saving.log_edits(write, self._edits, author)


def _member(enum: type[E], value: Value) -> E:
    if (name := value.text().strip().upper()) not in enum.__members__:
        raise value.fault(f"give one of {', '.join(enum.__members__)}")
    return enum[name]


def _plain(type_: type[float], value: Value) -> Any:
    expected = {float: "a number", int: "a whole number", bool: "true or false"}[type_]
    try:
        read = msgspec.convert(value.text().strip(), type_, strict=False)
    except msgspec.ValidationError:
        raise value.fault(f"give {expected}") from None
    if (type_ is int and abs(read) >= 2**31) or not isfinite(read):
        raise value.fault("this number is not finite, or is too large")
    return read


def _properties(definition: Definition | None) -> dict[str, Any]:
    """Those that differ from their defaults, as JSON values."""
    if definition is None:
        return {}
    properties: dict[str, Any] = msgspec.to_builtins(definition)
    return properties | {"over": format_duration(definition.over)}


def _written(definition: Definition) -> dict[str, object]:
    return {name: _as_yaml(value) for name, value in _properties(definition).items()}


def _as_yaml(value: object) -> object:
    if isinstance(value, dict):
        return {name: _as_yaml(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        items = CommentedSeq(map(_as_yaml, value))
        if all(type(item) is str for item in items):
            items.fa.set_flow_style()
        return items
    return styled(value if isinstance(value, str) else msgspec.json.encode(value).decode())


def _difference(before: Definition | None, after: Definition | None) -> list[str]:
    old, new = _properties(before), _properties(after)
    return [
        f"{sign} {name}: {value if isinstance(value, str) else msgspec.json.encode(value).decode()}"
        for name in Definition.__struct_fields__
        if old.get(name) != new.get(name)
        for sign, value in (("-", old.get(name)), ("+", new.get(name)))
        if value is not None
    ]
