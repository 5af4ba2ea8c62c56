"""How each stream of `domain.events` is read. Subscriptions and webhooks know a stream only by this."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.lookups import alerted_row
from swipewatch.db.tables import alerts, case_events, incidents
from swipewatch.domain.events import Event, EventType, Pin, Stream

_MOST_EVENTS = 2_000


class Log(NamedTuple):
    """The SQL is over a row `e` of the stream's table."""

    type: str  # Gives its `EventType`.
    alert: str  # Gives the `seq` of the alert that it is about, or null.
    pins: Mapping[str, str]  # By name, each value that a subscription can be pinned to.
    joins: str  # What `pins` needs added to FROM.
    fetch: Callable[[Database, None, list[int]], Awaitable[Sequence[Event | None]]]  # By `seq`.
    # Whether an event that is not stored was once, before retention dropped it.
    was_dropped: Callable[[Connection, int], Awaitable[bool]]


LOGS = {
    Stream.ALERTS: Log(
        type=f"'{EventType.ALERT_RAISED}'",
        alert="e.seq",
        pins={name: f"t.{name}" for name in ("card", "account", "merchant")},
        joins=f", {alerted_row('e')} AS t",
        fetch=alerts.fetch_alerts,
        was_dropped=alerts.is_behind_retention,
    ),
    Stream.CASES: Log(
        type="e.type",
        alert="e.alert_seq",
        pins={"case": "e.case_id::text"},
        joins="",
        fetch=case_events.fetch_events,
        was_dropped=case_events.is_behind_retention,
    ),
    Stream.INCIDENTS: Log(
        type="e.type",
        alert="NULL::bigint",
        pins={},
        joins="",
        fetch=incidents.fetch_events,
        was_dropped=incidents.is_behind_retention,
    ),
}


async def pins_between(db: Database, stream: Stream, after: int, through: int) -> set[Pin] | None:
    """Whom the events between two cursors are about. None if there are too many."""
    log = LOGS[stream]
    rows = await db.fetch_at_one_moment(
        f"""SELECT {", ".join(log.pins.values())} FROM (
            SELECT * FROM {stream} WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT {_MOST_EVENTS}
        ) AS e {log.joins}""",
        after,
        through,
    )
    if len(rows) == _MOST_EVENTS:
        return None
    return {pin for row in rows for pin in zip(log.pins, row, strict=True)}
