"""Transactions, statuses and labels coming in through the API."""

from collections.abc import Sequence, Sized
from itertools import repeat

from swipewatch.db.tables.verdicts import fetch_histories
from swipewatch.domain.problems import Refusal, about
from swipewatch.domain.text import stored_id
from swipewatch.domain.time import to_instant
from swipewatch.domain.transaction import Receipt, Status, Transaction, TransactionInput
from swipewatch.domain.verdicts import Verdict, VerdictKind, first_verdict
from swipewatch.ingest import revisions
from swipewatch.ingest.rejected import keep_rejected
from swipewatch.ingest.revisions import Revised, Statement
from swipewatch.ingest.texts import read_note
from swipewatch.ingest.validate import Rejection
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.payloads import refusals_in
from swipewatch.resolvers.runtime import Runtime

MAX_BATCH = 10_000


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


async def set_status(context: Context, ids: Sequence[str], status: Status) -> Revised:
    check_size(ids)
    return await revisions.set_status(context.runtime.db, list(map(stored_id, ids)), status)


async def verdicts(context: Context, t: Transaction) -> list[Verdict]:
    stored = await context.runtime.batch_loader.load(fetch_histories, None, t.seq)
    return first_verdict(t) if stored is None else stored


def check_size(batch: Sized) -> None:
    if len(batch) > MAX_BATCH:
        raise Refusal(
            f"a batch of {len(batch):,} is over the limit of {MAX_BATCH:,}: send it in parts", code="LIMIT"
        )
