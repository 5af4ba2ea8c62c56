"""How each kind of expression is worked out, as a column, from the other columns of a table.

A missing number is NaN and a missing text None. `db.reports.conditions` gives the same answers in SQL.
"""

import operator
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import lru_cache, partial, reduce
from itertools import repeat
from typing import Any

import numpy as np

from swipewatch.detect.evaluation import decimals
from swipewatch.detect.windows.functions import FUNCTIONS, inputs
from swipewatch.domain import conditions as c
from swipewatch.domain.addresses import AddressRanges
from swipewatch.domain.amounts import DERIVED
from swipewatch.domain.conditions import Expression, Kind, kind_of
from swipewatch.domain.masking import without_fingerprint
from swipewatch.domain.risk import BASE_RISK
from swipewatch.domain.tallies import (
    ACCOUNT_ATTRIBUTES,
    AMOUNTS,
    FINE,
    FIRST,
    FRAUD_KNOWN,
    MONEY,
    NEVER,
    NEVER_MISSING,
    OCCURRED,
    SEQ,
    TIME,
    Column,
    Columns,
    KeyHash,
    Rank,
    Rest,
    Stamp,
    Units,
)
from swipewatch.domain.text import fold, lower, tidy
from swipewatch.domain.time import EARLIEST, MICROSECOND, from_micros
from swipewatch.domain.transaction import Label, Outcome, Transaction
from swipewatch.domain.zones import offsets_of

