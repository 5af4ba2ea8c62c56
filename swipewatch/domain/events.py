"""What subscriptions and webhooks tell of.

A stream is a table whose `seq` goes up in the order of commit, so a reader that keeps the last `seq` it has
seen misses nothing. Feeds, cursors and the webhooks' outbox work alike for every stream.
"""

from datetime import datetime
from enum import StrEnum
from typing import Protocol

from swipewatch.domain.secret import in_letters
from swipewatch.domain.time import to_micros


class Stream(StrEnum):
    """Each value is the name of the stream's table."""

    ALERTS = "alerts"
    CASES = "case_events"
    INCIDENTS = "incident_events"


class EventType(StrEnum):
    """Each value is the `type` of a webhook's message. Its first word says which stream it is in."""

    ALERT_RAISED = "alert.raised"
    CASE_OPENED = "case.opened"
    CASE_ALERT_ADDED = "case.alert_added"
    CASE_ALERT_SETTLED = "case.alert_settled"
    CASE_ALERT_REOPENED = "case.alert_reopened"
    CASE_ALERT_MOVED = "case.alert_moved"
    CASE_MEMBERS_ADDED = "case.members_added"
    CASE_MEMBERS_REMOVED = "case.members_removed"
    CASE_ASSIGNED = "case.assigned"
    CASE_PRIORITISED = "case.prioritised"
    CASE_SNOOZED = "case.snoozed"
    CASE_WOKEN = "case.woken"
    CASE_NOTED = "case.noted"
    CASE_LISTED = "case.listed"
    CASE_EXEMPTED = "case.exempted"
    CASE_EXEMPTION_ENDED = "case.exemption_ended"
    CASE_CLOSED = "case.closed"
    CASE_REOPENED = "case.reopened"
    INCIDENT_OPENED = "incident.opened"
    INCIDENT_CLOSED = "incident.closed"

    @property
    def stream(self) -> Stream:
        streams = {"alert": Stream.ALERTS, "case": Stream.CASES, "incident": Stream.INCIDENTS}
        return streams[self.partition(".")[0]]


# A column that says whom an event is about, and a value of it. A subscription that is pinned to a few such
# values sleeps through all other events.
Pin = tuple[str, str | None]


class Event(Protocol):
    @property
    def seq(self) -> int: ...

    @property
    def cursor(self) -> str: ...


def cursor_of(seq: int, at: datetime) -> str:
    """The time tells an event from another that had the same `seq` before a restore."""
    return f"{seq}-{in_letters(to_micros(at).to_bytes(8)[-5:])}"
