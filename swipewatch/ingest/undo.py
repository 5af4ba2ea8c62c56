"""Takes back a mistaken import: all that rests on it alone, and nothing else.

A row, label or status that a later file or a live sender was also told is stored passes to them. A row that
someone else has since given a label, a status or an adjustment stays too, even if they only repeated the
row's own, unless the undo is forced. The work is done in short writes, so that live traffic goes on, and an
undo that is cut short is finished by running it again.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Container
from dataclasses import dataclass
from datetime import datetime

from swipewatch.db.connection.database import Database
from swipewatch.db.lookups import transactions_at
from swipewatch.db.reports.engines import purge_copies
from swipewatch.db.tables import adjustments, imports, rates, verdicts
from swipewatch.db.tables.audit import audit
from swipewatch.db.tables.enrichment import take_back_entries
from swipewatch.db.write import acknowledgements, added_ids, revisions, undo
from swipewatch.db.write.acknowledgements import TRANSACTION, VERDICT, Holders
from swipewatch.db.write.deciders import HISTORY, until_held
from swipewatch.db.write.lock import Write, writing
from swipewatch.db.write.undo import Change, Log
from swipewatch.domain.adjustments import AMOUNT_COLUMNS, Adjustment
from swipewatch.domain.enrichment import Account, Category, Entry, RecurringPayment
from swipewatch.domain.imports import Import, ImportKind, ImportState
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rates import Rate
from swipewatch.domain.transaction import Status, Transaction
from swipewatch.domain.verdicts import first_verdict
from swipewatch.ingest.conversion import replace_withdrawn_rates
from swipewatch.ingest.verdicts import Histories

_ENTRIES: dict[ImportKind, type[Entry]] = {
    ImportKind.ACCOUNTS: Account,
    ImportKind.CATEGORIES: Category,
    ImportKind.RECURRING: RecurringPayment,
    ImportKind.RATES: Rate,
}


@dataclass
class Undone:
    record: Import
    removed: int = 0  # Rows that it had added or replaced.
    handed_over: int = 0  # Rows that stay, as another file's or a live sender's.
    revised: int = 0  # Rows that stay, because others have labelled or revised them.
    reversed: int = 0  # Labels, statuses and billing amounts that it had given to transactions that stay.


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
    await _undo_changes(db, undone, "field_changes")
    await _undo_changes(db, undone, "verdicts")
    if record.kind is ImportKind.ADJUSTMENTS:
        await _undo_adjustments(db, undone, on_rows)
    await _release_ids(db, id)
    if record.kind in _ENTRIES:
        async with writing(db) as write:
            if record.kind is ImportKind.RATES:
                await rates.note_withdrawal(write, id)
            undone.removed = await take_back_entries(write, _ENTRIES[record.kind], id)
    if record.kind is ImportKind.RATES:
        undone.reversed = await replace_withdrawn_rates(db, id)
    async with writing(db) as write:
        await imports.set_state(write, id, ImportState.UNDONE)
    await until_held(db)
    await purge_copies(db)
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
    while places := await undo.next_rows(db, id, after, latest, db.settings.limits.rows_in_a_turn):
        after = places[-1]
        async with writing(db) as write:
            if rows := await undo.own_rows(write, id, places[0], places[-1]):
                await _sort_out(write, undone, rows, force=force)
        on_rows(len(rows))


async def _sort_out(write: Write, undone: Undone, rows: list[Transaction], *, force: bool) -> None:
    logs = await undo.revisions_of(write, rows)
    # The row that each `seq` belongs to, whether it is the row's own or that of one of its revisions.
    row_of = {t.seq: t.seq for t in rows} | {each.seq: each.transaction_seq for each in logs}
    holders = await acknowledgements.holders(write, row_of)
    wanted = {row_of[seq] for _, seq in holders}
    wanted |= {each.transaction_seq for each in logs if each.import_id != undone.record.id}
    held, revised, gone = [], [], []
    for t in rows:
        if (TRANSACTION, t.seq) in holders:
            held.append(t)
        elif t.seq in wanted and not force:
            revised.append(t)
        else:
            gone.append(t)
    logged = {(each.log, each.transaction_seq) for each in logs}
    await _log_first_verdicts(write, [t for t in revised if ("verdicts", t.seq) not in logged])
    await _hand_over(write, held, holders, logged)
    await undo.delete_rows(write, gone)
    write.changed(HISTORY)
    undone.removed += len(gone)
    undone.handed_over += len(held)
    undone.revised += len(revised)


async def _hand_over(
    write: Write, rows: list[Transaction], holders: Holders, logged: Container[tuple[str, int]]
) -> None:
    """A label or status that came with a row passes with it only if the row's new owner sent the same.

    Any other is first put in its log, where it is handed over or taken back as the import's other changes
    are.
    """

    def parted(log: Log, said: str, t: Transaction) -> bool:
        return (log, t.seq) not in logged and holders.get((said, t.seq), 0) != holders[TRANSACTION, t.seq]

    await _log_first_verdicts(write, [t for t in rows if parted("verdicts", VERDICT, t)])
    await undo.log_first_statuses(
        write, [t for t in rows if t.status and parted("status_changes", t.status, t)]
    )
    for t in rows:
        t.import_id = holders[TRANSACTION, t.seq]
    await undo.hand_over_rows(write, rows)


async def _log_first_verdicts(write: Write, rows: list[Transaction]) -> None:
    await verdicts.insert(write, [(t, first) for t in rows for first in first_verdict(t)])


async def _undo_changes(db: Database, undone: Undone, log: Log) -> None:
    take_back = {
        "verdicts": _take_back_verdicts,
        "status_changes": _take_back_statuses,
        "field_changes": _take_back_fields,
    }[log]
    turn = db.settings.limits.rows_in_a_turn
    while True:
        async with writing(db) as write:
            if not (changes := await undo.own_changes(write, log, undone.record.id, turn)):
                return
            count = await take_back(write, changes)
            write.changed(HISTORY)
        undone.reversed += count


async def _take_back_verdicts(write: Write, changes: list[Change]) -> int:
    """Returns how many were deleted. The others pass to whoever repeated them."""
    holders = await acknowledgements.holders(write, [each.seq for each in changes])
    owners = {seq: owner for (said, seq), owner in holders.items() if said == VERDICT}
    await undo.hand_over_changes(write, "verdicts", owners)
    await undo.delete_verdicts(write, [each for each in changes if each.seq not in owners])
    await _relabel(write, changes)
    return len(changes) - len(owners)


async def _relabel(write: Write, changes: list[Change]) -> None:
    transactions = await undo.labelled_by(write, changes)
    histories = await Histories.load(write, transactions)
    for t in transactions:
        histories.rewritten(t)
    await histories.save()


async def _take_back_statuses(write: Write, changes: list[Change]) -> int:
    """Returns how many were deleted. A row that is left with none takes any that someone else had sent."""
    holders, owners = await _hand_over_repeated(write, "status_changes", changes)
    filled: dict[int | None, list[tuple[Transaction, Status]]] = defaultdict(list)
    for t in await undo.delete_statuses(write, [each for each in changes if each.seq not in owners]):
        if not t.status and (status := next((each for each in Status if (each, t.seq) in holders), None)):
            filled[holders[status, t.seq]].append((t, status))
    for import_id, statuses in filled.items():
        await revisions.change_statuses(write, statuses, import_id)
    return len(changes) - len(owners)


async def _take_back_fields(write: Write, changes: list[Change]) -> int:
    _, owners = await _hand_over_repeated(write, "field_changes", changes)
    await undo.delete_fields(write, [each for each in changes if each.seq not in owners])
    return len(changes) - len(owners)


async def _hand_over_repeated(
    write: Write, log: Log, changes: list[Change]
) -> tuple[Holders, Collection[int]]:
    """Passes each change that someone else repeated to them. Returns who repeated what, and those changes."""
    holders = await acknowledgements.holders(write, [each.transaction_seq for each in changes])
    keys = {each.seq: (str(each.value), each.transaction_seq) for each in changes}
    owners = {seq: holders[key] for seq, key in keys.items() if key in holders}
    await undo.hand_over_changes(write, log, owners)
    return holders, owners


async def _undo_adjustments(db: Database, undone: Undone, on_rows: Callable[[int], object]) -> None:
    id, after = undone.record.id, ""
    while ids := await adjustments.held_by(db, id, after, db.settings.limits.rows_in_a_turn):
        after = ids[-1]
        async with writing(db) as write:
            held = [
                each for each in (await adjustments.by_ids(write.connection, ids)).values() if each.import_ids
            ]
            for each in held:
                each.import_ids = [other for other in each.import_ids or () if other != id]
            await adjustments.rewrite(write.connection, shared := [each for each in held if each.import_ids])
            await _delete_adjustments(write, [each for each in held if not each.import_ids])
            write.changed(HISTORY)
        undone.removed += len(held) - len(shared)
        undone.handed_over += len(shared)
        on_rows(len(ids))


async def _delete_adjustments(write: Write, gone: list[Adjustment]) -> None:
    """With them go their amounts, and the labels that chargebacks gave."""
    await adjustments.delete(write.connection, gone)
    applied = [(each, place) for each in gone if (place := each.place) and place[0] >= write.kept_from]
    labels = [Change(each.verdict_seq, *place, None) for each, place in applied if each.verdict_seq]
    await undo.delete_verdicts(write, labels)
    await _relabel(write, labels)
    adjusted = await transactions_at(write.connection, list({place for _, place in applied}), AMOUNT_COLUMNS)
    await revisions.update_amounts(
        write, adjusted, await adjustments.of_transactions(write.connection, adjusted)
    )


async def _release_ids(db: Database, id: int) -> None:
    turn = db.settings.limits.rows_in_a_turn
    while True:
        async with writing(db) as write:
            if await added_ids.release_ids(write, id, turn) < turn:
                return


async def _find(db: Database, id: int) -> Import:
    (record,) = await imports.find_imports(db, None, [id]) if 0 < id < 2**31 else [None]
    if record is None:
        raise Refusal("there is no import with this id", code="NOT_FOUND", field="id")
    return record
