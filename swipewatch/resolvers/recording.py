"""Transactions, adjustments, statuses and labels coming in through the API."""

from collections.abc import Sequence, Sized
from itertools import repeat

from swipewatch.db.tables.verdicts import fetch_histories
from swipewatch.domain.adjustments import Adjustment, AdjustmentInput
from swipewatch.domain.problems import Problem, Refusal, about
from swipewatch.domain.text import stored_id
from swipewatch.domain.time import to_instant
from swipewatch.domain.transaction import Receipt, Status, Transaction, TransactionInput
from swipewatch.domain.verdicts import Verdict, VerdictKind, first_verdict
from swipewatch.ingest import revisions
from swipewatch.ingest.adjustments import read_adjustment
from swipewatch.ingest.mixed_batches import record_mixed_batch
from swipewatch.ingest.rejected import keep_rejected
from swipewatch.ingest.revisions import Revised, Statement
from swipewatch.ingest.texts import kept_name, read_note, read_required_name
from swipewatch.ingest.validate import Draft, Rejection
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.payloads import refusals_in
from swipewatch.resolvers.runtime import Runtime

MAX_BATCH = 10_000


Sent = TransactionInput | AdjustmentInput | Rejection


async def record(
    runtime: Runtime,
    source: str,
    sent: Sequence[Sent],
    lines: Sequence[bytes] = (),
    numbers: Sequence[int] = (),
) -> list[Receipt]:
    """`lines` are the NDJSON that `sent` was read from: a rejected one is kept under its number."""
    check_size(sent)
    receipts = await check_and_store(runtime, sent)
    await keep_rejected(runtime.db, source, lines or sent, receipts, numbers)
    return receipts


async def check_and_store(runtime: Runtime, sent: Sequence[Sent]) -> list[Receipt]:
    """Validates, decides and stores live transactions and adjustments, and gives each a receipt."""

    def check(row: Sent) -> Draft | Adjustment | Rejection:
        if isinstance(row, TransactionInput):
            return runtime.validator(row)
        return read_adjustment(row) if isinstance(row, AdjustmentInput) else row

    return await record_mixed_batch(runtime.db, runtime.writer, list(map(check, sent)))


async def label(
    context: Context, ids: Sequence[str], versions: Sequence[int] | None, said: Statement
) -> Revised:
    check_size(ids)
    return await _label(context, ids, versions, said)


@refusals_in(Revised)
async def _label(
    context: Context, ids: Sequence[str], versions: Sequence[int] | None, said: Statement
) -> Revised:
    if versions is not None and len(versions) != len(ids):
        raise Refusal("versions must have one entry for each of ids", field="versions")
    with about("knownAt"):
        known_at = said.known_at and to_instant(said.known_at)
    with about("note"):
        note = said.note and read_note(said.note)
        if said.kind is VerdictKind.NOTE and not note:
            raise Refusal("is blank. To take the label back, send label: null")
    seen = dict(zip(map(stored_id, ids), versions or repeat(None), strict=False))
    return await revisions.add_verdicts(
        context.runtime.db, seen, said._replace(known_at=known_at, note=note or None)
    )


async def undo_verdict(context: Context, id: str, version: int) -> Revised:
    return await revisions.undo_verdict(context.runtime.db, stored_id(id), version, context.caller.name)


async def set_status(context: Context, ids: Sequence[str], status: Status, reason: str | None) -> Revised:
    check_size(ids)
    if reason is not None and status is not Status.DECLINED:
        return Revised(errors=[Problem("INVALID", "reason is only for the status DECLINED", "reason")])
    return await _set_news(context, ids, status, "decline_reason", "reason", reason)


async def set_three_d_secure(context: Context, ids: Sequence[str], result: str) -> Revised:
    check_size(ids)
    return await _set_news(context, ids, None, "three_d_secure", "result", result)


@refusals_in(Revised)
async def _set_news(
    context: Context, ids: Sequence[str], status: Status | None, field: str, argument: str, text: str | None
) -> Revised:
    with about(argument):
        texts = (
            {} if text is None else {field: kept_name(field, read_required_name(text), context.runtime.salt)}
        )
    return await revisions.set_news(context.runtime.db, list(map(stored_id, ids)), status, texts)


async def verdicts(context: Context, t: Transaction) -> list[Verdict]:
    stored = await context.runtime.batch_loader.load(fetch_histories, None, t.seq)
    return first_verdict(t) if stored is None else stored


def check_size(batch: Sized) -> None:
    if len(batch) > MAX_BATCH:
        raise Refusal(
            f"a batch of {len(batch):,} is over the limit of {MAX_BATCH:,}: send it in parts", code="LIMIT"
        )
