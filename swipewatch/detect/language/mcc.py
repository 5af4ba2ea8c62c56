"""Tests of `mcc` against codes and ranges of them, as in `mcc in ["3000-3299", 4511, "0742"]`."""

import ast
from decimal import Decimal

from swipewatch.detect.language.source import ConditionText
from swipewatch.domain import conditions as c
from swipewatch.domain.conditions import Expression
from swipewatch.domain.enrichment import CODE_RANGE

_EXAMPLE = 'write a code or a range of codes, as in: mcc in [7995, "0742", "3000-3299"]'


def among_codes(value: Expression, options: list[ast.expr], source: ConditionText) -> Expression:
    return c.any_of(*(_within(value, *_range(option, source)) for option in options))


def quoted_code(node: ast.expr, source: ConditionText) -> c.Number:
    """A code that begins with a zero can only be written in quotes."""
    first, last = _range(node, source)
    if first != last:
        raise source.fault(node, _EXAMPLE)
    return c.Number(Decimal(first))


def _range(node: ast.expr, source: ConditionText) -> tuple[int, int]:
    """It reads the text as it was typed, because 3000-3299 without quotes parses as a subtraction."""
    found = CODE_RANGE.fullmatch(source.excerpt(node).strip("\"' "))
    if not found or int(found[1]) > int(found[2] or found[1]):
        raise source.fault(node, _EXAMPLE)
    return int(found[1]), int(found[2] or found[1])


def _within(value: Expression, first: int, last: int) -> Expression:
    low, high = c.Number(Decimal(first)), c.Number(Decimal(last))
    if first == last:
        return c.Comparison("==", value, low)
    return c.all_of(c.Comparison(">=", value, low), c.Comparison("<=", value, high))
