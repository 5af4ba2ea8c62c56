"""An import from start to end. Each batch commits with its counts and rejected rows, while the next is read."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import Any, NamedTuple, TypeVar

import msgspec

from swipewatch.db import imports
from swipewatch.db.database import Database
from swipewatch.db.rejected import insert_rejected
from swipewatch.db.writing import writing
from swipewatch.domain.imports import Counts, MappedField, RejectedRow
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import Span
from swipewatch.domain.transaction import Receipt, ReceiptState
from swipewatch.ingest.files.loaders import Loader, loader_for
from swipewatch.ingest.files.reading import Part, Reading
from swipewatch.ingest.validate import Rejection

T = TypeVar("T")

_SHOWN = 10


class Checked(NamedTuple):
    """A batch, ready to be stored."""

    part: Part
    rows: list[Any]
    places: list[int]  # Of `rows`, in the batch.
    rejected: list[RejectedRow]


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
        yield Checked(part, rows, places, rejected)


def all_rejected(reading: Reading, checked: Checked, receipts: list[Receipt]) -> list[RejectedRow]:
    """Those rejected when they were checked and those rejected when they were stored, by line."""
    late = [
        reading.rejected_row(checked.part.batch, place, receipt.errors)
        for place, receipt in zip(checked.places, receipts, strict=True)
        if receipt.errors
    ]
    return sorted(checked.rejected + late, key=lambda row: row.line)


async def run_import(db: Database, reading: Reading, on_rows: Callable[[int], object] = int) -> Summary:
    """Leaves the rollups stale, for the caller to refresh after its last file."""
    loader = loader_for(reading, db.settings, await imports.imports_without_ids(db))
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
    summary, filled, accepted = Summary(import_id=id), Counter[str](), 0
    async with aclosing(ahead(check(reading, loader))) as batches:
        async for checked in batches:
            async with writing(db) as write:
                arrivals = write.arrivals
                receipts = await loader.store(write, checked.rows, id)
                rejected = all_rejected(reading, checked, receipts)
                await insert_rejected(write.connection, rejected, id)
                counts = summary.add(receipts, rejected, list(checked.part.skipped))
                await imports.advance(write, id, counts, arrivals, _times(receipts))
            accepted += len(checked.rows)
            present = checked.part.batch.text[checked.places].count().row(0, named=True)
            filled.update({mapped.field: max(map(present.__getitem__, mapped.columns)) for mapped in mapping})
            on_rows(len(checked.part.batch.lines))
    mapping = [
        MappedField(mapped.field, mapped.columns, filled[mapped.field] / (accepted or 1))
        for mapped in mapping
    ]
    async with writing(db) as write:
        await imports.finish(write, id, mapping, recorded_before)
    return summary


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
