"""Tests of the previous value of a text, as in `previous(country, by=card) != country`.

Windows hold only numbers. So a test against quoted texts or a list is made of each earlier row, and the
window gives the previous result. To compare two fields, the window gives the previous hash.
"""

import ast
from collections.abc import Callable
from decimal import Decimal
from typing import TypeGuard

from swipewatch.domain import conditions as c
from swipewatch.domain.conditions import Expression, Kind, kind_of

# Reads a call of `previous` with a number in place of its first argument.
ReadWindow = Callable[[ast.Call, Expression], c.Window]

_TRUE = c.Number(Decimal(1))


def is_previous(node: ast.expr) -> TypeGuard[ast.Call]:
    match node:
        case ast.Call(ast.Name("previous"), [_]):
            return True
    return False


def subject_of(node: ast.expr) -> ast.expr:
    """What a call of `previous` reads. Any other node is its own subject."""
    return node.args[0] if is_previous(node) else node


def reads_as_text(test: Expression, subject: Expression) -> bool:
    """An attribute has no type of its own, so it is read as whatever the test compares it with."""
    if isinstance(subject, c.Attribute):
        return c.Attribute(subject.path, Kind.NUMBER) not in c.walk(test)
    return kind_of(subject) in (Kind.TEXT, Kind.TEXTS)


def previous_test(call: ast.Call, subject: Expression, test: Expression, window: ReadWindow) -> Expression:
    """Whether the previous row that has the subject passes the test. False if there is no such row."""
    return c.Comparison("==", window(call, c.AsNumber(test, _present(subject))), _TRUE)


def previous_present(call: ast.Call, subject: Expression, window: ReadWindow) -> Expression:
    return c.Present(window(call, c.AsNumber(c.ALWAYS_TRUE, _present(subject))))


def by_hash(test: c.Comparison, left: ast.expr, right: ast.expr, window: ReadWindow) -> Expression:
    """Takes the comparison of the two sides' subjects, neither of which is a quoted text."""

    def side(node: ast.expr, subject: Expression) -> Expression:
        hashed = c.AsNumber(c.Hash(subject), c.Present(subject))
        return window(node, hashed) if is_previous(node) else hashed

    return c.Comparison(test.operator, side(left, test.left), side(right, test.right))


def _present(subject: Expression) -> Expression:
    if kind_of(subject) is Kind.TEXTS:
        return c.ALWAYS_TRUE
    return c.Sent(subject.path) if isinstance(subject, c.Attribute) else c.Present(subject)
