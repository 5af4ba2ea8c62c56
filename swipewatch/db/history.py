"""Reads a long stretch of stored rows in order, a page at a time, each column as one string of bytes."""

from collections.abc import AsyncIterator, Collection, Sequence
from typing import NamedTuple

import numpy as np

from swipewatch.db import windows
from swipewatch.db.conditions import value_sql
from swipewatch.db.database import Connection
from swipewatch.db.filters import where
from swipewatch.db.lookups import as_transactions, column_list
from swipewatch.db.sql import Parameters
from swipewatch.db.windows import Rows, instant
from swipewatch.domain import conditions as c
from swipewatch.domain.conditions import Expression
from swipewatch.domain.filter import Filter
from swipewatch.domain.rules import Place
from swipewatch.domain.tallies import FRAUD_KNOWN, SEQ, TIME, TO_SEQ, Column, Stamp
from swipewatch.domain.time import MICROSECOND, Span
from swipewatch.domain.transaction import Transaction

# Whether the filter picks the row.
PICKED = Stamp("picked")

# A filter that picks up to this many rows has only their keys' history read.
_FEW = 5_000


class Scope(NamedTuple):
    """The rows to read: those that the filter picks, and those that their windows could hold."""

    filter: Filter
    span: Span
    keys: dict[Expression, list[str]] | None  # None if rows of any key are needed.


class Page(NamedTuple):
    rows: Rows
    # For each change of status: the row's SEQ, the change's TO_SEQ, and the changed columns as they were.
    earlier: dict[Expression, Column]


async def scope_of(
    connection: Connection, filter: Filter, anchors: Sequence[Expression] | None, reach: int
) -> Scope:
    """`anchors` has an indexed key of each window, or is None if some window has none."""
    span, keys = filter.span, {}
    if filter.tests and reach:
        p = Parameters()
        columns = ["t.occurred_at", *(value_sql(anchor, p) for anchor in anchors or ())]
        sql = f"SELECT {', '.join(columns)} FROM transactions AS t WHERE {where(filter, p)} LIMIT {_FEW + 1}"
        if not (rows := await connection.fetch(sql, *p.values)):
            return Scope(filter, Span(span.start, span.start), None)
        if len(rows) <= _FEW:
            times, *values = zip(*rows, strict=True)
            span = Span(min(times), max(times) + MICROSECOND)
            keys = {name: list(set(seen) - {None}) for name, seen in zip(anchors or (), values, strict=True)}
    return Scope(
        filter, Span(span.start - reach * MICROSECOND, span.end), None if reach and not keys else keys
    )


async def read_pages(
    connection: Connection, scope: Scope, leaves: Sequence[Expression], page_rows: int
) -> AsyncIterator[Page]:
    """In order of time, then of arrival."""
    after = scope.span.start, -1
    while True:
        p = Parameters()
        time, seq = p(after[0], "timestamptz"), p(after[1], "bigint")
        picked = where(scope.filter, p)
        keyed = [
            f"{value_sql(name, p)} = ANY({p(keys, 'text[]')})" for name, keys in (scope.keys or {}).items()
        ]
        # A picked row with no key is in no window, but it is still judged.
        wanted = "true" if scope.keys is None else " OR ".join([*keyed, f"({picked})"])
        source = f"""(
            SELECT * FROM transactions AS t
            WHERE t.occurred_at >= {time} AND (t.occurred_at, t.seq) > ({time}, {seq})
                AND t.occurred_at < {p(scope.span.end, "timestamptz")} AND ({wanted})
            ORDER BY t.occurred_at, t.seq LIMIT {int(page_rows)}
        ) AS t"""
        columns = await _columns(
            connection, source, leaves, p, {PICKED: (f"boolsend(({picked}) IS TRUE)", "?")}
        )
        if not (size := len(columns[SEQ])):
            return
        first, last = map(instant, columns[TIME][[0, -1]].tolist())
        span, after = Span(first, last + MICROSECOND), (last, int(columns[SEQ][-1]))
        changes = await _label_changes(connection, span) if FRAUD_KNOWN in leaves else {}
        yield Page(Rows(size, columns, changes), await _earlier(connection, span, leaves))
        if size < page_rows:
            return


async def _columns(
    connection: Connection,
    source: str,
    leaves: Sequence[Expression],
    p: Parameters,
    more: dict[Expression, tuple[str, str]],
) -> dict[Expression, Column]:
    texts = [leaf for leaf in leaves if windows.is_text(leaf)]
    packed = {leaf: windows.packed_sql(leaf, p) for leaf in leaves if leaf not in texts} | more
    select = [f"string_agg({sql}, '')" for sql, _ in packed.values()]
    select += [f"array_agg({value_sql(leaf, p)})" for leaf in texts]
    (row,) = await connection.fetch(f"SELECT {', '.join(select)} FROM {source}", *p.values)
    values = iter(row)
    return {
        **{
            leaf: windows.unpack(leaf, np.frombuffer(next(values) or b"", dtype))
            for leaf, (_, dtype) in packed.items()
        },
        **{leaf: np.array(next(values) or [], object) for leaf in texts},
    }


async def _label_changes(connection: Connection, span: Span) -> windows.LabelChanges:
    rows = await connection.fetch(
        f"SELECT c.transaction_seq, {windows.LABEL_CHANGES} FROM label_changes AS c "
        f"WHERE c.occurred_at >= $1 AND c.occurred_at < $2 AND {windows.OF_FRAUD} GROUP BY 1",
        *span,
    )
    return windows.label_changes((seq, changes) for seq, changes in rows)


async def _earlier(
    connection: Connection, span: Span, leaves: Sequence[Expression]
) -> dict[Expression, Column]:
    if not (changed := [leaf for leaf in leaves if c.STATUS in c.walk(leaf)]):
        return {}
    p = Parameters()
    within = f">= {p(span.start, 'timestamptz')} AND {{0}} < {p(span.end, 'timestamptz')}"
    source = f"""status_changes AS c
        JOIN transactions AS stored ON stored.occurred_at = c.occurred_at AND stored.seq = c.transaction_seq
            AND stored.occurred_at {within.format("stored.occurred_at")},
        {windows.with_status("stored", "c.previous")}
        WHERE c.occurred_at {within.format("c.occurred_at")}"""
    return await _columns(connection, source, [SEQ, *changed], p, {TO_SEQ: ("int8send(c.seq)", ">i8")})


async def transactions_at(
    connection: Connection, places: Sequence[Place], columns: Collection[str]
) -> list[Transaction]:
    """In the same order, without those that are gone."""
    if not places:
        return []
    rows = await connection.fetch(
        f"""SELECT t.*
        FROM unnest($1::timestamptz[], $2::bigint[]) WITH ORDINALITY AS wanted (time, seq, place),
        LATERAL (
            SELECT {column_list({*columns, "seq", "occurred_at"})} FROM transactions AS t
            WHERE t.occurred_at = wanted.time AND t.seq = wanted.seq LIMIT 1
        ) AS t ORDER BY place""",
        *zip(*places, strict=True),
    )
    return as_transactions(rows)
