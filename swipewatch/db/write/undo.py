"""The SQL that undoes an import. `ingest.undo` decides what is removed and what is kept."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.lookups import as_transactions, transactions_at
from swipewatch.db.sql import lateral
from swipewatch.db.tables import adjustments
from swipewatch.db.write import revisions
from swipewatch.db.write.columnstore import runs
from swipewatch.db.write.lock import Write
from swipewatch.db.write.row_changes import log_changes
from swipewatch.domain.adjustments import AMOUNT_COLUMNS
from swipewatch.domain.rules import Place
from swipewatch.domain.transaction import LATE_FIELDS, Transaction

Log = Literal["verdicts", "status_changes", "field_changes"]

_NEXT_ROWS = """
    SELECT occurred_at, seq FROM transactions
    WHERE import_id = $1 AND occurred_at BETWEEN $2 AND $3 AND (occurred_at, seq) > ($2, $4)
    ORDER BY occurred_at, seq LIMIT $5
"""
_OWN_ROWS = """
    SELECT occurred_at, seq, import_id, status, label, labelled_at, label_dated, received_at FROM transactions
    WHERE import_id = $1 AND occurred_at BETWEEN $2 AND $4 AND (occurred_at, seq) BETWEEN ($2, $3)
        AND ($4, $5)
    ORDER BY occurred_at, seq
"""
_OF_THESE = "(occurred_at, transaction_seq) BETWEEN ($1, $2) AND ($3, $4) AND transaction_seq = ANY($5)"
_ADJUSTED = _OF_THESE.replace("occurred_at", "transaction_occurred_at")
_REVISIONS = f"""
    SELECT 'verdicts', seq, transaction_seq, import_id FROM verdicts WHERE {_OF_THESE} AND undone_seq IS NULL
    UNION ALL SELECT 'status_changes', seq, transaction_seq, import_id FROM status_changes WHERE {_OF_THESE}
    UNION ALL SELECT 'field_changes', seq, transaction_seq, import_id FROM field_changes
        WHERE {_OF_THESE} AND field <> 'billing_amount'
    UNION ALL SELECT 'adjustments', seq, transaction_seq, import_ids[1] FROM adjustments WHERE {_ADJUSTED}
"""
_VALUES = {"verdicts": "label", "status_changes": "status", "field_changes": "field"}


class Change(NamedTuple):
    """A verdict, or a change of status or of a late field."""

    seq: int
    occurred_at: datetime
    transaction_seq: int
    value: str | None  # The label, the status or the field's name.


class Revision(NamedTuple):
    """Who gave a verdict, changed a field or sent an adjustment."""

    log: Log | Literal["adjustments"]
    seq: int
    transaction_seq: int
    import_id: int | None  # None for a person or a live sender.


@despite_moves
async def next_rows(db: Database, import_id: int, after: Place, latest: datetime, limit: int) -> list[Place]:
    """The import's next rows. Found without the write lock, since the scan may be long."""
    async with db.snapshot() as connection:
        rows = await connection.fetch(_NEXT_ROWS, import_id, after[0], latest, after[1], limit)
    return [(time, seq) for time, seq in rows]


async def own_rows(write: Write, import_id: int, first: Place, last: Place) -> list[Transaction]:
    await write.connection.execute(revisions.PREPARE_REWRITE)
    return as_transactions(await write.connection.fetch(_OWN_ROWS, import_id, *first, *last))


async def revisions_of(write: Write, rows: Sequence[Transaction]) -> list[Revision]:
    return [Revision(*row) for row in await write.connection.fetch(_REVISIONS, *_bounds(rows))]


async def delete_rows(write: Write, rows: Sequence[Transaction]) -> None:
    """Deletes transactions with their ledger ids and their logs. Their adjustments wait for them again."""
    if not rows:
        return
    places = [(t.occurred_at, t.seq) for t in rows]
    await log_changes(write, places)
    for run in await runs(write.connection, places):
        part = rows[run]
        await write.connection.execute(
            "DELETE FROM transactions WHERE occurred_at BETWEEN $1 AND $2 AND seq = ANY($3)",
            *(part[0].occurred_at, part[-1].occurred_at, [t.seq for t in part]),
        )
    await write.connection.execute("DELETE FROM ledger WHERE seq = ANY($1)", [t.seq for t in rows])
    await write.connection.execute(
        "DELETE FROM alerts WHERE transaction_seq = ANY($1)", [t.seq for t in rows]
    )
    await adjustments.detach(write.connection, rows)
    for log in _VALUES:
        await write.connection.execute(f"DELETE FROM {log} WHERE {_OF_THESE}", *_bounds(rows))
    write.touched(t.occurred_at for t in rows)


async def log_first_statuses(write: Write, rows: Sequence[Transaction]) -> None:
    """Logs the status that came with each row, under the row's own `seq`."""
    changes = [(t.seq, t.seq, t.occurred_at, t.received_at, None, t.status, t.import_id) for t in rows]
    await revisions.log_statuses(write, changes)


