"""News that comes after a transaction: the issuer's answer, and the truth."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from swipewatch.db import alerts, revisions
from swipewatch.db.database import Database
from swipewatch.db.lookups import find_transactions
from swipewatch.db.revisions import Verdict
from swipewatch.db.writing import Write, writing
from swipewatch.domain.rules import FLAGGED, AlertState
from swipewatch.domain.transaction import Status, Transaction


class Revised(NamedTuple):
    transactions: list[Transaction]
    missing: list[str]


async def set_status(db: Database, ids: Sequence[str], status: Status) -> Revised:
    async with writing(db) as write:
        found = await _find(write, ids)
        await revisions.change_statuses(
            write, [(t, status) for t in found.transactions if t.status is not status]
        )
    return found


async def set_labels(db: Database, verdicts: Mapping[str, Verdict]) -> Revised:
    async with writing(db) as write:
        return await apply_labels(write, verdicts)


async def apply_labels(write: Write, verdicts: Mapping[str, Verdict]) -> Revised:
    """Labels each id. Saying the same again changes nothing, so the label stays known from the first time."""
    found = await _find(write, list(verdicts))
    changes = [(t, verdicts[t.id]) for t in found.transactions]
    await revisions.change_labels(write, [change for t, v in changes if (change := _news(t, v))])
    await settle_alerts(write, changes)
    return found


async def settle_alerts(write: Write, verdicts: Iterable[tuple[Transaction, Verdict]]) -> None:
    """A label resolves its transaction's alert, and taking it back reopens the alert."""
    groups: dict[tuple[AlertState, str | None, str | None], list[int]] = defaultdict(list)
    for transaction, (label, _, author, note) in verdicts:
        if transaction.outcome in FLAGGED:
            groups[AlertState.RESOLVED if label else AlertState.OPEN, author, note].append(transaction.seq)
    for verdict, seqs in groups.items():
        await alerts.settle(write, seqs, *verdict)


def _news(transaction: Transaction, verdict: Verdict) -> tuple[Transaction, Verdict] | None:
    if transaction.label is not verdict.label:
        return transaction, verdict
    known_at = transaction.labelled_at
    if known_at is not None and (verdict.note or verdict.known_at < known_at):
        return transaction, verdict._replace(known_at=min(known_at, verdict.known_at))
    return None


async def _find(write: Write, ids: Sequence[str]) -> Revised:
    wanted = list(dict.fromkeys(ids))
    found = await find_transactions(write.connection, wanted)
    kept = {id: t for id, t in found.items() if t.occurred_at >= write.kept_from}
    return Revised([kept[id] for id in wanted if id in kept], [id for id in wanted if id not in kept])
