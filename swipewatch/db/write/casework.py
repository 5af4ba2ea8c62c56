"""The one way to change cases: a transaction under the case lock.

The lock orders all work on cases. So two people never claim the same one, and the `seq` of events goes up in
the order of commit. Decisions never take it. Work that needs other locks as well takes them in this order:
a list's, the case lock, the write lock.
"""

from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import asyncpg

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.sql import Parameters, records
from swipewatch.db.tables.cases import CASE_COLUMNS, as_case
from swipewatch.db.write.lock import preparing, together
from swipewatch.domain.cases import Case, CaseAlert, CaseEvent, CasePriority, CaseState, Subject
from swipewatch.domain.events import EventType

# The tables can grow a thousandfold before they are next analysed, so no plan is kept.
_LOCK = """SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true),
    pg_advisory_xact_lock(hashtext('swipewatch'), 2)"""
_UNCLOSED = """id IN (
    SELECT (SELECT id FROM cases WHERE account = wanted AND nullif(state = 'CLOSED', true) = false)
    FROM unnest($1::text[]) AS wanted
    UNION ALL
    SELECT (SELECT id FROM cases WHERE card = wanted AND nullif(state = 'CLOSED', true) = false)
    FROM unnest($2::text[]) AS wanted
)"""
_MOST_URGENT = "state = 'OPEN' AND assignee IS NULL ORDER BY priority, due_at, id LIMIT 1"
_RECOUNT = """
    SELECT wanted, counted.*, ARRAY(
        SELECT DISTINCT rule FROM case_alerts, unnest(rules) AS rule WHERE case_id = wanted ORDER BY rule
    ) FROM unnest($1::bigint[]) AS wanted, LATERAL (
        -- FRAUD is the first of the labels.
        SELECT count(*), count(*) FILTER (WHERE state = 'OPEN'), min(label)
        FROM case_alerts WHERE case_id = wanted
    ) AS counted
"""


class Casework:
    """Changes to cases, which are made on the objects that it hands out, and stored by `save`."""

    def __init__(self, connection: Connection, counters: asyncpg.Record) -> None:
        self.connection = connection
        self.now = datetime.now(UTC)
        self.gathered_through: int = counters["gathered_through"]
        self._saved_through = self.gathered_through
        self._last_case: int = counters["last_case"]
        self._last_event: int = counters["last_event"]
        self._loaded: dict[int, Case] = {}
        self._changed: dict[int, Case] = {}
        self._alerts: dict[int, CaseAlert] = {}
        self._events: list[CaseEvent] = []

    async def by_ids(self, ids: Collection[int]) -> dict[int, Case]:
        return {case.id: case for case in await self._read("id = ANY($1)", list(ids))} if ids else {}

    async def unclosed(self, subjects: Collection[Subject]) -> dict[Subject, Case]:
        """The case that each subject's next alert joins, if it has one."""
        accounts, cards = [each.account for each in subjects], [each.card for each in subjects]
        found = await self._read(_UNCLOSED, [*filter(None, accounts)], [*filter(None, cards)])
        return {case.subject: case for case in found if case.state is not CaseState.CLOSED}

    async def most_urgent(self) -> Case | None:
        """Of the open cases that nobody has."""
        return next(iter(await self._read(_MOST_URGENT)), None)

    async def due_to_wake(self, limit: int) -> list[Case]:
        due = "state = 'SNOOZED' AND snoozed_until <= now() ORDER BY snoozed_until LIMIT $1"
        return await self._read(due, limit)

    def new_case(
        self, subject: Subject, opened_at: datetime, due_at: datetime, priority: CasePriority
    ) -> Case:
        self._last_case += 1
        case = self._loaded[self._last_case] = Case(self._last_case, *subject, opened_at, due_at, priority)
        return case

    def log(self, case: Case, event: CaseEvent, at: datetime | None = None) -> None:
        """Adds the event to the case's timeline, and marks the case to be saved."""
        self._last_event += 1
        event.seq, event.case_id, event.at = self._last_event, case.id, at or self.now
        case.version = event.seq
        self._events.append(event)
        self.keep_case(case)

    def keep_case(self, case: Case) -> None:
        self._changed[case.id] = case

    def keep_alert(self, alert: CaseAlert) -> None:
        self._alerts[alert.seq] = alert

    def close(self, case: Case, author: str | None, note: str | None = None) -> None:
        """The case must have been recounted, which gives it its label."""
        case.state, case.snoozed_until = CaseState.CLOSED, None
        case.closed_at, case.closed_by = self.now, author
        self.log(case, CaseEvent(EventType.CASE_CLOSED, author, note, label=case.label))

    async def recount(self, cases: Iterable[Case]) -> None:
        """Counts the cases' alerts afresh. One with no open alert gets the label that its alerts have."""
        if not (ids := [case.id for case in cases]):
            return
        await self.save()
        for id, count, open_count, label, rules in await self.connection.fetch(_RECOUNT, ids):
            case = self._changed[id] = self._loaded[id]
            case.alert_count, case.open_alert_count, case.rules = count, open_count, rules
            case.label = None if open_count else label

    async def save(self) -> None:
        if not (self._changed or self._alerts or self.gathered_through != self._saved_through):
            return
        p = Parameters()
        # A case must be closed before its subject's next one is opened.
        cases = sorted(self._changed.values(), key=lambda case: case.state is not CaseState.CLOSED)
        steps = {
            "changed": _upsert("cases", Case.__struct_fields__, cases, p),
            "placed": _upsert("case_alerts", CaseAlert.__struct_fields__, [*self._alerts.values()], p),
            "logged": f"INSERT INTO case_events SELECT * FROM {records('case_events', self._events, p)}",
            "counted": f"""UPDATE casework SET gathered_through = {p(self.gathered_through, "bigint")},
                last_case = {p(self._last_case, "bigint")}, last_event = {p(self._last_event, "bigint")}""",
        }
        await self.connection.execute(together(steps), *p.values)
        self._changed, self._alerts, self._events = {}, {}, []
        self._saved_through = self.gathered_through

    async def _read(self, rest: str, *arguments: object) -> list[Case]:
        """A case that was read before is handed out again, with the changes made to it since."""
        rows = await self.connection.fetch(f"SELECT {CASE_COLUMNS} FROM cases WHERE {rest}", *arguments)
        return [self._loaded.setdefault(case.id, case) for case in map(as_case, rows)]


def _upsert(table: str, columns: tuple[str, ...], rows: list[Case] | list[CaseAlert], p: Parameters) -> str:
    """The first column is the table's key."""
    names, changes = ", ".join(columns), ", ".join(f"{name} = excluded.{name}" for name in columns[1:])
    return f"""INSERT INTO {table} ({names}) SELECT {names} FROM {records(table, rows, p)}
        ON CONFLICT ({columns[0]}) DO UPDATE SET {changes}"""


@asynccontextmanager
async def casework(db: Database) -> AsyncIterator[Casework]:
    """It has a connection of its own, so that those who wait for the lock take none from anyone else."""
    async with preparing(db, db.cases) as connection, case_locked(connection) as work:
        yield work


@asynccontextmanager
async def case_locked(connection: Connection) -> AsyncIterator[Casework]:
    """Takes the case lock in a transaction that has begun, which holds it to its end."""
    await lock_cases(connection)
    (counters,) = await connection.fetch("SELECT gathered_through, last_case, last_event FROM casework")
    work = Casework(connection, counters)
    yield work
    await work.save()


async def lock_cases(connection: Connection) -> None:
    await connection.execute(_LOCK)
