"""The background job that checks the saved monitors.

It keeps nothing in memory between checks. Each monitor's row says how far it has been checked, and moves on
in the commit that stores the incidents, so a restart or another instance carries on from exactly there.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NoReturn

import numpy as np
from anyio import CapacityLimiter
from msgspec.structs import replace

from swipewatch.db.connection.database import Database
from swipewatch.db.tables import incidents
from swipewatch.db.tables.monitors import current_monitors, news_for
from swipewatch.db.write.monitoring import commit
from swipewatch.detect.subprocess import apart_if_large
from swipewatch.domain.monitors import MINUTE, Definition, Incident, Monitor, Watch
from swipewatch.domain.problems import Refusal, Unavailable
from swipewatch.domain.time import MICROSECOND, Span
from swipewatch.monitors.episodes import settling_minutes
from swipewatch.monitors.evaluation import NO_HISTORY, Findings, evaluate
from swipewatch.monitors.schedule import Ints, checks_in, from_minutes, to_minutes

# Checks that are older than this are not made up after a stop, or repeated for a transaction that comes late.
LONGEST_CATCH_UP = timedelta(days=7)
# Labels come all the time for every old day, so a change to a stored transaction repeats only this much.
LONGEST_REVISION = timedelta(days=1)

_CHECKS_PER_READ = 180

log = logging.getLogger(__name__)

ReadWatch = Callable[[Definition], Awaitable[Watch]]


async def keep_checking(db: Database, read: ReadWatch) -> NoReturn:
    """`read` turns a saved filter into one that can be run, which takes the API's own code."""
    own_turn = CapacityLimiter(1)  # A check never waits for a backtest's or a training's process.
    while True:
        if not await check_due(db, read, datetime.now(UTC), own_turn):
            await asyncio.sleep(db.settings.limits.monitor_poll_seconds)


async def check_due(
    db: Database, read: ReadWatch, now: datetime, turn: CapacityLimiter | None = None
) -> bool:
    """Moves on each monitor that is due, by no more than one read. False if none was due."""
    until = now - timedelta(seconds=db.settings.limits.monitor_grace_seconds)
    async with db.connection() as connection:
        due = [each for each in await current_monitors(connection) if _is_due(each, until)]
    watches = []
    for monitor in due:
        try:
            watches.append((monitor, await read(monitor.definition)))
        except Refusal as refusal:
            await _note_failure(db, monitor, refusal, until)
    if watches:
        await apart_if_large(db, partial(_check_each, watches=watches, until=until), turn)
    return bool(due)


def _is_due(monitor: Monitor, until: datetime) -> bool:
    resting = monitor.failed_at is not None and until < monitor.failed_at + MINUTE
    behind = monitor.checked_through < monitor.definition.last_check(until)
    return behind and not resting and not monitor.definition.paused


async def _check_each(db: Database, watches: Sequence[tuple[Monitor, Watch]], until: datetime) -> None:
    """Reviews come last, so that they delay no monitor's check."""
    for work in _check, _review:
        for monitor, watch in watches:
            try:
                await work(db, monitor, watch, until)
            except Exception as error:
                await _note_failure(db, monitor, error, until)


async def _note_failure(db: Database, monitor: Monitor, error: Exception, until: datetime) -> None:
    """One monitor's fault must not stop the others. It is tried again from the same place in a minute."""
    if isinstance(error, Unavailable):
        raise error
    known = isinstance(error, Refusal)
    log.warning(
        'Monitor "%s" could not be checked: %s', monitor.name, error, exc_info=None if known else error
    )
    monitor.problem = str(error) if known else "the check failed unexpectedly: see the server's log"
    monitor.failed_at = until
    await commit(db, monitor)


