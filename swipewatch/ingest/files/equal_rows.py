"""Asks, before anything is stored, about the rows of a file that equal stored rows with other ids."""

import asyncio
from contextlib import aclosing
from typing import Any

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.tables import imports
from swipewatch.domain.imports import FIRST_FORMAT, Import, ImportKind
from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.secret import Secret
from swipewatch.ingest.files.doubts import Answer, Doubt, InDoubt, give
from swipewatch.ingest.files.earlier_release import (
    EarlierReleaseMatcher,
    earlier_release_matchers,
    is_mapped_otherwise,
)
from swipewatch.ingest.files.importing import check, prefetch
from swipewatch.ingest.files.loaders import Loader, Transactions, loader_for
from swipewatch.ingest.files.options import EqualRows
from swipewatch.ingest.files.overlap import Twin
from swipewatch.ingest.files.reader import FileReader

_SAME = give("equal-rows", "same", "to keep the stored rows and add only the others")
_NEW = give("equal-rows", "new", "if this file's rows are different ones")


async def new_loader(db: Database, reader: FileReader, equal_rows: EqualRows | None = None) -> Loader[Any]:
    """Files that share a loader count as one file: a row that is in both is two purchases.

    A row may equal a stored one except that only it has an id, or that release 0.1.0 read it otherwise.
    Unless `equal_rows` says whether the two are the same purchase, this raises InDoubt.
    """
    has_ids = "id" in reader.column_map.by_field
    if equal_rows is None:
        await ask_about_equal_rows(db, reader, gained_ids=has_ids)
    earlier = await imports.imports_of_transactions(db)
    if equal_rows == "same":
        return loader_for(reader, db.settings, earlier, await _matchers(db, reader, earlier))
    return loader_for(reader, db.settings, [] if has_ids else earlier)


@despite_moves
async def ask_about_equal_rows(db: Database, reader: FileReader, *, gained_ids: bool) -> None:
    """Raises InDoubt at the first such row. `gained_ids` includes the rows that were stored with no id."""
    if reader.kind is ImportKind.RECURRING and "id" not in reader.column_map.by_field:
        for record in await imports.imports_of_format(db, reader.kind, FIRST_FORMAT):
            columns = {column for mapped in record.mapping for column in mapped.columns}
            if columns.issubset(reader.raw_file.columns) and is_mapped_otherwise(record, reader):
                raise _read_otherwise(reader, record, "may have stored these payments", [_NEW])
    if reader.kind is not ImportKind.TRANSACTIONS:
        return
    earlier = await imports.imports_of_transactions(db)
    matchers = await _matchers(db, reader, earlier)
    loader = Transactions(reader, Secret(db.settings.secret_key), db.settings.currency, earlier, matchers)
    if not (matchers or (gained_ids and loader.overlap.possible)):
        return
    async with aclosing(prefetch(check(reader, loader))) as batches:
        async for validated in batches:
            async with db.moment() as connection:
                twins = await loader.overlap.twins(connection, validated.rows)
                misread = await loader.misread_twins(connection, validated.rows, twins)
            if misread:
                draft, _, _, (import_id,) = misread[0]
                line = validated.batch.lines[validated.places[validated.rows.index(draft)]]
                record = next(each for each in earlier if each.id == import_id)
                raise _read_otherwise(reader, record, f"stored the row on line {line}", [_SAME, _NEW])
            if twins and gained_ids:
                raise _stored_with_no_id(reader, twins[0], earlier)


async def _matchers(db: Database, reader: FileReader, earlier: list[Import]) -> list[EarlierReleaseMatcher]:
    if reader.kind is not ImportKind.TRANSACTIONS:
        return []
    return await asyncio.to_thread(earlier_release_matchers, reader, earlier, Secret(db.settings.secret_key))


def _read_otherwise(reader: FileReader, record: Import, finding: str, answers: list[Answer]) -> InDoubt:
    question = (
        f"Release 0.1.0 {finding} in import {record.id} ({record.source}), with other signs, currencies, "
        "times or columns than are read now. To correct the stored rows, run `swipewatch undo-import "
        f"{record.id}` and import its file again. Or are they to stay?"
    )
    return InDoubt(Doubt(question, answers), file=reader.name)


def _stored_with_no_id(reader: FileReader, twin: Twin, earlier: list[Import]) -> InDoubt:
    named = " or ".join(f"{each.id} ({each.source})" for each in earlier if each.id in twin.imports)
    question = (
        f'The row "{mask_numbers(twin.draft.transaction.id)}" equals one that import {named} stored with no '
        "id. Are such rows the same purchases?"
    )
    same = _SAME._replace(when="if so, and the stored ones are found by these ids too")
    return InDoubt(Doubt(question, [same, _NEW]), file=reader.name)
