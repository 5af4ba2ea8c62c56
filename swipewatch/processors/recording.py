"""Decides a processor's requests and stores its news, so that each payment is recorded once."""

from collections.abc import Sequence
from functools import partial

from swipewatch.db.connection.database import Database
from swipewatch.db.lookups import find_transactions
from swipewatch.db.tables import adjustments, card_accounts
from swipewatch.domain.adjustments import AdjustmentInput
from swipewatch.domain.problems import Refusal
from swipewatch.domain.transaction import LATE_FIELDS, Receipt, Transaction, TransactionInput
from swipewatch.ingest.adjustments import read_adjustment
from swipewatch.ingest.rejected import keep_rejected
from swipewatch.ingest.revisions import set_news
from swipewatch.ingest.validate import Draft, Rejection, Validator
from swipewatch.ingest.writer import Writer
from swipewatch.processors.connected import Processor
from swipewatch.processors.messages import News, Request
from swipewatch.processors.reconciling import store_missing


class Recorder:
    def __init__(self, processor: Processor, db: Database, writer: Writer, validator: Validator) -> None:
        self._processor, self._db, self._writer, self._validate = processor, db, writer, validator

    async def decide(self, request: Request) -> Transaction:
        """Returns what holds the decision, which for a retry is the first one.

        Refuses what it can't store.
        """
        payment = request.payment
        if not self._processor.names_accounts:
            payment.account = await card_accounts.account_of(self._db, payment.card)
        stored = await self._record(payment, self._validate(payment))
        decided = await self._raise(increment) if (increment := request.increment(stored)) else stored
        if decided is None or decided.outcome is None:
            raise Refusal("it was stored earlier, without a decision")
        return decided

    async def take(self, news: News) -> None:
        """It is safe to call again after a failure at any point."""
        if news.payment is not None:
            await self._take_payment(news.payment)
        sent, receipts = await store_missing(self._db, news)
        await self._refuse_rejected(sent, receipts)

    async def _take_payment(self, payment: TransactionInput) -> None:
        """One that its request never recorded is decided now, so that the rules still raise their alerts."""
        draft = self._validate(payment)
        stored = await self._find(draft.transaction.id) if isinstance(draft, Draft) else None
        stored = stored or await self._record(payment, draft)
        assert isinstance(draft, Draft)
        told = draft.transaction
        status = told.status if stored.status is None else None
        texts = {
            name: text for name in LATE_FIELDS if (text := getattr(told, name)) and not getattr(stored, name)
        }
        if status or texts:
            await set_news(self._db, [stored.id], status, texts)
        # An erasure has renamed the card, and a repeated event must not bring the person's ids back.
        if not self._processor.names_accounts and told.card and told.account and told.card == stored.card:
            await card_accounts.remember(self._db, told.card, told.account)

    async def _record(self, payment: TransactionInput, draft: Draft | Rejection) -> Transaction:
        """A request and an event describe one payment in slightly different ways, and the first stands."""
        (receipt,) = await self._writer.record([draft])
        stored = await self._find(str(receipt.transaction_id)) if _conflicts(receipt) else receipt.stored
        if stored is None:
            await self._refuse_rejected([payment], [receipt])
        assert stored is not None
        return stored

    async def _raise(self, increment: AdjustmentInput) -> Transaction | None:
        (receipt,) = await self._writer.adjust([read_adjustment(increment)])
        if _conflicts(receipt):
            id = str(receipt.adjustment_id)
            return (await self._db.read_at_one_moment(partial(adjustments.by_ids, ids=[id])))[id].decided
        await self._refuse_rejected([increment], [receipt])
        return receipt.stored

    async def _find(self, id: str) -> Transaction | None:
        return (await self._db.read_at_one_moment(partial(find_transactions, ids=[id]))).get(id)

    async def _refuse_rejected(self, sent: Sequence[object], receipts: Sequence[Receipt]) -> None:
        if errors := [error for receipt in receipts for error in receipt.errors]:
            await keep_rejected(self._db, f"POST {self._processor.path}", sent, receipts)
            raise Rejected("; ".join(error.message for error in errors))


class Rejected(Refusal):
    """The call was read, but what it describes can't be stored. It is kept among the rejected rows."""


def _conflicts(receipt: Receipt) -> bool:
    return any(error.code == "CONFLICT" for error in receipt.errors)
