"""Saving, restoring and deleting rules. Each adds a version, which holds on every process from its commit."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta

from msgspec.structs import replace

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.tables import lists, rules
from swipewatch.db.tables.audit import audit_each
from swipewatch.db.tables.models import find_challenger, find_model
from swipewatch.db.write.lock import Write, writing
from swipewatch.detect.evaluation.column_table import leaves
from swipewatch.detect.language.parse import Condition, parse_condition, saved_condition
from swipewatch.detect.language.references import require_risk_tables
from swipewatch.detect.language.source import unknown
from swipewatch.detect.model.features import input_of
from swipewatch.domain import conditions as c
from swipewatch.domain.masking import mask_digits, mask_numbers
from swipewatch.domain.names import read_name
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rules import Rule, RuleMode
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import unstorable
from swipewatch.domain.transaction import Outcome
from swipewatch.limits import Limits

MAX_WINDOW_PARTS = 10_000
MAX_WINDOW_COLUMNS = 500
MAX_DESCRIPTION = 2_000

_RESPONSE_CODE = re.compile(r"[A-Za-z0-9_.-]{1,50}")
_NO_CARD_NUMBERS = "holds what looks like a card number, and those are never kept"


def read_properties(rule: Rule) -> Rule:
    """Checks all but the rule's name and condition. A blank text counts as none."""
    description, code = (rule.description or "").strip(), (rule.response_code or "").strip()
    if len(description) > MAX_DESCRIPTION or unstorable(description) is not None:
        raise Refusal(f"a description is text of up to {MAX_DESCRIPTION:,} characters", field="description")
    if mask_numbers(description) != description:
        raise Refusal(f"the description {_NO_CARD_NUMBERS}", field="description")
    if code and not _RESPONSE_CODE.fullmatch(code):
        reason = 'a response code is up to 50 letters, digits, dots, dashes and underscores, such as "59"'
        raise Refusal(reason, field="responseCode")
    if mask_numbers(code) != code:
        raise Refusal(f"the response code {_NO_CARD_NUMBERS}", field="responseCode")
    if rule.silent and rule.action is not Outcome.BLOCK:
        raise Refusal("only a rule that blocks can be silent", field="silent")
    return replace(rule, description=description or None, response_code=code or None)


async def save_rule(
    db: Database,
    secret: Secret,
    author: str,
    name: str,
    condition: str,
    action: Outcome,
    properties: Mapping[str, object],
    version: int | None = None,
) -> Rule:
    """Properties that are not given stay as they were, or else take their defaults."""
    name = read_name(name)
    async with writing(db) as write:
        rule = Rule(name, 0, condition, action, RuleMode.SHADOW, 0, write.now, author)
        _check_latest(last := await _last(write, name), version)
        if last and not last.deleted:
            silent = last.silent and action is Outcome.BLOCK
            rule = replace(last, condition=condition, action=action, silent=silent)
        rule = read_properties(replace(rule, **properties))
        return await _add(write, await _checked(write, secret, rule, db.settings.limits), author, "saveRule")


async def set_mode(
    db: Database, secret: Secret, author: str, name: str, mode: RuleMode, version: int | None
) -> Rule:
    async with writing(db) as write:
        _check_latest(last := await _existing(write, name), version)
        return await _add(
            write,
            await _checked(write, secret, replace(last, mode=mode), db.settings.limits),
            author,
            "setRuleMode",
        )


async def restore_rule(
    db: Database, secret: Secret, author: str, name: str, version: int, latest: int | None
) -> Rule:
    name = read_name(name)
    async with writing(db) as write:
        _check_latest(await _last(write, name), latest, "latest")
        found = await rules.versions(write.connection, name, 1, version)
        if not found or found[0].version != version:
            await _existing(write, name)
            raise Refusal(f"the rule has no version {version}", code="NOT_FOUND", field="version")
        return await _add(
            write,
            await _checked(write, secret, replace(found[0], deleted=False), db.settings.limits),
            author,
            "restoreRule",
        )


async def delete_rule(db: Database, author: str, name: str, version: int | None) -> Rule:
    async with writing(db) as write:
        _check_latest(last := await _existing(write, name), version)
        return await _add(write, replace(last, mode=RuleMode.OFF, deleted=True), author, "deleteRule")


