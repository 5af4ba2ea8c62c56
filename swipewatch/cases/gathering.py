"""Keeps cases in step with alerts, apart from decisions so that those never wait for it.

An open alert joins the unclosed case that has its card or account as a member, or else that of its subject,
or opens one. A case closes when its last open alert is labelled or dismissed, and reopens when one of its
alerts does. A background job does this work, and whoever reads or changes a case first does any that is left,
so nobody sees the cases lag.
"""

import asyncio
from collections.abc import Callable, Collection
from datetime import datetime
from time import monotonic
from typing import NoReturn

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.tables import case_alerts, case_members
from swipewatch.db.tables.case_alerts import Backlog, Standing
from swipewatch.db.write.casework import Casework, casework
from swipewatch.domain.cases import Case, CaseAlert, CaseEvent, CasePriority, CaseState, Subject, priority_for
from swipewatch.domain.events import EventType
from swipewatch.domain.links import Holder
from swipewatch.domain.problems import Unavailable
from swipewatch.domain.rules import AlertState
from swipewatch.domain.transaction import Transaction
from swipewatch.settings import Settings

_REST = 4  # Times as long as the turn before it took.
_LONGEST_REST_SECONDS = 0.5


async def keep_gathering(db: Database, on_change: Callable[[], None]) -> NoReturn:
    """A background job. In a flood it rests between turns, to leave most of the processor to decisions."""
    while True:
        backlog = await _backlog(db)
        while backlog:
            began = monotonic()
            if await _take_turn(db, backlog):
                backlog = None
            on_change()
            if backlog:
                await asyncio.sleep(min(_REST * (monotonic() - began), _LONGEST_REST_SECONDS))
        await asyncio.sleep(db.settings.limits.gathering_poll_seconds)


async def catch_up(db: Database) -> None:
    """Brings the cases up to date with every write that has been acknowledged."""
    deadline = monotonic() + db.settings.limits.gathering_wait_seconds
    if backlog := await _backlog(db):
        while not await _take_turn(db, backlog):
            if monotonic() > deadline:
                raise Unavailable("many alerts are still being gathered into cases: try again shortly")


@despite_moves
async def _backlog(db: Database) -> Backlog | None:
    async with db.moment(db.cases) as connection:
        return await case_alerts.backlog(connection)


async def _take_turn(db: Database, backlog: Backlog) -> bool:
    """Works off a part of the backlog, and says whether that was the last."""
    limit = db.settings.limits.gathered_per_commit
    async with casework(db) as work:
        woken = await work.due_to_wake(limit)
        for case in woken:
            wake(work, case, None)
        new = await case_alerts.open_between(
            work.connection, work.gathered_through, backlog.last_alert, limit
        )
        work.gathered_through = (
            new[-1] if len(new) == limit else max(work.gathered_through, backlog.last_alert)
        )
        changed = await case_alerts.take_changes(work.connection, backlog.last_change, limit)
        await Gathering(work, db.settings).follow(new, changed)
    return max(len(woken), len(new), len(changed)) < limit


def wake(work: Casework, case: Case, author: str | None, note: str | None = None) -> None:
    case.state, case.snoozed_until = CaseState.OPEN, None
    work.log(case, CaseEvent(EventType.CASE_WOKEN, author, note))


def raise_priority(case: Case, priority: CasePriority, since: datetime, settings: Settings) -> None:
    """The case is then due within the time that this priority allows, if it was not due sooner."""
    case.priority, case.due_at = priority, min(case.due_at, since + settings.case_time_allowed[priority])


def _holders(t: Transaction) -> tuple[Holder, Holder]:
    return Holder(card=t.card), Holder(account=t.account)


