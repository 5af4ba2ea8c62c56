"""Reads stored rows for the window engine: only the columns it asks for, packed for NumPy."""

from collections.abc import AsyncIterator, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import asyncpg
import numpy as np
from asyncpg.cursor import Cursor

from swipewatch.db.conditions import condition_sql, value_sql
from swipewatch.db.database import Connection
from swipewatch.db.filters import IS_UNDER_REVIEW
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
    TOLERANCE,
    UNDER_REVIEW,
    Column,
)
from swipewatch.domain.time import EARLIEST, MICROSECOND
from swipewatch.domain.transaction import Transaction

# The keys whose rows an index finds, the most selective first.
INDEXED = tuple(c.Field(name) for name in ("card", "account", "merchant", "bin"))

_PAGE = 20_000
_JUDGED_AT = "coalesce(t.judged_at, t.occurred_at)"
_TOLERANCE = f"interval '{TOLERANCE.total_seconds()} seconds'"
_YEAR_2000 = 946_684_800_000_000  # PostgreSQL counts its microseconds from then.


class LabelChange(NamedTuple):
    """A verdict, as far as a window cares."""

    seq: int
    undone_seq: int
    known_at: int
    fraud: bool


LabelChanges = dict[int, list[LabelChange]]  # By the row's `seq`, in the order of rank.


class Rows(NamedTuple):
    size: int
    columns: dict[Expression, Column]
    label_changes: LabelChanges


Pages = AsyncIterator[tuple[Column, Rows]]


class LongRead(Exception):
    """There are too many rows to read while others wait for the write lock."""


def micros_sql(time: str) -> str:
    return f"(extract(epoch FROM {time}) * 1000000)::bigint"


def instant(micros: int) -> datetime:
    return EARLIEST + micros * MICROSECOND


def _fraud_known(label: str, known_at: str) -> str:
    return f"coalesce(CASE WHEN {label} = 'FRAUD' THEN {micros_sql(known_at)} END, {NEVER})"


def label_changes_sql(condition: str) -> str:
    """The `seq` and the verdicts `v` of each row that meets the condition and was ever labelled FRAUD."""
    fields = f"v.seq, coalesce(v.undone_seq, {NEVER}), {micros_sql('v.known_at')}"
    return f"""
        SELECT v.transaction_seq, array_agg(
            ARRAY[{fields}, (v.label IS NOT DISTINCT FROM 'FRAUD')::int] ORDER BY v.ranked_at, v.seq
        ) AS changes
        FROM verdicts AS v WHERE {condition} AND v.ranked_at IS NOT NULL
        GROUP BY 1 HAVING bool_or(v.label = 'FRAUD')"""


def label_changes(histories: Iterable[tuple[int, list[Any]]]) -> LabelChanges:
    return {seq: [LabelChange(*change) for change in changes] for seq, changes in histories}


def with_status(row: str, status: str) -> str:
    """A lateral `t`: the row, with another status."""
    columns = [f"{row}.{name}" for name in Transaction.__struct_fields__ if name != "status"]
    return f"LATERAL (SELECT {', '.join(columns)}, {status} AS status) AS t"


def packed_sql(leaf: Expression, p: Parameters) -> tuple[str, str]:
    """A column that is not text, as bytes of a fixed width, and the NumPy type that reads them."""
    if leaf in (TIME, OCCURRED):
        return f"timestamptz_send({_JUDGED_AT if leaf == TIME else 't.occurred_at'})", ">i8"
    if leaf == UNDER_REVIEW:
        return f"boolsend({IS_UNDER_REVIEW})", "?"
    whole = {SEQ: "t.seq", MONEY: f"(t.amount * {MONEY.scale})::bigint"}
    whole[FRAUD_KNOWN] = _fraud_known("t.label", "t.labelled_at")
    if leaf in whole:
        return f"int8send({whole[leaf]})", ">i8"
    if isinstance(leaf, c.Hash):
        return f'int8send(coalesce(hashtextextended({value_sql(leaf.value, p)} COLLATE "C", 0), 0))', ">i8"
    if kind_of(leaf) is Kind.NUMBER:
        return f"float8send(coalesce({value_sql(leaf, p)}::float8, 'NaN'))", ">f8"
    return f"boolsend({condition_sql(leaf, p)})", "?"


