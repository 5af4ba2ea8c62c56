"""Turns a condition's text into a tree whose types are checked, so that evaluating it can't fail."""

import ast
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, cast

from cachetools import LRUCache, cached

from swipewatch.detect.language import previous
from swipewatch.detect.language.arguments import read_window, read_zone
from swipewatch.detect.language.comparisons import Comparer
from swipewatch.detect.language.hints import AS_WORDS
from swipewatch.detect.language.literals import Literals, as_part
from swipewatch.detect.language.source import ConditionText, Fault, path_of, unknown
from swipewatch.detect.windows.functions import FUNCTIONS
from swipewatch.domain import conditions as c
from swipewatch.domain.cards import UNKNOWN_STAND_IN
from swipewatch.domain.conditions import FIELDS, Expression, Kind, kind_of
from swipewatch.domain.masking import fingerprint_salt, mask_in_place
from swipewatch.domain.secret import Secret
from swipewatch.domain.text import unstorable

MAX_DEPTH = 32
MAX_WINDOWS = 20
# The functions that are not windows: an example of each, and what it gives.
PLAIN_FUNCTIONS = {
    "abs": ("abs(amount)", "The number without its sign."),
    "len": ("len(items)", "How many tags, items or characters."),
    "startswith": ('startswith(merchant, "amzn")', "Whether the text begins so, in any letter case."),
    "endswith": ('endswith(email, ".test")', "Whether the text ends so, in any letter case."),
    "hour": ('hour("Europe/Paris")', "The hour of the day in that time zone: 0 to 23."),
    "weekday": ('weekday("Europe/Paris")', "The day of the week in that time zone: 1 (Monday) to 7."),
}

_ARITHMETIC: dict[type, Any] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%"}
_FOREIGN = {"true": "True", "false": "False", "null": "None", "none": "None"}
_LONGEST_PATH = 16
_MOST_READS = 20_000  # A part is read again for each value that it is compared with.
_LARGEST = Decimal("1e30")


@dataclass(frozen=True)
class Condition:
    text: str  # As it is stored: each card number has become the card's id.
    expression: Expression
    windows: dict[str, c.Window]  # By the text of each, except for the previous value of a text.
    # The card hashes and masked numbers that were typed in it, each with the fault to raise if it is unknown.
    stand_ins: dict[str, Fault]

    def rewritten(self, changes: Mapping[Expression, Expression]) -> "Condition":
        windows = {
            text: cast(c.Window, c.rewritten(window, changes)) for text, window in self.windows.items()
        }
        return replace(self, expression=c.rewritten(self.expression, changes), windows=windows)


def parse_condition(text: str, secret: Secret, lists: Collection[str] | None = None) -> Condition:
    """Raises a `Fault` for any mistake. If `lists` is given, naming another list is a mistake."""
    checker = _Checker(ConditionText(text), secret, lists)
    condition = checker.condition()
    checker.literals.refuse_other_numbers()
    return condition


@cached(LRUCache(2_000), key=lambda text, secret: (text, fingerprint_salt(secret)))
def saved_condition(text: str, secret: Secret) -> Condition:
    """Parses a stored condition. It is cached, since all rules are reloaded when one changes."""
    return _Checker(ConditionText(text), secret, None).condition()


def without_card_numbers(text: str, secret: Secret) -> str:
    """A condition that release 0.1.0 saved, with the card numbers that it overlooked replaced or masked.

    One outside quotes and comments, as in `amount > 4111...`, must stay: with stars the rule can't be read.
    """
    text = saved_condition(text, secret).text
    checker = _Checker(ConditionText(text), secret, None)
    checker.condition()
    for found in checker.literals.other_numbers():
        with suppress(Fault):
            text = saved_condition(mask_in_place(text, [found]), secret).text
    return text


