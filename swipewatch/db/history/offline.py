"""Reads stored history for backtests and training, in time order and a page at a time."""

from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import NamedTuple

from swipewatch.db.connection.database import Connection
from swipewatch.db.history.columns import (
    ColumnReader,
    Packed,
    Rows,
    label_changes_sql,
    micros,
    truth,
    unpack_label_changes,
    whole,
)
from swipewatch.db.history.key_indexes import BY_FIELD
from swipewatch.db.history.versions import changes_sql, changing, logs_sql, row_sql
from swipewatch.db.lookups import column_list
from swipewatch.db.reports.conditions import value_sql
from swipewatch.db.reports.dimensions import has_any
from swipewatch.db.reports.filters import where
from swipewatch.db.sql import Parameters
from swipewatch.domain.conditions import Expression
from swipewatch.domain.filter import Facet, Filter
from swipewatch.domain.rules import Place
from swipewatch.domain.tallies import (
    BY_ITSELF,
    FRAUD_KNOWN,
    FROM_SEQ,
    MAX_SHIFT,
    NEVER,
    OCCURRED,
    SEEN_FROM,
    SEEN_UNTIL,
    SEQ,
    TO_SEQ,
    Column,
    Stamp,
)
from swipewatch.domain.time import MICROSECOND, Span, from_micros

# Whether the filter picks the row.
PICKED = Stamp("picked")

# If the filter picks at most this many rows, only their keys' history is read.
_FEW = 5_000


class Scope(NamedTuple):
    """The rows to read: those that the filter picks, and those that their windows could hold."""

    filter: Filter
    span: Span
    keys: dict[Expression, list[str]] | None  # None if rows of any key are needed.


class HistoryPage(NamedTuple):
    rows: Rows
    # The versions of the rows that have changed: each one's SEQ, who sees it, and the columns that differ.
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
    connection: Connection, scope: Scope, leaves: Sequence[Expression], page_rows: int, *, own: bool
) -> AsyncIterator[HistoryPage]:
    """Yields pages by time, then `seq`. With `own`, rows also come as they were while being decided."""
    after = scope.span.start - 2 * MAX_SHIFT, -1
    while True:
        p, page = Parameters(), partial(_page_sql, scope, after, page_rows)
        reader = ColumnReader(leaves, p, {PICKED: truth(where(scope.filter, p))})
        source = f"({page(p, column_list(reader.stored_columns))}) AS t"
        if not (rows := await reader.read(connection, source, *p.values)).size:
            return
        first, last = map(from_micros, rows.columns[OCCURRED][[0, -1]].tolist())
        span, after = Span(first, last + MICROSECOND), (last, int(rows.columns[SEQ][-1]))
        if FRAUD_KNOWN in leaves:
            verdicts = await connection.fetch(
                label_changes_sql("v.occurred_at BETWEEN $1 AND $2"), first, last
            )
            rows = rows._replace(label_changes=unpack_label_changes(b"".join(each for (each,) in verdicts)))
        yield HistoryPage(rows, await _earlier(connection, span, leaves, page if own else None))
        if rows.size < page_rows:
            return


def _page_sql(scope: Scope, after: Place, page_rows: int, p: Parameters, select: str, joins: str = "") -> str:
    time, seq = p(after[0], "timestamptz"), p(after[1], "bigint")
    # The judged times of a row and of one in its window may each be up to MAX_SHIFT off.
    end = p(scope.span.end + 2 * MAX_SHIFT, "timestamptz")
    wanted = "true"
    if scope.keys is not None:  # A picked row with no key is in no window, but it is still judged.
        keyed = [has_any(Facet(BY_FIELD[name]), keys, p) for name, keys in scope.keys.items()]
        wanted = " OR ".join([*keyed, f"({where(scope.filter, p)})"])
    return f"""
        SELECT {select} FROM transactions AS t {joins}
        WHERE t.occurred_at >= {time} AND (t.occurred_at, t.seq) > ({time}, {seq})
            AND t.occurred_at < {end} AND ({wanted})
        ORDER BY t.occurred_at, t.seq LIMIT {int(page_rows)}"""


