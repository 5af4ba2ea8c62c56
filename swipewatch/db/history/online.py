"""Reads the history that live windows need: a key's rows in a span of time, and what has arrived lately."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime, timedelta

import numpy as np

from swipewatch.db.connection.database import Connection
from swipewatch.db.history.columns import (
    JUDGED_AT,
    ColumnReader,
    Packed,
    Rows,
    label_changes_sql,
    truth,
    whole,
)
from swipewatch.db.history.key_indexes import has_key_sql
from swipewatch.db.history.versions import changes_sql, changing, logs_sql, row_sql
from swipewatch.db.lookups import COLUMNS, as_transactions, column_list, row_at
from swipewatch.db.reports.conditions import condition_sql
from swipewatch.db.sql import Parameters, lateral
from swipewatch.domain.conditions import Expression
from swipewatch.domain.tallies import FRAUD_KNOWN, MAX_SHIFT, NEVER, Column, Stamp
from swipewatch.domain.time import from_micros
from swipewatch.domain.transaction import Transaction
from swipewatch.limits import Limits

SPAN = Stamp("span")  # The index of the requested span that a row lies in.
OUTDATED = Stamp("outdated")  # The row is as it was before it was revised.

_MAX_SHIFT = f"interval '{MAX_SHIFT.total_seconds()} seconds'"
_SPLIT, _SHORTEST_SPLIT = 8, 1_000_000  # Into how many parts, and down to how many microseconds.


class LongRead(Exception):
    """There are too many rows to read while others wait for the write lock."""


async def latest_judged(
    connection: Connection, times: Sequence[datetime], ahead: timedelta
) -> list[datetime | None]:
    """For each time, the latest judged time of the live rows that occurred before `ahead` had passed.

    Only judged times from that time to MAX_SHIFT after it are looked at.
    """
    unmoved = """SELECT occurred_at FROM transactions
        WHERE occurred_at >= at AND occurred_at < at + $2 AND outcome IS NOT NULL AND judged_at IS NULL
        ORDER BY occurred_at DESC LIMIT 1"""
    moved = f"""SELECT judged_at FROM transactions
        WHERE judged_at BETWEEN at AND at + {_MAX_SHIFT}
            AND occurred_at >= at - {_MAX_SHIFT} AND occurred_at < at + $2
        ORDER BY judged_at DESC LIMIT 1"""
    found = " UNION ALL ".join(
        f"SELECT at, judged FROM unnest((SELECT $1::timestamptz[])) AS at, {lateral(each)} AS latest (judged)"
        for each in (unmoved, moved)
    )
    rows = await connection.fetch(f"SELECT at, max(judged) FROM ({found}) AS found GROUP BY at", times, ahead)
    return list(map(dict(map(tuple, rows)).get, times))


class _Reader:
    """A statement that is built once. Its first `given` parameters are supplied with each read."""

    _rows: str

    def __init__(
        self, leaves: Sequence[Expression], given: int, stamp: Stamp, packed: Packed, limits: Limits
    ) -> None:
        self._most_rows = limits.history_rows_under_lock
        self._p = Parameters()
        self._p.values = [None] * given
        own = label_changes_sql("v.transaction_seq = t.seq") if FRAUD_KNOWN in leaves else "NULL::bytea"
        self._verdicts = f"({own}) AS verdicts"  # For the select list of a query of `transactions AS t`.
        self._columns = ColumnReader(leaves, self._p, {stamp: packed}, "string_agg(t.verdicts, '')")

    async def _read(self, connection: Connection, *given: object, patient: bool) -> Rows:
        """Unless `patient`, raises `LongRead` instead of reading many rows."""
        # Under any LIMIT, Citus packs the rows on its coordinator, which has the tables that this may need.
        source = f"({self._rows} LIMIT {NEVER if patient else self._most_rows}) AS t"
        rows = await self._columns.read(connection, source, *given, *self._p.values[len(given) :])
        if rows.size == self._most_rows and not patient:
            raise LongRead
        return rows


class SpanReader(_Reader):
    """Reads the rows that pass `where` in some time spans: of one key each or, with no `anchor`, of all."""

    def __init__(
        self, leaves: Sequence[Expression], anchor: Expression | None, where: Expression, limits: Limits
    ) -> None:
        super().__init__(leaves, 3, SPAN, whole("t.place - 1"), limits)
        keyed = has_key_sql(anchor, "span.key") if anchor else "true"
        columns = column_list({"seq", *self._columns.stored_columns})
        found = lateral(f"""
            SELECT {columns}, {self._verdicts} FROM transactions AS t
            WHERE {keyed} AND {JUDGED_AT} >= span.since AND {JUDGED_AT} < span.until
                AND t.occurred_at >= span.since - {_MAX_SHIFT} AND t.occurred_at < span.until + {_MAX_SHIFT}
                AND {condition_sql(where, self._p)}""")
        # A sub-select hides each array's length from PostgreSQL, so one plan serves any batch size.
        self._rows = f"""
            SELECT span.place, found.*
            FROM unnest((SELECT $1::text[]), (SELECT $2::timestamptz[]), (SELECT $3::timestamptz[]))
                WITH ORDINALITY AS span (key, since, until, place), {found} AS found"""

    async def read(
        self, connection: Connection, keys: list[str | None], since: Column, until: Column, *, patient: bool
    ) -> AsyncIterator[Rows]:
        """Unless `patient`, it gives one page or raises `LongRead` before any is read."""
        pages = self._pages(
            connection, np.array(keys, object), np.arange(len(keys)), since, until, patient=patient
        )
        return _starting_with(await anext(pages), pages)

    async def _pages(
        self,
        connection: Connection,
        keys: Column,
        spans: Column,
        since: Column,
        until: Column,
        *,
        patient: bool,
    ) -> AsyncIterator[Rows]:
        """A read that is too long is split by its keys or by time, so that other work goes on between."""
        ends = (list(map(from_micros, times.tolist())) for times in (since, until))
        indivisible = patient and len(keys) == 1 and until[0] - since[0] < _SHORTEST_SPLIT
        try:
            rows = await self._read(connection, keys.tolist(), *ends, patient=bool(indivisible))
        except LongRead:
            if not patient:
                raise
        else:
            yield rows._replace(columns=rows.columns | {SPAN: spans[rows.columns[SPAN]]})
            return
        if len(keys) > 1:
            shares = np.array_split(np.arange(len(keys)), min(len(keys), _SPLIT))
            parts = [(keys[each], spans[each], since[each], until[each]) for each in shares]
        else:
            cuts = since + (until - since) * np.arange(_SPLIT + 1) // _SPLIT
            parts = [(keys, spans, cuts[at : at + 1], cuts[at + 1 : at + 2]) for at in range(_SPLIT)]
        for part in parts:
            async for rows in self._pages(connection, *part, patient=True):
                yield rows


async def _starting_with(first: Rows, rest: AsyncIterator[Rows]) -> AsyncIterator[Rows]:
    yield first
    async for rows in rest:
        yield rows


class FeedReader(_Reader):
    """Reads the rows stored or revised after a `seq`. A revised row comes twice: OUTDATED and current."""

    def __init__(self, leaves: Sequence[Expression], limits: Limits) -> None:
        super().__init__(leaves, 2, OUTDATED, truth("t.outdated"), limits)
        sources = ["SELECT occurred_at, seq FROM ledger WHERE seq > $1"]
        if fields := changing(leaves):
            changes = f"({changes_sql(fields)}) AS c (seq, occurred_at, transaction_seq)"
            sources.append(f"SELECT occurred_at, transaction_seq FROM {changes} WHERE seq > $1")
        if FRAUD_KNOWN in leaves:
            fraud = "SELECT FROM verdicts WHERE transaction_seq = v.transaction_seq AND label = 'FRAUD'"
            for column in ("seq", "undone_seq"):
                sources.append(
                    f"""SELECT occurred_at, transaction_seq FROM verdicts AS v
                    WHERE {column} > $1 AND EXISTS ({fraud} OFFSET 0)"""
                )
        logs, log_sources = logs_sql(fields, "t", "t.seq <= $1")
        current = ", ".join(f"stored.{name}" for name in Transaction.__struct_fields__)
        self._rows = f"""
            SELECT t.*, stored.verdicts FROM (
                SELECT {column_list(COLUMNS)}, {self._verdicts} {logs} FROM (
                    SELECT * FROM ({" UNION ".join(sources)} OFFSET 0) AS news WHERE occurred_at >= $2
                    ORDER BY seq OFFSET 0
                ) AS news, {row_at("news")} AS t {log_sources}
                ORDER BY news.seq OFFSET 0
            ) AS stored, LATERAL (
                SELECT false AS outdated, {current}
                UNION ALL
                SELECT true, * FROM ({row_sql(fields, "$1", "a.seq <= $1")}) AS earlier WHERE stored.seq <= $1
            ) AS t"""

    async def read(self, connection: Connection, after: int, since: int, *, patient: bool) -> Rows:
        """Leaves out rows from before the time `since`."""
        return await self._read(connection, after, from_micros(since) - MAX_SHIFT, patient=patient)


class RowReader(_Reader):
    """Reads one stored row."""

    def __init__(self, leaves: Sequence[Expression], limits: Limits) -> None:
        super().__init__(leaves, 2, OUTDATED, truth("false"), limits)
        self._rows = f"SELECT *, {self._verdicts} FROM transactions AS t WHERE occurred_at = $1 AND seq = $2"

    async def read(self, connection: Connection, t: Transaction) -> Rows:
        return await self._read(connection, t.occurred_at, t.seq, patient=True)


async def latest_rows(connection: Connection, before: datetime, count: int) -> list[Transaction]:
    sql = "SELECT * FROM transactions WHERE occurred_at <= $1 ORDER BY occurred_at DESC LIMIT $2"
    return as_transactions(await connection.fetch(sql, before, count))
