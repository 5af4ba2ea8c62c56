"""Writes small files, and reads or imports them as `swipewatch import` does."""

from pathlib import Path

from swipewatch.domain.imports import ImportKind
from swipewatch.ingest.files.equal_rows import new_loader
from swipewatch.ingest.files.importing import check, run_import
from swipewatch.ingest.files.loaders import loader_for
from swipewatch.ingest.files.options import Options
from swipewatch.ingest.files.reader import open_file
from swipewatch.settings import Settings


def saved(folder, content, name="file.csv"):
    """`content` is text, bytes or the path of a file that is there already."""
    if isinstance(content, Path):
        return content
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


class Read:
    """What a file would store, with no database."""

    def __init__(self, path, currency_setting="USD", arguments=(), **options):
        options = Options(**options).with_arguments(arguments, currency_setting)
        settings = Settings(secret_key="the-secret-key-of-the-samples", currency=currency_setting)
        with open_file(path, ImportKind.TRANSACTIONS, options, currency_setting) as reader:
            batches = list(check(reader, loader_for(reader, settings)))
        self.column_map, self.assumptions = reader.column_map, reader.assumptions
        self.dropped = reader.dropped
        self.rows = [draft.transaction for batch in batches for draft in batch.rows]
        self.rejected = [row for batch in batches for row in batch.rejected]
        self.skipped = [line for batch in batches for line in batch.skipped]

    def column(self, name):
        return [getattr(row, name) for row in self.rows]

    @property
    def assumed(self):
        return " ".join(map(str, self.assumptions))

    @property
    def faults(self):
        return {row.line: row.errors[0].message for row in self.rejected}


async def load(db, path, kind="TRANSACTIONS", on_rows=int, equal_rows=None, **options):
    with open_file(path, ImportKind[kind], Options(**options), db.settings.currency) as reader:
        return await run_import(db, reader, await new_loader(db, reader, equal_rows), on_rows)
