"""When a monitor is checked, and which earlier windows each check is compared with.

Times here are whole minutes since 1970. A check at a time looks at the window that ends then.
"""

from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.reports.snapshots import reading
from swipewatch.db.reports.windows import fetch_window_cells
from swipewatch.domain.filter import Filter
from swipewatch.domain.metrics import FORMULAS, Measure
from swipewatch.domain.monitors import MINUTE, Definition
from swipewatch.domain.time import EARLIEST, MICROSECOND, Span

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

DAY = 24 * 60
WEEK = 7 * DAY

_WEEKS = 4
_FEWEST_WEEKS = 2
_CLOCK_CHANGES_EVERY = 15  # A zone's offset changes only at a multiple of this many minutes.


class Earlier(NamedTuple):
    """The windows that each check is compared with, by check, weekday and week.

    Weekday 0 is the check's own. The others are there only if windows a day apart don't overlap.
    """

    ends: Ints
    usable: Bools  # False where the store has no history. The end is then the check's own, and is ignored.

    @property
    def enough(self) -> Bools:
        """For each check, whether there is enough history to say what is usual."""
        return np.asarray(self.usable[:, 0].sum(axis=1) >= _FEWEST_WEEKS)


def to_minutes(instant: datetime) -> int:
    return (instant - EARLIEST) // MINUTE


def from_minutes(minutes: int | np.int64) -> datetime:
    return EARLIEST + int(minutes) * MINUTE


def checks_in(definition: Definition, span: Span) -> Ints:
    first, last = (definition.last_check(instant - MICROSECOND) for instant in span)
    step = definition.step // MINUTE
    return np.arange(to_minutes(first) + step, to_minutes(last) + 1, step)


async def earlier_windows(db: Database, definition: Definition, checks: Ints) -> Earlier:
    """The same hours by the local clock, on each day of the last weeks."""
    over = definition.over // MINUTE
    own_weekday = 7 * -(-over // WEEK) * np.arange(1, _WEEKS + 1)
    days_back = np.array([own_weekday, *(own_weekday - days for days in range(1, 7 if over <= DAY else 1))])
    ends = checks[:, None, None] - days_back * DAY
    ends += _utc_offsets(checks, definition.time_zone)[:, None, None] - _utc_offsets(
        ends, definition.time_zone
    )
    usable = await _has_history(db, ends - over, ends)
    return Earlier(np.where(usable, ends, checks[:, None, None]), usable)


def _utc_offsets(times: Ints, zone: str) -> Ints:
    clock = ZoneInfo(zone)
    quarters, places = np.unique(times // _CLOCK_CHANGES_EVERY, return_inverse=True)
    local = (from_minutes(quarter * _CLOCK_CHANGES_EVERY).astimezone(clock) for quarter in quarters)
    return np.array([(time.utcoffset() or timedelta()) // MINUTE for time in local])[places]


@despite_moves
async def _has_history(db: Database, starts: Ints, ends: Ints) -> Bools:
    """A day on which the whole store has no transaction is a gap in its history, and not a quiet day."""
    async with reading(db) as snapshot:
        first = to_minutes(max(snapshot.stored.start, snapshot.kept_from))
    days = np.arange(max(first, starts.min()) // DAY, (ends.max() - 1) // DAY + 2)
    if len(days) < 2:
        return np.zeros(starts.shape, np.bool_)
    cuts = [from_minutes(day * DAY) for day in days]
    cells = await fetch_window_cells(
        db, Filter(), (), FORMULAS[Measure.COUNT], [Span(cuts[0], cuts[-1])], cuts
    )
    busy = days[cells.totals["count"].cell - 1]
    return (starts >= first) & np.isin(starts // DAY, busy) & np.isin((ends - 1) // DAY, busy)
