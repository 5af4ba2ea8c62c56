"""Closing a case with a verdict, and taking that back.

Labels need the write lock, so a large case is done in short turns. If that is cut short, the case stays open
with some of its alerts settled, and closing it again finishes the work.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from swipewatch.cases.actions import check_seen, find, find_unclosed, working
from swipewatch.cases.gathering import Gathering
from swipewatch.db.connection.database import Database
from swipewatch.db.lookups import COLUMNS, find_transactions, transactions_at
from swipewatch.db.tables import alerts, case_alerts
from swipewatch.db.tables.audit import audit
from swipewatch.db.write.casework import Casework
from swipewatch.db.write.lock import Write, locked
from swipewatch.domain.cases import DISMISSAL, Case, CaseAlert, CaseState
from swipewatch.domain.masking import mask_numbers
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rules import AlertState
from swipewatch.domain.transaction import Label, Transaction
from swipewatch.domain.verdicts import standing
from swipewatch.ingest.verdicts import Histories
from swipewatch.settings import Settings


class Closing(NamedTuple):
    """An alert whose transaction gets no label is dismissed."""

    author: str
    label: Label | None
    note: str | None = None
    transactions: Sequence[str] | None = None  # The ids of those that get `label`. None stands for all.
    others: Label | None = None
    version: int | None = None  # The case's, as the author saw it.


async def close(db: Database, id: int, closing: Closing) -> Case:
    limit, after = db.settings.limits.case_verdicts_per_commit, 0
    while True:
        async with working(db, closing.author) as work:
            case = await find_unclosed(work, id)
            if not after:
                await check_seen(work, case, closing.version, closing.author)
                seen, chosen = closing.version or case.version, await _chosen(work, case, closing)
                await case_alerts.forget_closings(work.connection, [id])
            left = await case_alerts.unlabelled(work.connection, id, seen, after, limit + 1)
            turn = left[:limit]
            labels = {
                a.seq: closing.label if chosen is None or a.seq in chosen else closing.others for a in turn
            }
            _note_settled(work, case, turn, labels)
            if len(left) <= limit:
                await _end(work, db.settings, case, seen, closing)
            # All of the above is stored first, so that decisions wait for the labels alone.
            await work.save()
            async with locked(work.connection) as write:
                await _settle(write, work, id, turn, labels, closing)
        if case.state is CaseState.CLOSED:
            return case
        after = turn[-1].seq


async def _chosen(work: Casework, case: Case, closing: Closing) -> Collection[int] | None:
    """The `seq` of each alert whose transaction was named."""
    if closing.transactions is None:
        return None
    found = await find_transactions(work.connection, closing.transactions, frozenset({"label"}))
    placed = await case_alerts.of_transactions(work.connection, [t.seq for t in found.values()])
    for id in closing.transactions:
        own = [alert for alert in placed[found[id].seq] if alert.case_id == case.id] if id in found else []
        named = f'"{mask_numbers(id)}"'
        if not own:
            raise Refusal(f"{named} is not in case {case.id}", code="NOT_FOUND", field="transactions")
        if min(alert.joined for alert in own) > (closing.version or case.version):
            raise Refusal(f"{named} joined the case after this version", code="CONFLICT", field="version")
        if found[id].label not in (None, closing.label):
            message = f"{named} is labelled {found[id].label} already: change that with labelTransactions"
            raise Refusal(message, code="CONFLICT", field="transactions")
    return {alert.seq for own in placed.values() for alert in own}


def _note_settled(
    work: Casework, case: Case, turn: Sequence[CaseAlert], labels: Mapping[int, Label | None]
) -> None:
    work.keep_case(case)
    for alert in turn:
        if alert.state is AlertState.OPEN:
            case.open_alert_count -= 1
            alert.closed_with = DISMISSAL
        alert.label = labels[alert.seq]
        alert.state = AlertState.RESOLVED if alert.label else AlertState.DISMISSED
        work.keep_alert(alert)


async def _end(work: Casework, settings: Settings, case: Case, seen: int, closing: Closing) -> None:
    """The author has not seen the alerts that joined later, so those stay open, in a new case."""
    case.state = CaseState.CLOSED
    if unseen := await case_alerts.open_since(work.connection, case.id, seen):
        await Gathering(work, settings).move_out(case, [alert.seq for alert in unseen])
    await work.recount([case])
    work.close(case, closing.author, closing.note)


async def _settle(
    write: Write,
    work: Casework,
    id: int,
    turn: Sequence[CaseAlert],
    labels: Mapping[int, Label | None],
    closing: Closing,
) -> None:
    """A label that someone has given since the case last looked stands, and the case hears of it later."""
    transactions = await _transactions(write, turn)
    histories = await Histories.load(write, transactions.values())
    dismissed, labelled = [], set()
    for alert in turn:
        t, label = transactions.get(alert.seq), labels[alert.seq]
        if t and t.label:
            alert.closed_with = None
        elif t and label:
            if t.seq not in labelled:  # A payment and its increments may each have an alert.
                histories.label(t, label, None, closing.author, closing.note)
                labelled.add(t.seq)
            alert.closed_with = histories.version(t)
        else:
            # Retention may have closed its day, and it can then take no label.
            alert.state, alert.label = AlertState.DISMISSED, None
            dismissed.append(alert.seq)
        work.keep_alert(alert)
    await histories.save()
    if dismissed:
        await alerts.dismiss(write, dismissed, closing.author, closing.note)
    ids = [t.id for t in transactions.values()]
    detail = {"label": closing.label, "others": closing.others, "transactions": len(ids), "ids": ids}
    await audit(write, closing.author, "closeCase", str(id), detail)


async def reopen(db: Database, author: str, id: int, note: str | None, version: int | None) -> Case:
    """Returns the case that then holds the alerts, which is a newer one if its subject has one open."""
    limit, first, holder = db.settings.limits.case_verdicts_per_commit, True, None
    while True:
        async with working(db, author) as work:
            case = await find(work, id)
            if first:
                if case.state is not CaseState.CLOSED:
                    raise Refusal(f"case {id} is not closed", code="CONFLICT", field="id")
                await check_seen(work, case, version, author)
            turn = await case_alerts.settled_by_closing(work.connection, id, limit)
            seqs = [alert.seq for alert in turn]
            async with locked(work.connection) as write:
                await _unsettle(write, work, id, turn, author)
                await work.save()
                await Gathering(work, db.settings, author, note).follow((), seqs)
            placed = await _reopened(work, seqs)
            holder = await find(work, placed.case_id) if placed else holder
            if len(turn) < limit:
                if holder is None:
                    raise _nothing_to_take_back(id)
                return holder
        first = False


async def _reopened(work: Casework, seqs: Collection[int]) -> CaseAlert | None:
    await work.save()
    placed = await case_alerts.by_seqs(work.connection, seqs)
    return next((alert for alert in placed.values() if alert.state is AlertState.OPEN), None)


async def _unsettle(write: Write, work: Casework, id: int, turn: Sequence[CaseAlert], author: str) -> None:
    """A verdict of the author's own is undone. Another person's stays in the history, and is taken back."""
    transactions = await _transactions(write, turn)
    histories = await Histories.load(write, transactions.values())
    for alert in turn:
        t = transactions.get(alert.seq)
        # If anyone has confirmed or overruled the verdict since, the label is theirs.
        if t and [verdict.seq for verdict in standing(histories.of(t))] == [alert.closed_with]:
            (verdict,) = standing(histories.of(t))
            if verdict.author == author:
                await histories.undo(t, verdict)
            else:
                histories.label(t, None, None, author, None)
    await histories.save()
    await alerts.undismiss(write, [alert.seq for alert in turn if alert.closed_with == DISMISSAL])
    for alert in turn:
        alert.closed_with = None
        work.keep_alert(alert)
    ids = [t.id for t in transactions.values()]
    await audit(write, author, "reopenCase", str(id), {"transactions": len(ids), "ids": ids})


async def _transactions(write: Write, turn: Sequence[CaseAlert]) -> dict[int, Transaction]:
    """By the alert's `seq`, those that retention has not closed."""
    owners = await alerts.transaction_seqs(write.connection, [alert.seq for alert in turn])
    places = [
        (a.occurred_at, owners[a.seq]) for a in turn if a.seq in owners and a.occurred_at >= write.kept_from
    ]
    found = {t.seq: t for t in await transactions_at(write.connection, places, COLUMNS)}
    return {a.seq: found[owners[a.seq]] for a in turn if owners.get(a.seq) in found}


def _nothing_to_take_back(id: int) -> Refusal:
    return Refusal(
        f"no verdict from closing case {id} still stands: its alerts were labelled or dismissed by "
        "themselves. To reopen it, take back the label of one of its transactions",
        code="CONFLICT",
        field="id",
    )
