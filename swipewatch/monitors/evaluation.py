"""Runs a monitor at some checks. The minute's check, a late row's review and a backtest all come here."""

import asyncio
from collections.abc import Iterator, Sequence
from datetime import timedelta
from hashlib import blake2b
from itertools import islice
from typing import NamedTuple

import numpy as np

from swipewatch.db.connection.database import Database
from swipewatch.domain.monitors import Definition, Incident, Watch
from swipewatch.domain.problems import Refusal
from swipewatch.domain.secret import Secret
from swipewatch.domain.time import Span
from swipewatch.monitors.episodes import follow
from swipewatch.monitors.judges import ByRange, ByUsual, Judge
from swipewatch.monitors.readings import Readings
from swipewatch.monitors.schedule import Ints, checks_in, earlier_windows

LONGEST_BACKTEST = timedelta(days=92)
NO_HISTORY = "`unusual` needs two weeks of transactions before a check, to tell what is usual"

_MOST_JUDGEMENTS = 10**9  # Keys times checks.


class Findings(NamedTuple):
    incidents: list[Incident]  # Those that were open, brought up to date, and the new ones, oldest first.
    overflowed: bool = False  # More keys fired than there is room for.
    has_history: bool = True  # False if no check had enough history to be made.


async def evaluate(db: Database, watch: Watch, checks: Ints, open: Sequence[Incident] = ()) -> Findings:
    """The open incidents are changed in place."""
    definition = watch.definition
    judge: Judge
    if definition.unusual:
        earlier = await earlier_windows(db, definition, checks)
        if not earlier.enough.any():
            return Findings(list(open), has_history=False)
        judge = ByUsual(definition, checks, earlier)
    else:
        judge = ByRange(definition, checks)
    readings = await Readings.fetch(
        db, watch.filter, definition.facets, definition.formula, judge.windows, [each.key for each in open]
    )
    room = db.settings.limits.incidents_at_once
    found = _incidents(definition, checks, judge, readings, open)
    incidents = await asyncio.to_thread(lambda: list(islice(found, room + len(open) + 1)))
    # Ties go by a keyed hash, so that their order says nothing of a card or an account.
    salt = Secret(db.settings.secret_key).derive("ties")
    incidents.sort(key=lambda each: (each.started_at, blake2b(repr(each.key).encode(), key=salt).digest()))
    followed = {id(each) for each in open}
    new = [each for each in incidents if id(each) not in followed]
    room = max(0, room - len(open))
    return Findings([*open, *new[:room]], overflowed=len(new) > room)


def _incidents(
    definition: Definition, checks: Ints, judge: Judge, readings: Readings, open: Sequence[Incident]
) -> Iterator[Incident]:
    by_key = {incident.key: incident for incident in open}
    is_open = np.array([key in by_key for key in readings.keys], np.bool_)
    # Open incidents come first, so that they are followed even if there is no room for new ones.
    keys = np.concatenate([np.flatnonzero(is_open), np.flatnonzero(judge.candidates(readings) & ~is_open)])
    if len(keys) * len(checks) > _MOST_JUDGEMENTS:
        raise Refusal(
            f"{len(keys):,} keys at {len(checks):,} checks are over the limit of {_MOST_JUDGEMENTS:,}: "
            "take a shorter range, or raise `minCount`",
            code="LIMIT",
        )
    for course in judge.courses(readings, keys, is_open):
        yield from follow(definition, checks, course, by_key.get(course.key))


async def backtest(db: Database, watch: Watch, span: Span) -> list[Incident]:
    """The incidents of a monitor that is saved at the span's start, and checked until its end."""
    if not len(checks := checks_in(watch.definition, span)):
        return []
    findings = await evaluate(db, watch, checks)
    if not findings.has_history:
        raise Refusal(f"{NO_HISTORY}: end the backtest later, or give a `range`", code="TOO_LITTLE_HISTORY")
    if findings.overflowed:
        raise Refusal(
            f"this would open more than the limit of {db.settings.limits.incidents_at_once:,} incidents: "
            "narrow its range, or raise `minCount`",
            code="LIMIT",
        )
    return findings.incidents
