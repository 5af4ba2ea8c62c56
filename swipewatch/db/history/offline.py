"""Reads stored history for backtests and training, in time order and a page at a time."""

from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import NamedTuple

from swipewatch.db.connection.database import Connection
from swipewatch.db.history.columns import ColumnReader, Rows, label_changes_sql, truth, whole, with_status
from swipewatch.db.reports.conditions import value_sql
from swipewatch.db.reports.filters import where
from swipewatch.db.sql import Parameters
from swipewatch.domain import conditions as c
from swipewatch.domain.conditions import Expression
from swipewatch.domain.filter import Filter
from swipewatch.domain.rules import Place
from swipewatch.domain.tallies import FRAUD_KNOWN, MAX_SHIFT, OCCURRED, SEQ, TO_SEQ, Column, Stamp
from swipewatch.domain.time import MICROSECOND, Span, from_micros

# Whether the filter picks the row.
PICKED = Stamp("picked")
OWN_VERSION = 0

# If the filter picks at most this many rows, only their keys' history is read.
_FEW = 5_000


class Scope(NamedTuple):
    """The rows to read: those that the filter picks, and those that their windows could hold."""

    filter: Filter
    span: Span
    keys: dict[Expression, list[str]] | None  # None if rows of any key are needed.


class HistoryPage(NamedTuple):
    rows: Rows
    # For each status change: the row's SEQ, the change's `seq` as TO_SEQ, and the columns' earlier values. A
    # TO_SEQ of OWN_VERSION marks an imported row as it would have been judged live, with no status.
    earlier: dict[Expression, Column]


async def scope_of(
    connection: Connection, filter: Filter, anchors: Sequence[Expression] | None, reach: int
) -> Scope:
    """Works out which rows to read. `anchors` has an indexed key of each window, or is None."""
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
    connection: Connection, scope: Scope, leaves: Sequence[Expression], page_rows: int, *, own_status: bool
) -> AsyncIterator[HistoryPage]:
    """Yields pages by time, then `seq`. With `own_status`, imported rows also come with no status."""
    after = scope.span.start - 2 * MAX_SHIFT, -1
    while True:
        p, page = Parameters(), partial(_page_sql, scope, after, page_rows)
        verdicts = label_changes_sql("v.occurred_at BETWEEN min(t.occurred_at) AND max(t.occurred_at)")
        verdicts = f"(SELECT string_agg(packed, '') FROM ({verdicts}) AS each (packed))"
        picked = truth(where(scope.filter, p))
        reader = ColumnReader(leaves, p, {PICKED: picked}, verdicts if FRAUD_KNOWN in leaves else "NULL")
        source = f"({page(p)}) AS t"
        if not (rows := await reader.read(connection, source, *p.values)).size:
            return
        first, last = map(from_micros, rows.columns[OCCURRED][[0, -1]].tolist())
        span, after = Span(first, last + MICROSECOND), (last, int(rows.columns[SEQ][-1]))
        yield HistoryPage(rows, await _earlier(connection, span, leaves, page if own_status else None))
        if rows.size < page_rows:
            return


def _page_sql(scope: Scope, after: Place, page_rows: int, p: Parameters) -> str:
    time, seq = p(after[0], "timestamptz"), p(after[1], "bigint")
    # The judged times of a row and of one in its window may each be up to MAX_SHIFT off.
    end = p(scope.span.end + 2 * MAX_SHIFT, "timestamptz")
    wanted = "true"
    if scope.keys is not None:  # A picked row with no key is in no window, but it is still judged.
        keyed = [f"{value_sql(name, p)} = ANY({p(keys, 'text[]')})" for name, keys in scope.keys.items()]
        wanted = " OR ".join([*keyed, f"({where(scope.filter, p)})"])
    return f"""
        SELECT * FROM transactions AS t
        WHERE t.occurred_at >= {time} AND (t.occurred_at, t.seq) > ({time}, {seq})
            AND t.occurred_at < {end} AND ({wanted})
        ORDER BY t.occurred_at, t.seq LIMIT {int(page_rows)}"""


async def _earlier(
    connection: Connection, span: Span, leaves: Sequence[Expression], page: Callable[[Parameters], str] | None
) -> dict[Expression, Column]:
    if not (changed := [leaf for leaf in leaves if c.STATUS in c.walk(leaf)]):
        return {}
    p = Parameters()
    start, end = (p(time, "timestamptz") for time in span)
    versions = f"""
        SELECT stored.*, c.seq AS until, c.previous FROM status_changes AS c
        JOIN transactions AS stored ON stored.occurred_at = c.occurred_at AND stored.seq = c.transaction_seq
            AND stored.occurred_at >= {start} AND stored.occurred_at < {end}
        WHERE c.occurred_at >= {start} AND c.occurred_at < {end} AND c.seq <> c.transaction_seq"""
    if page:
        versions += f"""
            UNION ALL SELECT *, {OWN_VERSION}, NULL FROM ({page(p)}) AS page
            WHERE outcome IS NULL AND status IS NOT NULL"""
    reader = ColumnReader([SEQ, *changed], p, {TO_SEQ: whole("version.until")})
    source = f"({versions}) AS version, {with_status('version', 'version.previous')}"
    return (await reader.read(connection, source, *p.values)).columns
