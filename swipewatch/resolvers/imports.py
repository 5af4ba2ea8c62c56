"""Imports and rejected rows."""

from collections.abc import Sequence
from typing import NamedTuple

from swipewatch.db.tables import imports as stored
from swipewatch.db.tables.rejected import find_reasons, list_rejected
from swipewatch.domain.imports import Import, RejectedRow, RejectionReason
from swipewatch.domain.problems import Problem
from swipewatch.domain.time import ALWAYS
from swipewatch.domain.topics import Topic
from swipewatch.ingest.undo import undo_import
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import Page, number_after, page_size
from swipewatch.resolvers.payloads import refusals_in


class UndoPayload(NamedTuple):
    import_: Import | None = None
    removed_count: int = 0
    kept_count: int = 0
    reversed_count: int = 0
    errors: Sequence[Problem] = ()


async def find(context: Context, id: int | None) -> Import | None:
    if id is None:
        return None
    context.footprint.topics.add(Topic.IMPORTS)
    context.footprint.spans.add(ALWAYS)  # A running import's counts change with each batch that it records.
    return await context.runtime.batch_loader.load(stored.find_imports, None, id)


async def imports(context: Context, first: int, after: str | None) -> Page[Import]:
    found = await stored.list_imports(context.runtime.db, number_after(after), page_size(first) + 1)
    return Page.of(found, first, after, lambda each: [each.id])


async def reasons(context: Context, id: int) -> list[RejectionReason]:
    return await context.runtime.batch_loader.load(find_reasons, None, id)


async def rejected_rows(
    context: Context, import_id: int | None, first: int, after: str | None
) -> Page[RejectedRow]:
    found = await list_rejected(
        context.runtime.db,
        import_id,
        after=number_after(after),
        limit=page_size(first) + 1,
        newest_first=import_id is None,
    )
    return Page.of(found, first, after, lambda row: [row.id])


@refusals_in(UndoPayload)
async def undo(context: Context, id: int, *, force: bool) -> UndoPayload:
    done = await undo_import(context.runtime.db, id, context.caller.name, force=force)
    return UndoPayload(done.record, done.removed, done.handed_over + done.revised, done.reversed)
