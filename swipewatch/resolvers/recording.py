"""Transactions, statuses and labels coming in through the API."""

from collections.abc import Sequence, Sized
from datetime import UTC, datetime
from typing import NamedTuple

from swipewatch.db.audit import audit
from swipewatch.db.revisions import Verdict
from swipewatch.db.writing import writing
from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.domain.time import to_instant
from swipewatch.domain.transaction import Label, Receipt, Status, Transaction, TransactionInput
from swipewatch.ingest import revisions
from swipewatch.ingest.rejected import keep_rejected
from swipewatch.ingest.texts import read_note
from swipewatch.ingest.validate import Rejection
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.runtime import Runtime

MAX_BATCH = 10_000


class TransactionsPayload(NamedTuple):
    transactions: list[Transaction]
    errors: list[Problem]


async def record(
    runtime: Runtime,
    sent: Sequence[TransactionInput | Rejection],
    lines: Sequence[bytes] | None = None,
    numbers: Sequence[int] = (),
) -> list[Receipt]:
    """`lines` are the NDJSON that `sent` was read from: a rejected one is kept under its number."""
    check_size(sent)
    checked = [row if isinstance(row, Rejection) else runtime.validator(row) for row in sent]
    receipts = await runtime.writer.record(checked)
    source = "recordTransactions" if lines is None else "POST /ingest"
    await keep_rejected(runtime.db, source, lines or sent, receipts, numbers)
    return receipts


async def label(
    context: Context, ids: Sequence[str], label: Label | None, known_at: datetime | None, note: str | None
) -> TransactionsPayload:
    check_size(ids)
    field = "knownAt"
    try:
        known_at = to_instant(known_at) if known_at else datetime.now(UTC)
        field = "note"
        verdict = Verdict(label, known_at, context.caller.name, note and read_note(note))
    except Refusal as refusal:
        return TransactionsPayload([], [Problem(refusal.problem.code, f"{field} {refusal}", field)])
    async with writing(context.runtime.db) as write:
        revised = await revisions.apply_labels(write, {id.strip(): verdict for id in ids})
        detail = {"label": label, "transactions": len(revised.transactions)}
        await audit(write, context.caller.name, "labelTransactions", None, detail)
    return _payload(revised)


async def set_status(context: Context, ids: Sequence[str], status: Status) -> TransactionsPayload:
    check_size(ids)
    return _payload(await revisions.set_status(context.runtime.db, [id.strip() for id in ids], status))


def _payload(revised: revisions.Revised) -> TransactionsPayload:
    missing = [
        Problem("NOT_FOUND", f'no stored transaction has the id "{mask_numbers(id)}"', "ids")
        for id in revised.missing
    ]
    return TransactionsPayload(revised.transactions, missing)


def check_size(batch: Sized) -> None:
    if len(batch) > MAX_BATCH:
        raise Refusal(
            f"a batch of {len(batch):,} is over the limit of {MAX_BATCH:,}: send it in parts", code="LIMIT"
        )
