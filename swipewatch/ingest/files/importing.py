"""An import from start to end. A batch commits with its counts and rejections while the next is read."""

import asyncio
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from swipewatch.db.connection.database import Database
from swipewatch.db.tables import imports
from swipewatch.db.tables.rejected import insert_rejected
from swipewatch.db.write.lock import writing
from swipewatch.domain.caller import COMMAND_LINE
from swipewatch.domain.imports import Counts, ImportKind, MappedField, RejectedRow
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import Span
from swipewatch.domain.transaction import Label, Receipt, ReceiptState
from swipewatch.ingest.adjustments import WAITING
from swipewatch.ingest.conversion import fill_billing_amounts
from swipewatch.ingest.files.formats.raw_files import RawBatch
from swipewatch.ingest.files.loaders import Labelling, Labels, Loader
from swipewatch.ingest.files.reader import FileReader
from swipewatch.ingest.rejected import mentioning
from swipewatch.ingest.validate import Rejection

T = TypeVar("T")

_SHOWN = 10
_SWITCH_SECONDS = 0.000_1


class ValidatedBatch(NamedTuple):
    """A batch, ready to be stored."""

    batch: RawBatch
    rows: list[Any]
    places: list[int]  # Where each of `rows` is in the batch.
    rejected: list[RejectedRow]
    skipped: list[int]

    def pieces(self, size: int) -> Iterator["ValidatedBatch"]:
        """Several rows may share a line, as the ECB's rates do. Only its last piece reports that line."""
        lines = self.batch.lines
        for start in range(0, len(lines), size):
            own_lines = range(
                lines[start], lines[start + size] if start + size < len(lines) else lines[-1] + 1
            )
            own = slice(bisect_left(self.places, start), bisect_left(self.places, start + size))
            rejected = [row for row in self.rejected if row.line in own_lines]
            skipped = [line for line in self.skipped if line in own_lines]
            yield ValidatedBatch(self.batch, self.rows[own], self.places[own], rejected, skipped)


class ImportSummary(Counts):
    """What one run did, and the first few of the rows that it did not store."""

    import_id: int | None = None
    converted: int = 0  # Stored transactions that got their billing amounts from these rates.
    waiting: int = 0  # Adjustments whose transactions are not stored.
    first_rejected: list[RejectedRow] = []  # noqa: RUF012
    first_skipped: list[int] = []  # noqa: RUF012

    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in Counts.__struct_fields__}

    def add(self, receipts: list[Receipt], rejected: list[RejectedRow], skipped: list[int]) -> Counts:
        """Returns the counts of this batch alone."""
        states = Counter(receipt.state for receipt in receipts)
        counts = Counts(
            states[ReceiptState.RECORDED], states[ReceiptState.DUPLICATE], len(rejected), len(skipped)
        )
        for name in Counts.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(counts, name))
        self.waiting += sum(WAITING in receipt.warnings for receipt in receipts if receipt.adjustment_id)
        self.first_rejected += rejected[: _SHOWN - len(self.first_rejected)]
        self.first_skipped += skipped[: _SHOWN - len(self.first_skipped)]
        return counts


def check(reader: FileReader, loader: Loader[Any]) -> Iterator[ValidatedBatch]:
    for parsed in reader.parsed_batches():
        rows, places, problems = [], [], dict(parsed.faulty)
        for place, row in zip(parsed.readable, loader.check(parsed), strict=True):
            if isinstance(row, Rejection):
                problems[place] = list(row.errors)
            else:
                rows.append(row)
                places.append(place)
        rejected = [reader.rejected_row(parsed.batch, place, problems[place]) for place in sorted(problems)]
        yield ValidatedBatch(parsed.batch, rows, places, rejected, parsed.skipped)


