"""What people do to a case short of closing it. None of this takes the write lock."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime

from swipewatch.cases.gathering import catch_up, raise_priority, wake
from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.tables import case_events, cases
from swipewatch.db.write.casework import Casework, casework
from swipewatch.detect.language.source import unknown
from swipewatch.domain.caller import Role
from swipewatch.domain.cases import Case, CaseEvent, CasePriority, CaseState
from swipewatch.domain.events import EventType
from swipewatch.domain.keys import ADMIN_NAME
from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal

_WORKING_ROLES = (Role.ADMIN, Role.ANALYST, Role.REVIEWER)


@asynccontextmanager
async def working(db: Database, author: str) -> AsyncIterator[Casework]:
    """Work by a person, on cases that are up to date."""
    await catch_up(db)
    async with casework(db) as work:
        await cases.add_caseworker(work.connection, author)
        yield work


async def find(work: Casework, id: int) -> Case:
    if (case := (await work.by_ids([id])).get(id)) is None:
        raise Refusal("there is no case with this id", code="NOT_FOUND", field="id")
    return case


async def find_unclosed(work: Casework, id: int) -> Case:
    case = await find(work, id)
    if case.state is CaseState.CLOSED:
        by = f" by {case.closed_by}" if case.closed_by else ""
        raise Refusal(f"case {id} has been closed{by}", code="CONFLICT", field="id")
    return case


async def check_seen(work: Casework, case: Case, version: int | None, author: str) -> None:
    """Refuses if someone else has acted on the case since the version that the author saw."""
    if version is None:
        return
    if not 0 < version <= case.version:
        raise Refusal(f"case {case.id} has had no such version: give its `version`", field="version")
    if event := await case_events.last_by_others(work.connection, case.id, version, author):
        message = f"{event.author} has changed case {case.id} since you saw it: read it again"
        raise Refusal(message, code="CONFLICT", field="version")


async def caseworkers(connection: Connection) -> list[str]:
    """Those to whom a case can be handed."""
    return sorted({ADMIN_NAME, *await cases.caseworkers(connection, _WORKING_ROLES)})


async def claim(db: Database, author: str, id: int | None) -> Case | None:
    """With no id, the most urgent open case that nobody has."""
    async with working(db, author) as work:
        case = await (work.most_urgent() if id is None else find_unclosed(work, id))
        if case and case.assignee not in (None, author):
            raise Refusal(f"{case.assignee} has case {id} already", code="CONFLICT", field="id")
        if case and case.assignee is None:
            _assign(work, case, author, author, None)
    return case


async def assign(
    db: Database, author: str, id: int, to: str | None, note: str | None, version: int | None
) -> Case:
    """With nobody to hand it to, the case goes back to the queue."""
    async with working(db, author) as work:
        case = await find_unclosed(work, id)
        await check_seen(work, case, version, author)
        if to is not None and to not in (known := await caseworkers(work.connection)):
            raise Refusal(mask_digits(unknown("caseworker", to, known)), code="NOT_FOUND", field="to")
        if to != case.assignee or note:
            _assign(work, case, to, author, note)
    return case


def _assign(work: Casework, case: Case, to: str | None, author: str, note: str | None) -> None:
    case.assignee = to
    work.log(case, CaseEvent(EventType.CASE_ASSIGNED, author, note, assignee=to))


async def snooze(db: Database, author: str, id: int, until: datetime | None, note: str | None) -> Case:
    """With no time, the case wakes now."""
    async with working(db, author) as work:
        case = await find_unclosed(work, id)
        if until:
            case.state, case.snoozed_until = CaseState.SNOOZED, until
            work.log(case, CaseEvent(EventType.CASE_SNOOZED, author, note, until=until))
        elif case.state is CaseState.SNOOZED:
            wake(work, case, author, note)
        elif note:
            work.log(case, CaseEvent(EventType.CASE_NOTED, author, note))
    return case


async def prioritise(
    db: Database, author: str, id: int, priority: CasePriority | None, due_at: datetime | None
) -> Case:
    async with working(db, author) as work:
        case = await find_unclosed(work, id)
        before = case.priority, case.due_at, case.priority_chosen
        if priority:
            if priority < case.priority:
                raise_priority(case, priority, work.now, db.settings)
            case.priority, case.priority_chosen = priority, True
        case.due_at = due_at or case.due_at
        if (case.priority, case.due_at, case.priority_chosen) != before:
            event = CaseEvent(EventType.CASE_PRIORITISED, author, priority=case.priority, until=case.due_at)
            work.log(case, event)
    return case


async def add_note(db: Database, author: str, id: int, note: str) -> Case:
    """A note that is sent twice in a row is kept once."""
    async with working(db, author) as work:
        case = await find(work, id)
        last = await case_events.events_between(work.connection, case.version - 1, case.version, 1)
        if [(each.type, each.author, each.note) for each in last] != [(EventType.CASE_NOTED, author, note)]:
            work.log(case, CaseEvent(EventType.CASE_NOTED, author, note))
    return case
