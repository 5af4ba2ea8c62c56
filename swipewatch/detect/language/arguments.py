"""Checks the arguments of a window function."""

import ast
from datetime import timedelta

from swipewatch.detect.language.source import ConditionText, Read, unknown
from swipewatch.detect.windows.functions import FUNCTIONS
from swipewatch.domain import conditions as c
from swipewatch.domain.calendar import zone_named
from swipewatch.domain.conditions import Expression, Kind
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import format_duration, parse_duration

LONGEST_WINDOW = timedelta(days=400)
MAX_KEY_PARTS = 5

_CALENDAR = {"hour": timedelta(hours=1), "day": timedelta(days=1)}
_LONGEST_LOCAL_DAY = timedelta(hours=27)  # Clocks have been put back by as much as three hours.


def read_window(
    call: ast.Call, name: str, source: ConditionText, read: Read, of: Expression | None = None
) -> c.Window:
    """`of` takes the place of the function's first argument."""
    function = FUNCTIONS[name]

    def inside(node: ast.expr, *kinds: Kind) -> Expression:
        return checked(node, read(node, *kinds))

    def checked(node: ast.expr, value: Expression) -> Expression:
        if c.account_paths([value]):
            raise source.fault(
                node, "an account's attributes can't be read inside a window: test them beside it"
            )
        if c.windows_in(value):
            raise source.fault(node, "a window can't hold another window")
        if c.SCORE in c.walk(value):
            raise source.fault(node, "inside a window, use risk_score: it is the score that was stored")
        return value

    given: dict[str | None, ast.expr] = {}
    for keyword in call.keywords:
        if keyword.arg not in function.keywords or keyword.arg in given:
            reason = unknown("argument", keyword.arg or "**", set(function.keywords) - given.keys())
            raise source.fault(keyword, f"{reason} ({name} takes {', '.join(function.keywords)}, once each)")
        given[keyword.arg] = keyword.value
    if len(call.args) != bool(function.of) or "by" not in given or not (function.over or "over" in given):
        raise source.fault(call, f"write it as in {function.example}")

    by = given["by"]
    parts = by.elts if isinstance(by, ast.List | ast.Tuple) else [by]
    if len(parts) > MAX_KEY_PARTS:
        raise source.fault(by, f"by is limited to {MAX_KEY_PARTS} names", "TOO_LARGE")
    keys = [inside(part, Kind.TEXT, Kind.NUMBER) for part in parts]
    for part, key in zip(parts, keys, strict=True):
        if not isinstance(key, c.Field | c.Attribute):
            raise source.fault(part, "by takes names, without quotes: by=card, or by=[card, merchant]")
        if key == c.RISK_SCORE:  # A key's history is read before the model has given the score.
            raise source.fault(part, "a window can't go by risk_score: use it in where")
        if key == c.OUTCOME:
            raise source.fault(part, "a window can't go by outcome: use it in where")

    over, calendar = _duration(given["over"], source) if "over" in given else (function.over, False)
    offset, odd = _duration(given["offset"], source) if "offset" in given else (timedelta(), False)
    if odd or (calendar and offset):
        raise source.fault(given["offset"], 'with an offset, it and over are both durations, such as "7d"')
    if over + offset > LONGEST_WINDOW:
        reason = f"a window is limited to {format_duration(LONGEST_WINDOW)}, its offset included"
        raise source.fault(given.get("over", call), reason, "TOO_LARGE")
    if "zone" in given:
        if not calendar or over != _CALENDAR["day"]:
            raise source.fault(given["zone"], 'zone goes only with over="day"')
        keys.append(c.LocalTime("day", read_zone(given["zone"], source)))
        over, calendar = _LONGEST_LOCAL_DAY, False
    prior = read(given["prior"]) if "prior" in given else c.Truth(False)
    if not isinstance(prior, c.Truth):
        raise source.fault(given["prior"], "prior is True or False")
    if function.of:
        of = checked(call.args[0], of or read(call.args[0], *function.of))
    where = inside(given["where"], Kind.TRUTH) if "where" in given else c.ALWAYS_TRUE
    return c.Window(
        name,
        by=tuple(dict.fromkeys(keys)),
        over=over,
        of=of,
        where=where,
        # The judged transaction has no outcome yet, so a window that reads outcomes leaves it out.
        prior=prior.value or name == "previous" or c.OUTCOME in c.fields_in([where, of or where]),
        offset=offset,
        calendar=calendar,
    )


def read_zone(node: ast.expr, source: ConditionText) -> str:
    try:
        return zone_named(_text(node))
    except Refusal:
        raise source.fault(node, 'name an IANA time zone in quotes, such as "Europe/Paris"') from None


def _text(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _duration(node: ast.expr, source: ConditionText) -> tuple[timedelta, bool]:
    """Its length, and whether it is a unit of the calendar."""
    text = _text(node)
    if text in _CALENDAR:
        return _CALENDAR[text], True
    try:
        duration = parse_duration(text)
    except Refusal as refusal:
        raise source.fault(node, f'{refusal}, in quotes; or "hour" or "day" for the UTC calendar') from None
    if not duration:
        raise source.fault(node, "a duration must be longer than zero")
    return duration, False
