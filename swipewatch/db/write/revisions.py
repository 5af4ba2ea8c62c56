"""The SQL that changes a stored transaction's status or label."""

from collections.abc import Sequence
from operator import attrgetter

from swipewatch.db.sql import Parameters, insert_rows, records
from swipewatch.db.write.columnstore import runs
from swipewatch.db.write.lock import Write
from swipewatch.db.write.row_changes import log_changes
from swipewatch.domain.transaction import Status, Transaction

PREPARE_REWRITE = (
    "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL enable_hashjoin = off;"
    "SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;"
    "SET LOCAL timescaledb.max_tuples_decompressed_per_dml_transaction = 0"
)
LABEL_COLUMNS = ("label", "labelled_at")
STATUS_COLUMNS = ("status",)
_LOGGED = ("seq", "transaction_seq", "occurred_at", "changed_at", "previous", "status", "import_id")


async def change_statuses(
    write: Write, changes: Sequence[tuple[Transaction, Status]], import_id: int | None = None
) -> None:
    """Sets each transaction's status, and logs the previous one."""
    if not changes:
        return
    rows = [
        (seq, t.seq, t.occurred_at, write.now, t.status, status, import_id)
        for seq, (t, status) in zip(write.take_seqs(len(changes)), changes, strict=True)
    ]
    await log_statuses(write, rows)
    for transaction, status in changes:
        transaction.status = status
    await update(write, [transaction for transaction, _ in changes], STATUS_COLUMNS)


async def log_statuses(write: Write, rows: Sequence[tuple[object, ...]]) -> None:
    await insert_rows(
        write.connection, "status_changes", [dict(zip(_LOGGED, row, strict=True)) for row in rows]
    )


async def update(write: Write, transactions: Sequence[Transaction], columns: Sequence[str]) -> None:
    """Writes these columns of the given transactions to their stored rows."""
    if not transactions:
        return
    await write.connection.execute(PREPARE_REWRITE)
    key = ("occurred_at", "seq")
    ordered = sorted(transactions, key=attrgetter(*key))
    places = [(t.occurred_at, t.seq) for t in ordered]
    await log_changes(write, places, columns)
    for run in await runs(write.connection, places):
        p, rows = Parameters(), ordered[run]
        new = records(
            "transactions", [{name: getattr(t, name) for name in (*key, *columns)} for t in rows], p
        )
        # The time bounds let TimescaleDB skip the other chunks and compressed batches.
        first, last = p(rows[0].occurred_at, "timestamptz"), p(rows[-1].occurred_at, "timestamptz")
        sql = f"""
            UPDATE transactions AS t SET {", ".join(f"{column} = new.{column}" for column in columns)}
            FROM {new} AS new WHERE t.occurred_at BETWEEN {first} AND {last}
                AND (t.occurred_at, t.seq) = (new.occurred_at, new.seq)"""
        await write.connection.execute(sql, *p.values)
    write.touched((t.occurred_at for t in ordered), labels_only=columns is LABEL_COLUMNS)
