"""The SQL that takes an import back. It works in short writes, so that live traffic goes on meanwhile."""

from collections.abc import AsyncIterator
from datetime import datetime

import asyncpg

from swipewatch.db.alerts import settle
from swipewatch.db.columnstore import runs
from swipewatch.db.database import Database
from swipewatch.db.revisions import PREPARE_REWRITE
from swipewatch.db.writing import Write, writing
from swipewatch.domain.rules import AlertState

_ROWS = 5_000
_NEXT_ROWS = """
    SELECT occurred_at, seq FROM transactions
    WHERE import_id = $1 AND occurred_at BETWEEN $2 AND $3 AND (occurred_at, seq) > ($2, $4)
    ORDER BY occurred_at, seq LIMIT $5
"""
_DELETE = """
    DELETE FROM transactions
    WHERE import_id = $1 AND occurred_at BETWEEN $2 AND $4
        AND (occurred_at, seq) BETWEEN ($2, $3) AND ($4, $5)
    RETURNING id
"""
_DELETE_CHANGES = """
    DELETE FROM {changes}
    WHERE (occurred_at, transaction_seq) BETWEEN ($1, $2) AND ($3, $4) AND transaction_seq = ANY($5)
"""
_NEXT_CHANGES = """
    SELECT seq FROM {changes} WHERE seq < $2 AND seq <@ (SELECT arrivals FROM imports WHERE id = $1)
    ORDER BY seq DESC LIMIT $3
"""
# A change that others have followed is cut out of the history. One that still stands is reversed.
_CUT = """
    WITH own AS (DELETE FROM {changes} WHERE seq = ANY($1) RETURNING *),
    firsts AS (
        SELECT DISTINCT ON (transaction_seq, next) * FROM own, LATERAL (
            SELECT min(seq) AS next FROM {changes} AS c
            WHERE (c.occurred_at, c.transaction_seq) = (own.occurred_at, own.transaction_seq)
                AND c.seq > own.seq AND c.seq NOT IN (SELECT seq FROM own)
        ) AS following
        ORDER BY transaction_seq, next, seq
    ),
    mended AS (
        UPDATE {changes} AS c SET ({before}) = (SELECT {before} FROM (SELECT firsts.*) AS earlier)
        FROM firsts WHERE c.seq = firsts.next
    )
    SELECT occurred_at, transaction_seq, {before} FROM firsts WHERE next IS NULL
"""
_RESTORE = """
    UPDATE transactions AS t SET {assignments}
    FROM unnest($3::timestamptz[], $4::bigint[], {arrays}) AS c(occurred_at, seq, {before})
    WHERE t.occurred_at BETWEEN $1 AND $2 AND (t.occurred_at, t.seq) = (c.occurred_at, c.seq)
"""
_STATUSES = {
    "changes": "status_changes",
    "before": "previous",
    "arrays": "$5::status[]",
    "assignments": "status = c.previous",
}
_LABELS = {
    "changes": "label_changes",
    "before": "previous, previous_known_at",
    "arrays": "$5::label[], $6::timestamptz[]",
    "assignments": "label = c.previous, labelled_at = c.previous_known_at",
}


async def delete_transactions(
    db: Database, import_id: int, earliest: datetime, latest: datetime
) -> AsyncIterator[int]:
    """Yields how many each write removed."""
    time, seq = earliest, 0
    while True:
        async with db.snapshot() as connection:
            keys = await connection.fetch(_NEXT_ROWS, import_id, time, latest, seq, _ROWS)
        if not keys:
            return
        time, seq = keys[-1]
        async with writing(db) as write:
            await _prepare(write)
            gone = await write.connection.fetch(_DELETE, import_id, *keys[0], *keys[-1])
            await write.connection.execute("DELETE FROM ledger WHERE id = ANY($1)", [id for (id,) in gone])
            for kind in (_STATUSES, _LABELS):
                await write.connection.execute(
                    _DELETE_CHANGES.format_map(kind), *keys[0], *keys[-1], [key["seq"] for key in keys]
                )
            write.touched(key["occurred_at"] for key in keys)
        yield len(gone)


async def reverse_changes(db: Database, import_id: int) -> AsyncIterator[int]:
    """Takes back the statuses and labels that an import gave to other transactions. Yields how many."""
    for kind in (_STATUSES, _LABELS):
        before = 2**62
        while seqs := [
            seq for (seq,) in await db.fetch(_NEXT_CHANGES.format_map(kind), import_id, before, _ROWS)
        ]:
            before = seqs[-1]
            async with writing(db) as write:
                await _prepare(write)
                if rows := await write.connection.fetch(_CUT.format_map(kind), seqs):
                    await _restore(write, kind, rows)
            yield len(seqs)


async def reaches_closed_history(db: Database, import_id: int) -> bool:
    """Where retention has dropped the raw rows, nothing could take an import out of the rollups."""
    return bool(
        await db.fetch(
            "SELECT FROM imports, store WHERE imports.id = $1 AND imports.earliest < kept_from", import_id
        )
    )


async def _restore(write: Write, kind: dict[str, str], rows: list[asyncpg.Record]) -> None:
    rows = sorted((row for row in rows if row["occurred_at"] >= write.kept_from), key=lambda row: row[:2])
    for run in await runs(write.connection, [row[:2] for row in rows]):
        part = rows[run]
        await write.connection.execute(
            _RESTORE.format_map(kind), part[0][0], part[-1][0], *zip(*part, strict=True)
        )
    write.touched((row["occurred_at"] for row in rows), labels_only=kind is _LABELS)
    if kind is _LABELS and (unlabelled := [row["transaction_seq"] for row in rows if not row["previous"]]):
        await settle(write, unlabelled, AlertState.OPEN, None, None)


async def _prepare(write: Write) -> None:
    await write.connection.execute(PREPARE_REWRITE)
    write.changed("history")