def all_rejected(reader: FileReader, validated: ValidatedBatch, receipts: list[Receipt]) -> list[RejectedRow]:
    """The rows that were rejected by validation or by the store, in the order of their lines."""
    late = [
        # A row about a stored transaction, such as a label with its note, belongs to that one's owner.
        mentioning(
            reader.rejected_row(validated.batch, place, receipt.errors),
            (receipt.stored.account, receipt.stored.card) if receipt.stored else (),
        )
        for place, receipt in zip(validated.places, receipts, strict=True)
        if receipt.errors
    ]
    return sorted(validated.rejected + late, key=lambda row: row.line)


async def run_import(
    db: Database,
    reader: FileReader,
    loader: Loader[Any],
    on_rows: Callable[[int], object],
    *,
    author: str = COMMAND_LINE,
) -> ImportSummary:
    """Stores the file's rows. The rollups are left stale, for the caller to refresh after its last file."""
    mapping = [MappedField(name, list(mapped.columns)) for name, mapped in reader.column_map.by_field.items()]
    identity = msgspec.json.encode([reader.kind, reader.name, reader.options, reader.scan, mapping])
    fingerprint = Secret(db.settings.secret_key).digest("import", identity)
    async with writing(db) as write:
        id, recorded_before = await imports.begin(
            write,
            reader.kind,
            reader.name,
            reader.raw_file.format,
            mapping,
            list(reader.dropped),
            fingerprint,
            author,
        )
    run = _Run(db, reader, loader, ImportSummary(import_id=id), id)
    filled, accepted = Counter[str](), 0
    async with aclosing(prefetch(check(reader, loader))) as batches:
        async for validated in batches:
            await run.store(validated)
            present = validated.batch.text[validated.places].count().row(0, named=True)
            filled.update({each.field: max(present[column] for column in each.columns) for each in mapping})
            accepted += len(validated.rows)
            on_rows(len(validated.batch.lines))
    await run.label_charged_back()
    if reader.kind is ImportKind.RATES:
        run.summary.converted = await fill_billing_amounts(db)
    mapping = [replace(each, completeness=filled[each.field] / (accepted or 1)) for each in mapping]
    async with writing(db) as write:
        await imports.finish(write, id, mapping, recorded_before)
    return run.summary


@dataclass
class _Run:
    db: Database
    reader: FileReader
    loader: Loader[Any]
    summary: ImportSummary
    id: int

    async def store(self, validated: ValidatedBatch) -> None:
        for piece in validated.pieces(self.db.settings.limits.rows_in_a_turn):
            async with writing(self.db) as write:
                before = write.arrivals
                receipts = await self.loader.store(write, piece.rows, self.id)
                rejected = all_rejected(self.reader, piece, receipts)
                await insert_rejected(
                    write.connection, Secret(self.db.settings.secret_key), rejected, self.id
                )
                counts = self.summary.add(receipts, rejected, piece.skipped)
                await imports.advance(write, self.id, counts, before, _times(receipts))

    async def label_charged_back(self) -> None:
        """A chargeback comes weeks after its payment, which an earlier file has usually stored."""
        booked, labels = self.reader.chargebacks, Labels(self.reader.options.label_delay)
        references, turn = list(booked), self.db.settings.limits.rows_in_a_turn
        for start in range(0, len(references), turn):
            async with writing(self.db) as write:
                before = write.arrivals
                found = await imports.ids_of_payments(write.connection, references[start : start + turn])
                rows = [Labelling(id, Label.FRAUD, booked[reference], None) for reference, id in found]
                await labels.store(write, rows, self.id)
                await imports.advance(write, self.id, Counts(), before, None)


async def prefetch(items: Iterator[T]) -> AsyncGenerator[T]:
    """Makes each item in a thread while the one before it is being used."""
    # After each reply from PostgreSQL the event loop waits this long for the GIL, holding the write lock.
    sys.setswitchinterval(_SWITCH_SECONDS)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := await asyncio.wrap_future(coming)) is not None:
            coming = thread.submit(next, items, None)
            yield item


def _times(receipts: list[Receipt]) -> Span | None:
    times = [r.stored.occurred_at for r in receipts if r.stored and r.state is ReceiptState.RECORDED]
    return Span(min(times), max(times)) if times else None
