"""Compares numbers in decimal arithmetic, as PostgreSQL does, so that a rule and a filter agree."""

import operator
import re
from collections.abc import Callable
from decimal import MAX_EMAX, MIN_EMIN, ROUND_HALF_UP, Context, Decimal, localcontext
from typing import Any

import numpy as np

from swipewatch.domain import conditions as c
from swipewatch.domain.money import PLACES
from swipewatch.domain.tallies import MONEY, Column, Columns, Units

MISSING = Decimal("NaN")

# With no traps, arithmetic on a missing value gives a missing value.
_CONTEXT = Context(prec=2_000, rounding=ROUND_HALF_UP, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
_NUMERIC = re.compile(c.NUMERIC)


def _divide(left: Decimal, right: Decimal) -> Decimal:
    return (left.scaleb(c.QUOTIENT_PLACES) // right).scaleb(-c.QUOTIENT_PLACES) if right else MISSING


_ARITHMETIC: dict[str, Callable[[Decimal, Decimal], Decimal]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda left, right: left.quantize(PLACES) % right.quantize(PLACES),
}


def in_decimals(table: Columns, node: c.InDecimals) -> Column:
    with localcontext(_CONTEXT):
        return np.fromiter(_values(table, node.value), object, table.size)


def compare(table: Columns, node: c.Comparison, holds: Callable[[Any, Any], Any]) -> Column:
    sides = [table[c.InDecimals(side)].tolist() for side in (node.left, node.right)]
    near = c.NEAR if node.computed else 0
    with localcontext(_CONTEXT):
        gaps = map(operator.sub, *sides)
        return np.array([not gap.is_nan() and holds(gap if abs(gap) > near else 0, 0) for gap in gaps], bool)


def present(table: Columns, node: c.Present) -> Column:
    return np.array([not value.is_nan() for value in table[c.InDecimals(node.value)].tolist()], bool)


def _values(table: Columns, node: c.Expression) -> list[Decimal]:
    match node:
        case c.Number(value):
            return [value] * table.size
        case c.Attribute(path):
            texts = table[c.Attribute(path, c.Kind.TEXT)].tolist()
            return [Decimal(text) if text and _NUMERIC.fullmatch(text) else MISSING for text in texts]
        case c.Absolute(value):
            return list(map(abs, table[c.InDecimals(value)].tolist()))
        case c.Arithmetic(sign, left, right):
            sides = (table[c.InDecimals(side)].tolist() for side in (left, right))
            return list(map(_ARITHMETIC[sign], *sides))
        case c.Field() if node in c.MONEY_FIELDS:
            amounts = zip(
                table[Units(node, MONEY.scale)].tolist(), np.isnan(table[node]).tolist(), strict=True
            )
            return [MISSING if missing else units * PLACES for units, missing in amounts]
    return [Decimal(repr(value)) for value in table[node].tolist()]
