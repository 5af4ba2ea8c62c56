"""The SQL that changes a stored transaction's status or label."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from swipewatch.db.columnstore import runs
from swipewatch.db.database import execute_many
from swipewatch.db.writing import Write
from swipewatch.domain.transaction import Status, Transaction

PREPARE_REWRITE = (
    "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL enable_hashjoin = off;"
    "SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;"
    "SET LOCAL timescaledb.max_tuples_decompressed_per_dml_transaction = 0"
)
LABEL_COLUMNS = {"label": "label", "labelled_at": "timestamptz"}
STATUS_COLUMNS = {"status": "status"}


async def change_statuses(
    write: Write, changes: Sequence[tuple[Transaction, Status]], import_id: int | None = None
) -> None:
    """Sets each transaction's status, and logs the one that stood before."""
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
    await write.connection.execute(
        "INSERT INTO status_changes SELECT * FROM unnest($1::status_changes[])", rows
    )


async def update(write: Write, transactions: Sequence[Transaction], columns: Mapping[str, str]) -> None:
    """Writes these columns, given with their SQL types, as the transactions now have them."""
    if not transactions:
        return
    types = {"occurred_at": "timestamptz", "seq": "bigint", **columns}
    rows = sorted(map(attrgetter(*types), transactions))
    arrays = ", ".join(f"${place}::{type_}[]" for place, type_ in enumerate(types.values(), 3))
    # The bounds on time let TimescaleDB pass over the chunks, and the compressed batches, that hold none.
    sql = f"""
        UPDATE transactions AS t SET {", ".join(f"{column} = new.{column}" for column in columns)}
        FROM unnest({arrays}) AS new ({", ".join(types)})
        WHERE t.occurred_at BETWEEN $1 AND $2 AND (t.occurred_at, t.seq) = (new.occurred_at, new.seq)"""
    await write.connection.execute(PREPARE_REWRITE)
    parts = [rows[run] for run in await runs(write.connection, [row[:2] for row in rows])]
    await execute_many(
        write.connection, sql, [(part[0][0], part[-1][0], *zip(*part, strict=True)) for part in parts]
    )
    write.touched((row[0] for row in rows), labels_only=columns is LABEL_COLUMNS)
