"""Parses a condition with Python's `ast`, and reports syntax errors by line and column."""

import ast
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import accumulate
from typing import Protocol

from swipewatch.detect.language.hints import explain, foreign_habit, stray_comma
from swipewatch.domain.conditions import Expression, Kind
from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal
from swipewatch.domain.text import unstorable

MAX_CHARACTERS = 10_000


class Fault(Refusal):
    """What is wrong with the characters [start, end) of a condition."""

    def __init__(self, reason: str, text: str, start: int, end: int, code: str = "INVALID") -> None:
        self.reason, self.start, self.end = mask_digits(reason), start, max(start, end)
        self.line, self.column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
        place = f"line {self.line}, column {self.column}" if "\n" in text else f"column {self.column}"
        super().__init__(f"{place}: {self.reason}", code=code, field="condition")


class Read(Protocol):
    """Checks a node, which must be of one of the kinds."""

    def __call__(self, node: ast.expr, *kinds: Kind) -> Expression: ...


class ConditionText:
    def __init__(self, text: str) -> None:
        self.text = text
        if len(text) > MAX_CHARACTERS:
            reason = (
                f"a condition is limited to {MAX_CHARACTERS:,} characters: put long lists in a saved list"
            )
            raise Fault(reason, text, MAX_CHARACTERS, len(text), "TOO_LARGE")
        if (place := unstorable(text)) is not None:
            raise Fault("a NUL character or half of a surrogate pair", text, place, place + 1)
        # The brackets let a condition run over several lines.
        self._lines = f"({text}\n)".encode().splitlines(keepends=True)
        self._starts = list(accumulate((len(line.decode()) for line in self._lines), initial=-1))
        self.tree = self._parse()

    def span(self, node: ast.expr | ast.keyword) -> tuple[int, int]:
        start = self._place(node.lineno, node.col_offset)
        return start, self._place(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def excerpt(self, node: ast.expr) -> str:
        return self.text[slice(*self.span(node))]

    def fault(self, node: ast.expr | ast.keyword, reason: str, code: str = "INVALID") -> Fault:
        return Fault(reason, self.text, *self.span(node), code)

    def _place(self, line: int, byte: int) -> int:
        return self._within(self._starts[line - 1] + len(self._lines[line - 1][:byte].decode()))

    def _within(self, place: int) -> int:
        return min(max(place, 0), len(self.text))

    def _parse(self) -> ast.expr:
        whole = 0, len(self.text)
        try:
            tree = _tree(b"".join(self._lines).decode())
        except SyntaxError as error:
            raise self._misread(error) from None
        except (RecursionError, MemoryError):
            raise Fault("the condition is nested too deeply", self.text, *whole, "TOO_LARGE") from None
        if isinstance(tree, ast.Tuple):
            reason, start, end = stray_comma(self.text) if tree.elts else ("the condition is empty", *whole)
            raise Fault(reason, self.text, start, end)
        if (tree.lineno, tree.col_offset) == (1, 0):
            raise Fault("the brackets don't match", self.text, *whole)
        return tree

    def _misread(self, error: SyntaxError) -> Fault:
        if hint := foreign_habit(self.text):
            return Fault(hint.reason, self.text, hint.start, hint.end)
        line = self._starts[min(error.lineno or 1, len(self._lines)) - 1]
        try:
            # Inside brackets, Python blames the start of the expression for a mistake in its middle.
            _tree("0," + " ".join(self.text.split("\n")))
        except SyntaxError as closer:
            error, line = closer, -2 if closer.offset else len(self.text)
        start = self._within(line + (error.offset or 1) - 1)
        return Fault(explain(error.msg, self.text[start:]), self.text, start, self._within(start + 1))


def _tree(text: str) -> ast.expr:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text, mode="eval").body


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Says that a name is unknown, and what was probably meant."""
    spellings = {option.lower().replace("_", ""): option for option in known}
    close = get_close_matches(name.lower().replace("_", ""), spellings, 1)
    hint = f': did you mean "{spellings[close[0]]}"?' if close else ""
    return f'unknown {what} "{name[:100]}"{hint}'


def path_of(node: ast.expr) -> list[str] | None:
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
