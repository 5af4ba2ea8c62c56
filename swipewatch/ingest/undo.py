"""Takes back a mistaken import. An undo that is cut short is finished by running it again."""

from collections.abc import Callable
from typing import NamedTuple

from swipewatch.db import imports, undo
from swipewatch.db.audit import audit
from swipewatch.db.database import Database
from swipewatch.db.enrichment import take_back_entries
from swipewatch.db.writing import writing
from swipewatch.domain.enrichment import Account, Category, Entry, RecurringPayment
from swipewatch.domain.imports import Import, ImportKind, ImportState
from swipewatch.domain.problems import Refusal

_ENTRIES: dict[ImportKind, type[Entry]] = {
    ImportKind.ACCOUNTS: Account,
    ImportKind.CATEGORIES: Category,
    ImportKind.RECURRING: RecurringPayment,
}


class Undone(NamedTuple):
    record: Import
    removed: int  # Rows that it had added or replaced.
    reversed: int  # Labels and statuses that it had given to other transactions.


async def undo_import(db: Database, id: int, author: str, on_rows: Callable[[int], object] = int) -> Undone:
    if (await _find(db, id)).state is ImportState.UNDONE:
        raise Refusal(f"import {id} has been undone already", code="CONFLICT", field="id")
    if await undo.reaches_closed_history(db, id):
        raise Refusal(
            f"import {id} reaches into history that retention has closed", code="BEHIND_RETENTION", field="id"
        )
    async with writing(db) as write:  # This also stops the import, if it is still running.
        await imports.set_state(write, id, ImportState.UNDOING)
        await audit(write, author, "undoImport", str(id))
    record, removed = await _find(db, id), 0
    if record.earliest and record.latest:
        async for count in undo.delete_transactions(db, id, record.earliest, record.latest):
            removed += count
            on_rows(count)
    reversed_ = sum([count async for count in undo.reverse_changes(db, id)])
    async with writing(db) as write:
        if record.kind in _ENTRIES:
            removed = await take_back_entries(write, _ENTRIES[record.kind], id)
        await imports.set_state(write, id, ImportState.UNDONE)
    return Undone(await _find(db, id), removed, reversed_)


async def _find(db: Database, id: int) -> Import:
    (record,) = await imports.find_imports(db, None, [id]) if 0 < id < 2**31 else [None]
    if record is None:
        raise Refusal("there is no import with this id", code="NOT_FOUND", field="id")
    return record
