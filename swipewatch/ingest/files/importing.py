"""An import from start to end. A batch commits with its counts and rejections while the next is read."""

import asyncio
from bisect import bisect_left
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from swipewatch.db import imports
from swipewatch.db.database import Database
from swipewatch.db.rejected import insert_rejected
from swipewatch.db.writing import writing
from swipewatch.domain.imports import Counts, MappedField, RejectedRow
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import Span
from swipewatch.domain.transaction import Label, Receipt, ReceiptState
from swipewatch.ingest.files.loaders import Labelling, Labels, Loader
from swipewatch.ingest.files.reading import Reading
from swipewatch.ingest.files.tables import Batch
from swipewatch.ingest.validate import Rejection

T = TypeVar("T")

_SHOWN = 10
_CROWDED_ROWS, _CROWDED_SECONDS = 1_000, 60


class Checked(NamedTuple):
    """A batch, ready to be stored."""

    batch: Batch
    rows: list[Any]
    places: list[int]  # Of `rows`, in the batch.
    rejected: list[RejectedRow]
    skipped: list[int]

    def pieces(self, size: int) -> Iterator["Checked"]:
        for start in range(0, len(self.batch.lines), size):
            lines = self.batch.lines[start : start + size]
            own = slice(bisect_left(self.places, start), bisect_left(self.places, start + size))
            rejected = [row for row in self.rejected if lines[0] <= row.line <= lines[-1]]
            skipped = [line for line in self.skipped if lines[0] <= line <= lines[-1]]
            yield Checked(self.batch, self.rows[own], self.places[own], rejected, skipped)


class Summary(Counts):
    """What one run did, and the first few of the rows that it did not store."""

    import_id: int | None = None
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
        self.first_rejected += rejected[: _SHOWN - len(self.first_rejected)]
        self.first_skipped += skipped[: _SHOWN - len(self.first_skipped)]
        return counts


def check(reading: Reading, loader: Loader[Any]) -> Iterator[Checked]:
    for part in reading.parts():
        rows, places, problems = [], [], dict(part.faulty)
        for place, row in zip(part.sound, loader.check(part), strict=True):
            if isinstance(row, Rejection):
                problems[place] = list(row.errors)
            else:
                rows.append(row)
                places.append(place)
        rejected = [reading.rejected_row(part.batch, place, problems[place]) for place in sorted(problems)]
        yield Checked(part.batch, rows, places, rejected, part.skipped)


def all_rejected(reading: Reading, checked: Checked, receipts: list[Receipt]) -> list[RejectedRow]:
    """Those rejected when they were checked and those rejected when they were stored, by line."""
    late = [
        reading.rejected_row(checked.batch, place, receipt.errors)
        for place, receipt in zip(checked.places, receipts, strict=True)
        if receipt.errors
    ]
    return sorted(checked.rejected + late, key=lambda row: row.line)


async def run_import(
    db: Database, reading: Reading, loader: Loader[Any], on_rows: Callable[[int], object]
) -> Summary:
    """Leaves the rollups stale, for the caller to refresh after its last file."""
    mapping = [MappedField(name, list(source.columns)) for name, source in reading.layout.sources.items()]
    identity = msgspec.json.encode([reading.kind, reading.name, reading.options, reading.survey, mapping])
    fingerprint = Secret(db.settings.secret_key).digest("import", identity)
    async with writing(db) as write:
        id, recorded_before = await imports.begin(
            write,
            reading.kind,
            reading.name,
            reading.table.format,
            mapping,
            list(reading.layout.dropped),
            fingerprint,
        )
    run = _Run(db, reading, loader, Summary(import_id=id), id, write.arrivals)
    filled, accepted = Counter[str](), 0
    async with aclosing(ahead(check(reading, loader))) as batches:
        async for checked in batches:
            await run.store(checked)
            present = checked.batch.text[checked.places].count().row(0, named=True)
            filled.update({each.field: max(present[column] for column in each.columns) for each in mapping})
            accepted += len(checked.rows)
            on_rows(len(checked.batch.lines))
    await run.label_charged_back()
    mapping = [replace(each, completeness=filled[each.field] / (accepted or 1)) for each in mapping]
    async with writing(db) as write:
        await imports.finish(write, id, mapping, recorded_before)
    return run.summary


@dataclass
class _Run:
    db: Database
    reading: Reading
    loader: Loader[Any]
    summary: Summary
    id: int
    arrivals: int  # As this import's last write left them.
    crowded_until: float = 0

    async def store(self, checked: Checked) -> None:
        """A live transaction waits for the write before it, so writes are small while any are arriving."""
        crowded = monotonic() < self.crowded_until
        for piece in checked.pieces(_CROWDED_ROWS) if crowded else [checked]:
            async with writing(self.db) as write:
                before = write.arrivals
                receipts = await self.loader.store(write, piece.rows, self.id)
                rejected = all_rejected(self.reading, piece, receipts)
                await insert_rejected(
                    write.connection, Secret(self.db.settings.secret_key), rejected, self.id
                )
                counts = self.summary.add(receipts, rejected, piece.skipped)
                await imports.advance(write, self.id, counts, before, _times(receipts))
            if before != self.arrivals:
                self.crowded_until = monotonic() + _CROWDED_SECONDS
            self.arrivals = write.arrivals

    async def label_charged_back(self) -> None:
        """A chargeback comes weeks after its payment, which an earlier file has usually stored."""
        booked, labels = self.reading.chargebacks, Labels(self.reading.options.label_delay)
        references = list(booked)
        for start in range(0, len(references), _CROWDED_ROWS):
            async with writing(self.db) as write:
                before = write.arrivals
                found = await imports.ids_of_payments(
                    write.connection, references[start : start + _CROWDED_ROWS]
                )
                rows = [Labelling(id, Label.FRAUD, booked[reference], None) for reference, id in found]
                await labels.store(write, rows, self.id)
                await imports.advance(write, self.id, Counts(), before, None)


async def ahead(items: Iterator[T]) -> AsyncGenerator[T]:
    """Makes each item in a thread while the one before it is being used."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := await asyncio.wrap_future(coming)) is not None:
            coming = thread.submit(next, items, None)
            yield item


def _times(receipts: list[Receipt]) -> Span | None:
    times = [r.stored.occurred_at for r in receipts if r.stored and r.state is ReceiptState.RECORDED]
    return Span(min(times), max(times)) if times else None
