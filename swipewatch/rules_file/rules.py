"""The section `rules`.

It holds every property that `domain.rules.Rule` declares, so a new one needs no code.
"""

from collections.abc import Collection
from enum import Enum
from typing import Any

import msgspec
from msgspec import NODEFAULT
from msgspec.structs import FieldInfo, fields, replace
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables import rules as stored
from swipewatch.db.tables.lists import unknown_cards
from swipewatch.db.write.lock import Write
from swipewatch.detect.language.parse import Condition, parse_condition, saved_condition
from swipewatch.detect.language.references import require_risk_tables
from swipewatch.detect.rulebook import add_versions, check_room, read_properties
from swipewatch.domain.names import read_name
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rules import Rule, RuleMode
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import EARLIEST
from swipewatch.rules_file.document import QUOTING_HINT, Faults, Value
from swipewatch.rules_file.section import Change, Others, Verb, require_choice
from swipewatch.settings import Settings

# What saving a rule fills in. All its other fields are its properties.
_UNSAVED: dict[str, Any] = {"version": 0, "saved_at": EARLIEST, "saved_by": "", "deleted": False}
PROPERTIES = {field.name: field for field in fields(Rule) if field.name not in (*_UNSAVED, "name")}
_DEFAULTS: dict[str, Any] = {"priority": 0} | {
    name: field.default for name, field in PROPERTIES.items() if field.default is not NODEFAULT
}
_LARGEST_INTEGER = 2**31 - 1


class RuleSection:
    key = "rules"

    def __init__(
        self, entries: dict[str, Value], lists: Collection[str], settings: Settings, faults: Faults
    ) -> None:
        self._secret, self._limits = Secret(settings.secret_key), settings.limits
        self._lines = {name: value.line for name, value in entries.items()}
        self.rules: dict[str, Rule] = {}
        self.conditions: dict[str, Condition] = {}
        self.stored: dict[str, Rule] = {}  # As `plan` found them.
        self._versions: list[Rule] = []
        for name, value in entries.items():
            with faults.at(value.line, f'rule "{name}"'):
                self.rules[name] = self._read(name, value, lists)
        with faults.at(min(self._lines.values(), default=1), "rules"):
            self._check_room(self.rules.values())

    def _read(self, name: str, value: Value, lists: Collection[str]) -> Rule:
        if read_name(name) != name:
            raise value.fault("the name begins or ends with a space")
        given = value.mapping(PROPERTIES, required=[each for each in PROPERTIES if each not in _DEFAULTS])
        properties = {each: _read_property(PROPERTIES[each], given[each]) for each in given}
        rule = read_properties(Rule(name=name, **_UNSAVED, **_DEFAULTS | properties))
        self.conditions[name] = self._read_condition(given["condition"], lists)
        return rule

    def _read_condition(self, value: Value, lists: Collection[str]) -> Condition:
        text = value.text().strip()
        try:
            condition = parse_condition(text, self._secret, lists)
        except Refusal as refusal:
            # YAML ends an unquoted value at " #", even in the middle of the condition's own quotes.
            cut_short = value.is_unquoted and (text.count('"') % 2 or text.count("'") % 2)
            raise value.fault(f"{refusal}. {QUOTING_HINT}" if cut_short else str(refusal)) from None
        if condition.text != text:
            raise value.fault(
                "card numbers never go in the file: give the card's id, or use an external list"
            )
        return condition

    async def export(self, connection: Connection) -> dict[str, object]:
        return {
            rule.name: None if _same(rule, self.rules.get(rule.name)) else _written(rule)
            for rule in await stored.current_rules(connection)
        }

    async def plan(self, connection: Connection, others: Others | None, faults: Faults) -> list[Change]:
        self.stored = {rule.name: rule for rule in await stored.current_rules(connection)}
        changes = []
        for name, rule in self.rules.items():
            if _same(before := self.stored.get(name), rule):
                continue
            stand_ins = self.conditions[name].stand_ins
            for card in await unknown_cards(connection, list(stand_ins)):
                faults.add(self._lines[name], f'rule "{name}": {stand_ins[card]}')
            with faults.at(self._lines[name], f'rule "{name}"'):
                await require_risk_tables(connection, self.conditions[name].expression, rule.condition)
            changes.append(
                Change(Verb.CHANGE if before else Verb.ADD, "rule", name, _difference(before, rule))
            )
            self._versions.append(rule)

        absent = [rule for name, rule in self.stored.items() if name not in self.rules]
        require_choice(self.key, absent, others, faults)
        if others is Others.KEEP:
            with faults.at(1, "with the rules that are kept"):
                self._check_room([*self.rules.values(), *absent])
        for rule in absent if others is Others.DELETE else ():
            changes.append(Change(Verb.DELETE, "rule", rule.name, _difference(rule, None)))
            self._versions.append(replace(rule, mode=RuleMode.OFF, deleted=True))
        return changes

    async def stage(self, connection: Connection, author: str) -> None:
        pass

    async def commit(self, write: Write, author: str) -> None:
        if await stored.current_rules(write.connection) != list(self.stored.values()):
            raise Refusal(
                "someone has just changed a rule, so nothing was applied: run it again", code="CONFLICT"
            )
        for action, deleted in ("saveRule", False), ("deleteRule", True):
            await add_versions(
                write, [rule for rule in self._versions if rule.deleted == deleted], author, action
            )

    def _check_room(self, rules: Collection[Rule]) -> None:
        armed = (rule for rule in rules if rule.mode is not RuleMode.OFF)
        check_room([saved_condition(rule.condition, self._secret) for rule in armed], self._limits)


