"""Monitors, which watch a measure for each key of a grouping, and the incidents that they open."""

import operator
from collections.abc import Callable
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct

from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.events import EventType, cursor_of
from swipewatch.domain.filter import Facet, Filter, In
from swipewatch.domain.metrics import FORMULAS, Formula, Measure
from swipewatch.domain.time import EARLIEST

Key = tuple[str | None, ...]

MINUTE = timedelta(minutes=1)
# The names of a range's bounds, each with its test of a value.
BOUNDS: dict[str, Callable[[Any, float], Any]] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}

_STEPS = tuple(minutes * MINUTE for minutes in (30, 15, 5))
_CHECKS_PER_WINDOW = 60
_FEWEST_FOR_UNUSUAL = 5


class Deviation(StrEnum):
    LOW = "LOW"
    HIGH = "HIGH"
    EITHER = "EITHER"


class Ending(StrEnum):
    RECOVERED = "RECOVERED"
    FADED = "FADED"
    MONITOR_CHANGED = "MONITOR_CHANGED"


class Definition(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What a monitor watches. It has a `range` or is `unusual`, and never both."""

    # A `TransactionFilter` as JSON. It is read anew for each check, since its lists and categories change.
    where: dict[str, Any] = {}
    by: tuple[Dimension, ...] = ()
    measure: Measure
    over: timedelta
    range: dict[str, float] | None = None  # By the names in BOUNDS.
    unusual: Deviation | None = None
    min_count: int | None = None
    time_zone: str = "UTC"
    paused: bool = False

    @property
    def formula(self) -> Formula:
        return FORMULAS[self.measure]

    @property
    def facets(self) -> tuple[Facet, ...]:
        return tuple(map(Facet, self.by))

    @property
    def fewest(self) -> int:
        """A key with fewer transactions than this opens no incident."""
        return self.min_count or (_FEWEST_FOR_UNUSUAL if self.unusual else 1)

    @property
    def step(self) -> timedelta:
        """The time between two checks. A long window changes slowly, so it is checked less often."""
        fitting = (step for step in _STEPS if not self.over % step and step * _CHECKS_PER_WINDOW <= self.over)
        return next(fitting, MINUTE)

    @property
    def sides(self) -> tuple[Deviation, ...]:
        """The directions in which it can fire. A range with only an upper bound catches what is low."""
        if self.range:
            return (Deviation.HIGH if self.range.keys() & {"gt", "gte"} else Deviation.LOW,)
        return tuple(side for side in (Deviation.LOW, Deviation.HIGH) if self.unusual in (side, "EITHER"))

    @property
    def watches_silence(self) -> bool:
        """Whether a key with no transaction in the window can fire."""
        if self.formula.per:
            return False
        if self.range:
            return all(BOUNDS[name](0, bound) for name, bound in self.range.items())
        return Deviation.LOW in self.sides

    def last_check(self, by: datetime) -> datetime:
        """The time of the last check that is not after `by`."""
        return by - (by - EARLIEST) % self.step


class Watch(NamedTuple):
    """A definition with its filter read, and so ready to run."""

    definition: Definition
    filter: Filter

    def of_key(self, key: Key) -> Filter:
        return self.filter.narrowed(
            *(In(facet, (part,)) for facet, part in zip(self.definition.facets, key, strict=True))
        )


class Monitor(Struct):
    """A row of `monitors`. Each change makes a new row, so an incident keeps the definition that found it."""

    id: int
    name: str
    definition: Definition
    saved_at: datetime
    saved_by: str
    retired_at: datetime | None  # When it was changed or deleted.
    first_check: datetime
    checked_through: datetime
    # It goes up with each commit, and with an erasure. Work that began under another one is thrown away.
    revision: int
    # How far the ledger and `row_changes` had got when past checks were last repeated for late rows.
    reviewed_at: datetime
    reviewed_arrivals: int
    reviewed_change: int
    problem: str | None  # Why the last check failed, or was incomplete.
    failed_at: datetime | None

    @property
    def version(self) -> int:
        return self.id

    @property
    def checked_at(self) -> datetime | None:
        return self.checked_through if self.checked_through >= self.first_check else None


class Incident(Struct, kw_only=True):
    """A row of `incidents`, or what a backtest found. Its times are those of checks."""

    id: int | None = None
    key: Key
    deviation: Deviation
    started_at: datetime
    ended_at: datetime | None = None
    ending: Ending | None = None
    # The check at which it was furthest off, how far that was, and the measure then.
    worst_at: datetime
    severity: float
    value: float
    expected: float | None
    threshold: float | None  # The standard deviations that it took to fire. Charts draw their band from it.
    # The last check at which it was plainly off, and the last at which it had not plainly recovered.
    off_at: datetime
    unsettled_at: datetime
    # Its last event, or the one that a subscription or a webhook is telling of.
    seq: int = 0
    at: datetime = EARLIEST
    # These two are not among the row's columns.
    definition: Definition
    monitor: Monitor | None = None

    @property
    def cursor(self) -> str:
        return cursor_of(self.seq, self.at)

    @property
    def event(self) -> EventType:
        return EventType.INCIDENT_CLOSED if self.ended_at else EventType.INCIDENT_OPENED


class ChartPoint(NamedTuple):
    at: datetime
    value: float | None
    expected: float | None
    low: float | None
    high: float | None


class Cause(Struct, frozen=True):
    """One merchant's, BIN's or country's part in an incident."""

    dimension: Dimension
    key: str | None
    share: float
    count: int
    value: float | None
    expected: float | None