async def _check(db: Database, monitor: Monitor, watch: Watch, until: datetime) -> None:
    since = max(monitor.checked_through + MICROSECOND, until - LONGEST_CATCH_UP)
    checks = checks_in(monitor.definition, Span(since, until + MICROSECOND))
    async with db.connection() as connection:
        open = await incidents.unended(connection, monitor.id)
    checks, findings = await _evaluate_first(db, watch, checks, open)
    problem = None if findings.has_history else NO_HISTORY
    if findings.overflowed:
        most = db.settings.limits.incidents_at_once
        problem = f"it has the limit of {most:,} open incidents, and opens no more until some close"
    checked = replace(monitor, checked_through=from_minutes(checks[-1]), problem=problem, failed_at=None)
    if await commit(db, checked, findings.incidents):
        monitor.checked_through, monitor.revision = checked.checked_through, checked.revision
        monitor.problem, monitor.failed_at = problem, None


async def _evaluate_first(
    db: Database, watch: Watch, checks: Ints, open: Sequence[Incident]
) -> tuple[Ints, Findings]:
    """As many of the first checks as fit in one read. A busy store catches up in shorter steps."""
    checks = checks[:_CHECKS_PER_READ]
    while True:
        try:
            return checks, await evaluate(db, watch, checks, open)
        except Refusal as refusal:
            if refusal.problem.code != "LIMIT" or len(checks) == 1:
                raise
            checks = checks[: -(-len(checks) // 4)]


async def _review(db: Database, monitor: Monitor, watch: Watch, until: datetime) -> None:
    """Repeats the checks that later rows, statuses or labels could have changed, and adds what they missed.

    It takes nothing back: an incident that was told of stays as it was.
    """
    definition, pause = monitor.definition, timedelta(seconds=db.settings.limits.monitor_review_seconds)
    if monitor.failed_at or until < monitor.reviewed_at + pause:
        return
    added, changed = (
        max(monitor.first_check, monitor.checked_through - back)
        for back in (LONGEST_CATCH_UP, LONGEST_REVISION)
    )
    news = await news_for(db, monitor, added - definition.over, changed - definition.over)
    span = Span(added, monitor.checked_through + MICROSECOND)
    found = await _found_again(db, watch, checks_in(definition, span), news.minutes)
    missed = await _not_stored(db, monitor, found, span) if found else []
    marks = {"reviewed_at": until, "reviewed_arrivals": news.arrivals, "reviewed_change": news.change}
    await commit(db, replace(monitor, **marks), missed)


async def _found_again(
    db: Database, watch: Watch, checks: Ints, minutes: Sequence[datetime]
) -> list[Incident]:
    """The incidents of the checks whose windows hold any of the minutes, each followed to its end."""
    times, over = np.array([to_minutes(minute) for minute in minutes]), watch.definition.over // MINUTE
    touched = checks[times.searchsorted(checks) > times.searchsorted(checks - over)]
    ended, open = list[Incident](), list[Incident]()
    while len(checks) and (open or len(touched)):
        made, findings = await _evaluate_first(
            db, watch, checks if open else checks[checks >= touched[0]], open
        )
        ended += [each for each in findings.incidents if each.ended_at]
        open = [each for each in findings.incidents if not each.ended_at]
        checks, touched = checks[checks > made[-1]], touched[touched > made[-1]]
    return ended + open


async def _not_stored(
    db: Database, monitor: Monitor, found: Sequence[Incident], span: Span
) -> list[Incident]:
    """Those that touch no stored incident of their key in the span."""
    margin = settling_minutes(monitor.definition) * MINUTE
    stored = defaultdict(list)
    async with db.connection() as connection:
        known = await incidents.unended(
            connection, monitor.id, min(each.started_at for each in found) - margin
        )
    for each in known:
        stored[each.key].append(Span(each.started_at - margin, (each.ended_at or span.end) + margin))
    room = db.settings.limits.incidents_at_once - sum(each.ended_at is None for each in known)
    new = [
        each
        for each in found
        if all((Span(each.started_at, each.ended_at or span.end) & other).empty for other in stored[each.key])
    ]
    return new[: max(0, room)]
