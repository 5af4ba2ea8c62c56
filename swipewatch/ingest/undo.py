"""Takes back a mistaken import: all that rests on it alone, and nothing else.

A row, label or status that a later file or a live sender was also told is stored passes to them. A row that
someone else has since labelled or revised stays too, unless the undo is forced. The work is done in short
writes, so that live traffic goes on, and an undo that is cut short is finished by running it again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from swipewatch.db import acknowledgements, imports, undo, verdicts
from swipewatch.db.acknowledgements import TRANSACTION, Holders
from swipewatch.db.audit import audit
from swipewatch.db.database import Database
from swipewatch.db.enrichment import take_back_entries
from swipewatch.db.undo import Log
from swipewatch.db.writing import Write, writing
from swipewatch.domain.enrichment import Account, Category, Entry, RecurringPayment
from swipewatch.domain.imports import Import, ImportKind, ImportState
from swipewatch.domain.problems import Refusal
from swipewatch.domain.transaction import Transaction
from swipewatch.domain.verdicts import first_verdict
from swipewatch.ingest.verdicts import Histories

_ROWS = 5_000
_ENTRIES: dict[ImportKind, type[Entry]] = {
    ImportKind.ACCOUNTS: Account,
    ImportKind.CATEGORIES: Category,
    ImportKind.RECURRING: RecurringPayment,
}


@dataclass
class Undone:
    record: Import
    removed: int = 0  # Rows that it had added or replaced.
    handed_over: int = 0  # Rows that stay, as another file's or a live sender's.
    revised: int = 0  # Rows that stay, because others have labelled or revised them.
    reversed: int = 0  # Labels and statuses that it had given to transactions that stay.


async def undo_import(
    db: Database, id: int, author: str, on_rows: Callable[[int], object] = int, *, force: bool = False
) -> Undone:
    """An import that has been undone can be undone again for as long as it has rows that stayed."""
    await _check_undoable(db, await _find(db, id), force=force)
    async with writing(db) as write:  # This also stops the import, if it is still running.
        await imports.set_state(write, id, ImportState.UNDOING)
        await acknowledgements.withdraw(write, id)
        await audit(write, author, "undoImport", str(id), {"force": True} if force else None)
    undone = Undone(record := await _find(db, id))
    if record.earliest and record.latest:
        await _undo_rows(db, undone, record.earliest, record.latest, on_rows, force=force)
    await _undo_changes(db, undone, "status_changes")
    await _undo_changes(db, undone, "verdicts")
    async with writing(db) as write:
        if record.kind in _ENTRIES:
            undone.removed = await take_back_entries(write, _ENTRIES[record.kind], id)
        await imports.set_state(write, id, ImportState.UNDONE)
    undone.record = await _find(db, id)
    return undone


async def _check_undoable(db: Database, record: Import, *, force: bool) -> None:
    if record.state is ImportState.UNDONE and not (
        record.earliest
        and record.latest
        and await undo.next_rows(db, record.id, (record.earliest, 0), record.latest, 1)
    ):
        raise Refusal(f"import {record.id} has been undone already", code="CONFLICT", field="id")
    if await undo.reaches_closed_history(db, record.id):
        message = f"import {record.id} reaches into history that retention has closed"
        raise Refusal(message, code="BEHIND_RETENTION", field="id")
    if not force and (later := await imports.with_unknown_duplicates(db, record)):
        names = ", ".join(f"{each.id} ({each.source})" for each in later[:10])
        raise Refusal(
            f"import {names} counted duplicates, and release 0.1.0 did not note which: they may be this "
            "one's rows. Import each such file again first, so that its rows stay, or force the undo",
            code="CONFLICT",
            field="id",
        )


async def _undo_rows(
    db: Database,
    undone: Undone,
    earliest: datetime,
    latest: datetime,
    on_rows: Callable[[int], object],
    *,
    force: bool,
) -> None:
    id, after = undone.record.id, (earliest, 0)
    while places := await undo.next_rows(db, id, after, latest, _ROWS):
        after = places[-1]
        async with writing(db) as write:
            if rows := await undo.own_rows(write, id, places[0], places[-1]):
                await _sort_out(write, undone, rows, force=force)
        on_rows(len(rows))


async def _sort_out(write: Write, undone: Undone, rows: list[Transaction], *, force: bool) -> None:
    holders = await acknowledgements.holders(write, [t.seq for t in rows])
    revisers = await undo.revisers(write, rows)
    logged = {(log, seq) for log, seq, _ in revisers}
    revised = set() if force else {seq for _, seq, by in revisers if by != undone.record.id}
    held = [t for t in rows if (TRANSACTION, t.seq) in holders]
    gone = [t for t in rows if (TRANSACTION, t.seq) not in holders and t.seq not in revised]
    await _hand_over(write, held, holders, logged)
    await undo.delete_rows(write, gone)
    write.changed("history")
    undone.removed += len(gone)
    undone.handed_over += len(held)
    undone.revised += len(rows) - len(held) - len(gone)


async def _hand_over(
    write: Write, rows: list[Transaction], holders: Holders, logged: set[tuple[Log, int]]
) -> None:
    """A label or status that came with a row passes with it only if the row's new owner sent the same.

    Any other is first put in its log, where it is handed over or taken back as the import's other changes
    are.
    """

    def parted(log: Log, value: str | None, t: Transaction) -> bool:
        owner = holders[TRANSACTION, t.seq]
        return bool(value) and (log, t.seq) not in logged and holders.get((str(value), t.seq), 0) != owner

    labelled = [t for t in rows if parted("verdicts", t.label, t)]
    await verdicts.insert(write, [(t, first) for t in labelled for first in first_verdict(t)])
    await undo.log_first_statuses(write, [t for t in rows if parted("status_changes", t.status, t)])
    for t in rows:
        t.import_id = holders[TRANSACTION, t.seq]
    await undo.hand_over_rows(write, rows)


async def _undo_changes(db: Database, undone: Undone, log: Log) -> None:
    while True:
        async with writing(db) as write:
            if not (changes := await undo.own_changes(write, log, undone.record.id, _ROWS)):
                return
            holders = await acknowledgements.holders(write, [each.transaction_seq for each in changes])
            keys = {each.seq: (str(each.value), each.transaction_seq) for each in changes}
            owners = {seq: holders[key] for seq, key in keys.items() if key in holders}
            await undo.hand_over_changes(write, log, owners)
            gone = [each for each in changes if each.seq not in owners]
            if log == "status_changes":
                await undo.delete_statuses(write, gone)
            else:
                await _relabel(write, await undo.delete_verdicts(write, gone))
            write.changed("history")
        undone.reversed += len(gone)


async def _relabel(write: Write, transactions: list[Transaction]) -> None:
    histories = await Histories.load(write, transactions)
    for t in transactions:
        histories.removed_from(t)
    await histories.save()


async def _find(db: Database, id: int) -> Import:
    (record,) = await imports.find_imports(db, None, [id]) if 0 < id < 2**31 else [None]
    if record is None:
        raise Refusal("there is no import with this id", code="NOT_FOUND", field="id")
    return record