def windows_of(text: str, secret: Secret) -> list[str]:
    """The text of each window of a saved condition, as it is written there."""
    checker = _Checker(ConditionText(text), secret, None)
    checker.read(checker.source.tree, Kind.TRUTH)
    return list(checker.windows)


def parse_filter(text: str, secret: Secret) -> Expression:
    checker = _Checker(ConditionText(text), secret, None)
    condition = checker.condition()
    checker.literals.refuse_other_numbers()
    for what, node in checker.history_reads:
        raise checker.source.fault(node, f"a filter can't use {what}: run the condition as a backtest")
    return condition.expression


def parse_value(text: str) -> Expression:
    """Parses a numeric expression, such as a model's feature. It can name no card and no list."""
    checker = _Checker(ConditionText(text), Secret(""), ())
    return checker.read(checker.source.tree, Kind.NUMBER)


def parse_text(text: str) -> Expression:
    """Parses the name of a text, such as `category` or `attributes.channel`."""
    checker = _Checker(ConditionText(text), Secret(""), ())
    return checker.read(checker.source.tree, Kind.TEXT)


class _Checker:
    def __init__(self, source: ConditionText, secret: Secret, lists: Collection[str] | None) -> None:
        self.source, self.literals, self._lists = source, Literals(source, secret), lists
        self.windows: dict[str, c.Window] = {}
        self._window_texts: set[str] = set()
        # The parts that need more than the transaction itself, each with the name of its kind.
        self.history_reads: list[tuple[str, ast.expr]] = []
        self._in_window = False
        self._comparer = Comparer(source, self.read, self.literals, lists, fingerprint_salt(secret))
        self._secret = secret
        self._depth = self._reads = 0

    def condition(self) -> Condition:
        text, expression = self.source.text, self.read(self.source.tree, Kind.TRUTH)
        stand_ins = {
            card: Fault(UNKNOWN_STAND_IN, text, *span) for card, span in self.literals.stand_ins.items()
        }
        if (kept := self.literals.without_card_numbers()) != text:
            return replace(_Checker(ConditionText(kept), self._secret, None).condition(), stand_ins=stand_ins)
        return Condition(text, expression, self.windows, stand_ins)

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

    @contextmanager
    def _inside_window(self, inside: bool = True) -> Iterator[None]:
        before, self._in_window = self._in_window, self._in_window or inside
        yield
        self._in_window = before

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

    def _compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Expression:
        calls = [side for side in (left, right) if previous.is_previous(side)]
        if not calls:
            return self._comparer.compare(left, operator, right)
        with self._inside_window():
            test = self._comparer.compare(previous.subject_of(left), operator, previous.subject_of(right))
            subject = self.read(calls[0].args[0])
        if not previous.reads_as_text(test, subject):
            return self._comparer.compare(left, operator, right)
        for option in getattr(right, "elts", ()):
            self._comparer.quoted(option)
        if isinstance(operator, ast.Is | ast.IsNot):
            present = previous.previous_present(calls[0], subject, self._window)
            return present if isinstance(operator, ast.IsNot) else c.Not(present)
        if isinstance(test, c.Comparison) and not isinstance(test.right, c.Text):
            for side in {left, right} - {*calls}:
                self.read(side)  # It is the judged transaction's, which can't read `outcome`.
            return previous.by_hash(test, left, right, self._window)
        return previous.previous_test(calls[0], subject, test, self._window)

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
        if name in FIELDS and (name != "outcome" or self._in_window):
            return c.Field(name)
        if name == "outcome":
            reason = (
                'only earlier outcomes are known, as in: count(by=card, over="1h", where=outcome == "BLOCK")'
            )
        elif name == "label":
            reason = "no transaction knows its own label when it is decided: see fraud_count and fraud_rate"
        elif name in FUNCTIONS:
            reason = f"{name} is a function, as in {FUNCTIONS[name].example}"
        elif name.lower() in _FOREIGN:
            reason = f"write {name} as {_FOREIGN[name.lower()]}"
        elif name == "attributes":
            reason = "name one of the attributes, as in attributes.channel"
        elif name == "risk":
            reason = "write risk_score, or name a saved risk table, as in risk.by_merchant"
        elif name in (self._lists or ()):
            reason = f"a saved list is written as lists.{name}"
        elif (name.isupper() or name.istitle()) and name.lower() not in FIELDS:
            reason = f"{unknown('name', name, ())}: text goes in quotes"
        else:
            reason = unknown("name", name, FIELDS)
            if reason == unknown("name", name, ()):
                reason += f": an attribute is written as attributes.{name[:100]}, or account.{name[:100]}"
        raise self.source.fault(node, reason)

    def _attribute(self, node: ast.expr) -> Expression:
        root, *path = path_of(node) or [""]
        if len(path) <= _LONGEST_PATH and unstorable("".join(path)) is None:
            if root == "attributes":
                return c.Attribute(tuple(path), Kind.TEXT)
            if root == "account":
                return self._account_attribute(node, path)
            if root == "risk" and len(path) == 1:
                return c.SavedRisk(path[0])
        if root == "lists":
            raise self.source.fault(node, 'a list can only follow "in" or "not in"')
        if root and root not in FIELDS:
            raise self.source.fault(node, unknown("name", root, ["attributes", "account", "lists", "risk"]))
        raise self.source.fault(
            node, 'only attributes have parts: attributes.channel, or attributes["sales channel"]'
        )

    def _account_attribute(self, node: ast.expr, path: list[str]) -> Expression:
        """The API shows them as `account { attributes }`, so `account.attributes.segment` is accepted too."""
        if path == ["id"]:
            raise self.source.fault(node, "the account's id is written as account")
        self.history_reads.append(("an account's attributes", node))
        steps = path[1:] if path[0] == "attributes" and len(path) > 1 else path
        return c.Attribute((c.OF_ACCOUNT, *steps), Kind.TEXT)

    def _window(self, node: ast.Call, of: Expression | None = None) -> c.Window:
        assert isinstance(node.func, ast.Name)
        with self._inside_window():
            window = read_window(node, node.func.id, self.source, self.read, of)
        self.history_reads.append(("windows", node))
        self._window_texts.add(self.source.excerpt(node))
        if len(self._window_texts) > MAX_WINDOWS:
            raise self.source.fault(node, f"a condition is limited to {MAX_WINDOWS} windows", "TOO_LARGE")
        return window

    def _call(self, node: ast.Call, name: str) -> Expression:
        if name in FUNCTIONS:
            window = self.windows[self.source.excerpt(node)] = self._window(node)
            return window
        match name, node.args, node.keywords:
            case "hour" | "weekday" as part, [zone], []:
                return c.LocalTime(part, read_zone(zone, self.source))
            case "abs", [value], []:
                return c.Absolute(self.read(value, Kind.NUMBER))
            case "len", [value], []:
                return c.Length(self.read(value, Kind.TEXT, Kind.TEXTS))
            case "startswith" | "endswith" as place, [value, quoted], []:
                with self._inside_window(previous.is_previous(value)):
                    text = self.read(previous.subject_of(value), Kind.TEXT)
                end = as_part(self._comparer.quoted(quoted), text)
                if text == c.Field("card") and end.isdecimal():
                    raise self.source.fault(value, "a card's number is not kept: use bin, bin8 or last4")
                test = c.Contains(text, end, place)
                if previous.is_previous(value):
                    return previous.previous_test(value, text, test, self._window)
                return test
        if name in PLAIN_FUNCTIONS:
            raise self.source.fault(node, f"write it as in {PLAIN_FUNCTIONS[name][0]}")
        meant = "mean" if name.lower() in ("avg", "average") else name
        reason = unknown("function", meant, [*FUNCTIONS, *PLAIN_FUNCTIONS]).replace(meant, name, 1)
        raise self.source.fault(node.func, reason)
