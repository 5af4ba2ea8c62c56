"""A time zone's offsets from UTC as a step function, so that many times can be converted at once."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from swipewatch.domain.time import MICROSECOND, to_micros

_DAY_SECONDS = 86_400


class Offsets(NamedTuple):
    """In microseconds. At a time that has reached `n` of the changes, the offset is `offsets[n]`."""

    changes: list[int]
    offsets: list[int]


@lru_cache(maxsize=256)
def offsets_of(zone: str, first_year: int, last_year: int) -> Offsets:
    changes = [time for year in range(first_year, last_year + 1) for time in _clock_changes(zone, year)]
    clock, new_year = ZoneInfo(zone), datetime(first_year, 1, 1, tzinfo=UTC)
    offsets = [_offset(clock, time) // MICROSECOND for time in (new_year, *changes)]
    return Offsets(list(map(to_micros, changes)), offsets)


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
