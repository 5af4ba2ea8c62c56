"""Checks comparisons, and tests with "in" and "is"."""

import ast
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from swipewatch.detect.language.hints import A_LIST
from swipewatch.detect.language.literals import Literals, as_part, is_pattern
from swipewatch.detect.language.mcc import among_codes, quoted_code
from swipewatch.detect.language.source import ConditionText, Read, path_of, unknown
from swipewatch.domain import conditions as c
from swipewatch.domain.conditions import Expression, Kind, kind_of
from swipewatch.domain.text import fold, unstorable
from swipewatch.domain.time import to_micros

_COMPARISONS: dict[type, Any] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_MIRRORED: dict[str, Any] = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True)
class Comparer:
    source: ConditionText
    read: Read
    literals: Literals
    lists: Collection[str] | None
    salt: bytes

    def compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Expression:
        if isinstance(operator, ast.In | ast.NotIn):
            present, test = self._membership(left, right)
            return test if isinstance(operator, ast.In) else c.all_of(present, c.Not(test))
        if isinstance(operator, ast.Is | ast.IsNot):
            if not (isinstance(right, ast.Constant) and right.value is None):
                raise self.source.fault(right, 'write "is None" or "is not None", or compare with "=="')
            value = self.read(left, Kind.TEXT, Kind.NUMBER, Kind.TIME)
            present = c.Sent(value.path) if isinstance(value, c.Attribute) else c.Present(value)
            return present if isinstance(operator, ast.IsNot) else c.Not(present)
        return self._comparison(left, _COMPARISONS[type(operator)], right)

    def _comparison(self, left: ast.expr, operator: Any, right: ast.expr) -> Expression:
        a, b = self.read(left), self.read(right)
        if _is_mcc(a) and isinstance(b, c.Text):
            b = quoted_code(right, self.source)
        if _is_mcc(b) and isinstance(a, c.Text):
            a = quoted_code(left, self.source)
        kinds = [kind_of(side) for side in (a, b) if not isinstance(side, c.Attribute)]
        ordered = operator not in ("==", "!=")
        kind = (
            Kind.TIME if Kind.TIME in kinds else kinds[0] if kinds else Kind.NUMBER if ordered else Kind.TEXT
        )
        if kind is Kind.TRUTH and isinstance(a, c.Attribute) and isinstance(b, c.Truth) and not ordered:
            return c.Among(a, frozenset({str(b.value == (operator == "==")).lower()}))
        if kind is Kind.TEXTS:
            raise self.source.fault(left, 'look in a list with "in", as in: "Suspicious" in tags')
        if kind is Kind.TRUTH or (kind is Kind.TEXT and ordered):
            raise self.source.fault(left, f'{kind} can\'t be compared with "{operator}"')
        a, b = self._side(left, a, b, kind), self._side(right, b, a, kind)
        if isinstance(a, c.Number | c.Text):
            operator, a, b = _MIRRORED[operator], b, a
        if isinstance(b, c.Text) and is_pattern(b.value, a):
            test = _among(a, [b.value])
            return test if operator == "==" else c.all_of(c.Present(a), c.Not(test))
        return c.Comparison(operator, a, b)

    def _side(self, node: ast.expr, value: Expression, other: Expression, kind: Kind) -> Expression:
        if isinstance(value, c.Attribute) and kind is not Kind.TIME:
            return c.Attribute(value.path, kind)
        if isinstance(value, c.Text) and kind is Kind.TIME:
            return self._time(node, value.value)
        if kind_of(value) is not kind:
            hint = ": put it in quotes" if isinstance(value, c.Number) and kind is Kind.TEXT else ""
            raise self.source.fault(node, f"this is {kind_of(value)}, and is compared with {kind}{hint}")
        return (
            c.Text(self.literals.spelling(node, value.value, other)) if isinstance(value, c.Text) else value
        )

    def _time(self, node: ast.expr, text: str) -> Expression:
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            raise self.source.fault(node, 'write a time as "2024-05-01T12:00:00Z"') from None
        return c.Number(Decimal(to_micros(time.replace(tzinfo=time.tzinfo or UTC))))

    def _membership(self, left: ast.expr, right: ast.expr) -> tuple[Expression, Expression]:
        """Returns two expressions: that the tested value is present, and that it is a member."""
        if isinstance(right, ast.List | ast.Tuple | ast.Set):
            if not right.elts:
                return _there(self.read(left, Kind.TEXT, Kind.TEXTS, Kind.NUMBER)), c.Truth(False)
            if _is_mcc(value := self.read(left)):
                return _there(value), among_codes(value, right.elts, self.source)
            if all(kind_of(self.read(option)) is Kind.TEXT for option in right.elts):
                value = self.read(left, Kind.TEXT, Kind.TEXTS)
                if value == c.IP:
                    ranges = (self.literals.address_range(each, self.quoted(each)) for each in right.elts)
                    return _there(value), c.InRanges(value, frozenset(filter(None, ranges)))
                options = [self.literals.spelling(each, self.quoted(each), value) for each in right.elts]
                return _one_of(value, partial(_among, options=options))
            tests = [self._comparison(left, "==", option) for option in right.elts]
            return _there(self.read(left, Kind.NUMBER)), c.any_of(*tests)
        match path_of(right):
            case ["lists", name]:
                if unstorable(name) is not None or (self.lists is not None and name not in self.lists):
                    raise self.source.fault(right, unknown("list", ascii(name)[1:-1], self.lists or ()))
                if _is_mcc(self.read(left)):
                    raise self.source.fault(
                        left, "a saved list holds texts: look up category, or list the codes here"
                    )
                value = self.read(left, Kind.TEXT, Kind.TEXTS)
                if isinstance(value, c.Text):
                    raise self.source.fault(left, "look up a field, as in: merchant in lists.watch")
                return _one_of(value, partial(c.InList, name=name, salt=self.salt))
        if isinstance(right, ast.Constant):
            raise self.source.fault(right, A_LIST)
        value, part = self.read(right, Kind.TEXT, Kind.TEXTS), self.quoted(left)
        if kind_of(value) is Kind.TEXTS:
            return c.ALWAYS_TRUE, _among(value, [self.literals.spelling(left, part, value)])
        within = c.Contains(value, as_part(part, value), "anywhere")
        return _one_of(value, lambda read: within if read == value else _among(read, [part]))

    def quoted(self, node: ast.expr) -> str:
        if not isinstance(text := self.read(node), c.Text):
            raise self.source.fault(node, "this must be text in quotes")
        return text.value


def _is_mcc(value: Expression) -> bool:
    if isinstance(value, c.Window):
        return value.function == "previous" and value.of == c.MCC
    return value == c.MCC


def _among(value: Expression, options: Collection[str]) -> Expression:
    exact = frozenset(fold(option) for option in options if not is_pattern(option, value))
    alike = [c.Contains(value, as_part(each, value), "whole") for each in options if is_pattern(each, value)]
    return c.any_of(*([c.Among(value, exact)] if exact else []), *alike)


def _one_of(value: Expression, test: Callable[[Expression], Expression]) -> tuple[Expression, Expression]:
    """Returns that the value is present, and the test. An attribute may be one text or an array."""
    if not isinstance(value, c.Attribute):
        return _there(value), test(value)
    array = c.Attribute(value.path, Kind.TEXTS)
    filled = c.Comparison(">", c.Length(array), c.Number(Decimal(0)))
    return c.any_of(c.Present(value), filled), c.any_of(test(value), test(array))


def _there(value: Expression) -> Expression:
    """A list of texts may be empty, but is never missing."""
    return c.ALWAYS_TRUE if kind_of(value) is Kind.TEXTS else c.Present(value)
