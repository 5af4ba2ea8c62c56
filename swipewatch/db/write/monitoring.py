"""The one way to change monitors and incidents: a transaction under the monitor lock.

The lock makes the `seq` of incidents' events go up in the order of commit. Decisions never take it. Work that
needs other locks as well takes this one after the case lock, and before the write lock.
"""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import msgspec

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.sql import Parameters, records
from swipewatch.db.tables import incidents
from swipewatch.db.write.lock import preparing, together
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.events import EventType
from swipewatch.domain.monitors import Definition, Ending, Incident, Monitor
from swipewatch.domain.transaction import ERASED

_PROGRESS = ("checked_through", "reviewed_at", "reviewed_arrivals", "reviewed_change", "problem", "failed_at")
_ADVANCE = f"""
    UPDATE monitors SET revision = revision + 1,
        {", ".join(f"{name} = ${place}" for place, name in enumerate(_PROGRESS, 3))}
    WHERE id = $1 AND revision = $2 AND retired_at IS NULL RETURNING true
"""
_ADD = """
    INSERT INTO monitors (
        name, definition, saved_by, first_check, checked_through,
        saved_at, reviewed_at, reviewed_arrivals, reviewed_change
    ) SELECT $1, $2, $3, $4, $5, now(), now(), arrivals, (SELECT max(id) FROM row_changes) FROM store
    RETURNING id
"""
# Each part of each incident's key, as `part`, with its `dimension`.
_KEY_PARTS = """
    incidents AS i JOIN monitors AS m ON m.id = i.monitor_id AND m.definition -> 'by' ? $1,
    ROWS FROM (jsonb_array_elements_text(m.definition -> 'by'), unnest(i.key))
        WITH ORDINALITY AS parts (dimension, part, place)
"""
_RENAME = f"""
    UPDATE incidents SET key[named.place] = named.new FROM (
        SELECT i.id, place::integer, new FROM {_KEY_PARTS}, unnest($2::text[], $3::text[]) AS pair (old, new)
        WHERE dimension = $1 AND part = old
    ) AS named WHERE incidents.id = named.id
"""
# The incident's id keeps two keys of one person apart.
_DETACH = f"""
    UPDATE incidents SET key[named.place] = '{ERASED}' || named.id FROM (
        SELECT i.id, place::integer FROM {_KEY_PARTS}
        WHERE dimension = $1 AND part IS NOT NULL AND i.key && $2::text[]
    ) AS named WHERE incidents.id = named.id
"""


async def lock_monitors(connection: Connection) -> None:
    """Takes the lock in a transaction that has begun, which holds it to its end."""
    await connection.execute("SELECT FROM monitoring FOR UPDATE")


@asynccontextmanager
async def monitoring(db: Database) -> AsyncIterator[Connection]:
    async with preparing(db) as connection:
        await lock_monitors(connection)
        yield connection


async def add(connection: Connection, name: str, definition: Definition, author: str, first: datetime) -> int:
    """`first` is the time of its first check. Returns its id."""
    values = name, msgspec.to_builtins(definition), author, first, first - definition.step
    return int(await connection.fetchval(_ADD, *values))


async def retire(connection: Connection, monitor: Monitor) -> None:
    """Its open incidents end, since nothing will check them again."""
    await connection.execute("UPDATE monitors SET retired_at = now() WHERE id = $1", monitor.id)
    ended = await incidents.unended(connection, monitor.id)
    for incident in ended:
        incident.ended_at, incident.ending = datetime.now(UTC), Ending.MONITOR_CHANGED
    await _store(connection, monitor, ended)


async def commit(db: Database, monitor: Monitor, changed: Sequence[Incident] = ()) -> bool:
    """Stores a monitor's progress with the incidents that it opened, followed or closed, all or none.

    It stores none if the monitor has been changed, erased from or checked by someone else since it was read.
    So a check counts once, whatever instances run it and wherever they are cut short.
    """
    async with monitoring(db) as connection:
        progress = (getattr(monitor, name) for name in _PROGRESS)
        if not await connection.fetchval(_ADVANCE, monitor.id, monitor.revision, *progress):
            return False
        await _store(connection, monitor, changed)
    monitor.revision += 1
    return True


async def _store(connection: Connection, monitor: Monitor, changed: Sequence[Incident]) -> None:
    """Each of these is new, or was open. Events are numbered in the order in which they happened."""
    if not changed:
        return
    happened = [(each.started_at, EventType.INCIDENT_OPENED, each) for each in changed if each.id is None]
    happened += [(each.ended_at, EventType.INCIDENT_CLOSED, each) for each in changed if each.ended_at]
    seq, now, events = await connection.fetchval("SELECT last_event FROM monitoring"), datetime.now(UTC), []
    for _, type_, incident in sorted(happened, key=lambda event: event[0]):
        seq += 1
        incident.id, incident.seq, incident.at = incident.id or seq, seq, now
        events.append({"seq": seq, "incident_id": incident.id, "at": now, "type": type_})
    rows = [
        {"monitor_id": monitor.id, **{name: getattr(each, name) for name in incidents.COLUMNS}}
        for each in changed
    ]
    p, moving = Parameters(), (name for name in incidents.COLUMNS if name not in ("id", "key", "started_at"))
    steps = {
        "stored": f"""INSERT INTO incidents SELECT * FROM {records("incidents", rows, p)}
            ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in moving)}""",
        "logged": f"INSERT INTO incident_events SELECT * FROM {records('incident_events', events, p)}",
        "counted": f"UPDATE monitoring SET last_event = {p(seq, 'bigint')}",
    }
    await connection.execute(together(steps), *p.values)


async def keys_among(connection: Connection, dimension: Dimension, values: Collection[str]) -> set[str]:
    """Those of these values that some incident is about."""
    sql = f"SELECT DISTINCT part FROM {_KEY_PARTS} WHERE dimension = $1 AND part = ANY($2)"
    return {part for (part,) in await connection.fetch(sql, dimension, list(values))}


async def rename_keys(connection: Connection, dimension: Dimension, new: Mapping[str, str]) -> None:
    """A check that is under way may have read the old keys, so it is made to start again."""
    await connection.execute(_RENAME, dimension, [*new], [*new.values()])
    outdate = (
        "UPDATE monitors SET revision = revision + 1 WHERE retired_at IS NULL AND definition -> 'by' ? $1"
    )
    await connection.execute(outdate, dimension)


async def detach_keys(connection: Connection, dimension: Dimension, erased: Collection[str]) -> None:
    """Replaces this dimension's value in each key that also holds one of these erased accounts or cards."""
    await connection.execute(_DETACH, dimension, list(erased))


async def redefine(connection: Connection, monitor: Monitor, definition: Definition) -> None:
    """Rewrites a definition in place, as only an erasure does."""
    sql = "UPDATE monitors SET definition = $2, revision = revision + 1, problem = NULL WHERE id = $1"
    await connection.execute(sql, monitor.id, msgspec.to_builtins(definition))


async def drop_old_incidents(db: Database, kept_from: datetime) -> None:
    """Deletes those that ended before a time, and the old definitions that only they needed."""
    async with monitoring(db) as connection:
        await connection.execute("DELETE FROM incidents WHERE ended_at < $1", kept_from)
        await connection.execute(
            "DELETE FROM monitors WHERE retired_at < $1 AND id NOT IN (SELECT monitor_id FROM incidents)",
            kept_from,
        )