async def hand_over_rows(write: Write, rows: Sequence[Transaction]) -> None:
    """Moves each row to the import in its `import_id`, which counts it as recorded, not duplicate."""
    await revisions.update(write, rows, ["import_id"])
    await write.connection.execute(
        """UPDATE imports AS i SET recorded = recorded + count, duplicates = greatest(duplicates - count, 0),
            earliest = least(earliest, first), latest = greatest(latest, last)
        FROM (
            SELECT id, count(*), min(at) AS first, max(at) AS last
            FROM unnest($1::integer[], $2::timestamptz[]) AS handed (id, at) GROUP BY id
        ) AS handed WHERE i.id = handed.id""",
        [t.import_id for t in rows],
        [t.occurred_at for t in rows],
    )


async def own_changes(write: Write, log: Log, import_id: int, limit: int) -> list[Change]:
    """The import's changes, latest first, except on days that retention has closed."""
    rows = await write.connection.fetch(
        f"""SELECT seq, occurred_at, transaction_seq, {_VALUES[log]} FROM {log}
        WHERE import_id = $1 AND occurred_at >= $2 ORDER BY seq DESC LIMIT $3""",
        import_id,
        write.kept_from,
        limit,
    )
    return [Change(*row) for row in rows]


async def hand_over_changes(write: Write, log: Log, owners: Mapping[int, int | None]) -> None:
    """Moves changes to other imports. `owners` maps each change's `seq` to its new import."""
    await write.connection.execute(
        f"UPDATE {log} AS c SET import_id = new.owner "
        "FROM unnest($1::bigint[], $2::integer[]) AS new (seq, owner) WHERE c.seq = new.seq",
        list(owners),
        list(owners.values()),
    )


async def delete_verdicts(write: Write, changes: Sequence[Change]) -> None:
    await write.connection.execute("DELETE FROM verdicts WHERE seq = ANY($1)", [each.seq for each in changes])


async def labelled_by(write: Write, changes: Sequence[Change]) -> list[Transaction]:
    """The transactions of these verdicts."""
    places = list({(each.occurred_at, each.transaction_seq) for each in changes})
    return await transactions_at(write.connection, places, {"label", "labelled_at", "outcome"})


async def delete_statuses(write: Write, changes: Sequence[Change]) -> list[Transaction]:
    """Deletes status changes, and returns the transactions whose status was restored."""
    statuses = {
        place: status for (place, _), status in (await _cut(write, "status_changes", changes)).items()
    }
    restored = await transactions_at(write.connection, list(statuses), AMOUNT_COLUMNS)
    for t in restored:
        t.status = statuses[t.occurred_at, t.seq]
    await revisions.store_statuses(write, restored)
    return restored


async def delete_fields(write: Write, changes: Sequence[Change]) -> None:
    """Deletes changes of late fields. An import only fills blanks, so that is what they go back to."""
    cut = await _cut(write, "field_changes", changes)
    for name in LATE_FIELDS:
        blank = [Transaction(occurred_at=time, seq=seq) for (time, seq), field in cut if field == name]
        await revisions.update(write, blank, (name,))


async def _cut(write: Write, log: Log, changes: Sequence[Change]) -> dict[tuple[Place, str], Any]:
    """Deletes changes from their log, and links any later change of the same field to the value before them.

    Where none follows, it returns that value, by the transaction and the field.
    """
    field, sql_type = ("field", "text") if log == "field_changes" else ("'status'", "status")
    own, places = (
        {each.seq for each in changes},
        {(each.occurred_at, each.transaction_seq) for each in changes},
    )
    entries = lateral(f"SELECT * FROM {log} WHERE occurred_at = at AND transaction_seq = arrival")
    before: dict[tuple[Place, str], Any] = {}
    mended = {}
    for seq, time, transaction_seq, name, previous in await write.connection.fetch(
        f"""SELECT seq, occurred_at, transaction_seq, {field}, previous
        FROM unnest($1::timestamptz[], $2::bigint[]) AS wanted (at, arrival), {entries} AS c ORDER BY seq""",
        [time for time, _ in places],
        [seq for _, seq in places],
    ):
        key = (time, transaction_seq), name
        if seq in own:
            before.setdefault(key, previous)
        elif key in before:
            mended[seq] = before.pop(key)
    await write.connection.execute(f"DELETE FROM {log} WHERE seq = ANY($1)", list(own))
    await write.connection.execute(
        f"""UPDATE {log} AS c SET previous = new.previous
        FROM unnest($1::bigint[], $2::{sql_type}[]) AS new (seq, previous) WHERE c.seq = new.seq""",
        list(mended),
        list(mended.values()),
    )
    return before


async def reaches_closed_history(db: Database, import_id: int) -> bool:
    """Whether the import has rows that retention dropped, which can't be taken out of the rollups."""
    return bool(
        await db.fetch(
            "SELECT FROM imports, store WHERE imports.id = $1 AND imports.earliest < kept_from", import_id
        )
    )


def _bounds(rows: Sequence[Transaction]) -> tuple[object, ...]:
    return rows[0].occurred_at, rows[0].seq, rows[-1].occurred_at, rows[-1].seq, [t.seq for t in rows]
