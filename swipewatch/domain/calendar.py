"""Where minutes, hours, days, weeks, months and years begin: in UTC for rollups, in a zone for people."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import MICROSECOND, Span, merge


class Grain(StrEnum):
    TEN_SECONDS = "TEN_SECONDS"  # Only rollups have it.
    MINUTE = "MINUTE"
    HOUR = "HOUR"
    DAY = "DAY"
    WEEK = "WEEK"
    MONTH = "MONTH"
    YEAR = "YEAR"


LONGEST = {
    Grain.TEN_SECONDS: timedelta(seconds=10),
    Grain.MINUTE: timedelta(minutes=1),
    Grain.HOUR: timedelta(hours=1),
    Grain.DAY: timedelta(days=1),
    Grain.WEEK: timedelta(days=7),
    Grain.MONTH: timedelta(days=31),
    Grain.YEAR: timedelta(days=366),
}
# These begin at the same instants in every zone.
UNDER_AN_HOUR = frozenset({Grain.TEN_SECONDS, Grain.MINUTE})
_A_MONDAY = datetime(1900, 1, 1, tzinfo=UTC)
# PostgreSQL reads these four zones as abbreviations, which have no summer time.
_SAME_ZONE = {
    "CET": "Europe/Brussels",
    "MET": "Europe/Brussels",
    "EET": "Europe/Athens",
    "WET": "Europe/Lisbon",
}


def floor(instant: datetime, grain: Grain) -> datetime:
    """The start of the UTC bucket that holds `instant`."""
    if grain is Grain.YEAR:
        return datetime(instant.year, 1, 1, tzinfo=UTC)
    if grain is Grain.MONTH:
        return datetime(instant.year, instant.month, 1, tzinfo=UTC)
    return instant - (instant - _A_MONDAY) % LONGEST[grain]


def ceil(instant: datetime, grain: Grain) -> datetime:
    return floor(floor(instant - MICROSECOND, grain) + LONGEST[grain], grain)


def inward(span: Span, grain: Grain) -> Span:
    """The whole UTC buckets inside `span`."""
    return Span(ceil(span.start, grain), floor(span.end, grain))


def outward(span: Span, grain: Grain) -> Span:
    """The UTC buckets that `span` touches."""
    return Span(floor(span.start, grain), ceil(span.end, grain))


def buckets(instants: Iterable[datetime], grain: Grain) -> list[Span]:
    """The UTC buckets that hold these instants, merged."""
    spans: list[Span] = []
    ordered, place = sorted(instants), 0
    while place < len(ordered):
        start = floor(ordered[place], grain)
        end = floor(start + LONGEST[grain], grain)
        spans.append(Span(spans.pop().start if spans and spans[-1].end == start else start, end))
        place = bisect_left(ordered, end, place)
    return spans


def coarsen(spans: list[Span], most: int = 32) -> list[Span]:
    """Widens many scattered spans to whole minutes, hours or days, since fewer, longer spans are cheaper."""
    for grain in (Grain.MINUTE, Grain.HOUR, Grain.DAY):
        if len(spans) > most:
            spans = merge(outward(span, grain) for span in spans)
    return spans


def zone_named(name: str) -> str:
    if name != "UTC" and name not in _zone_names():
        raise Refusal('timeZone is not an IANA time zone, such as "Europe/Paris"', field="timeZone")
    return _SAME_ZONE.get(name, name)


def edges(span: Span, grain: Grain, zone: str) -> list[datetime]:
    """The bounds, in order, of the zone's buckets that `span` touches."""
    if span.empty:
        return []
    if grain in UNDER_AN_HOUR:
        start, end = outward(span, grain)
        return [start + step * LONGEST[grain] for step in range((end - start) // LONGEST[grain] + 1)]
    margin = LONGEST[grain] + timedelta(days=1)
    years = range((span.start - margin).year, (span.end + margin).year + 1)
    starts = [start for year in years for start in _starts(year, grain, zone)]
    return starts[bisect_right(starts, span.start) - 1 : bisect_left(starts, span.end) + 1]


@cache
def _zone_names() -> set[str]:
    return available_timezones() - {"localtime", "Factory"}


@lru_cache(maxsize=256)
def _starts(year: int, grain: Grain, zone: str) -> tuple[datetime, ...]:
    clock = ZoneInfo(zone)
    first, last = date(year, 1, 1), date(year + 1, 1, 1)
    if grain is Grain.HOUR:
        return tuple(_hours(_midnight(first, clock), _midnight(last, clock), clock))
    days = (first + timedelta(days=step) for step in range((last - first).days))
    # A set, because a day that a zone skips begins when the next one does.
    return tuple(sorted({_midnight(day, clock) for day in days if _begins(day, grain)}))


def _begins(day: date, grain: Grain) -> bool:
    midnight = datetime(day.year, day.month, day.day, tzinfo=UTC)
    return floor(midnight, grain) == midnight


def _midnight(day: date, clock: ZoneInfo) -> datetime:
    return datetime(day.year, day.month, day.day, tzinfo=clock).astimezone(UTC)


def _hours(start: datetime, end: datetime, clock: ZoneInfo) -> Iterator[datetime]:
    """Walks in UTC, so that the hour which a clock change repeats is two buckets."""
    while start < end:
        yield start
        local = start.astimezone(clock)
        start += timedelta(minutes=60 - local.minute, seconds=-local.second)
