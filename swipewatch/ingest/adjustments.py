"""Checks and records adjustments, and keeps their transactions' amounts and labels in step.

`Writer.adjust` is the way in for live adjustments, and `store_adjustments` for imported ones.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any

from swipewatch.db.lookups import COLUMNS, find_transactions
from swipewatch.db.tables import adjustments, alerts
from swipewatch.db.write import revisions
from swipewatch.db.write.lock import Affects, Write
from swipewatch.db.write.recording import find_digests
from swipewatch.detect.decider import Decider
from swipewatch.domain.adjustments import (
    AMOUNT_COLUMNS,
    Adjustment,
    AdjustmentInput,
    AdjustmentKind,
    as_raised,
)
from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.money import to_amount
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.domain.rules import raises_alert
from swipewatch.domain.text import normalise
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import Receipt, ReceiptState, Transaction
from swipewatch.domain.verdicts import VERDICT_COLUMNS
from swipewatch.ingest.conversion import convert_again
from swipewatch.ingest.sensitive import without_spelt_secrets
from swipewatch.ingest.texts import read_id, read_text
from swipewatch.ingest.validate import Rejection, read_occurred_at
from swipewatch.ingest.verdicts import Histories
from swipewatch.limits import Limits

MAX_REASON = 100

CheckedAdjustment = Adjustment | Rejection

_COLUMNS = AMOUNT_COLUMNS | VERDICT_COLUMNS | {"occurred_at"}
_CONFLICT = Problem("CONFLICT", "this id was recorded before for another adjustment", "id")
WAITING = Problem(
    "WAITING", "no transaction has this id yet: the adjustment will apply once it arrives", "transactionId"
)
NOT_APPLIED = Problem(
    "ADJUSTMENT_NOT_APPLIED",
    "an adjustment that was imported earlier is in another currency: `waitingAdjustments` lists it",
    "currency",
)


def read_adjustment(sent: AdjustmentInput) -> CheckedAdjustment:
    values, problems = {}, []
    for name, field, read in _CHECKS:
        try:
            values[name] = read(getattr(sent, name))
        except Refusal as refusal:
            problems.append(refusal.about(field).problem)
    if problems:
        return Rejection(values.get("transaction_id"), tuple(problems), values.get("id", ""))
    return Adjustment(**values)


def _positive(value: object) -> Decimal:
    if (amount := to_amount(value)) <= 0:
        raise Refusal("must be greater than zero: the kind gives the sign")
    return amount


def _reason(text: str | float | None) -> str | None:
    if text is None:
        return None
    return mask_numbers(without_spelt_secrets(normalise(read_text(str(text), MAX_REASON)))) or None


_CHECKS: list[tuple[str, str, Callable[[Any], Any]]] = [
    ("id", "id", read_id),
    ("transaction_id", "transactionId", read_id),
    ("kind", "kind", AdjustmentKind),
    ("occurred_at", "occurredAt", read_occurred_at),
    ("amount", "amount", _positive),
    ("reason", "reason", _reason),
]


def is_increment(row: object) -> bool:
    return isinstance(row, Adjustment) and row.kind is AdjustmentKind.INCREMENT


async def store_adjustments(
    write: Write, rows: Sequence[CheckedAdjustment], limits: Limits, decider: Decider | None = None
) -> list[Receipt]:
    """Stores the new ones in order, and gives every row a receipt. Without a decider, none is decided."""
    sent = [row for row in rows if isinstance(row, Adjustment)]
    stored = await adjustments.by_ids(write.connection, [each.id for each in sent])
    ids = list({each.transaction_id for each in (*sent, *stored.values())})
    deciding = decider if any(map(is_increment, sent)) else None
    found = await find_transactions(write.connection, ids, COLUMNS if deciding else _COLUMNS)
    closed = {id for id, t in found.items() if t.occurred_at < write.kept_from}
    # One that its transaction's currency has refused gives up its id to a corrected one.
    refused = {id: each for id, each in stored.items() if each.seq is None and each.transaction_id in found}
    payments = await _Payments.load(write, found)
    counts = Counter({id: len(payments.applied[t.seq]) for id, t in found.items()})
    if missing := [id for id in ids if id not in found]:
        closed.update(await find_digests(write.connection, missing))
        counts.update(
            each.transaction_id for each in await adjustments.waiting_for(write.connection, missing)
        )
    if deciding:
        await deciding.expect(write, payments.as_raised(sent))

    receipts, repeated = [], {}
    for row in rows:
        if isinstance(row, Rejection):
            receipts.append(row.receipt)
            continue
        first, id = None if row.id in refused else stored.get(row.id), row.transaction_id
        problem = None
        if first and not first.is_repeated_by(row):
            problem = _CONFLICT
        elif id in closed or (id not in found and row.occurred_at < write.kept_from):
            problem = _behind_retention(write)
        elif not first and counts[id] >= limits.adjustments_of_a_transaction:
            problem = _too_many(limits)
        if problem:
            receipts.append(Rejection(id, (problem,), row.id).receipt)
            continue
        if first is None:
            if row.id in refused:
                await adjustments.delete(write.connection, [refused.pop(row.id)])
            stored[row.id], counts[id] = row, counts[id] + 1
            row.received_at = write.now
            await payments.add(row, deciding)
        elif first.share_with(row):
            repeated[row.id] = first
        state = ReceiptState.DUPLICATE if first else ReceiptState.RECORDED
        warnings = () if id in found else (WAITING,)
        receipts.append(Receipt(id, state, stored[row.id].decided, (), warnings, row.id))
    await payments.save()
    await adjustments.rewrite(write.connection, list(repeated.values()))
    return receipts


async def raised_payments(snapshot: Write, rows: Sequence[object]) -> list[Transaction]:
    """What the increments among these rows will have the rules decide."""
    increments = [row for row in rows if isinstance(row, Adjustment) and is_increment(row)]
    found = await find_transactions(snapshot.connection, [each.transaction_id for each in increments])
    return (await _Payments.load(snapshot, found)).as_raised(increments)


async def apply_waiting(
    write: Write, transactions: Mapping[str, Transaction], waiting: Collection[Adjustment]
) -> set[str]:
    """Applies the adjustments that came before these transactions, which are now stored. None is decided.

    Returns the ids of the transactions that refuse one.
    """
    early = [each for each in waiting if not each.misfit(transactions[each.transaction_id])]
    ids = {each.transaction_id for each in early}
    payments = await _Payments.load(write, {id: transactions[id] for id in ids})
    await adjustments.delete(write.connection, early)
    write.changed(Topic.ADJUSTMENTS)
    for each in early:
        await payments.add(each)
    await payments.save()
    return {each.transaction_id for each in waiting if each.seq is None}


class _Payments:
    """Some transactions and their adjustments, as one write adds more."""

    def __init__(self, write: Write, found: Mapping[str, Transaction], applied: dict[int, list[Adjustment]]):
        self._write, self._found, self.applied = write, found, applied
        self._unsaved: list[Adjustment] = []
        self._flagged: list[tuple[Transaction, Adjustment]] = []

    @classmethod
    async def load(cls, write: Write, found: Mapping[str, Transaction]) -> "_Payments":
        return cls(write, found, await adjustments.of_transactions(write.connection, found.values()))

    def as_raised(self, sent: Sequence[Adjustment]) -> list[Transaction]:
        pairs = ((self._found.get(each.transaction_id), each) for each in sent if is_increment(each))
        return [as_raised(t, self.applied[t.seq], each) for t, each in pairs if t]

    async def add(self, new: Adjustment, decider: Decider | None = None) -> None:
        """One whose transaction is not here will wait for it."""
        if t := self._found.get(new.transaction_id):
            deciding = decider if is_increment(new) else None
            if deciding:
                await self.save()  # The decider reads what came before from the database.
            (new.seq,) = self._write.take_seqs(1)
            new.transaction_seq, new.transaction_occurred_at = t.seq, t.occurred_at
            if deciding:
                await deciding.decide_in_place_of(
                    self._write, t, raised := as_raised(t, self.applied[t.seq], new)
                )
                new.decide_as(raised)
                self._flagged += [(t, new)] * raises_alert(raised)
            self.applied[t.seq].append(new)
        self._unsaved.append(new)

    async def save(self) -> None:
        write, new, self._unsaved = self._write, self._unsaved, []
        applied = [(self._found[each.transaction_id], each) for each in new if each.seq]
        if frauds := [(t, each) for t, each in applied if each.reports_fraud]:
            histories = await Histories.load(write, [t for t, _ in frauds])
            for t, each in frauds:
                each.verdict_seq = histories.chargeback(t, each.occurred_at, each.reason or "")
            await histories.save()
        await adjustments.insert(write.connection, new)
        await alerts.raise_for(write, self._flagged)
        self._flagged = []
        adjusted = {t.seq: t for t, _ in applied}.values()
        await revisions.update_amounts(write, adjusted, self.applied)
        # An amount of zero was billed without a rate, but what is added to it needs one.
        unrated = [
            t for t in adjusted if not t.amount and t.billing_amount is not None and not t.billing_rate
        ]
        await convert_again(write, unrated)
        write.touched((t.occurred_at for t in adjusted), Affects.NO_TOTAL)
        if len(applied) < len(new):
            write.changed(Topic.ADJUSTMENTS)


def _behind_retention(write: Write) -> Problem:
    message = f"its transaction occurred before {write.kept_from:%F}, and retention has closed that history"
    return Problem("BEHIND_RETENTION", message, "transactionId")


def _too_many(limits: Limits) -> Problem:
    message = f"its transaction has reached the limit of {limits.adjustments_of_a_transaction:,} adjustments"
    return Problem("LIMIT", message, "transactionId")
