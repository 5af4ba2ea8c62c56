"""Changes the accounts, cards, devices and addresses that a condition names, and nothing else in its text."""

import ast
from collections.abc import Iterator, Mapping

from swipewatch.detect.language.previous import subject_of
from swipewatch.detect.language.source import ConditionText
from swipewatch.domain.addresses import as_range
from swipewatch.domain.text import fold


def renamed(condition: str, names: Mapping[str, Mapping[str, str]]) -> str:
    """`names` maps each field's old values to new ones. Equal text tested against other fields stays."""
    source = ConditionText(condition)
    changes = {}
    for field, literal, exact in _mentions(source.tree):
        if new := new_name(names, field, str(literal.value).strip(), exact=exact):
            changes[source.span(literal)] = new
    for (start, end), new in sorted(changes.items(), reverse=True):
        condition = f'{condition[:start]}"{new}"{condition[end:]}'
    return condition


def new_name(
    names: Mapping[str, Mapping[str, str]], field: str, text: str, *, exact: bool = True
) -> str | None:
    """The new value of the old one that a text spells. An address may be spelled as a range of one."""

    def spells(old: str) -> bool:
        if field == "ip":
            return (as_range(text) or text) == (as_range(old) or old)
        return text == old if exact and field != "email" else fold(text) == fold(old)

    return next((new for old, new in names.get(field, {}).items() if spells(old)), None)


def _mentions(tree: ast.expr) -> Iterator[tuple[str, ast.Constant, bool]]:
    """Each literal with the field that it is tested against, and whether letter case matters there."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            operands, exact = [node.left, *node.comparators], isinstance(node.ops[0], ast.Eq | ast.NotEq)
        elif isinstance(node, ast.Call):
            # A test may be written as a method: email.startswith("ann").
            receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
            operands, exact = [*receiver, *node.args], False
        else:
            continue
        fields = [operand.id for operand in map(subject_of, operands) if isinstance(operand, ast.Name)]
        options = [option for operand in operands for option in getattr(operand, "elts", [operand])]
        yield from (
            (field, each, exact) for field in fields for each in options if isinstance(each, ast.Constant)
        )
