"""Stores the adjustments by which a payment's record falls short of what its processor says.

The processor has the last word. It may have declined an increment that the rules allowed, or approved one
that they blocked too late. No rule decides anything here, since all of it has already happened.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.lookups import find_transactions
from swipewatch.db.tables import adjustments
from swipewatch.db.write.lock import Write, writing
from swipewatch.domain.adjustments import Adjustment, AdjustmentInput, AdjustmentKind
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import Outcome, Receipt
from swipewatch.ingest.adjustments import read_adjustment, store_adjustments
from swipewatch.processors.messages import Increment, News, Reversed, request_id


async def store_missing(db: Database, news: News) -> tuple[list[AdjustmentInput], list[Receipt]]:
    """Returns what was not yet stored, and the receipts for it."""
    reversed = news.reversed if news.reversed and news.reversed.total > 0 else None
    if not (news.adjustments or news.increments or reversed):
        return [], []
    async with writing(db) as write:
        wanted = await _by_payment(write.connection, news.adjustments)
        if news.payment is not None and (news.increments or reversed):
            stored = await _adjustments_of(write.connection, id := str(news.payment.id))
            wanted += _increments(news.increments, stored)
            wanted += _reversal(id, reversed, stored) if reversed else ()
        known = await adjustments.by_ids(write.connection, [str(each.id) for each in wanted])
        missing = [each for each in wanted if each.id not in known]
        declined = {each.adjustment.id for each in news.increments if not each.approved}
        rows = [read_adjustment(each) for each in missing]
        for row in rows:
            if isinstance(row, Adjustment) and row.id in declined:
                row.outcome = Outcome.BLOCK
        receipts = await store_adjustments(write, rows, db.settings.limits)
        await _apply_early_disputes(write, missing, db)
    return missing, receipts


async def _by_payment(connection: Connection, sent: Sequence[AdjustmentInput]) -> list[AdjustmentInput]:
    """Points each adjustment that names a clearing at that clearing's payment."""
    clearings = await adjustments.by_ids(connection, [str(each.transaction_id) for each in sent])
    return [
        replace(each, transaction_id=clearing.transaction_id)
        if (clearing := clearings.get(str(each.transaction_id)))
        else each
        for each in sent
    ]


async def _apply_early_disputes(write: Write, new: Sequence[AdjustmentInput], db: Database) -> None:
    """A dispute that came before its clearing has been waiting for a transaction with the clearing's id."""
    payments = {str(each.id): str(each.transaction_id) for each in new}
    if write.adjustments_wait and (early := await adjustments.waiting_for(write.connection, payments)):
        await adjustments.delete(write.connection, early)
        write.changed(Topic.ADJUSTMENTS)
        moved = [replace(each, transaction_id=payments[each.transaction_id]) for each in early]
        await store_adjustments(write, moved, db.settings.limits)


async def _adjustments_of(connection: Connection, id: str) -> list[Adjustment]:
    """In the order of their arrival."""
    found = await find_transactions(connection, [id], frozenset({"occurred_at"}))
    applied = await adjustments.of_transactions(connection, found.values())
    return sorted((each for own in applied.values() for each in own), key=lambda each: each.seq or 0)


def _increments(told: Sequence[Increment], stored: Sequence[Adjustment]) -> Iterator[AdjustmentInput]:
    """A request may lack the id that events give it, so those that no id matches are paired by amount."""
    by_id, named = {each.id: each for each in stored}, {each.adjustment.id for each in told}
    unpaired = [
        each
        for each in stored
        if each.id.startswith(request_id(each.transaction_id)) and each.id not in named
    ]
    for sent, approved in told:
        own = by_id.get(str(sent.id))
        if own is None and (own := next((each for each in unpaired if each.amount == sent.amount), None)):
            unpaired.remove(own)
        if own is None:
            yield sent
        elif approved == (own.outcome is Outcome.BLOCK):
            kind = AdjustmentKind.INCREMENT if approved else AdjustmentKind.REVERSAL
            reason = f"{'approved' if approved else 'declined'} by the processor"
            yield replace(sent, id=f"corrected:{own.id}", kind=kind, amount=own.amount, reason=reason)


def _reversal(id: str, reversed: Reversed, stored: Sequence[Adjustment]) -> Iterator[AdjustmentInput]:
    """The total only ever grows, so an event that has been overtaken adds nothing."""
    prefix = f"{id}:reversed:"
    more = reversed.total - sum(each.amount for each in stored if each.id.startswith(prefix))
    if more > 0:
        yield AdjustmentInput(f"{prefix}{reversed.total}", id, AdjustmentKind.REVERSAL, reversed.at, more)
