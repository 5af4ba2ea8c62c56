"""The SQL that changes a stored transaction's status or label, and keeps what stood before."""

from collections.abc import Sequence
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple

from swipewatch.db.columnstore import runs
from swipewatch.db.database import execute_many
from swipewatch.db.writing import Write
from swipewatch.domain.transaction import Label, Status, Transaction

# The bounds let TimescaleDB pass over the chunks, and the compressed batches, that hold none of them.
_UPDATE = """
    UPDATE transactions AS t SET {assignments}
    FROM {changes} AS c
    WHERE c.seq BETWEEN $1 AND $2 AND t.occurred_at BETWEEN $3 AND $4
        AND t.occurred_at = c.occurred_at AND t.seq = c.transaction_seq
"""
PREPARE_REWRITE = (
    "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL enable_hashjoin = off;"
    "SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;"
    "SET LOCAL timescaledb.max_tuples_decompressed_per_dml_transaction = 0"
)


class Verdict(NamedTuple):
    label: Label | None
    known_at: datetime
    author: str | None = None
    note: str | None = None


async def change_statuses(write: Write, changes: Sequence[tuple[Transaction, Status]]) -> None:
    """Stores each new status, and sets it on its transaction."""
    rows = [(t.seq, t.occurred_at, write.now, t.status, status) for t, status in changes]
    await _apply(write, "status_changes", "status = c.status", rows)
    write.touched(t.occurred_at for t, _ in changes)
    for transaction, status in changes:
        transaction.status = status


async def change_labels(write: Write, changes: Sequence[tuple[Transaction, Verdict]]) -> None:
    """Stores each new label, and sets it on its transaction."""
    rows = [
        (
            t.seq,
            t.occurred_at,
            verdict.known_at,
            t.labelled_at,
            t.label,
            verdict.label,
            verdict.author,
            verdict.note,
        )
        for t, verdict in changes
    ]
    assignments = "label = c.label, labelled_at = CASE WHEN c.label IS NOT NULL THEN c.known_at END"
    await _apply(write, "label_changes", assignments, rows)
    write.touched((t.occurred_at for t, _ in changes), labels_only=True)
    for transaction, verdict in changes:
        transaction.label = verdict.label
        transaction.labelled_at = verdict.known_at if verdict.label else None


async def _apply(
    write: Write, changes: str, assignments: str, rows: Sequence[tuple[int, datetime, *tuple[object, ...]]]
) -> None:
    if not rows:
        return
    rows = sorted(rows, key=itemgetter(1, 0))
    seqs = write.take_seqs(len(rows))
    records = [(seq, *row) for seq, row in zip(seqs, rows, strict=True)]
    await write.connection.execute(f"INSERT INTO {changes} SELECT * FROM unnest($1::{changes}[])", records)
    await write.connection.execute(PREPARE_REWRITE)
    bounds = [
        (seqs[run][0], seqs[run][-1], rows[run.start][1], rows[run.stop - 1][1])
        for run in await runs(write.connection, [(row[1], row[0]) for row in rows])
    ]
    await execute_many(write.connection, _UPDATE.format(assignments=assignments, changes=changes), bounds)