def _read_property(field: FieldInfo, value: Value) -> Any:
    if value.is_null and field.name in _DEFAULTS:
        return _DEFAULTS[field.name]
    text = value.text().strip()
    if isinstance(field.type, type) and issubclass(field.type, Enum):
        if text.upper() not in field.type.__members__:
            raise value.fault(f"`{field.name}` is one of {', '.join(field.type.__members__)}")
        return field.type[text.upper()]
    try:
        read = msgspec.convert(text, field.type, strict=False)
    except msgspec.ValidationError as error:
        expected = {int: "a whole number", bool: "true or false"}.get(field.type)
        raise value.fault(
            f"`{field.name}` must be {expected}" if expected else f"`{field.name}`: {error}"
        ) from None
    if isinstance(read, int) and abs(read) > _LARGEST_INTEGER:
        raise value.fault(f"`{field.name}` is beyond {_LARGEST_INTEGER:,}")
    return read


def _as_text(rule: Rule) -> dict[str, str]:
    """The properties that differ from their defaults. Space around a text means nothing, so it is dropped."""
    values = {name: getattr(rule, name) for name in PROPERTIES}
    return {
        name: value.strip() if isinstance(value, str) else msgspec.json.encode(value).decode()
        for name, value in values.items()
        if name not in _DEFAULTS or value != _DEFAULTS[name]
    }


def _same(one: Rule | None, other: Rule | None) -> bool:
    return one is not None and other is not None and _as_text(one) == _as_text(other)


def _written(rule: Rule) -> dict[str, object]:
    return {name: styled(text) for name, text in _as_text(rule).items()}


def styled(text: str) -> object:
    """Prefers a block to quotes, in which a condition's own quotes would have to be escaped."""
    if text in ("", "~", "null") or not text.replace("\n", "").isprintable():
        return DoubleQuotedScalarString(text)
    needs_quotes = text[0] in "\"'[{#" or any(part in text for part in ("\n", ": ", " #"))
    return LiteralScalarString(text) if needs_quotes else text


def _difference(before: Rule | None, after: Rule | None) -> list[str]:
    old, new = (_as_text(rule) if rule else {} for rule in (before, after))
    return [
        f"{sign} {name}: {texts[name]}".replace("\n", f"\n{sign}   ")
        for name in PROPERTIES
        if old.get(name) != new.get(name)
        for sign, texts in (("-", old), ("+", new))
        if name in texts
    ]
