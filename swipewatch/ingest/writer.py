"""Stores live transactions by group commit: requests that arrive together share one commit."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from swipewatch.db.connection.database import Database
from swipewatch.db.history.online import LongRead
from swipewatch.db.lookups import find_transactions
from swipewatch.db.tables.adjustments import waiting_for
from swipewatch.db.write import recording
from swipewatch.db.write.former_cards import correct_cards
from swipewatch.db.write.lock import Write, rehearsing, writing
from swipewatch.detect.decider import Decider
from swipewatch.detect.warming import WarmDecider
from swipewatch.domain.adjustments import Adjustment
from swipewatch.domain.problems import Problem, ShardMoved, Unavailable
from swipewatch.domain.transaction import Receipt, ReceiptState, Transaction
from swipewatch.ingest.adjustments import (
    NOT_APPLIED,
    CheckedAdjustment,
    apply_waiting,
    is_increment,
    raised_payments,
    store_adjustments,
)
from swipewatch.ingest.conversion import convert
from swipewatch.ingest.duplicates import by_former_card, is_conflict, take_news
from swipewatch.ingest.parsing_turns import ParsingTurns
from swipewatch.ingest.validate import Draft, Rejection
from swipewatch.live.prometheus import count_receipts

# The rows in one commit, which bounds how long the write lock is held.
COMMIT_ROWS = 2_000

Checked = Draft | Rejection

_CONFLICT = Problem("CONFLICT", "this id was recorded before with other content", "id")


class _Request(NamedTuple):
    rows: Sequence[Checked | Adjustment]
    adjusting: bool  # The rows are adjustments, which share no commit with transactions.
    receipts: asyncio.Future[list[Receipt]]
    began: float


class Writer:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._limits = db.settings.limits
        self.decider = WarmDecider(db)
        self.parsing = ParsingTurns()
        self._waiting: deque[_Request] = deque()
        self._waiting_rows = 0
        self._working: asyncio.Task[None] | None = None

    async def record(self, rows: Sequence[Checked]) -> list[Receipt]:
        """Decides and stores live transactions. Returns their receipts, in order, after the commit."""
        return await self._queue(rows, adjusting=False)

    async def adjust(self, rows: Sequence[CheckedAdjustment]) -> list[Receipt]:
        """Stores live adjustments, from `read_adjustment`, and decides the increments among them.

        Returns their receipts, in order. A long list takes several commits, and it is safe to send it again.
        """
        receipts, start, increments = [], 0, 0
        for end, row in enumerate(rows, 1):
            increments += is_increment(row)
            if end == len(rows) or self._is_full(end - start, increments, adjusting=True):
                receipts += await self._queue(rows[start:end], adjusting=True)
                start, increments = end, 0
        return receipts

    async def _queue(self, rows: Sequence[Checked | Adjustment], *, adjusting: bool) -> list[Receipt]:
        if self._waiting_rows > (most := self._limits.waiting_rows):
            raise Unavailable(f"more than {most:,} transactions are waiting: try again shortly")
        request = _Request(rows, adjusting, asyncio.get_running_loop().create_future(), time.monotonic())
        self._waiting.append(request)
        self._waiting_rows += len(rows)
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        return await request.receipts

    async def load(self, rows: Sequence[Checked]) -> list[Receipt]:
        """Stores historical transactions in one commit, without deciding them."""
        async with writing(self._db) as write:
            return await store(write, rows)

    async def drain(self) -> None:
        if self._working is not None:
            await self._working

    async def _work(self) -> None:
        while self._waiting:
            requests: list[_Request] = []
            self.parsing.claim_loop()
            try:
                async with self.decider.in_use:
                    receipts = await self._decide(requests)
            except Exception as error:
                self.parsing.free_loop()
                for request in requests or self._take():
                    if not request.receipts.done():
                        request.receipts.set_exception(error)
            else:
                self._answer(requests, receipts)
        self.parsing.free_loop()

    async def _decide(self, requests: list[_Request]) -> list[Receipt]:
        """Fills `requests` from the queue, and commits them."""
        decider = self.decider.take()
        while True:
            try:
                receipts = await self._commit(requests, decider)
            except LongRead:
                try:
                    await self._prepare(requests, decider)
                except ShardMoved:
                    decider = self.decider.take()
            except Exception:
                if not requests:  # It has not been used.
                    self.decider.give_back(decider)
                raise
            else:
                self.decider.give_back(decider)
                return receipts

    async def _prepare(self, requests: list[_Request], decider: Decider) -> None:
        sent = [row.transaction for row in _rows(requests) if isinstance(row, Draft)]
        async with rehearsing(self._db) as snapshot:
            if requests[0].adjusting:
                sent = await raised_payments(snapshot, _rows(requests))
            await decider.prepare(snapshot, sent)

    async def _commit(self, requests: list[_Request], decider: Decider) -> list[Receipt]:
        while True:
            async with writing(self._db, deciding=True) as write:
                # Taken after the lock, so that requests that arrived during the wait share this commit.
                if not requests:
                    requests += self._take()
                if requests[0].adjusting:
                    self.parsing.free_loop()
                    return await store_adjustments(write, _rows(requests), self._limits, decider)
                if not await correct_cards(write, by_former_card(rows := _rows(requests))):
                    receipts = await store(write, rows, decider)
                    self.parsing.free_loop_once_sent(write.connection)
                    return receipts
                # A correction is committed by itself, and the decider then reads the cards' history again.
                decider.keeps_policy = False

    def _answer(self, requests: list[_Request], receipts: list[Receipt]) -> None:
        count_receipts(receipts, time.monotonic() - requests[0].began, adjusting=requests[0].adjusting)
        start = 0
        for request in requests:
            own = receipts[start : (start := start + len(request.rows))]
            if not request.receipts.done():
                request.receipts.set_result(own)

    def _take(self) -> list[_Request]:
        requests, rows, increments = [], 0, 0
        adjusting = self._waiting[0].adjusting
        while (
            self._waiting
            and self._waiting[0].adjusting == adjusting
            and not self._is_full(rows, increments, adjusting=adjusting)
        ):
            requests.append(self._waiting.popleft())
            rows += len(requests[-1].rows)
            increments += sum(map(is_increment, requests[-1].rows)) if adjusting else 0
        self._waiting_rows -= rows
        return requests

    def _is_full(self, rows: int, increments: int, *, adjusting: bool) -> bool:
        """Whether a commit should take no more."""
        most = self._limits.adjustments_in_a_commit if adjusting else COMMIT_ROWS
        return rows >= most or increments >= self._limits.increments_in_a_commit


def _rows(requests: list[_Request]) -> list[Any]:
    return [row for request in requests for row in request.rows]


async def store(write: Write, rows: Sequence[Checked], decider: Decider | None = None) -> list[Receipt]:
    """Stores the new rows and gives every row a receipt. Without a decider, they stay undecided."""
    if decider is None:
        await correct_cards(write, by_former_card(rows))
    ids = [row.transaction.id for row in rows if isinstance(row, Draft)]
    digests = await recording.find_digests(write.connection, ids)
    stored = await find_transactions(write.connection, list(digests)) if digests else {}
    receipts: list[Receipt] = []
    new: list[Transaction] = []
    repeats: list[tuple[Transaction, Draft]] = []
    for row in rows:
        if isinstance(row, Rejection):
            receipts.append(row.receipt)
            continue
        sent = row.transaction
        if row.billing_currency not in (None, write.currency):
            sent.billing_amount = None
        if sent.label and sent.labelled_at is None:
            sent.labelled_at = write.now
        if sent.id in digests and is_conflict(write, row, digests[sent.id], stored.get(sent.id)):
            receipts.append(Receipt(sent.id, ReceiptState.REJECTED, errors=(_CONFLICT,)))
        elif sent.occurred_at < write.kept_from or (sent.id in digests and sent.id not in stored):
            # An id that a file added may have been sent with a later time than its row, which is now dropped.
            receipts.append(Receipt(sent.id, ReceiptState.REJECTED, errors=(behind_retention(write),)))
        elif sent.id in digests:
            repeats.append((stored[sent.id], row))
            receipts.append(Receipt(sent.id, ReceiptState.DUPLICATE, stored[sent.id], (), row.warnings))
        else:
            digests[sent.id], stored[sent.id] = row.digest, sent
            new.append(sent)
            receipts.append(Receipt(sent.id, ReceiptState.RECORDED, sent, (), row.warnings))
    early = await waiting_for(write.connection, stored) if write.adjustments_wait else []
    if new:
        await convert(write, new)
        for transaction, seq in zip(new, write.take_seqs(len(new)), strict=True):
            transaction.seq, transaction.received_at = seq, write.now
        if decider:
            await decider.decide(write, new)
        if decider is None or repeats or early:
            await recording.insert(write, new, digests)
        else:
            recording.insert_at_the_end(write, new, digests)
    if repeats:
        await take_news(write, repeats)
    if early and (refusing := await apply_waiting(write, stored, early)):
        for receipt in receipts:
            if receipt.stored and receipt.stored.id in refusing:
                receipt.warnings += (NOT_APPLIED,)
    return receipts


def behind_retention(write: Write) -> Problem:
    message = f"it occurred before {write.kept_from:%Y-%m-%d}, and retention has closed that history"
    return Problem("BEHIND_RETENTION", message, "occurredAt")