_HOUR = 3_600_000_000
_MIXER = 0x2545F4914F6CDD1D
_NUMERIC = re.compile(c.NUMERIC)
_MCC = re.compile(c.MCC_PATTERN)
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / np.where(b == 0, np.nan, b),
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_TIME_PARTS: dict[str, Callable[[Column], Column]] = {
    "occurred_at": lambda time: time,
    "hour": lambda time: time // _HOUR % 24,
    "weekday": lambda time: (time // (24 * _HOUR) + 3) % 7 + 1,  # 1970 began on a Thursday.
    "day": lambda time: time // (24 * _HOUR),
}
FROM_TIME = frozenset(map(c.Field, _TIME_PARTS))
_READERS: dict[str, Callable[[Transaction], Any]] = {
    "time": lambda t: ((t.judged_at or t.occurred_at) - EARLIEST) // MICROSECOND,
    "occurred": lambda t: (t.occurred_at - EARLIEST) // MICROSECOND,
    "fraud_known": lambda t: (
        (t.labelled_at - EARLIEST) // MICROSECOND if t.label is Label.FRAUD and t.labelled_at else NEVER
    ),
    "bin": lambda t: t.bin and t.bin[:6],
    "bin8": lambda t: t.bin if t.bin and len(t.bin) == 8 else None,
    "status": lambda t: t.status and t.status.value,  # An enum's member need not hash as its text does.
    # Windows take a row that is being decided to be allowed, until `detect.decider` finds otherwise.
    "outcome": lambda t: (t.outcome or Outcome.ALLOW).value,
    "mcc": lambda t: int(t.category) if t.category and _MCC.fullmatch(t.category) else None,
    "tags": lambda t: t.tags or (),
    "items": lambda t: [item["name"] for item in t.items or ()],
}


def passes(table: Columns, node: Expression, test: Callable[[str], bool]) -> Column:
    """Whether each row's text, or one of its texts, passes the test."""
    if kind_of(node) is Kind.TEXTS:
        return np.array([any(map(test, texts)) for texts in table[node]], bool)
    return np.array([text is not None and test(text) for text in table[node].tolist()], bool)


def _reader(name: str) -> Callable[[Transaction], Any]:
    return _READERS.get(name) or operator.attrgetter(name)


def _stamp(table: Columns, node: Stamp) -> Column:
    if node == FIRST:
        return np.ones(table.size, bool)
    assert node in (TIME, OCCURRED, SEQ, FRAUD_KNOWN)
    return table.each(_reader(node.name), np.int64)


def _field(table: Columns, node: c.Field) -> Column:
    if node in c.MONEY_FIELDS:
        amounts: Column = table[Units(node, MONEY.scale)] / MONEY.scale
        return amounts if node in c.OWN_AMOUNTS else np.where(table[c.Present(node)], amounts, np.nan)
    if node in FROM_TIME:
        return _TIME_PARTS[node.name](table[OCCURRED]).astype(np.float64)
    values = table.each(_reader(node.name), object)
    return values.astype(np.float64) if kind_of(node) is Kind.NUMBER else values


def _local_time(table: Columns, node: c.LocalTime) -> Column:
    if not len(time := table[OCCURRED]):
        return np.empty(0)
    years = (from_micros(int(end)).year for end in (time.min(), time.max()))
    changes, offsets = (np.array(each, np.int64) for each in offsets_of(node.zone, *years))
    return _TIME_PARTS[node.part](time + offsets[changes.searchsorted(time, "right")]).astype(np.float64)


def _attribute(table: Columns, node: c.Attribute) -> Column:
    if node.kind is Kind.NUMBER:
        texts = table[c.Attribute(node.path, Kind.TEXT)]
        return np.array([float(text) if text and _NUMERIC.fullmatch(text) else np.nan for text in texts])
    read = _as_texts if node.kind is Kind.TEXTS else _as_text
    return np.fromiter(map(read, _sent(table, node.path).tolist()), object, table.size)


def _length(table: Columns, node: c.Length) -> Column:
    values = [
        without_fingerprint(each) if isinstance(each, str) else each for each in table[node.value].tolist()
    ]
    if isinstance(node.value, c.Attribute) and node.value.kind is Kind.TEXT:
        sent = _sent(table, node.value.path).tolist()
        values = [raw if isinstance(raw, list) else text for raw, text in zip(sent, values, strict=True)]
    return np.array([np.nan if value is None else len(value) for value in values], float)


def _sent(table: Columns, path: tuple[str, ...]) -> Column:
    if path[0] == c.OF_ACCOUNT:
        return np.fromiter(map(partial(_at, path[1:]), table[ACCOUNT_ATTRIBUTES]), object, table.size)
    return table.each(lambda t: _at(path, t.attributes), object)


def _at(path: tuple[str, ...], attributes: Any) -> Any:
    """A file's nested columns are stored flat, so device.os may also be one name with a dot."""
    nested = reduce(_part, path, attributes)
    return _part(attributes, ".".join(path)) if nested is None and len(path) > 1 else nested


def _part(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def _as_texts(value: Any) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def _as_text(value: Any) -> str | None:
    """As jsonb writes it."""
    if isinstance(value, float | Decimal):
        return format(Decimal(str(value or 0.0)), "f")
    if isinstance(value, int):
        return str(value).lower()
    return value if isinstance(value, str) else None


def _units(table: Columns, node: Units) -> Column:
    if node == MONEY:
        return table.each(lambda t: int(t.amount * MONEY.scale), np.int64)
    if isinstance(node.value, c.Field) and node.value in AMOUNTS:
        read = DERIVED[node.value.name].read
        return table.each(lambda t: int((read(t) or 0) * MONEY.scale), np.int64)
    if isinstance(node.value, c.Absolute) and node.value in AMOUNTS:
        return np.abs(table[Units(node.value.value, MONEY.scale)])
    scaled = np.rint(table[node.value] * node.scale).clip(-1e18, 1e18)
    whole: Column = np.where(np.isnan(scaled), 0, scaled).astype(np.int64)
    return whole


def _rest(table: Columns, node: Rest) -> Column:
    units = table[Units(node.value, MONEY.scale)]
    rest = np.rint((table[node.value] - units / MONEY.scale) * (MONEY.scale * FINE))
    whole: Column = np.where(np.abs(rest) <= FINE, rest, 0).astype(np.int64)
    return whole + units if node.with_units else whole


def _rank(table: Columns, node: Rank) -> Column:
    values = table[node.value] * node.sign
    bits = np.abs(values).view(np.int64)
    return np.where(values < 0, -bits, bits)  # type: ignore[no-any-return]


def _key(table: Columns, node: KeyHash) -> Column:
    def bits(name: Expression) -> Column:
        if kind_of(name) is Kind.TEXT:
            return table[c.Hash(name)]
        return table[Units(name, MONEY.scale)] if name in AMOUNTS else (table[name] + 0.0).view(np.int64)

    def mix(key: Column, part: Column) -> Column:
        key = key * _MIXER
        mixed: Column = (key ^ (key >> 32 & 0xFFFFFFFF)) * _MIXER + part
        return mixed

    return reduce(mix, map(bits, node.parts)) if node.parts else np.zeros(table.size, np.int64)


def _arithmetic(table: Columns, node: c.Arithmetic) -> Column:
    with np.errstate(all="ignore"):
        if node.operator == "%":
            return _remainder(table, node.left, node.right)
        value = _OPERATORS[node.operator](table[node.left], table[node.right])
    finite: Column = np.where(np.isinf(value), np.nan, value)
    return finite


def _remainder(table: Columns, left: Expression, right: Expression) -> Column:
    """Uses integer units, so that 0.3 % 0.1 is 0, except for floats too large to convert exactly."""
    whole, divisor = table[Units(left, MONEY.scale)], table[Units(right, MONEY.scale)]
    rest = np.fmod(whole, divisor) / MONEY.scale
    if left not in NEVER_MISSING:
        rest = np.where(np.abs(table[left]) < 1e13, rest, np.fmod(table[left], table[right]))
    remainder: Column = np.where(divisor == 0, np.nan, rest)
    return remainder


def _comparison(table: Columns, node: c.Comparison) -> Column:
    compare = _OPERATORS[node.operator]
    if c.needs_decimals(node):
        return decimals.compare(table, node, compare)
    if (exact := _in_units(node)) is not None:
        met: Column = compare(table[exact[0]], exact[1])
        return met if node.left in NEVER_MISSING else met & table[c.Present(node.left)]
    left, right = table[node.left], table[node.right]
    if node.computed:
        gap = left - right
        left, right = (
            np.where(np.abs(gap) <= np.maximum(float(c.NEAR), c.NEAR_SHARE * np.abs(left)), 0, gap),
            gap * 0,
        )
    holds: Column = compare(left, right)
    if node.operator == "!=" or (left.dtype == object and not isinstance(node.right, c.Text)):
        return holds & table[c.Present(node.left)] & table[c.Present(node.right)]
    return holds


@lru_cache(maxsize=4096)
def _in_units(node: c.Comparison) -> tuple[Units, int] | None:
    """An amount has more digits than a float holds, so it is compared with a number in whole units."""
    if node.left in AMOUNTS and isinstance(node.right, c.Number):
        numerator, denominator = node.right.value.as_integer_ratio()
        units, rest = divmod(numerator * MONEY.scale, denominator)
        if not rest:
            return Units(node.left, MONEY.scale), units
    return None


def _present(table: Columns, node: c.Present) -> Column:
    if c.needs_decimals(node):
        return decimals.present(table, node)
    if node.value in c.BILLING_AMOUNTS:
        return table.each(lambda t: not t.unconverted, bool)
    values = table[node.value]
    present: Column = np.not_equal(values, np.array(None)) if values.dtype == object else ~np.isnan(values)
    return present


def _contains(table: Columns, node: c.Contains) -> Column:
    search = re.compile(node.pattern).search
    return passes(table, node.value, lambda text: search(lower(tidy(without_fingerprint(text)))) is not None)


@lru_cache(maxsize=4096)
def _ranges(node: c.InRanges) -> AddressRanges:
    return AddressRanges(node.ranges)


def risks_of(texts: Column, risks: Mapping[str | None, float]) -> Column:
    return np.fromiter(map(risks.get, texts.tolist(), repeat(BASE_RISK)), np.float64, len(texts))


def _saved_risk(table: Columns, node: c.SavedRisk) -> Column:
    assert node.key is not None
    assert node.risks is not None
    return risks_of(table[node.key], node.risks.entries)


def _window(table: Columns, node: c.Window) -> Column:
    keyed, *columns = (table[part] for part in inputs(node))
    return np.where(keyed, FUNCTIONS[node.function].finish(*columns), np.nan)


# Tally and InList are absent: they need history or saved lists, so the caller fills in their columns.
COMPUTE: dict[type, Callable[[Columns, Any], Column]] = {
    c.Number: lambda table, node: np.full(table.size, float(node.value)),
    c.Text: lambda table, node: np.full(table.size, node.value, object),
    c.Truth: lambda table, node: np.full(table.size, node.value),
    c.Field: _field,
    c.Attribute: _attribute,
    c.Sent: lambda table, node: np.array([value is not None for value in _sent(table, node.path)], bool),
    c.LocalTime: _local_time,
    c.AsNumber: lambda table, node: np.where(table[node.present], table[node.value], np.nan),
    c.Arithmetic: _arithmetic,
    c.Absolute: lambda table, node: np.abs(table[node.value]),
    c.InDecimals: decimals.in_decimals,
    c.Length: _length,
    c.Comparison: _comparison,
    c.Among: lambda table, node: passes(table, node.value, lambda text: fold(text) in node.options),
    c.InRanges: lambda table, node: passes(table, node.value, _ranges(node).__contains__),
    c.Contains: _contains,
    c.Present: _present,
    c.Not: lambda table, node: ~table[node.value],
    c.And: lambda table, node: reduce(operator.and_, map(table.__getitem__, node.parts)),
    c.Or: lambda table, node: reduce(operator.or_, map(table.__getitem__, node.parts)),
    c.Hash: lambda table, node: np.fromiter(map(hash, table[node.value].tolist()), np.int64, table.size),
    c.SavedRisk: _saved_risk,
    c.Window: _window,
    Stamp: _stamp,
    Units: _units,
    Rest: _rest,
    Rank: _rank,
    KeyHash: _key,
}
