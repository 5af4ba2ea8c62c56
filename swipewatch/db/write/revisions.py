"""The SQL that changes a stored transaction's status, label or amounts."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from swipewatch.db.admin.backends import UNLIMITED_DECOMPRESSION
from swipewatch.db.sql import SQL_TYPES, Parameters, insert_rows
from swipewatch.db.tables import adjustments
from swipewatch.db.write.columnstore import runs
from swipewatch.db.write.lock import Affects, Write
from swipewatch.db.write.row_changes import log_changes
from swipewatch.domain.adjustments import ADJUSTED_COLUMNS, Adjustment, set_amounts
from swipewatch.domain.transaction import LATE_FIELDS, Status, Transaction

PREPARE_REWRITE = (
    "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL enable_hashjoin = off;"
    "SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;" + UNLIMITED_DECOMPRESSION
)
LABEL_COLUMNS = ("label", "labelled_at")
STATUS_COLUMNS = ("status",)
BILLING_COLUMNS = ("billing_amount", "billing_rate", "unconverted", *ADJUSTED_COLUMNS)
_AFFECTS: dict[tuple[str, ...], Affects] = {
    LABEL_COLUMNS: Affects.LABELS,
    **dict.fromkeys([ADJUSTED_COLUMNS, BILLING_COLUMNS], Affects.AMOUNTS),
    **{(name,): Affects.NO_TOTAL for name in LATE_FIELDS},
}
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
    await store_statuses(write, [transaction for transaction, _ in changes])


async def store_statuses(write: Write, transactions: Sequence[Transaction]) -> None:
    """Writes their statuses, and the net amounts that depend on them. They must have AMOUNT_COLUMNS."""
    await update(write, transactions, STATUS_COLUMNS)
    await update_amounts(
        write, transactions, await adjustments.of_transactions(write.connection, transactions)
    )


async def update_amounts(
    write: Write, transactions: Iterable[Transaction], applied: Mapping[int, list[Adjustment]]
) -> None:
    """Works out their amounts anew. `applied` has all the adjustments of each, by its `seq`.

    Most payments clear at the amount that was authorised, and their rows are then not rewritten.
    """
    changed, read = [], attrgetter(*ADJUSTED_COLUMNS)
    for t in transactions:
        before = read(t)
        set_amounts(t, applied.get(t.seq, ()))
        if read(t) != before:
            changed.append(t)
    await update(write, changed, ADJUSTED_COLUMNS)


async def change_field(
    write: Write, field: str, changes: Sequence[tuple[Transaction, str]], import_id: int | None = None
) -> None:
    """Sets one of LATE_FIELDS in each transaction, and logs what it held."""
    await log_fields(write, field, [(t, getattr(t, field)) for t, _ in changes], import_id)
    for t, value in changes:
        setattr(t, field, value)
    await update(write, [t for t, _ in changes], (field,))


async def log_fields(
    write: Write, field: str, previous: Sequence[tuple[Transaction, object]], import_id: int | None = None
) -> None:
    """Logs the value that each transaction had, so that backtests can see it as it was."""
    rows = [
        {"seq": seq, "transaction_seq": t.seq, "occurred_at": t.occurred_at}
        | {"field": field, "previous": value, "import_id": import_id}
        for seq, (t, value) in zip(write.take_seqs(len(previous)), previous, strict=True)
    ]
    await insert_rows(write.connection, "field_changes", rows)


async def log_statuses(write: Write, rows: Sequence[tuple[object, ...]]) -> None:
    await insert_rows(
        write.connection, "status_changes", [dict(zip(_LOGGED, row, strict=True)) for row in rows]
    )


async def update(write: Write, transactions: Sequence[Transaction], columns: Sequence[str]) -> None:
    """Writes these columns of the given transactions to their stored rows."""
    if not transactions:
        return
    await write.connection.execute(PREPARE_REWRITE)
    ordered = sorted(transactions, key=attrgetter("occurred_at", "seq"))
    places = [(t.occurred_at, t.seq) for t in ordered]
    await log_changes(write, places, columns)
    for run in await runs(write.connection, places):
        p, rows = Parameters(), ordered[run]
        places_by_seq = p({str(t.seq): place for place, t in enumerate(rows, 1)}, "jsonb")
        arrays = {name: p([getattr(t, name) for t in rows], f"{SQL_TYPES[name]}[]") for name in columns}
        # Citus 14 crashes on assigning a bare element of an array, so `coalesce` wraps it.
        place = f"({places_by_seq} -> t.seq::text)::integer"
        changes = (f"{name} = coalesce(({new})[{place}])" for name, new in arrays.items())
        # The time bounds let TimescaleDB skip the other chunks and compressed batches.
        first, last = p(rows[0].occurred_at, "timestamptz"), p(rows[-1].occurred_at, "timestamptz")
        times, seqs = p([t.occurred_at for t in rows], "timestamptz[]"), p([t.seq for t in rows], "bigint[]")
        # There is no join, since with no statistics of the latest days PostgreSQL would loop over them all.
        sql = f"""
            UPDATE transactions AS t SET {", ".join(changes)}
            WHERE t.occurred_at BETWEEN {first} AND {last}
                AND t.occurred_at = ANY({times}) AND t.seq = ANY({seqs})"""
        await write.connection.execute(sql, *p.values)
    write.touched((t.occurred_at for t in ordered), _AFFECTS.get(tuple(columns), Affects.EVERYTHING))