def unpack(leaf: Expression, packed: Column) -> Column:
    column = packed.astype(packed.dtype.newbyteorder("="))
    return column + _YEAR_2000 if leaf in (TIME, OCCURRED) else column


def is_text(leaf: Expression) -> bool:
    return kind_of(leaf) is Kind.TEXT


async def latest_of_holders(connection: Connection, sent: Sequence[Transaction]) -> list[datetime | None]:
    """For each, the latest judged time of a live row of its card or account, within TOLERANCE."""
    # A row is judged no earlier than one that occurred well before it, so the last few are enough to look at.
    latest = ", ".join(
        f"""(SELECT max(judged) FROM (
            SELECT {_JUDGED_AT} AS judged, t.outcome FROM transactions AS t
            WHERE t.{key} = sent.{key} AND t.{key} BETWEEN sent.{key} AND sent.{key}
                AND t.occurred_at BETWEEN sent.at - {_TOLERANCE} AND sent.at + {_TOLERANCE}
            ORDER BY t.occurred_at DESC LIMIT 16
        ) AS near WHERE outcome IS NOT NULL AND judged <= sent.at + {_TOLERANCE})"""
        for key in ("card", "account")
    )
    rows = await connection.fetch(
        f"""SELECT greatest({latest})
        FROM unnest((SELECT $1::text[]), (SELECT $2::text[]), (SELECT $3::timestamptz[]))
            WITH ORDINALITY AS sent (card, account, at, place) ORDER BY place""",
        *zip(*((t.card, t.account, t.occurred_at) for t in sent), strict=True),
    )
    return [time for (time,) in rows]


class _Reader:
    """A statement that gives, for each row `t`: a value of its own, the packed columns, and the texts."""

    def __init__(self, leaves: Sequence[Expression], own: int) -> None:
        self._p = Parameters()
        self._p.values = [None] * own
        self._own = own
        self._texts = [leaf for leaf in leaves if is_text(leaf)]
        self._packed = [leaf for leaf in leaves if not is_text(leaf)]
        parts, types = zip(*(packed_sql(leaf, self._p) for leaf in self._packed), strict=True)
        self._dtype = np.dtype([("", dtype) for dtype in types])
        history = f"(SELECT changes FROM ({label_changes_sql('v.transaction_seq = t.seq')}) AS history)"
        texts = [value_sql(leaf, self._p) for leaf in self._texts]
        self._select = ", ".join([" || ".join(parts), history if FRAUD_KNOWN in leaves else "NULL", *texts])

    async def _read(self, connection: Connection, sql: str, *own: object, patient: bool) -> Pages:
        """Unless `patient`, it takes one round trip or raises `LongRead`, before any row is given."""
        arguments = (*own, *self._p.values[self._own :])
        if patient:
            cursor = await connection.cursor(sql, *arguments)
            return self._pages(await cursor.fetch(_PAGE), cursor)
        records = await connection.fetch(f"{sql} LIMIT {_PAGE}", *arguments)
        if len(records) == _PAGE:
            raise LongRead
        return self._pages(records, None)

    async def _pages(self, records: list[asyncpg.Record], rest: "Cursor[asyncpg.Record] | None") -> Pages:
        while records:
            yield self._rows(records)
            records = await rest.fetch(_PAGE) if rest and len(records) == _PAGE else []

    def _rows(self, records: list[asyncpg.Record]) -> tuple[Column, Rows]:
        numbers, packed, histories, *texts = zip(*records, strict=True)
        fields = np.frombuffer(b"".join(packed), self._dtype)
        columns = {leaf: unpack(leaf, fields[f"f{place}"]) for place, leaf in enumerate(self._packed)}
        columns |= {leaf: np.array(values, object) for leaf, values in zip(self._texts, texts, strict=True)}
        revised = zip(columns[SEQ].tolist(), histories, strict=True) if any(histories) else ()
        return np.array(numbers), Rows(
            len(records), columns, label_changes(pair for pair in revised if pair[1])
        )


