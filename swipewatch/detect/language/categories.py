"""Lets a condition test `category` by the name that rows show, though they store only an id or a code."""

from collections.abc import Iterable

import numpy as np

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables import lists
from swipewatch.db.tables.enrichment import category_keys, category_names
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.domain import conditions as c
from swipewatch.domain.lists import match_key
from swipewatch.domain.text import fold


def category_tests(node: c.Expression) -> list[c.Expression]:
    """The parts of a condition that compare `category` with a text or a list."""
    return [part for part in c.walk(node) if _tests_category(part)]


async def widened_tests(
    connection: Connection, conditions: Iterable[c.Expression]
) -> dict[c.Expression, c.Expression]:
    """Replacements for `c.rewritten`, so that a test of a category's name also matches its codes."""
    tests = {test for condition in conditions for test in category_tests(condition)}
    names = await category_names(connection) if tests else []
    changes: dict[c.Expression, c.Expression] = {}
    for test in tests if names else ():
        unequal = isinstance(test, c.Comparison) and test.operator == "!="
        passing = await _passing(connection, c.Not(test) if unequal else test, names)
        if keys := await category_keys(connection, passing) if passing else None:
            named = c.Among(c.CATEGORY, frozenset(map(fold, keys)))
            changes[test] = c.all_of(test, c.Not(named)) if unequal else c.any_of(test, named)
    return changes


def _tests_category(node: c.Expression) -> bool:
    if isinstance(node, c.Comparison):
        return node.left == c.CATEGORY and isinstance(node.right, c.Text)
    return isinstance(node, c.Among | c.InList | c.Contains) and node.value == c.CATEGORY


async def _passing(connection: Connection, test: c.Expression, names: list[str]) -> list[str]:
    if isinstance(test, c.InList):
        keys = [match_key(name, test.salt) for name in names]
        listed = await lists.among(connection, test.name, keys)
        return [name for name, key in zip(names, keys, strict=True) if key in listed]
    column = np.array(names, object)
    passing: list[str] = column[ColumnTable(len(names), [(c.CATEGORY, column)])[test]].tolist()
    return passing
