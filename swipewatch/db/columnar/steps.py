"""Step functions as SQL. DuckDB has no search of a sorted array, and its time zones are slow."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo

from swipewatch.domain.time import MICROSECOND, Span, to_micros

_DAY_SECONDS = 86_400


def steps(x: str, bounds: Sequence[int], values: Sequence[int]) -> str:
    """`values[n]`, where `n` of the sorted bounds are at or below `x`.

    It is a binary search, but plain division wherever the bounds are evenly spaced and the values count up.
    """
    if not bounds:
        return str(values[0])
    gaps = {later - earlier for earlier, later in pairwise(bounds)}
    if len(gaps) == 1 and isinstance(values, range):
        (gap,) = gaps
        return f"({values[0]} + least(greatest({x} - {bounds[0] - gap}, 0) // {gap}, {len(bounds)}))"
    middle = len(bounds) // 2
    below, above = (
        steps(x, bounds[:middle], values[: middle + 1]),
        steps(x, bounds[middle + 1 :], values[middle + 1 :]),
    )
    return f"(CASE WHEN {x} < {bounds[middle]} THEN {below} ELSE {above} END)"


def zone_offset(micros: str, zone: str, span: Span) -> str:
    """The zone's offset from UTC, in microseconds, at a time within the span."""
    start = min(span)
    changes = [time for year in range(start.year, span.end.year + 1) for time in _clock_changes(zone, year)]
    clock, new_year = ZoneInfo(zone), datetime(start.year, 1, 1, tzinfo=UTC)
    offsets = [_offset(clock, time) // MICROSECOND for time in (new_year, *changes)]
    return steps(micros, list(map(to_micros, changes)), offsets)


@lru_cache(maxsize=4096)
def _clock_changes(zone: str, year: int) -> list[datetime]:
    clock, new_year = ZoneInfo(zone), datetime(year, 1, 1, tzinfo=UTC)

    def change_on(day: datetime) -> datetime:
        def has_changed(second: int) -> bool:
            return _offset(clock, day + timedelta(seconds=second)) != _offset(clock, day)

        return day + timedelta(seconds=bisect_left(range(_DAY_SECONDS), True, key=has_changed))

    days = [new_year + timedelta(number) for number in range(367)]
    return [
        change_on(day)
        for day, after in pairwise(days)
        if day.year == year and _offset(clock, day) != _offset(clock, after)
    ]


def _offset(clock: ZoneInfo, time: datetime) -> timedelta:
    return time.astimezone(clock).utcoffset() or timedelta()