async def longest_window(db: Database) -> timedelta:
    """How far back the rules that are not OFF, the active model and its challenger look."""
    secret = Secret(db.settings.secret_key)
    async with db.connection() as connection:
        armed = await rules.armed_rules(connection)
        models = await find_model(connection, None), await find_challenger(connection)
    expressions = [saved_condition(rule.condition, secret).expression for rule in armed]
    expressions += [input_of(feature) for model in models if model for feature in model.features]
    windows = (window for expression in expressions for window in c.windows_in(expression))
    return max((window.over + window.offset for window in windows), default=timedelta())


async def list_tests(connection: Connection, secret: Secret, name: str) -> list[tuple[str, c.InList]]:
    """Each use of the list in a rule, with that rule's name."""
    return [
        (rule.name, test)
        for rule in await rules.current_rules(connection)
        for test in c.lists_in(saved_condition(rule.condition, secret).expression)
        if test.name == name
    ]


async def read_condition(connection: Connection, secret: Secret, text: str) -> Condition:
    """A condition as a user typed it, checked against the lists and cards that the store has."""
    condition = parse_condition(text, secret, await lists.all_lists(connection))
    if unknown_cards := await lists.unknown_cards(connection, list(condition.stand_ins)):
        raise condition.stand_ins[unknown_cards[0]]
    await require_risk_tables(connection, condition.expression, condition.text)
    return condition


async def _last(write: Write, name: str) -> Rule | None:
    return next(iter(await rules.versions(write.connection, name, 1)), None)


async def _existing(write: Write, name: str) -> Rule:
    current = {rule.name: rule for rule in await rules.current_rules(write.connection)}
    if name.strip() not in current:
        raise Refusal(mask_digits(unknown("rule", read_name(name), current)), code="NOT_FOUND", field="name")
    return current[name.strip()]


def _check_latest(last: Rule | None, seen: int | None, field: str = "version") -> None:
    """Refuses an edit whose author has not seen the latest version."""
    if seen is not None and seen != (last.version if last else 0):
        found = f"{last.saved_by} has saved version {last.version}" if last else "there is no such rule"
        raise Refusal(f"{found}: read it again before you change it", code="CONFLICT", field=field)


async def _checked(write: Write, secret: Secret, rule: Rule, limits: Limits) -> Rule:
    condition = await read_condition(write.connection, secret, rule.condition)
    if rule.mode is not RuleMode.OFF:
        others = [other for other in await rules.armed_rules(write.connection) if other.name != rule.name]
        check_room([condition, *(saved_condition(other.condition, secret) for other in others)], limits)
    return replace(rule, condition=condition.text)


def check_room(conditions: list[Condition], limits: Limits) -> None:
    """Refuses rules whose windows, all together, would not fit the one statement that reads history."""
    if len(conditions) > (most := limits.armed_rules):
        raise Refusal(f"at most {most} rules can be live or in shadow: turn one off", code="LIMIT")
    windows = {window for condition in conditions for window in c.windows_in(condition.expression)}
    parts = sum(1 for window in windows for _ in c.walk(window))
    if parts > MAX_WINDOW_PARTS or len(leaves(windows, hashed=False)) > MAX_WINDOW_COLUMNS:
        raise Refusal(
            f"the windows of the live and shadow rules are limited to {MAX_WINDOW_PARTS:,} parts, and to "
            f"{MAX_WINDOW_COLUMNS} different fields and tests of text: use a list, or turn a rule off",
            code="LIMIT",
        )


async def add_versions(write: Write, changed: Sequence[Rule], author: str, action: str) -> list[Rule]:
    """Saves each of these checked rules as its next version."""
    last = await rules.last_versions(write.connection, [rule.name for rule in changed])
    saved = [
        replace(rule, version=last.get(rule.name, 0) + 1, saved_at=write.now, saved_by=author)
        for rule in changed
    ]
    if saved:
        await rules.insert_versions(write, saved)
        await audit_each(
            write, author, action, {rule.name: {"version": rule.version, "mode": rule.mode} for rule in saved}
        )
    return saved


async def _add(write: Write, rule: Rule, author: str, action: str) -> Rule:
    (saved,) = await add_versions(write, [rule], author, action)
    return saved
