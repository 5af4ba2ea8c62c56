"""Turns a condition's text into a tree whose types are checked, so that evaluating it can't fail."""

import ast
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from os.path import commonprefix
from typing import Any

from cachetools import LRUCache, cached

from swipewatch.detect.arguments import read_window
from swipewatch.detect.functions import FUNCTIONS
from swipewatch.detect.hints import A_LIST, AS_WORDS
from swipewatch.detect.source import Fault, Source, unknown, unstorable
from swipewatch.domain import conditions as c
from swipewatch.domain.cards import card_number, keep_card, mask_numbers
from swipewatch.domain.conditions import FIELDS, Expression, Kind, kind_of
from swipewatch.domain.lists import fold, list_salt, lower
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import EARLIEST, MICROSECOND
from swipewatch.domain.transaction import Status

MAX_DEPTH = 32
MAX_WINDOWS = 20
# The functions that are not windows: an example of each, and what it gives.
PLAIN_FUNCTIONS = {
    "abs": ("abs(amount)", "The number without its sign."),
    "len": ("len(items)", "How many tags, items or characters."),
    "startswith": ('startswith(merchant, "amzn")', "Whether the text begins so, in any letter case."),
    "endswith": ('endswith(attributes.email, ".test")', "Whether the text ends so, in any letter case."),
}

_ARITHMETIC: dict[type, Any] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%"}
_COMPARISONS: dict[type, Any] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_FOREIGN = {"true": "True", "false": "False", "null": "None", "none": "None"}
_SENDERS_OWN = {c.Field("id"), c.Field("account"), c.Field("merchant")}
_LONGEST_PATH = 16
_MOST_READS = 20_000  # A part is read again for each value that it is compared with.
_LARGEST = Decimal("1e30")


@dataclass(frozen=True)
class Condition:
    text: str  # As it is stored: each card number has become the card's id.
    expression: Expression
    windows: dict[str, c.Window]  # By the text of each.


def parse_condition(text: str, secret: Secret, lists: Collection[str] | None = None) -> Condition:
    """Raises a `Fault`. Given `lists`, a list with another name is one."""
    checker = _Checker(Source(text), secret, lists)
    expression = checker.read(checker.source.tree, Kind.TRUTH)
    if (kept := checker.without_card_numbers()) != text:
        return parse_condition(kept, secret)
    return Condition(text, expression, checker.windows)


@cached(LRUCache(2_000), key=lambda text, secret: (text, list_salt(secret)))
def saved_condition(text: str, secret: Secret) -> Condition:
    """Remembered, since every rule is read again, under the write lock, when one of them changes."""
    return parse_condition(text, secret)


def parse_filter(text: str, secret: Secret) -> Expression:
    condition = parse_condition(text, secret)
    for window in condition.windows:
        start = condition.text.index(window)
        reason = "a filter can't use windows: run the condition as a backtest"
        raise Fault(reason, condition.text, start, start + len(window))
    return condition.expression


def parse_value(text: str) -> Expression:
    """A number, such as a feature of the model. It can name no card and no list."""
    checker = _Checker(Source(text), Secret(""), ())
    return checker.read(checker.source.tree, Kind.NUMBER)


