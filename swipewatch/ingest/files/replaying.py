"""Sends a file's rows, in the file's order, through the writer that decides live traffic."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from time import monotonic

from swipewatch.db.connection.database import Database
from swipewatch.domain.transaction import Receipt
from swipewatch.ingest.files.importing import ImportSummary, all_rejected, check, prefetch
from swipewatch.ingest.files.loaders import loader_for
from swipewatch.ingest.files.reader import FileReader
from swipewatch.ingest.rejected import keep_rows
from swipewatch.ingest.validate import Draft
from swipewatch.ingest.writer import Writer

_BURST = 1_000


class _Pace:
    """Keeps the gaps between the rows' times, divided by `speed`. With no speed, every row is due at once."""

    def __init__(self, speed: float | None) -> None:
        self._speed = speed
        self._origin: tuple[datetime, float] | None = None

    async def bursts(self, drafts: Sequence[Draft]) -> AsyncIterator[Sequence[Draft]]:
        start = 0
        while start < len(drafts):
            await asyncio.sleep(self._wait(drafts[start]))
            end = start + 1
            while end < min(len(drafts), start + _BURST) and not self._wait(drafts[end]):
                end += 1
            yield drafts[start:end]
            start = end

    def _wait(self, draft: Draft) -> float:
        if self._speed is None:
            return 0
        time = draft.transaction.occurred_at
        first, began = self._origin = self._origin or (time, monotonic())
        return max(0, began + (time - first).total_seconds() / self._speed - monotonic())


async def replay(
    db: Database,
    writer: Writer,
    reader: FileReader,
    on_receipts: Callable[[list[Receipt]], object],
    *,
    speed: float | None,
    now: bool,
) -> ImportSummary:
    """With `now`, each row occurs when it is sent, and so can't have a label yet."""
    summary, pace = ImportSummary(), _Pace(speed)
    async with aclosing(prefetch(check(reader, loader_for(reader, db.settings)))) as batches:
        async for validated in batches:
            receipts: list[Receipt] = []
            async for burst in pace.bursts(validated.rows):
                for t in (draft.transaction for draft in burst if now):
                    t.occurred_at, t.label, t.labelled_at = datetime.now(UTC), None, None
                answers = await writer.record(burst)
                on_receipts(answers)
                receipts += answers
            if rejected := all_rejected(reader, validated, receipts):
                await keep_rows(db, rejected)
            summary.add(receipts, rejected, validated.skipped)
    return summary
