"""Adding cards and accounts to a case, so that a whole ring is one piece of work, and taking them out again.

A case with members has no subject. Its former subject becomes its first member, and while it is unclosed its
members' alerts go to it rather than to cases of their own. Alerts are moved in short turns. If that is cut
short, the same call finishes the work.
"""

from collections.abc import Sequence
from typing import NamedTuple

from swipewatch.cases.actions import check_seen, find, find_unclosed, working
from swipewatch.cases.gathering import Gathering
from swipewatch.db.connection.database import Database
from swipewatch.db.tables import case_members
from swipewatch.db.write.casework import Casework
from swipewatch.domain.cases import Case, CaseEvent
from swipewatch.domain.events import EventType
from swipewatch.domain.links import Holder
from swipewatch.domain.problems import Refusal


class Change(NamedTuple):
    author: str
    holders: Sequence[Holder]
    adding: bool
    note: str | None
    version: int | None  # The case's, as the author saw it.


async def change_members(db: Database, id: int, change: Change) -> Case:
    limits, waiting = db.settings.limits, None
    while True:
        async with working(db, change.author) as work:
            if waiting is None:
                case = await find_unclosed(work, id)
                await check_seen(work, case, change.version, change.author)
                moved = await (_add if change.adding else _remove)(work, case, change)
                case.member_count = await case_members.count(work.connection, id)
                if case.member_count > limits.case_members:
                    raise Refusal(f"a case may have {limits.case_members:,} members", code="LIMIT")
                await work.save()
                waiting = await case_members.open_alerts_of(work.connection, moved)
            turn, waiting = waiting[: limits.gathered_per_commit], waiting[limits.gathered_per_commit :]
            await Gathering(work, db.settings, change.author).regroup(turn)
            if not waiting:
                return await find(work, id)


async def _add(work: Casework, case: Case, change: Change) -> Sequence[Holder]:
    """Returns those whose alerts may have to move, as `_remove` does."""
    known = await case_members.with_transactions(work.connection, change.holders)
    if unknown := [each for each in change.holders if each not in known]:
        kind = "card" if unknown[0].card is not None else "account"
        place = [each for each in change.holders if getattr(each, kind) is not None].index(unknown[0])
        message = f"no transaction has the {kind} at place {place + 1} of `{kind}s`"
        raise Refusal(message, code="NOT_FOUND", field=f"{kind}s")
    subject = [Holder(case.card, case.account)] if any(case.subject) else []
    case.account = case.card = None
    work.log(case, CaseEvent(EventType.CASE_MEMBERS_ADDED, change.author, change.note))
    added = list(dict.fromkeys([*subject, *change.holders]))
    await case_members.add(work.connection, case.id, added, case.version)
    return added


async def _remove(work: Casework, case: Case, change: Change) -> Sequence[Holder]:
    if await case_members.remove(work.connection, case.id, change.holders):
        work.log(case, CaseEvent(EventType.CASE_MEMBERS_REMOVED, change.author, change.note))
    return change.holders
