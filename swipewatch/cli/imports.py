"""`swipewatch import` and `swipewatch undo-import`"""

import asyncio
import sys
from contextlib import ExitStack
from functools import partial
from json import dumps
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from cyclopts import Parameter

from swipewatch.cli.file_options import (
    FileOptions,
    show_counts,
    show_mapping,
    show_unstored_rows,
)
from swipewatch.cli.output import progress_bar, tell
from swipewatch.cli.store import CALLER, read_settings, ready_runtime
from swipewatch.db.connection.database import Database
from swipewatch.db.rollups.refresh import keep_fresh, refresh_all
from swipewatch.db.tables.imports import list_imports
from swipewatch.domain.imports import Counts, ImportKind
from swipewatch.domain.problems import Refusal
from swipewatch.ingest import undo
from swipewatch.ingest.files import preview
from swipewatch.ingest.files.derived_ids import IDENTIFYING
from swipewatch.ingest.files.equal_rows import ask_about_equal_rows, new_loader
from swipewatch.ingest.files.importing import ImportSummary, run_import
from swipewatch.ingest.files.loaders import Loader, loader_for
from swipewatch.ingest.files.options import EqualRows
from swipewatch.ingest.files.reader import FileReader, open_file
from swipewatch.settings import Settings
from swipewatch.tasks import stop

Kind = Literal["transactions", "adjustments", "labels", "rates", "accounts", "categories", "recurring"]


async def import_files(
    *files: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    kind: Annotated[Kind, Parameter(name="--as")] = "transactions",
    given: FileOptions = FileOptions(),  # noqa: B008
    join: bool = False,
    equal_rows: EqualRows | None = None,
    dry_run: bool = False,
    json: bool = False,
) -> int:
    """Load history from CSV, JSON Lines, Parquet or Excel files. Exits with 0 only if no row was rejected.

    Args:
        files: They may be gzipped or zipped, and - is standard input. All are checked before any is loaded.
        kind: What the files hold.
        join: The files have no ids and don't overlap, so a row that is in two of them is two purchases.
        equal_rows: Whether a row that equals a stored one but for its id or its reading is that purchase or
            a new one.
        dry_run: Show the mapping, the first rows and what would be rejected, and store nothing.
        json: Print the counts as JSON.
    """
    if not files:
        raise Refusal("name a file to import, or - for standard input")
    settings = read_settings()
    options = given.read(settings.currency)
    with ExitStack() as stack:
        readers = [
            stack.enter_context(open_file(file, ImportKind[kind.upper()], options, settings.currency))
            for file in files
        ]
        if join and len(set(map(_identifying, readers))) > 1:
            raise Refusal("--join needs files that fill the same of id, card, account and merchant")
        if dry_run:
            summaries = [_dry_run(each, settings, json=json) for each in readers]
        else:
            async with ready_runtime() as runtime:
                summaries = await _load(runtime.db, readers, equal_rows, join=join)
    totals = {name: sum(summary.counts()[name] for summary in summaries) for name in Counts.__struct_fields__}
    if dry_run:
        totals = {
            "readable": totals["recorded"],
            "rejected": totals["rejected"],
            "skipped": totals["skipped"],
        }
    show_counts(totals, json=json, imports=[summary.import_id for summary in summaries if summary.import_id])
    return 1 if totals["rejected"] else 0


async def undo_import(id: int | None = None, /, *, force: bool = False) -> None:
    """Take back an import: the rows, labels and statuses that no other file or live sender also has.

    Args:
        id: As `import` printed it. Leave it out to list the latest imports.
        force: Also remove rows that others have labelled or revised since, and with them those verdicts.
    """
    async with ready_runtime() as runtime:
        if id is None:
            for past in await list_imports(runtime.db, None, 20):
                held = f"{past.recorded:,} {past.kind.lower()} from {past.source}"
                tell(f"{past.id:>5}  {past.started_at:%F %R}  {past.state:<10}  {held}")
            raise Refusal("name the import to undo, as in: swipewatch undo-import 7")
        with progress_bar() as bar:
            undone = await undo.undo_import(
                runtime.db,
                id,
                CALLER.name,
                partial(bar.advance, bar.add_task("Undoing", total=None)),
                force=force,
            )
            await refresh_all(runtime.db)
    if undone.handed_over:
        tell(f"Rows that stay, since another file or a live sender has them too: {undone.handed_over:,}")
    if undone.revised:
        tell(
            f"Rows that stay, since others have labelled or revised them: {undone.revised:,}. "
            f"To remove those too: swipewatch undo-import {id} --force"
        )
    given = "billing amounts" if undone.record.kind is ImportKind.RATES else "labels and statuses"
    print(f"{undone.removed:,} rows taken back, {undone.reversed:,} {given} reversed")


async def _load(
    db: Database, readers: list[FileReader], equal_rows: EqualRows | None, *, join: bool
) -> list[ImportSummary]:
    # The rollups are refreshed during the load, so that little is left for the end. An error in this task
    # is ignored, because the final refresh would meet it again.
    upkeep = asyncio.create_task(keep_fresh(db))
    try:
        for each in readers if join and equal_rows is None else ():
            await ask_about_equal_rows(db, each, gained_ids=False)
        shared = await new_loader(db, readers[0], equal_rows or "new") if join else None
        summaries = [
            await _load_one(db, each, shared or await new_loader(db, each, equal_rows)) for each in readers
        ]
    finally:
        await stop([upkeep])
        await asyncio.gather(upkeep, return_exceptions=True)  # If it failed, the refresh below says why.
    with progress_bar() as bar:
        bar.add_task("Updating the rollups", total=None)
        await refresh_all(db)
    if not join and any(map(preview.may_hide_twins, readers, summaries)):
        tell(
            "With no id column, a row that equals one of an earlier file counts as a duplicate.\n"
            "If these are other purchases, import both files in one command, with --join."
        )
    return summaries


async def _load_one(db: Database, reader: FileReader, loader: Loader[Any]) -> ImportSummary:
    show_mapping(reader)
    with progress_bar() as bar:
        task = bar.add_task("Importing", total=reader.scan.rows)
        summary = await run_import(db, reader, loader, partial(bar.advance, task))
    show_unstored_rows(summary)
    for consequence in preview.consequences(summary):
        tell(f"  {consequence}")
    tell(f"  This is import {summary.import_id}.")
    if summary.rejected:
        tell(f"  For the rejected rows: swipewatch export rejected --import {summary.import_id}")
    return summary


def _identifying(reader: FileReader) -> frozenset[str]:
    return frozenset(reader.column_map.by_field.keys() & {"id", *IDENTIFYING})


def _dry_run(reader: FileReader, settings: Settings, *, json: bool) -> ImportSummary:
    """Shows how the file would be read. With no database, it can't tell which rows are duplicates."""
    show_mapping(reader)
    summary, first_rows = preview.dry_run(reader, loader_for(reader, settings))
    for row in () if json else first_rows:
        _print(row)
    show_unstored_rows(summary)
    return summary


def _print(value: object) -> None:
    print(dumps(msgspec.to_builtins(value), ensure_ascii=sys.stdout.encoding.lower() != "utf-8"))
