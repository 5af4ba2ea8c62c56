"""Instants, durations and half-open spans. Everything is in UTC."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from swipewatch.domain.problems import Refusal

# Every transaction lies in [EARLIEST, LATEST), so these two also stand for a span's open ends.
EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
LATEST = datetime(2100, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
# A local time that was sent as UTC is less than a day ahead. Anything beyond this is a mistake.
MAX_AHEAD = timedelta(days=2)

_UNITS = {
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "m": timedelta(minutes=1),
    "s": timedelta(seconds=1),
}
_DURATION = re.compile(r"(\d{1,10})([smhd])", re.ASCII)


class Span(NamedTuple):
    """[start, end)"""

    start: datetime = EARLIEST
    end: datetime = LATEST

    @property
    def empty(self) -> bool:
        return self.start >= self.end

    def __and__(self, other: "Span") -> "Span":
        return Span(max(self.start, other.start), min(self.end, other.end))


ALWAYS = Span()


def merge(spans: Iterable[Span]) -> list[Span]:
    """The same instants, as spans in order that neither overlap nor touch."""
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        elif not span.empty:
            merged.append(span)
    return merged


def subtract(spans: Iterable[Span], holes: Iterable[Span]) -> list[Span]:
    """The instants of `spans` that are in none of `holes`."""
    left: list[Span] = []
    ahead = merge(holes)[::-1]
    for start, end in merge(spans):
        while ahead and ahead[-1].start < end:
            hole = ahead[-1]
            left.append(Span(start, hole.start))
            start = max(start, hole.end)
            if hole.end > end:
                break
            ahead.pop()
        left.append(Span(start, end))
    return [span for span in left if not span.empty]


def to_instant(value: datetime) -> datetime:
    """`value` in UTC, if it is a time that can be stored."""
    if value.tzinfo is None:
        raise Refusal("has no UTC offset: write it as 2024-05-01T12:00:00Z")
    if not EARLIEST <= value < LATEST:
        raise Refusal(f"is in the year {value.year}: times run from {EARLIEST.year} to {LATEST.year - 1}")
    return value if value.tzinfo is UTC else value.astimezone(UTC)


def to_micros(instant: datetime) -> int:
    """Microseconds since 1970, as windows count time."""
    return (instant - EARLIEST) // MICROSECOND


def from_micros(micros: int) -> datetime:
    return EARLIEST + micros * MICROSECOND


def parse_duration(text: str) -> timedelta:
    found = _DURATION.fullmatch(text)
    if not found:
        raise Refusal("a duration is a whole number and a unit, as in 30s, 10m, 24h or 7d")
    count, unit = int(found[1]), _UNITS[found[2]]
    if count > (LATEST - EARLIEST) / unit:
        raise Refusal(f"a duration can't be longer than {LATEST.year - EARLIEST.year} years")
    return count * unit


def format_duration(duration: timedelta) -> str:
    return next(f"{duration // unit}{name}" for name, unit in _UNITS.items() if not duration % unit)
