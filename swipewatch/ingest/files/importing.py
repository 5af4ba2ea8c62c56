"""An import from start to end. A batch commits with its counts and rejections while the next is read."""

import asyncio
from bisect import bisect_left
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import dataclass
from time import monotonic
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from swipewatch.db import imports
from swipewatch.db.database import Database
from swipewatch.db.rejected import insert_rejected
from swipewatch.db.writing import writing
from swipewatch.domain.imports import Counts, Import, ImportKind, MappedField, RejectedRow
from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.problems import Refusal
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import Span
from swipewatch.domain.transaction import Label, Receipt, ReceiptState
from swipewatch.ingest.files.doubts import Answer, Doubt, InDoubt, give
from swipewatch.ingest.files.loaders import Labelling, Labels, Loader, Transactions, loader_for
from swipewatch.ingest.files.reading import Reading
from swipewatch.ingest.files.rereading import RELEASED, Rereading, is_mapped_otherwise, rereadings
from swipewatch.ingest.files.tables import Batch
from swipewatch.ingest.validate import Rejection

T = TypeVar("T")
EqualRows = Literal["same", "new"]

_SAME = give("equal-rows", "same", "to add only the other rows")
_NEW = give("equal-rows", "new", "if this file's rows are different ones")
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


async def new_loader(db: Database, reading: Reading, equal_rows: EqualRows | None = None) -> Loader[Any]:
    """Files that share one count as one file: a row that is in both is two purchases.

    A row with an id of its own that equals a stored row with none may be that purchase, or another. Unless
    `equal_rows` says which, the import stops before it has stored anything.
    """
    if equal_rows is None:
        await refuse_rereading(db, reading)
    earlier = await imports.imports_of_transactions(db)
    reread = await _rereadings(db, reading, earlier) if equal_rows == "same" else []
    if reading.kind is ImportKind.TRANSACTIONS and "id" in reading.layout.sources and equal_rows != "same":
        if equal_rows is None:
            await _refuse_twins(db, reading, earlier)
        earlier = []
    return loader_for(reading, db.settings, earlier, reread)


async def refuse_rereading(db: Database, reading: Reading) -> None:
    """Stops at a file that release 0.1.0 read otherwise, since its rows would be stored twice."""
    if reading.kind is ImportKind.RECURRING and "id" not in reading.layout.sources:
        for record in await imports.imports_of_format(db, reading.kind, RELEASED):
            columns = {column for mapped in record.mapping for column in mapped.columns}
            if columns.issubset(reading.table.columns) and is_mapped_otherwise(record, reading):
                raise _reread(reading, record, "may have stored these payments", [_NEW])
    earlier = await imports.imports_of_transactions(db)
    if not (reread := await _rereadings(db, reading, earlier)):
        return
    loader = Transactions(reading, Secret(db.settings.secret_key), db.settings.currency, earlier, reread)
    async with aclosing(ahead(check(reading, loader))) as batches:
        async for checked in batches:
            async with db.connection() as connection:
                twins = await loader.overlap.twins(connection, checked.rows)
                found = await loader.reread(connection, checked.rows, twins)
            for draft, _, _, import_ids in found:
                place = next(p for p, row in zip(checked.places, checked.rows, strict=True) if row is draft)
                record = next(each for each in earlier if each.id in import_ids)
                raise _reread(
                    reading, record, f"stored the row on line {checked.batch.lines[place]}", [_SAME, _NEW]
                )


async def _rereadings(db: Database, reading: Reading, earlier: list[Import]) -> list[Rereading]:
    if reading.kind is not ImportKind.TRANSACTIONS:
        return []
    return await asyncio.to_thread(rereadings, reading, earlier, Secret(db.settings.secret_key))


def _reread(reading: Reading, record: Import, finding: str, answers: list[Answer]) -> InDoubt:
    question = (
        f"Release 0.1.0 {finding} in import {record.id} ({record.source}), with other signs, currencies, "
        "times or columns than are read now. To correct the stored rows, run `swipewatch undo-import "
        f"{record.id}` and import its file again. Or are they to stay?"
    )
    return InDoubt(Doubt(question, answers), file=reading.name)


async def _refuse_twins(db: Database, reading: Reading, earlier: list[Import]) -> None:
    loader = Transactions(reading, Secret(db.settings.secret_key), db.settings.currency, earlier)
    if not loader.overlap.possible:
        return
    async with aclosing(ahead(check(reading, loader))) as batches:
        async for checked in batches:
            async with db.connection() as connection:
                twins = await loader.overlap.twins(connection, checked.rows)
            for draft, _, _, import_ids in twins:
                named = " or ".join(f"{each.id} ({each.source})" for each in earlier if each.id in import_ids)
                raise Refusal(
                    f'{reading.name}: the row "{mask_numbers(draft.transaction.id)}" equals one that import '
                    f"{named} stored with no id. If such rows are the same purchases, give "
                    "--equal-rows same, and the stored ones are found by these ids too. If not, give "
                    "--equal-rows new",
                    code="CONFLICT",
                )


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
