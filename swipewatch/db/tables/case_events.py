"""Reading the timelines of cases, which together are also a stream."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import asyncpg

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.domain.cases import CaseEvent, CasePriority, ListedField
from swipewatch.domain.events import EventType

_COLUMNS = ", ".join(CaseEvent.__struct_fields__)
_OF_TYPES = "($1::text[] IS NULL OR type = ANY($1))"


class TimelineQuery(NamedTuple):
    types: tuple[EventType, ...] | None
    before: int | None
    limit: int


def _event(row: asyncpg.Record) -> CaseEvent:
    event = CaseEvent(*row)
    event.type = EventType(event.type)
    event.priority = event.priority and CasePriority(event.priority)
    event.field = event.field and ListedField(event.field)
    return event


async def _read(connection: Connection, rest: str, *arguments: object) -> list[CaseEvent]:
    return [_event(row) for row in await connection.fetch(f"SELECT {_COLUMNS} FROM {rest}", *arguments)]


async def fetch_events(db: Database, _: None, seqs: Sequence[int]) -> list[CaseEvent | None]:
    async with db.connection() as connection:
        found = {
            event.seq: event for event in await _read(connection, "case_events WHERE seq = ANY($1)", seqs)
        }
    return [found.get(seq) for seq in seqs]


@despite_moves
async def fetch_timelines(db: Database, query: TimelineQuery, ids: Sequence[int]) -> list[list[CaseEvent]]:
    """The newest first."""
    rest = f"""unnest($2::bigint[]) AS wanted, LATERAL (
        SELECT * FROM case_events WHERE case_id = wanted AND {_OF_TYPES} AND ($3::bigint IS NULL OR seq < $3)
        ORDER BY seq DESC LIMIT $4
    ) AS e ORDER BY seq DESC"""
    found = defaultdict(list)
    async with db.snapshot() as connection:
        for event in await _read(connection, rest, query.types, ids, query.before, query.limit):
            found[event.case_id].append(event)
    return [found[id] for id in ids]


async def events_between(
    connection: Connection,
    after: int,
    through: int,
    limit: int,
    *,
    types: Sequence[EventType] | None = None,
    case_id: int | None = None,
) -> list[CaseEvent]:
    """The first that match of those in (after, through], in order."""
    rest = f"""case_events WHERE {_OF_TYPES} AND ($2::bigint IS NULL OR case_id = $2)
        AND seq > $3 AND seq <= $4 ORDER BY seq LIMIT $5"""
    return await _read(connection, rest, types, case_id, after, through, limit)


async def last_event(connection: Connection) -> CaseEvent | None:
    return next(iter(await _read(connection, "case_events ORDER BY seq DESC LIMIT 1")), None)


async def last_by_others(connection: Connection, case_id: int, after: int, author: str) -> CaseEvent | None:
    """The last thing that anyone but this author has done to the case since an event."""
    rest = "case_events WHERE case_id = $1 AND seq > $2 AND author <> $3 ORDER BY seq DESC LIMIT 1"
    return next(iter(await _read(connection, rest, case_id, after, author)), None)


async def is_behind_retention(connection: Connection, seq: int) -> bool:
    """For an event that is not stored. Each `seq` is used, so one that was handed out has been dropped."""
    return bool(await connection.fetchval("SELECT $1 <= last_event FROM casework", seq))