class SpanReader(_Reader):
    """The rows that pass `where` in some spans of time: of one key each, or without `anchor` of all keys."""

    def __init__(self, leaves: Sequence[Expression], anchor: Expression | None, where: Expression) -> None:
        super().__init__(leaves, own=3)
        # The range says nothing new. It keeps the key's index the cheapest, even where one key has most rows.
        key = value_sql(anchor, self._p) if anchor else None
        keyed = f"{key} = span.key AND {key} BETWEEN span.key AND span.key" if key else "true"
        # Behind a sub-select the arrays' length is hidden, so one plan serves a batch of any size.
        self._sql = f"""
            SELECT span.place - 1, found.*
            FROM unnest((SELECT $1::text[]), (SELECT $2::timestamptz[]), (SELECT $3::timestamptz[]))
                WITH ORDINALITY AS span (key, since, until, place),
            LATERAL (
                SELECT {self._select} FROM transactions AS t
                WHERE {keyed} AND {_JUDGED_AT} >= span.since AND {_JUDGED_AT} < span.until
                    AND t.occurred_at >= span.since - {_TOLERANCE}
                        AND t.occurred_at < span.until + {_TOLERANCE}
                    AND {condition_sql(where, self._p)}
                OFFSET 0
            ) AS found"""

    async def read(
        self, connection: Connection, keys: list[str | None], since: Column, until: Column, *, patient: bool
    ) -> Pages:
        """Pages of rows, with the place of each one's span."""
        ends = (list(map(instant, times.tolist())) for times in (since, until))
        return await self._read(connection, self._sql, keys, *ends, patient=patient)


class FeedReader(_Reader):
    """The rows stored or revised after some arrival. A revised one comes twice: as it was, and as it is."""

    def __init__(self, leaves: Sequence[Expression]) -> None:
        super().__init__(leaves, own=2)
        sources = ["SELECT occurred_at, seq FROM ledger WHERE seq > $1"]
        if any(c.STATUS in c.walk(leaf) for leaf in leaves):
            sources.append("SELECT occurred_at, transaction_seq FROM status_changes WHERE seq > $1")
        if FRAUD_KNOWN in leaves:
            fraud = (
                "SELECT FROM verdicts WHERE transaction_seq = v.transaction_seq AND label = 'FRAUD' OFFSET 0"
            )
            for column in ("seq", "undone_seq"):
                recent = f"SELECT * FROM verdicts WHERE {column} > $1 OFFSET 0"
                sources.append(
                    f"SELECT occurred_at, transaction_seq FROM ({recent}) AS v WHERE EXISTS ({fraud})"
                )
        status = """CASE WHEN NOT was THEN stored.status ELSE (coalesce((
            SELECT ARRAY[previous] FROM status_changes AS c
            WHERE c.occurred_at = stored.occurred_at AND c.transaction_seq = stored.seq AND c.seq + 0 > $1
            ORDER BY c.seq + 0 LIMIT 1
        ), ARRAY[stored.status]))[1] END"""
        self._sql = f"""
            SELECT was, {self._select}
            FROM (
                SELECT * FROM ({" UNION ".join(sources)}) AS news WHERE occurred_at >= $2 ORDER BY seq
            ) AS news,
            LATERAL (
                SELECT * FROM transactions WHERE occurred_at = news.occurred_at AND seq = news.seq LIMIT 1
            ) AS stored,
            unnest(CASE WHEN stored.seq <= $1 THEN ARRAY[true, false] ELSE ARRAY[false] END) AS was,
            {with_status("stored", status)}"""

    async def read(self, connection: Connection, after: int, since: int, *, patient: bool) -> Pages:
        """Pages of the rows that occurred from `since`, and for each whether it is as it was."""
        return await self._read(connection, self._sql, after, instant(since) - TOLERANCE, patient=patient)
