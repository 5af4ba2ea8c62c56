"""Applies the statuses and verdicts that the API receives for stored transactions."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from swipewatch.db.connection.database import Database
from swipewatch.db.lookups import find_transactions
from swipewatch.db.tables.audit import audit
from swipewatch.db.write import revisions
from swipewatch.db.write.acknowledgements import acknowledge
from swipewatch.db.write.lock import Write, writing
from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.problems import Problem
from swipewatch.domain.transaction import Label, Status, Transaction
from swipewatch.domain.verdicts import VerdictKind
from swipewatch.ingest.verdicts import Histories


class Revised(NamedTuple):
    transactions: Sequence[Transaction] = ()
    errors: Sequence[Problem] = ()


class Statement(NamedTuple):
    """What one person or program says of some transactions."""

    kind: VerdictKind
    author: str
    label: Label | None = None
    known_at: datetime | None = None
    note: str | None = None


async def set_news(
    db: Database, ids: Sequence[str], status: Status | None, texts: Mapping[str, str]
) -> Revised:
    """Sets the status, if one is given, and these of the LATE_FIELDS."""

    async def revise(write: Write, found: Mapping[str, Transaction]) -> list[Problem]:
        transactions = _distinct(found)
        if status:
            await acknowledge(write, None, ((status, t.seq) for t in transactions if t.status is status))
            await revisions.change_statuses(
                write, [(t, status) for t in transactions if t.status is not status]
            )
        for field, text in texts.items():
            await acknowledge(
                write, None, ((field, t.seq) for t in transactions if getattr(t, field) == text)
            )
            await revisions.change_field(
                write, field, [(t, text) for t in transactions if getattr(t, field) != text]
            )
        return []

    return await _in_turns(db, ids, revise)


async def add_verdicts(db: Database, versions: Mapping[str, int | None], said: Statement) -> Revised:
    """`versions` has each transaction's id, and the version that the author last saw, if they say."""

    async def revise(write: Write, found: Mapping[str, Transaction]) -> list[Problem]:
        histories = await Histories.load(write, found.values())
        stale = {id: t for id, t in found.items() if versions[id] not in (None, histories.version(t))}
        conflicts = [_conflict(t, histories) for t in stale.values()]
        fresh = _distinct({id: t for id, t in found.items() if id not in stale})
        for t in fresh:
            if said.kind is VerdictKind.NOTE and said.note:
                histories.note(t, said.author, said.note)
            else:
                histories.label(t, said.label, said.known_at, said.author, said.note)
        await histories.save()
        if fresh:
            await _audit(
                write, said.author, "labelTransactions", fresh, {"kind": said.kind, "label": said.label}
            )
        return conflicts

    return await _in_turns(db, versions, revise)


async def _in_turns(
    db: Database,
    ids: Iterable[str],
    revise: Callable[[Write, Mapping[str, Transaction]], Awaitable[list[Problem]]],
) -> Revised:
    """Revises the transactions a few in each write, so that decisions go on between the writes."""
    wanted, turn = list(dict.fromkeys(ids)), db.settings.limits.rows_in_a_turn
    revised: dict[str, Transaction] = {}
    errors: list[Problem] = []
    for start in range(0, len(wanted), turn):
        async with writing(db) as write:
            found, missing = await find_open(write, wanted[start : start + turn])
            errors += [not_found(id, "ids") for id in missing] + await revise(write, found)
        revised |= found
    return Revised(_distinct(revised), errors)


async def undo_verdict(db: Database, id: str, version: int, author: str) -> Revised:
    """Withdraws the latest verdict, if it is the author's own, as if it had never been given."""
    async with writing(db) as write:
        found, missing = await find_open(write, [id])
        if missing:
            return Revised([], [not_found(id, "id")])
        t, histories = found[id], await Histories.load(write, found.values())
        if histories.version(t) != version:
            return Revised([t], [_conflict(t, histories, "version")])
        if not version or (last := histories.of(t)[-1]).author != author or last.import_id:
            return Revised([t], [Problem("FORBIDDEN", "only its author can undo a verdict", "version")])
        await histories.undo(t, last)
        await histories.save()
        await _audit(write, author, "undoVerdict", [t], {"kind": last.kind, "label": last.label})
    return Revised([t], [])


async def find_open(write: Write, ids: Sequence[str]) -> tuple[dict[str, Transaction], list[str]]:
    """By id, the transactions that retention has not closed; and the ids that are left."""
    wanted = list(dict.fromkeys(ids))
    found = await find_transactions(write.connection, wanted)
    kept = {id: found[id] for id in wanted if id in found and found[id].occurred_at >= write.kept_from}
    return kept, [id for id in wanted if id not in kept]


def not_found(id: str, field: str) -> Problem:
    return Problem("NOT_FOUND", f'no stored transaction has the id "{mask_numbers(id)}"', field)


def _distinct(found: Mapping[str, Transaction]) -> list[Transaction]:
    return list({t.seq: t for t in found.values()}.values())


def _conflict(t: Transaction, histories: Histories, field: str = "versions") -> Problem:
    history = histories.of(t)
    by = f", last by {history[-1].author}" if history and history[-1].author else ""
    message = f'the verdicts on "{mask_numbers(t.id)}" have changed{by}: read them again before you add yours'
    return Problem("CONFLICT", message, field)


async def _audit(
    write: Write, author: str, action: str, transactions: Sequence[Transaction], detail: dict[str, object]
) -> None:
    ids = [t.id for t in transactions]
    subject = ids[0] if len(ids) == 1 else None
    await audit(write, author, action, subject, detail | {"transactions": len(ids), "ids": ids})
