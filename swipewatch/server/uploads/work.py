"""Previews or imports an upload, as `swipewatch import` does a file.

This runs in the upload's own process.
"""

from collections.abc import Callable
from typing import IO, Any

from swipewatch.db.connection.database import Database
from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files import preview
from swipewatch.ingest.files.columns.mapping import SECRET
from swipewatch.ingest.files.doubts import InDoubt
from swipewatch.ingest.files.equal_rows import new_loader
from swipewatch.ingest.files.formats.uploads import Upload
from swipewatch.ingest.files.importing import ImportSummary, run_import
from swipewatch.ingest.files.loaders import Loader
from swipewatch.ingest.files.reader import FileReader, open_file
from swipewatch.server.uploads import events
from swipewatch.server.uploads.events import Event, Question
from swipewatch.server.uploads.job import Job
from swipewatch.settings import Settings

_TWINS = (
    "With no id column, a row that equals one of an earlier file counts as a duplicate. "
    "If these are other purchases, import both files with `swipewatch import --join`."
)


async def run_job(settings: Settings, job: Job, content: IO[bytes], tell: Callable[[Event], object]) -> None:
    upload = Upload(job.name, content, settings.limits.upload_bytes)
    try:
        with open_file(upload, job.kind, job.options, settings.currency) as reader:
            async with Database.open(settings) as db:
                tell(await _outcome(db, job, reader, tell))
    except InDoubt as unsettled:
        tell(events.Doubts([Question.of(*doubt) for doubt in unsettled.doubts]))
    except Refusal as refusal:
        tell(events.Refused(refusal.problem.code, mask_digits(str(refusal))))


async def _outcome(db: Database, job: Job, reader: FileReader, tell: Callable[[Event], object]) -> Event:
    loader = await new_loader(db, reader, job.equal_rows)
    progress = events.Progress(0, reader.scan.rows)

    def advance(rows: int) -> None:
        progress.rows += rows
        tell(progress)

    advance(0)
    if job.dry_run:
        return _preview(reader, loader, advance)
    summary = await run_import(db, reader, loader, advance, author=job.author)
    return _imported(reader, summary)


def _preview(reader: FileReader, loader: Loader[Any], on_rows: Callable[[int], object]) -> events.Preview:
    summary, first_rows = preview.dry_run(reader, loader, on_rows)
    return events.Preview(
        format=preview.format_of(reader),
        columns=[name for name in reader.raw_file.columns if reader.dropped.get(name) != SECRET],
        mapping=[
            events.Source(field, str(columns), preview.style_of(reader, field))
            for field, columns in reader.column_map.by_field.items()
        ],
        id_sources=preview.id_sources(reader),
        attributes=reader.column_map.attribute_columns,
        dropped=reader.dropped,
        assumptions=[Question.of(*assumption) for assumption in reader.assumptions],
        first_rows=first_rows,
        first_rejected=[
            events.Rejection(row.line, "; ".join(problem.message for problem in row.errors))
            for row in summary.first_rejected
        ],
        readable=summary.recorded,
        rejected=summary.rejected,
        skipped=summary.skipped,
    )


def _imported(reader: FileReader, summary: ImportSummary) -> events.Imported:
    twins = [_TWINS] if preview.may_hide_twins(reader, summary) else []
    notes = [*preview.consequences(summary), *twins]
    return events.Imported(id=str(summary.import_id), notes=notes, **summary.counts())