async def _earlier(
    connection: Connection, span: Span, leaves: Sequence[Expression], page: Callable[..., str] | None
) -> dict[Expression, Column]:
    if not (changed := [leaf for leaf in leaves if changing([leaf])]):
        return {}
    p, fields = Parameters(), changing(changed)
    start, end = (p(time, "timestamptz") for time in span)
    # An imported adjustment is known from when it occurred, but never while its payment is decided.
    known = f"greatest({micros('{}')}, {micros('coalesce(stored.judged_at, stored.occurred_at)')} + 1)"
    logs, log_sources = logs_sql(fields, "stored")
    # Most payments have one adjustment, which clears them at the same amount. They need no versions.
    revised = f"""
        SELECT stored.*, c.seqs, c.times {logs} FROM (
            SELECT occurred_at, transaction_seq, count(*) = 1 AND bool_and(adjusted) AS adjusted_once,
                array_agg(seq) FILTER (WHERE known_at IS NULL) AS seqs,
                array_agg(known_at) FILTER (WHERE known_at IS NOT NULL) AS times
            FROM ({changes_sql(fields)}) AS c (seq, occurred_at, transaction_seq, adjusted, known_at)
            WHERE occurred_at >= {start} AND occurred_at < {end} GROUP BY occurred_at, transaction_seq
        ) AS c
        JOIN transactions AS stored ON stored.occurred_at = c.occurred_at AND stored.seq = c.transaction_seq
            AND stored.occurred_at >= {start} AND stored.occurred_at < {end} {log_sources}
        WHERE NOT (c.adjusted_once AND stored.net_amount IS NULL) OFFSET 0"""
    versions = f"""
        SELECT stored.*, false AS own, arrivals.*, periods.* FROM ({revised}) AS stored,
        LATERAL ({_periods("SELECT unnest(stored.seqs)")}) AS arrivals (from_seq, to_seq),
        LATERAL ({_periods(f"SELECT {known.format('at')} FROM unnest(stored.times) AS at")})
            AS periods (seen_from, seen_until)"""
    if page:
        answered = "t.outcome IS NULL AND (t.status IS NOT NULL OR t.decline_reason IS NOT NULL)"
        differs = f"({answered} OR (t.outcome = 'BLOCK' AND {'net_amount' in fields}))"
        logs, log_sources = logs_sql(fields, "t", differs)
        rows = page(p, f"t.*, NULL::bigint[] AS seqs, NULL::timestamptz[] AS times {logs}", log_sources)
        versions += f" UNION ALL SELECT *, true, 0, {NEVER}, 0, {NEVER} FROM ({rows}) AS t WHERE {differs}"
    applied = f"""CASE WHEN a.imported THEN {known.format("a.occurred_at")} <= stored.seen_from
        ELSE a.seq <= stored.from_seq END"""
    # No decision ever saw an imported row without its billing amount.
    row = row_sql(fields, "stored.from_seq", applied, "stored.own", "stored.outcome IS NOT NULL")
    bounds: dict[Expression, Packed] = {
        stamp: whole(f"stored.{stamp.name}") for stamp in (FROM_SEQ, TO_SEQ, SEEN_FROM, SEEN_UNTIL)
    }
    reader = ColumnReader([SEQ, *changed], p, {BY_ITSELF: truth("stored.own"), **bounds})
    return (await reader.read(connection, f"({versions}) AS stored, LATERAL ({row}) AS t", *p.values)).columns


def _periods(changes: str) -> str:
    """Selects the ranges into which these whole numbers cut all time, or all arrivals."""
    starts = f"(SELECT 0::bigint UNION {changes}) AS starts (since)"
    return f"SELECT since, lead(since, 1, {NEVER}) OVER (ORDER BY since) FROM {starts}"