class _Checker:
    def __init__(self, source: Source, secret: Secret, lists: Collection[str] | None) -> None:
        self.source, self._secret, self._lists = source, secret, lists
        self.windows: dict[str, c.Window] = {}
        self._cards: dict[tuple[int, int], str] = {}
        self._identifiers: set[tuple[int, int]] = set()
        self._depth = self._reads = 0

    def read(self, node: ast.expr, *kinds: Kind) -> Expression:
        """The node, which must be of one of these kinds. An attribute is read as the first."""
        with self._deeper(node):
            value = self._read(node)
        if isinstance(value, c.Attribute) and kinds and kinds[0] is not Kind.TIME:
            if kinds[0] is Kind.TRUTH:
                return c.Among(value, frozenset({"true"}))
            return c.Attribute(value.path, kinds[0])
        if kinds and kind_of(value) not in kinds:
            hint = ": compare it with something" if kinds == (Kind.TRUTH,) else ""
            raise self.source.fault(
                node, f"this is {kind_of(value)}, where {' or '.join(kinds)} is needed{hint}"
            )
        return value

    def without_card_numbers(self) -> str:
        """The text, with ids for the numbers that `card` is compared with. Any other is a fault."""
        text = rest = self.source.text
        for start, end in self._cards.keys() | self._identifiers:
            rest = rest[:start] + "_" * (end - start) + rest[end:]
        for own in (None, *self._cards.values()):
            if (masked := mask_numbers(rest, own)) != rest:
                place = len(commonprefix([masked, rest]))  # noqa: RUF071
                reason = (
                    'this looks like a card number, and those are never kept: only card == "..." can use one'
                )
                raise Fault(reason, text, place, place + 1)
        for (start, end), number in sorted(self._cards.items(), reverse=True):
            text = f'{text[:start]}"{keep_card(number, self._secret).id}"{text[end:]}'
        return text

    @contextmanager
    def _deeper(self, node: ast.expr) -> Iterator[None]:
        if self._depth >= MAX_DEPTH:
            raise self.source.fault(
                node, f"a condition is limited to {MAX_DEPTH} levels of nesting", "TOO_LARGE"
            )
        if self._reads >= _MOST_READS:
            raise self.source.fault(self.source.tree, "the condition has too many parts", "TOO_LARGE")
        self._reads += 1
        self._depth += 1
        yield
        self._depth -= 1

    def _read(self, node: ast.expr) -> Expression:
        match node:
            case ast.Constant():
                return self._constant(node)
            case ast.Name(name):
                return self._field(node, name)
            case ast.Attribute() | ast.Subscript():
                return self._attribute(node)
            case ast.BoolOp(operator, values):
                parts = [self.read(value, Kind.TRUTH) for value in values]
                return c.all_of(*parts) if isinstance(operator, ast.And) else c.any_of(*parts)
            case ast.UnaryOp(ast.Not(), operand):
                return c.Not(self.read(operand, Kind.TRUTH))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.read(operand, Kind.NUMBER)
            case ast.UnaryOp(ast.USub(), operand):
                value = self.read(operand, Kind.NUMBER)
                if isinstance(value, c.Number):
                    return c.Number(value.value.copy_negate())
                return c.Arithmetic("-", c.Number(Decimal(0)), value)
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                sides = self.read(left, Kind.NUMBER), self.read(right, Kind.NUMBER)
                return c.Arithmetic(_ARITHMETIC[type(operator)], *sides)
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
                raise self.source.fault(node, AS_WORDS)
            case ast.Compare(left, operators, rights):
                return c.all_of(*map(self._compare, [left, *rights], operators, rights))
            case ast.Call(ast.Name(name)):
                return self._call(node, name)
            case ast.Call(ast.Attribute(value, "startswith" | "endswith" as name), arguments):
                return self._call(
                    ast.copy_location(ast.Call(node.func, [value, *arguments], node.keywords), node), name
                )
            case ast.List() | ast.Tuple() | ast.Set():
                raise self.source.fault(node, 'a list can only follow "in" or "not in"')
        raise self.source.fault(node, "this is not part of the rule language")

    def _constant(self, node: ast.Constant) -> Expression:
        match node.value:
            case bool(value):
                return c.Truth(value)
            case str(value) if unstorable(value) is None:
                return c.Text(value)
            case int() | float():
                number = Decimal(node.value if isinstance(node.value, int) else repr(node.value))
                if isinstance(node.value, float) and 0 < number < _LARGEST:
                    number = Decimal(self.source.excerpt(node))
                if number and not 1 / _LARGEST < number < _LARGEST:
                    raise self.source.fault(
                        node, "a number is limited to 30 digits on each side of the point"
                    )
                return c.Number(number)
            case None:
                raise self.source.fault(node, 'test for a missing value with "is None" or "is not None"')
        raise self.source.fault(node, "this is not a number or a text that can be stored")

    def _field(self, node: ast.expr, name: str) -> Expression:
        if name in FIELDS:
            return c.Field(name)
        if name == "label":
            reason = "no transaction knows its own label when it is decided: see fraud_count and fraud_rate"
        elif name in FUNCTIONS:
            reason = f"{name} is a function, as in {FUNCTIONS[name].example}"
        elif name.lower() in _FOREIGN:
            reason = f"write {name} as {_FOREIGN[name.lower()]}"
        elif name == "attributes":
            reason = "name one of the attributes, as in attributes.channel"
        elif name in (self._lists or ()):
            reason = f"a saved list is written as lists.{name}"
        elif (name.isupper() or name.istitle()) and name.lower() not in FIELDS:
            reason = f"{unknown('name', name, ())}: text goes in quotes"
        else:
            reason = unknown("name", name, FIELDS)
        raise self.source.fault(node, reason)

    def _attribute(self, node: ast.expr) -> Expression:
        root, *path = _path(node) or [""]
        if root == "attributes" and len(path) <= _LONGEST_PATH and unstorable("".join(path)) is None:
            return c.Attribute(tuple(path), Kind.TEXT)
        if root == "lists":
            raise self.source.fault(node, 'a list can only follow "in" or "not in"')
        if root and root not in FIELDS:
            raise self.source.fault(node, unknown("name", root, ["attributes", "lists"]))
        raise self.source.fault(
            node, 'only attributes have parts: attributes.channel, or attributes["sales channel"]'
        )

    def _call(self, node: ast.Call, name: str) -> Expression:
        if name in FUNCTIONS:
            window = self.windows[self.source.excerpt(node)] = read_window(node, name, self.source, self.read)
            if len(self.windows) > MAX_WINDOWS:
                raise self.source.fault(node, f"a condition is limited to {MAX_WINDOWS} windows", "TOO_LARGE")
            return window
        match name, node.args, node.keywords:
            case "abs", [value], []:
                return c.Absolute(self.read(value, Kind.NUMBER))
            case "len", [value], []:
                return c.Length(self.read(value, Kind.TEXT, Kind.TEXTS))
            case "startswith" | "endswith" as place, [value, part], []:
                text, end = self.read(value, Kind.TEXT), lower(self._quoted(part))
                if text == c.Field("card") and end.isdecimal():
                    raise self.source.fault(value, "a card's number is not kept: use bin, bin8 or last4")
                return c.Contains(text, end, place)
        if name in PLAIN_FUNCTIONS:
            raise self.source.fault(node, f"write it as in {PLAIN_FUNCTIONS[name][0]}")
        meant = "mean" if name.lower() in ("avg", "average") else name
        reason = unknown("function", meant, [*FUNCTIONS, *PLAIN_FUNCTIONS]).replace(meant, name, 1)
        raise self.source.fault(node.func, reason)

    def _compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Expression:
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
        return c.Comparison(operator, self._side(left, a, b, kind), self._side(right, b, a, kind))

    def _side(self, node: ast.expr, value: Expression, other: Expression, kind: Kind) -> Expression:
        if isinstance(value, c.Attribute) and kind is not Kind.TIME:
            return c.Attribute(value.path, kind)
        if isinstance(value, c.Text) and kind is Kind.TIME:
            return self._time(node, value.value)
        if kind_of(value) is not kind:
            hint = ": put it in quotes" if isinstance(value, c.Number) and kind is Kind.TEXT else ""
            raise self.source.fault(node, f"this is {kind_of(value)}, and is compared with {kind}{hint}")
        if isinstance(other, c.Attribute) and isinstance(value, c.Number) and _inexact(value.value):
            raise self.source.fault(node, "an attribute is read to 15 digits: put a longer id in quotes")
        return c.Text(self._spelling(node, value.value, other)) if isinstance(value, c.Text) else value

    def _time(self, node: ast.expr, text: str) -> Expression:
        try:
            time = datetime.fromisoformat(text)
        except ValueError:
            raise self.source.fault(node, 'write a time as "2024-05-01T12:00:00Z"') from None
        return c.Number(Decimal((time.replace(tzinfo=time.tzinfo or UTC) - EARLIEST) // MICROSECOND))

    def _spelling(self, node: ast.expr, text: str, field: Expression) -> str:
        """The text as this field would hold it. One that it can never hold is a fault."""
        match field:
            case c.Field() if not text.strip():
                raise self.source.fault(node, 'a blank is a missing value: test it with "is None"')
            case c.Field("card") if number := card_number(text):
                self._cards[self.source.span(node)] = number
            case c.Field("currency") if len(text.strip()) != 3:
                raise self.source.fault(node, 'a currency is three letters, such as "USD"')
            case c.Field("currency" | "network"):
                return text.upper()
            case c.Field("status"):
                if text.upper() not in Status.__members__:
                    raise self.source.fault(node, f"a status is {' or '.join(Status)}")
                return text.upper()
            case c.Field("bin" | "bin8" as name) if len(text.strip()) != (6 if name == "bin" else 8):
                reason = 'bin has six digits and bin8 has eight: for fewer, use startswith(bin, "41")'
                raise self.source.fault(node, reason)
            case _ if field in _SENDERS_OWN:
                self._identifiers.add(self.source.span(node))
        return text

    def _membership(self, left: ast.expr, right: ast.expr) -> tuple[Expression, Expression]:
        """Whether there is anything to test, and the test."""
        if isinstance(right, ast.List | ast.Tuple | ast.Set):
            if not right.elts:
                return _there(self.read(left, Kind.TEXT, Kind.TEXTS, Kind.NUMBER)), c.Truth(False)
            if all(kind_of(self.read(option)) is Kind.TEXT for option in right.elts):
                value = self.read(left, Kind.TEXT, Kind.TEXTS)
                options = [fold(self._spelling(option, self._quoted(option), value)) for option in right.elts]
                return _one_of(value, partial(c.Among, options=frozenset(options)))
            tests = [self._comparison(left, "==", option) for option in right.elts]
            return _there(self.read(left, Kind.NUMBER)), c.any_of(*tests)
        match _path(right):
            case ["lists", name]:
                if unstorable(name) is not None or (self._lists is not None and name not in self._lists):
                    raise self.source.fault(right, unknown("list", ascii(name)[1:-1], self._lists or ()))
                value = self.read(left, Kind.TEXT, Kind.TEXTS)
                if isinstance(value, c.Text):
                    raise self.source.fault(left, "look up a field, as in: merchant in lists.watch")
                return _one_of(value, partial(c.InList, name=name, salt=list_salt(self._secret)))
        if isinstance(right, ast.Constant):
            raise self.source.fault(right, A_LIST)
        value, part = self.read(right, Kind.TEXT, Kind.TEXTS), self._quoted(left)
        if kind_of(value) is Kind.TEXTS:
            return c.ALWAYS_TRUE, c.Among(value, frozenset({fold(part)}))
        within = c.Contains(value, lower(part), "anywhere")
        return _one_of(
            value, lambda read: within if read == value else c.Among(read, frozenset({fold(part)}))
        )

    def _quoted(self, node: ast.expr) -> str:
        if not isinstance(text := self.read(node), c.Text):
            raise self.source.fault(node, "this must be text in quotes")
        return text.value


def _one_of(value: Expression, test: Callable[[Expression], Expression]) -> tuple[Expression, Expression]:
    """Whether there is anything to test, and the test. An attribute may be one text or an array of them."""
    if not isinstance(value, c.Attribute):
        return _there(value), test(value)
    array = c.Attribute(value.path, Kind.TEXTS)
    filled = c.Comparison(">", c.Length(array), c.Number(Decimal(0)))
    return c.any_of(c.Present(value), filled), c.any_of(test(value), test(array))


def _inexact(number: Decimal) -> bool:
    return len(number.normalize().as_tuple().digits) > 15


def _there(value: Expression) -> Expression:
    """A list of texts may be empty, but is never missing."""
    return c.ALWAYS_TRUE if kind_of(value) is Kind.TEXTS else c.Present(value)


def _path(node: ast.expr) -> list[str] | None:
    """The steps of a.b["c"]."""
    steps: list[str] = []
    while True:
        match node:
            case ast.Name(name):
                return [name, *reversed(steps)]
            case ast.Attribute(inner, step) | ast.Subscript(inner, ast.Constant(str(step))):
                steps.append(step)
                node = inner
            case _:
                return None
