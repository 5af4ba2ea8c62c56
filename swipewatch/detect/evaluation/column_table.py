"""A batch of rows as NumPy columns, which computes and caches the column of any expression on demand."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from swipewatch.detect.evaluation.evaluate import COMPUTE, FROM_TIME
from swipewatch.detect.windows.functions import inputs
from swipewatch.domain import conditions as c
from swipewatch.domain.conditions import Expression, Kind, kind_of
from swipewatch.domain.tallies import (
    MONEY,
    OCCURRED,
    SEQ,
    TIME,
    UNDER_REVIEW,
    Column,
    KeyHash,
    Stamp,
    Tally,
    Units,
)
from swipewatch.domain.transaction import Transaction


class ColumnTable(dict[Expression, Column]):
    """Built from `transactions`, or from columns read from the database: see `leaves`."""

    def __init__(
        self,
        size: int,
        columns: Iterable[tuple[Expression, Column]] = (),
        transactions: Sequence[Transaction] | None = None,
    ) -> None:
        super().__init__(columns)
        self.size: int = size
        self._transactions = transactions

    @property
    def time(self) -> Column:
        return self[TIME]

    @property
    def seq(self) -> Column:
        return self[SEQ]

    def take(self, rows: Column) -> "ColumnTable":
        """The rows at these indexes, with the columns computed so far."""
        transactions = self._transactions and [self._transactions[row] for row in rows.tolist()]
        return ColumnTable(len(rows), ((node, column[rows]) for node, column in self.items()), transactions)

    @staticmethod
    def joined(tables: Sequence["ColumnTable"]) -> "ColumnTable":
        """Concatenates tables, keeping the columns that they all have."""
        shared = [node for node in tables[0] if all(node in table for table in tables)]
        columns = ((node, np.concatenate([table[node] for table in tables])) for node in shared)
        return ColumnTable(sum(table.size for table in tables), columns)

    def put(self, node: Expression, rows: Column, values: Column) -> None:
        """Sets part of an integer column, widening it if the values exceed 64 bits."""
        if values.dtype == object:
            self[node] = self[node].astype(object)
        self[node][rows] = values

    def __missing__(self, node: Expression) -> Column:
        column = self[node] = COMPUTE[type(node)](self, node)
        return column

    def each(self, read: Callable[[Transaction], Any], dtype: type) -> Column:
        assert self._transactions is not None, "a column was not among the leaves that were read"
        return np.fromiter(map(read, self._transactions), dtype, self.size)


def leaves(nodes: Iterable[Expression], *, hashed: bool) -> list[Expression]:
    """The columns to read from the database, so that a `ColumnTable` can compute `nodes`.

    If `hashed`, PostgreSQL hashes the texts. Its hashes differ from Python's, so never compare the two.
    """

    def below(node: Expression) -> Iterator[Expression]:
        parts: Iterable[Expression] = ()
        match node:
            case Stamp() if node in (OCCURRED, UNDER_REVIEW):
                yield node
            case c.Number() | c.Text() | c.Truth() | Stamp():
                pass
            case Tally():
                parts = node.of, node.key, node.where
            case c.Window():
                parts = inputs(node)
            case KeyHash(names):
                parts = [c.Hash(name) if kind_of(name) is Kind.TEXT else name for name in names]
            case c.InDecimals(c.Attribute(path)):
                yield c.Attribute(path, Kind.TEXT)
            case c.InDecimals(c.Arithmetic() | c.Absolute() as value):
                parts = map(c.InDecimals, c.children(value))
            case c.Field() if node in c.MONEY_FIELDS:
                yield Units(node, MONEY.scale)
                yield from [c.Present(node)] * (node in c.BILLING_AMOUNTS)
            case c.Field() if node in FROM_TIME:
                yield OCCURRED
            case c.LocalTime():
                yield OCCURRED
            case c.Field() | c.Attribute() | c.Length() | c.SavedRisk():
                yield node
            case c.Hash() if hashed:
                yield node
            case _ if _sql_can_test(node):
                yield node
            case _:
                parts = c.children(node)
        for part in parts:
            yield from below(part)

    return list(dict.fromkeys([TIME, SEQ, *(leaf for node in nodes for leaf in below(node))]))


def _sql_can_test(node: Expression) -> bool:
    """The database evaluates tests of text, and tests of numbers that floats could get wrong."""
    if c.needs_decimals(node):
        return True
    if isinstance(node, c.Comparison):
        return kind_of(node.left) is Kind.TEXT
    if isinstance(node, c.Present):
        return kind_of(node.value) is Kind.TEXT
    return isinstance(node, c.Among | c.InRanges | c.InList | c.Contains | c.Sent)