class Gathering:
    """One pass over some alerts. `author` and `note` are those of whoever reopened them, if that is known."""

    def __init__(
        self, work: Casework, settings: Settings, author: str | None = None, note: str | None = None
    ) -> None:
        self._work = work
        self._settings = settings
        self._author, self._note = author, note
        self._cases: dict[int, Case] = {}
        self._unclosed: dict[Subject, Case] = {}
        self._rings: dict[Holder, list[tuple[int, Case]]] = {}  # Each member's cases, and when it joined.
        self._new_cards: dict[int, str | None] = {}  # By case, the id that its card takes once it closes.
        self._reopened: set[int] = set()
        self._left: dict[int, Case] = {}  # Those that an alert has moved out of.
        self._settled_by: dict[int, str | None] = {}  # By case, whoever last settled one of its alerts.

    async def follow(self, new: Collection[int], changed: Collection[int]) -> None:
        """Each is the `seq` of an alert. One that its case has already seen as it is now changes nothing."""
        fresh = set(new) - set(changed)
        for alert, placed in await self._load({*new, *changed}):
            t = alert.transaction
            if placed is None:
                if alert.state is AlertState.OPEN:
                    self._add(t, t.received_at if t.seq in fresh else self._work.now)
                continue
            case = self._cases[placed.case_id]
            if case.card and case.card != t.card and not self._follow_card(case, placed, alert):
                continue
            if (placed.state, placed.label) != (alert.state, t.label):
                self._revise(case, placed, alert)
        await self._finish()

    async def move_out(self, case: Case, seqs: Collection[int]) -> None:
        """Gives some open alerts of a case that is being closed a new case, as if they had come later."""
        for alert, _ in await self._load(seqs):
            self._move(case, alert.transaction, alert.transaction.received_at)

    async def regroup(self, seqs: Collection[int]) -> None:
        """Moves each of these alerts that is open to the case that it would join now, as members changed."""
        for alert, placed in await self._load(seqs):
            if not placed or not (placed.state is alert.state is AlertState.OPEN):
                continue
            case, t = self._cases[placed.case_id], alert.transaction
            if case is not (ring := self._ring_of(t)) and (ring or case.subject != Subject.of(t)):
                case.open_alert_count -= 1
                self._settled_by[case.id] = self._author
                other = self._move(case, t, self._work.now)
                other.due_at = min(other.due_at, case.due_at)
        await self._finish()

    async def _load(self, seqs: Collection[int]) -> list[tuple[Standing, CaseAlert | None]]:
        if not seqs:
            return []
        alerts = await case_alerts.standings(self._work.connection, seqs)
        placed = await case_alerts.by_seqs(self._work.connection, seqs)
        self._cases = await self._work.by_ids({each.case_id for each in placed.values()})
        subjects = {Subject.of(alert.transaction) for alert in alerts}
        self._unclosed = await self._work.unclosed(subjects)
        holders = {holder for alert in alerts for holder in _holders(alert.transaction)}
        found = await case_members.memberships(self._work.connection, holders, self._cases)
        rings = await self._work.by_ids({id for _, _, id in found})
        for holder, joined, id in found:
            self._rings.setdefault(holder, []).append((joined, rings[id]))
        return [(alert, placed.get(alert.transaction.seq)) for alert in alerts]

    def _ring_of(self, t: Transaction) -> Case | None:
        """The unclosed case that last took in the transaction's card or account."""
        if not self._rings:
            return None
        joined = (each for holder in _holders(t) for each in self._rings.get(holder, ()))
        unclosed = {event: case for event, case in joined if case.state is not CaseState.CLOSED}
        return unclosed[max(unclosed)] if unclosed else None

    def _add(self, t: Transaction, since: datetime) -> Case:
        work, subject = self._work, Subject.of(t)
        if case := self._ring_of(t) or self._unclosed.get(subject):
            work.log(case, CaseEvent(EventType.CASE_ALERT_ADDED, alert_seq=t.seq), since)
        else:
            priority = priority_for(t, 1)
            case = work.new_case(subject, since, since + self._settings.case_time_allowed[priority], priority)
            work.log(case, CaseEvent(EventType.CASE_OPENED, alert_seq=t.seq, priority=priority), since)
            self._route_to(case)
        work.keep_alert(
            CaseAlert(t.seq, t.occurred_at, case.id, case.version, t.amount, t.currency, t.rules or [])
        )
        case.alert_count += 1
        case.open_alert_count += 1
        case.rules = sorted({*case.rules, *(t.rules or ())})
        if case.state is CaseState.SNOOZED:
            wake(work, case, None)
        if not case.priority_chosen and (priority := priority_for(t, case.open_alert_count)) < case.priority:
            raise_priority(case, priority, since, self._settings)
            work.log(case, CaseEvent(EventType.CASE_PRIORITISED, priority=priority, until=case.due_at), since)
        return case

    def _revise(self, case: Case, placed: CaseAlert, alert: Standing) -> None:
        work, t = self._work, alert.transaction
        if alert.state is not AlertState.OPEN:
            case.open_alert_count -= placed.state is AlertState.OPEN
            self._settled_by[case.id] = alert.resolved_by
            event = CaseEvent(EventType.CASE_ALERT_SETTLED, alert.resolved_by, alert_seq=t.seq, label=t.label)
            work.log(case, event)
        elif case.state is CaseState.CLOSED and (case.subject in self._unclosed or self._ring_of(t)):
            self._move(case, t, work.now)
            return
        else:
            case.open_alert_count += 1
            if case.state is CaseState.CLOSED:
                self._reopen(case)
            elif case.id not in self._reopened:
                work.log(case, CaseEvent(EventType.CASE_ALERT_REOPENED, self._author, alert_seq=t.seq))
        placed.state, placed.label = alert.state, t.label
        work.keep_alert(placed)

    def _follow_card(self, case: Case, placed: CaseAlert, alert: Standing) -> bool:
        """For a card whose id has been corrected. False if the alert has gone to a case under the new id."""
        t = alert.transaction
        if case.state is CaseState.CLOSED or Subject.of(t) not in self._unclosed:
            case.card = t.card
            self._work.keep_case(case)
            if case.state is not CaseState.CLOSED:
                self._route_to(case)
            return True
        self._new_cards[case.id] = t.card
        if alert.state is not AlertState.OPEN:
            return True
        case.open_alert_count -= placed.state is AlertState.OPEN
        self._settled_by.setdefault(case.id, None)
        self._move(case, t, self._work.now)
        return False

    def _reopen(self, case: Case) -> None:
        case.state, case.closed_at, case.closed_by, case.label = CaseState.OPEN, None, None, None
        self._work.log(case, CaseEvent(EventType.CASE_REOPENED, self._author, self._note))
        self._reopened.add(case.id)
        self._route_to(case)

    def _move(self, case: Case, t: Transaction, since: datetime) -> Case:
        other = self._add(t, since)
        note = None if case.id in self._left else self._note
        event = CaseEvent(EventType.CASE_ALERT_MOVED, self._author, note, alert_seq=t.seq, moved_to=other.id)
        self._work.log(case, event)
        self._left[case.id] = case
        return other

    def _route_to(self, case: Case) -> None:
        if any(case.subject):
            self._unclosed[case.subject] = case

    async def _finish(self) -> None:
        settled = (self._cases[id] for id in self._settled_by)
        done = [case for case in settled if case.state is not CaseState.CLOSED and not case.open_alert_count]
        await self._work.recount([*done, *self._left.values()])
        for case in done:
            self._work.close(case, self._settled_by[case.id])
            case.card = self._new_cards.get(case.id, case.card)
        if done:
            await case_alerts.forget_closings(self._work.connection, [case.id for case in done])
