"""Defines each window function once: its syntax, the tallies it needs, and how they give its value."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from swipewatch.domain import conditions as c
from swipewatch.domain.conditions import Kind
from swipewatch.domain.tallies import (
    AMOUNTS,
    FINE,
    MONEY,
    NEVER_MISSING,
    NOTHING,
    OCCURRED,
    TIME,
    Column,
    KeyHash,
    Rank,
    Rest,
    Tally,
    Units,
)
from swipewatch.domain.time import MICROSECOND

_KEYWORDS = ("by", "over", "where", "prior", "offset", "zone")
_LATITUDE, _LONGITUDE = c.Field("latitude"), c.Field("longitude")
_DEGREE = 10**12
_EARTH_KM = 6371.0


class Function(NamedTuple):
    example: str
    meaning: str
    # Given the window's own tally, the columns that `finish` takes.
    inputs: Callable[[Tally], tuple[c.Expression, ...]]
    finish: Callable[..., Column]
    of: tuple[Kind, ...] = ()
    keywords: tuple[str, ...] = _KEYWORDS
    over: timedelta = timedelta()  # The default window, for functions that have one.


def _as(tally: Tally, kind: str, **changes: Any) -> Tally:
    return replace(tally, kind=kind, **changes)


def _known(tally: Tally, *, fraud: bool = True) -> Tally:
    """The tally of rows known to be fraud (or not). It excludes the judged row, as yet unlabelled."""
    return replace(tally, fraud=fraud, prior=True)


def _value(tally: Tally) -> c.Expression:
    assert isinstance(tally.of, Units)
    return tally.of.value


def _ranked(tally: Tally, sign: Literal[1, -1]) -> tuple[Tally]:
    return (_as(tally, "max", of=Rank(_value(tally), sign)),)


def _sums(tally: Tally) -> tuple[Tally, ...]:
    """64 bits can't hold both large and tiny values, so a number that isn't money is summed in two parts."""
    parts = [tally.of] if _value(tally) in AMOUNTS else [tally.of, Rest(_value(tally))]
    return tuple(_as(tally, "sum", of=part) for part in parts)


def _moments(tally: Tally) -> tuple[Tally, ...]:
    units, *rest = _sums(tally)
    moments = tally.frame, units, _as(units, "squares")
    if not rest:
        return moments
    both = Rest(_value(tally), with_units=True)
    return *moments, *rest, _as(rest[0], "squares"), _as(tally, "squares", of=both)


def _previous_place(tally: Tally) -> tuple[c.Expression, ...]:
    located = replace(tally, where=c.all_of(c.Present(_LATITUDE), c.Present(_LONGITUDE)), prior=True)
    before = [_as(located, "last", of=Units(angle, _DEGREE)) for angle in (_LATITUDE, _LONGITUDE)]
    return OCCURRED, _as(located, "last", of=OCCURRED), located.where, *(last.of for last in before), *before


def _float(whole: Column) -> Column:
    return whole.astype(np.float64)


def _big(whole: Column) -> Column:
    return whole.astype(object)


def _total(units: Column, rest: Column | None = None) -> Column:
    return _mean(np.ones(len(units), np.int64), units, rest)


def _mean(count: Column, units: Column, rest: Column | None = None) -> Column:
    if rest is None:
        return _share(units, count * MONEY.scale)
    # Python divides its own integers with one rounding, so the mean of equal numbers is that number.
    exact = (_big(units) * FINE + rest) / (_big(count.clip(1)) * (MONEY.scale * FINE))
    return np.where(count == 0, np.nan, _float(exact))


def _unranked(rank: Column) -> Column:
    return np.where(rank == NOTHING, np.nan, np.copysign(np.abs(rank).view(np.float64), rank))


def _found(whole: Column) -> Column:
    return np.where(whole == NOTHING, np.nan, whole)


def _share(part: Column, count: Column) -> Column:
    share: Column = _float(part) / np.where(count == 0, np.nan, count)
    return share


def _deviation(count: Column, total: Column, squares: Column, *fine: Column) -> Column:
    total, squares, scale = _big(total), _big(squares), float(MONEY.scale)
    if fine:
        # Each number is units * FINE + rest. The cross term 2 * units * rest comes from (units + rest)
        # squared.
        rest, of_rest, of_both = map(_big, fine)
        squares = squares * FINE**2 + (of_both - squares - of_rest) * FINE + of_rest
        total, scale = total * FINE + rest, scale * FINE
    return _share(np.sqrt(_float(squares * count - total**2)), count * scale)


def _seconds(time: Column, earlier: Column) -> Column:
    """The absolute gap, since in a burst the earlier arrival may have the later timestamp."""
    return np.abs(time - _found(earlier)) / 1e6  # type: ignore[no-any-return]


def _speed(time: Column, earlier: Column, located: Column, *angles: Column) -> Column:
    north, east, was_north, was_east = np.array(angles) * (np.pi / 180 / _DEGREE)
    across = np.cos(north) * np.cos(was_north) * np.sin((east - was_east) / 2) ** 2
    half_chord = np.sqrt(np.clip(np.sin((north - was_north) / 2) ** 2 + across, 0, 1))
    hours = np.maximum(_seconds(time, earlier), 1) / 3600
    speed: Column = np.where(located, 2 * _EARTH_KM * np.arcsin(half_chord) / hours, np.nan)
    return speed


FUNCTIONS = {
    "count": Function('count(by=card, over="10m")', "How many transactions.", lambda t: (t,), _float),
    "sum": Function(
        'sum(amount, by=card, over="24h")',
        "The exact total. Zero when there is nothing to add.",
        _sums,
        _total,
        of=(Kind.NUMBER,),
    ),
    "mean": Function(
        'mean(amount, by=card, over="30d", prior=True)',
        "The average.",
        lambda t: (t.frame, *_sums(t)),
        _mean,
        of=(Kind.NUMBER,),
    ),
    "stddev": Function(
        'stddev(amount, by=card, over="30d", prior=True)',
        "The standard deviation, taking the window as the whole population.",
        _moments,
        _deviation,
        of=(Kind.NUMBER,),
    ),
    "min": Function(
        'min(amount, by=card, over="1h")',
        "The least.",
        lambda t: _ranked(t, -1),
        lambda negated: 0 - _unranked(negated),
        of=(Kind.NUMBER,),
    ),
    "max": Function(
        'max(amount, by=card, over="30d", prior=True)',
        "The greatest.",
        lambda t: _ranked(t, 1),
        _unranked,
        of=(Kind.NUMBER,),
    ),
    "distinct": Function(
        'distinct(merchant, by=card, over="1h")',
        "How many different values.",
        lambda t: (_as(t, "distinct"),),
        _float,
        of=(Kind.TEXT, Kind.NUMBER),
    ),
    "fraud_count": Function(
        'fraud_count(by=merchant, over="30d")',
        "How many were known to be fraud when this transaction occurred.",
        lambda t: (_known(t),),
        _float,
    ),
    "fraud_sum": Function(
        'fraud_sum(amount, by=merchant, over="30d")',
        "The total of those known to be fraud.",
        lambda t: _sums(_known(t)),
        _total,
        of=(Kind.NUMBER,),
    ),
    "fraud_rate": Function(
        'fraud_rate(by=merchant, over="30d")', "fraud_count / count.", lambda t: (_known(t), t), _share
    ),
    "previous": Function(
        'previous(amount, by=card, over="1h")',
        'A number or a text of the latest earlier transaction that has it, within over ("30d").',
        lambda t: (_as(t, "last", of=Rank(_value(t), 1), prior=True),),
        _unranked,
        of=(Kind.NUMBER,),  # For text, see `detect.language.previous`.
        keywords=("by", "over", "where", "offset", "zone"),
        over=timedelta(days=30),
    ),
    "seconds_since": Function(
        'seconds_since(by=card, over="1h")',
        "Seconds since the previous transaction in the window.",
        lambda t: (OCCURRED, _as(t, "last", of=OCCURRED, prior=True)),
        _seconds,
    ),
    "seconds_since_fraud": Function(
        'seconds_since_fraud(by=merchant, over="30d")',
        "Seconds since the latest transaction known to be fraud occurred.",
        lambda t: (TIME, _as(_known(t), "last")),
        _seconds,
    ),
    "seconds_since_clean": Function(
        'seconds_since_clean(by=merchant, over="30d", offset="7d")',
        "Seconds since the latest earlier transaction that is not known to be fraud occurred.",
        lambda t: (TIME, _as(_known(t, fraud=False), "last")),
        _seconds,
    ),
    "travel_kmh": Function(
        "travel_kmh(by=card)",
        'The speed from the previous located transaction within over ("30d"), counting at least a second.',
        _previous_place,
        _speed,
        keywords=("by", "over"),
        over=timedelta(days=30),
    ),
}


@lru_cache(maxsize=4096)
def inputs(window: c.Window) -> tuple[c.Expression, ...]:
    """The columns that a window's value needs: whether its key is present, then its function's inputs."""
    by, where = window.by, window.where
    of: c.Expression = TIME
    if window.of is not None:
        of = KeyHash((window.of,)) if window.function == "distinct" else Units(window.of, MONEY.scale)
        if isinstance(window.of, c.AsNumber):
            where = c.all_of(where, window.of.present)
        elif window.of not in NEVER_MISSING:
            where = c.all_of(where, c.Present(window.of))
        if not c.fields_in([window.of]).isdisjoint(c.OWN_AMOUNTS):
            by = (*by, c.CURRENCY)
    over, offset = window.over // MICROSECOND, window.offset // MICROSECOND
    tally = Tally("count", of, KeyHash(by), where, over, offset, window.calendar, window.prior)
    return c.all_of(*map(c.Present, window.by)), *FUNCTIONS[window.function].inputs(tally)


def tallies_of(expression: c.Expression) -> Iterator[Tally]:
    for window in c.windows_in(expression):
        yield from (part for part in inputs(window) if isinstance(part, Tally))
