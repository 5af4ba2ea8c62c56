"""Turns what the checks say of one key into incidents: one for each time that it goes wrong."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from swipewatch.domain.monitors import MINUTE, Definition, Deviation, Ending, Incident, Key
from swipewatch.monitors.schedule import DAY, WEEK, Bools, Floats, Ints, from_minutes, to_minutes

_SHORTEST_SETTLING, _LONGEST_SETTLING = 5, 60


class Signals(NamedTuple):
    """What each check says of one direction. A check with too little to go by is neither off nor calm."""

    fires: Bools  # Far enough off to open an incident.
    off: Bools  # Far enough off to show that an open one goes on.
    calm: Bools  # Plainly back to normal.
    severity: Floats  # The higher, the further off.


class Course(NamedTuple):
    """One key at each of some checks."""

    key: Key
    value: Floats
    expected: Floats | None
    threshold: Floats | None
    signals: Mapping[Deviation, Signals]


def settling_minutes(definition: Definition) -> int:
    """How long a key must stay calm for its incident to close. One that hovers at the limit keeps it."""
    return min(max(definition.over // MINUTE // 4, _SHORTEST_SETTLING), _LONGEST_SETTLING)


def follow(
    definition: Definition, checks: Ints, course: Course, incident: Incident | None
) -> Iterator[Incident]:
    """Yields the open incident, brought up to date, and each that opens after it.

    An incident holds all that later checks need, so the result is the same however the checks are split.
    """
    at = 0
    while at < len(checks):
        if incident is None:
            firing = [
                (at + int(signals.fires[at:].argmax()), side)
                for side, signals in course.signals.items()
                if signals.fires[at:].any()
            ]
            if not firing:
                return
            at, side = min(firing)
            incident = _opened(definition, checks, course, at, side)
        at = _advance(incident, checks, course, at)
        yield incident
        incident = None


def _opened(definition: Definition, checks: Ints, course: Course, at: int, side: Deviation) -> Incident:
    time = from_minutes(checks[at])
    return Incident(
        definition=definition,
        key=course.key,
        deviation=side,
        started_at=time,
        worst_at=time,
        off_at=time,
        unsettled_at=time,
        severity=-math.inf,
        value=0,
        expected=None,
        threshold=None if course.threshold is None else float(course.threshold[at]),
    )


def _advance(incident: Incident, checks: Ints, course: Course, start: int) -> int:
    """Follows it from one check until it ends or the checks do. Returns the place of the next check."""
    definition, times = incident.definition, checks[start:]
    _, off, calm, severity = (each[start:] for each in course.signals[incident.deviation])
    off_at = np.maximum.accumulate(np.where(off, times, to_minutes(incident.off_at)))
    unsettled_at = np.maximum.accumulate(np.where(calm, to_minutes(incident.unsettled_at), times))
    recovered = times - unsettled_at >= settling_minutes(definition)
    # A key that is silent may be missed only at some hours of the week, so it is given a whole one.
    patience = WEEK if definition.unusual and definition.watches_silence else DAY
    ends = recovered | (times - off_at >= patience)
    last = int(ends.argmax()) if ends.any() else len(times) - 1

    incident.off_at, incident.unsettled_at = from_minutes(off_at[last]), from_minutes(unsettled_at[last])
    worst = int(np.where(off, severity, -np.inf)[: last + 1].argmax())
    if off[worst] and severity[worst] > incident.severity:
        incident.worst_at, incident.severity = from_minutes(times[worst]), float(severity[worst])
        incident.value = float(course.value[start + worst])
        incident.expected = None if course.expected is None else float(course.expected[start + worst])
    if recovered[last]:
        incident.ended_at, incident.ending = incident.unsettled_at + definition.step, Ending.RECOVERED
    elif ends[last]:
        incident.ended_at, incident.ending = from_minutes(times[last]), Ending.FADED
    return start + last + 1
