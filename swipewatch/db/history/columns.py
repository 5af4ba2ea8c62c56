"""Reads rows as NumPy columns. PostgreSQL packs each column into one value, so Python never visits a row."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from swipewatch.db.amounts import field_sql
from swipewatch.db.connection.database import Connection
from swipewatch.db.history.accounts import with_account
from swipewatch.db.lookups import COLUMNS
from swipewatch.db.reports.conditions import condition_sql, value_sql
from swipewatch.db.reports.filters import IS_UNDER_REVIEW
from swipewatch.db.sql import Parameters
from swipewatch.domain import conditions as c
from swipewatch.domain.conditions import Expression, Kind, kind_of
from swipewatch.domain.tallies import (
    FRAUD_KNOWN,
    MONEY,
    NEVER,
    OCCURRED,
    SEQ,
    TIME,
    UNDER_REVIEW,
    Column,
    Units,
)

JUDGED_AT = "coalesce(t.judged_at, t.occurred_at)"

Packed = tuple[str, str]  # SQL that gives bytes of a fixed width, and the NumPy type that reads them.

_YEAR_2000 = 946_684_800_000_000  # PostgreSQL counts its microseconds from then.


class LabelChange(NamedTuple):
    """The parts of a verdict that windows need."""

    seq: int
    undone_seq: int
    known_at: int
    fraud: bool
    undated: bool
    direct: bool


LabelChanges = dict[int, list[LabelChange]]  # By the row's `seq`, in the order of rank.


class Rows(NamedTuple):
    size: int
    columns: dict[Expression, Column]
    label_changes: LabelChanges


class ColumnReader:
    """Builds a select list that packs each expression of the rows `t` into one value, and unpacks it."""

    def __init__(
        self,
        leaves: Iterable[Expression],
        p: Parameters,
        more: Mapping[Expression, Packed],
        verdicts: str = "NULL",
    ) -> None:
        """`verdicts` is an aggregate of what `label_changes_sql` gives."""
        self._texts = [leaf for leaf in leaves if kind_of(leaf) is Kind.TEXT]
        self._packed = {leaf: _packed(leaf, p) for leaf in leaves if leaf not in self._texts} | dict(more)
        packed = (f"string_agg({sql}, '')" for sql, _ in self._packed.values())
        texts = (f"array_agg({_value(leaf, p)})" for leaf in self._texts)
        self.select = ", ".join(["count(*)", verdicts, *packed, *texts])
        # The columns of `transactions` that it reads. Citus would send every column that a source selects.
        self.stored_columns = COLUMNS.intersection(re.findall(r"\bt\.(\w+)", self.select))

    async def read(self, connection: Connection, source: str, *arguments: object) -> Rows:
        ((size, verdicts, *values),) = await connection.fetch(
            f"SELECT {self.select} FROM {source}", *arguments
        )
        columns: dict[Expression, Column] = {}
        for (leaf, (_, dtype)), packed in zip(self._packed.items(), values, strict=False):
            column = np.frombuffer(packed or b"", dtype).astype(np.dtype(dtype).newbyteorder("="))
            columns[leaf] = column + _YEAR_2000 if leaf in (TIME, OCCURRED) else column
        for leaf, texts in zip(self._texts, values[len(self._packed) :], strict=True):
            columns[leaf] = np.array(texts or [], object)
        return Rows(size, columns, unpack_label_changes(verdicts or b""))


def unpack_label_changes(packed: bytes) -> LabelChanges:
    changes: LabelChanges = {}
    for row, *change in np.frombuffer(packed, ">i8").reshape(-1, 7).tolist():
        if (verdict := LabelChange(*change)) not in changes.setdefault(row, []):  # A row may come twice.
            changes[row].append(verdict)
    return changes


def label_changes_sql(condition: str) -> str:
    """SQL that packs the matching verdicts `v`, a row for each transaction ever labelled FRAUD.

    The flags and the order must agree with `domain.verdicts`.
    """
    flags = ("v.label IS NOT DISTINCT FROM 'FRAUD'", "v.undated", "v.import_id IS NULL AND NOT v.undated")
    fields = (
        *("v.transaction_seq", "v.seq", f"coalesce(v.undone_seq, {NEVER})", micros("v.known_at")),
        *(f"({flag})::int" for flag in flags),
    )
    return f"""
        SELECT string_agg({" || ".join(f"int8send({field})" for field in fields)}, ''
            ORDER BY v.ranked_at, v.seq)
        FROM verdicts AS v WHERE {condition} AND v.ranked_at IS NOT NULL
        GROUP BY v.transaction_seq HAVING bool_or(v.label = 'FRAUD')"""


def whole(sql: str) -> Packed:
    return f"int8send({sql})", ">i8"


def truth(sql: str) -> Packed:
    return f"boolsend(({sql}) IS TRUE)", "?"


def _packed(leaf: Expression, p: Parameters) -> Packed:
    if leaf in _STAMPS:
        return _STAMPS[leaf]
    if isinstance(leaf, c.Hash):
        return whole(f'coalesce(hashtextextended({_value(leaf.value, p)} COLLATE "C", 0), 0)')
    if kind_of(leaf) is Kind.NUMBER:
        return f"float8send(coalesce({_value(leaf, p)}::float8, 'NaN'))", ">f8"
    return truth(with_account(condition_sql(leaf, p), leaf, p))


def _value(leaf: Expression, p: Parameters) -> str:
    return with_account(value_sql(leaf, p), leaf, p)


def micros(time: str) -> str:
    return f"(extract(epoch FROM {time}) * 1000000)::bigint"


_STAMPS: dict[Expression, Packed] = {
    TIME: (f"timestamptz_send({JUDGED_AT})", ">i8"),
    OCCURRED: ("timestamptz_send(t.occurred_at)", ">i8"),
    SEQ: whole("t.seq"),
    **{
        Units(field, MONEY.scale): whole(f"coalesce({field_sql(field.name)} * {MONEY.scale}, 0)::bigint")
        for field in c.MONEY_FIELDS
    },
    FRAUD_KNOWN: whole(f"coalesce(CASE WHEN t.label = 'FRAUD' THEN {micros('t.labelled_at')} END, {NEVER})"),
    UNDER_REVIEW: truth(IS_UNDER_REVIEW),
}
