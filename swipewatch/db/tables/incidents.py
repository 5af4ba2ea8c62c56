"""Reading incidents, and the stream of their openings and closings. `db.write.monitoring` changes them."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.tables import monitors
from swipewatch.domain.events import EventType
from swipewatch.domain.monitors import Incident

COLUMNS = [name for name in Incident.__struct_fields__ if name not in ("definition", "monitor")]

_AS_IT_STANDS = f"SELECT monitor_id, {', '.join(COLUMNS)} FROM incidents"
# An event shows its incident as open or closed as it left it, however long ago that was.
_OF_THE_EVENT = {
    **{name: f"e.{name}" for name in ("seq", "at")},
    **{
        name: f"CASE WHEN e.type = '{EventType.INCIDENT_CLOSED}' THEN {name} END"
        for name in ("ended_at", "ending")
    },
}
_AT_ITS_EVENT = f"""
    SELECT monitor_id, {", ".join(f"{_OF_THE_EVENT.get(name, name)} AS {name}" for name in COLUMNS)}
    FROM incident_events AS e JOIN incidents ON id = incident_id
"""
_NAMED = "($1::text IS NULL OR monitor_id IN (SELECT id FROM monitors WHERE name = $1))"
_SELECTED = f"{_NAMED} AND ($2::boolean IS NULL OR (ended_at IS NULL) = $2)"


class Selection(NamedTuple):
    """A field that is None matches every incident."""

    monitor: str | None = None
    open: bool | None = None


async def _read(connection: Connection, sql: str, *arguments: object) -> list[Incident]:
    rows = await connection.fetch(sql, *arguments)
    found = await monitors.by_ids(connection, {row["monitor_id"] for row in rows}) if rows else {}
    return [
        msgspec.convert({**row, "monitor": monitor, "definition": monitor.definition}, Incident)
        for row in rows
        if (monitor := found.get(row["monitor_id"]))
    ]


async def find(connection: Connection, id: int) -> Incident | None:
    return next(iter(await _read(connection, f"{_AS_IT_STANDS} WHERE id = $1", id)), None)


async def unended(connection: Connection, monitor_id: int, by: datetime | None = None) -> list[Incident]:
    """A monitor's open incidents, with those that ended after `by` if that is given."""
    sql = f"{_AS_IT_STANDS} WHERE monitor_id = $1 AND (ended_at IS NULL OR ended_at > $2) ORDER BY id"
    return await _read(connection, sql, monitor_id, by)


async def page(
    connection: Connection, selection: Selection, before: tuple[datetime, int] | None, limit: int
) -> list[Incident]:
    """The last to start first."""
    sql = f"""{_AS_IT_STANDS} WHERE {_SELECTED} AND ($4::bigint IS NULL OR (started_at, id) < ($3, $4))
        ORDER BY started_at DESC, id DESC LIMIT $5"""
    return await _read(connection, sql, *selection, *(before or (None, None)), limit)


@despite_moves
async def count(db: Database, selection: Selection) -> int:
    async with db.snapshot() as connection:
        return int(await connection.fetchval(f"SELECT count(*) FROM incidents WHERE {_SELECTED}", *selection))


async def fetch_open_counts(db: Database, _: None, monitor_ids: Sequence[int]) -> list[int]:
    sql = """SELECT monitor_id, count(*) FROM incidents
        WHERE monitor_id = ANY($1) AND ended_at IS NULL GROUP BY monitor_id"""
    counts = {row[0]: row[1] for row in await db.fetch(sql, monitor_ids)}
    return [counts.get(id, 0) for id in monitor_ids]


async def fetch_events(db: Database, _: None, seqs: Sequence[int]) -> list[Incident | None]:
    async with db.connection() as connection:
        events = await _read(connection, f"{_AT_ITS_EVENT} WHERE e.seq = ANY($1)", seqs)
    found = {event.seq: event for event in events}
    return [found.get(seq) for seq in seqs]


async def events_between(
    connection: Connection, after: int, through: int, limit: int, *, monitor: str | None = None
) -> list[Incident]:
    """The first that match of those in (after, through], in order."""
    sql = f"{_AT_ITS_EVENT} WHERE {_NAMED} AND e.seq > $2 AND e.seq <= $3 ORDER BY e.seq LIMIT $4"
    return await _read(connection, sql, monitor, after, through, limit)


async def last_event(connection: Connection) -> Incident | None:
    return next(iter(await _read(connection, f"{_AT_ITS_EVENT} ORDER BY e.seq DESC LIMIT 1")), None)


async def is_behind_retention(connection: Connection, seq: int) -> bool:
    """For an event that is not stored. Each `seq` is used, so one that was handed out has been dropped."""
    return bool(await connection.fetchval("SELECT $1 <= last_event FROM monitoring", seq))
