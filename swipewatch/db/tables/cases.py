"""Reading cases. `db.write.casework` changes them."""

from collections.abc import Sequence
from datetime import datetime

import asyncpg

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.sql import Parameters
from swipewatch.domain.cases import Case, CaseFilter, CaseOrder, CasePriority, CaseState

CASE_COLUMNS = ", ".join(Case.__struct_fields__)

# A case's place in an order: its priority, where the order goes by that; a time; and its id.
Place = tuple[int, datetime, int]

_TIMES = {
    CaseOrder.URGENCY: "due_at",
    CaseOrder.OLDEST: "opened_at",
    CaseOrder.NEWEST: "opened_at",
    CaseOrder.LAST_CLOSED: "closed_at",
}
# Through its tokens, a key also answers for the names that begin with its own and a slash.
_CASEWORKERS = """
    SELECT name FROM keys WHERE revoked_at IS NULL AND role = ANY($1)
    UNION SELECT name FROM caseworkers AS worker WHERE (
        SELECT bool_or(revoked_at IS NULL AND role = ANY($1)) FROM keys
        WHERE worker.name = keys.name OR starts_with(worker.name, keys.name || '/')
    ) IS NOT FALSE
"""


def as_case(row: asyncpg.Record) -> Case:
    case = Case(*row)
    case.state, case.priority = CaseState(case.state), CasePriority(case.priority)
    return case


def place_of(case: Case, order: CaseOrder) -> Place:
    return case.priority, getattr(case, _TIMES[order]), case.id


async def fetch_cases(db: Database, _: None, ids: Sequence[int]) -> list[Case | None]:
    rows = await db.fetch(f"SELECT {CASE_COLUMNS} FROM cases WHERE id = ANY($1)", ids)
    found = {case.id: case for case in map(as_case, rows)}
    return [found.get(id) for id in ids]


async def page(
    connection: Connection, filter: CaseFilter, order: CaseOrder, after: Place | None, limit: int
) -> list[Case]:
    p = Parameters()
    keys = [("priority", "smallint"), (_TIMES[order], "timestamptz"), ("id", "bigint")]
    keys = keys if order is CaseOrder.URGENCY else keys[1:]
    direction, beyond = ("DESC", "<") if order in (CaseOrder.NEWEST, CaseOrder.LAST_CLOSED) else ("ASC", ">")
    tests = _matching(filter._replace(state=None), p)
    if after:
        values = (p(value, type_) for value, (_, type_) in zip(after[-len(keys) :], keys, strict=True))
        tests += f" AND ({', '.join(name for name, _ in keys)}) {beyond} ({', '.join(values)})"
    first = f"ORDER BY {', '.join(f'{name} {direction}' for name, _ in keys)} LIMIT {limit:d}"
    # The indexes begin with the state, so each state is read by itself.
    parts = (
        f"(SELECT {CASE_COLUMNS} FROM cases WHERE state = '{state}' AND {tests} {first})"
        for state in ([filter.state] if filter.state else CaseState)
    )
    rows = await connection.fetch(f"SELECT * FROM ({' UNION ALL '.join(parts)}) AS c {first}", *p.values)
    return [as_case(row) for row in rows]


async def count(connection: Connection, filter: CaseFilter) -> int:
    p = Parameters()
    return int(
        await connection.fetchval(f"SELECT count(*) FROM cases WHERE {_matching(filter, p)}", *p.values)
    )


def _matching(filter: CaseFilter, p: Parameters) -> str:
    equal = {name: getattr(filter, name) for name in ("state", "assignee")}
    tests = [f"{name} = {p(value, 'text')}" for name, value in equal.items() if value is not None]
    for name in "account", "card":
        if (value := getattr(filter, name)) is not None:
            own = f"{name} = {p(value, 'text')}"
            tests.append(f"({own} OR id = ANY(ARRAY(SELECT case_id FROM case_members WHERE {own})))")
    if filter.accounts is not None:
        tests.append(f"account = ANY({p(list(filter.accounts), 'text[]')})")
    if filter.assigned is not None:
        tests.append("assignee IS NOT NULL" if filter.assigned else "assignee IS NULL")
    if filter.overdue is not None:
        tests.append(f"{'' if filter.overdue else 'NOT '}(state = 'OPEN' AND due_at < now())")
    if filter.priority is not None:
        tests.append(f"priority = ANY({p(filter.priority, 'smallint[]')})")
    if filter.rule is not None:
        tests.append(f"{p(filter.rule, 'text')} = ANY(rules)")
    return " AND ".join(tests) or "true"


async def caseworkers(connection: Connection, roles: Sequence[str]) -> list[str]:
    """The live keys with these roles, and all others who have worked on a case and are not revoked."""
    return [name for (name,) in await connection.fetch(_CASEWORKERS, roles)]


async def add_caseworker(connection: Connection, name: str) -> None:
    await connection.execute("INSERT INTO caseworkers VALUES ($1) ON CONFLICT DO NOTHING", name)
