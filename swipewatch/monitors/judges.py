"""The two ways to judge a key: by a fixed range, and against what is usual for it."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Protocol

import numpy as np

from swipewatch.domain.monitors import BOUNDS, MINUTE, Definition, Deviation
from swipewatch.monitors.episodes import Course, Signals
from swipewatch.monitors.readings import Measured, Readings, Windows
from swipewatch.monitors.schedule import WEEK, Bools, Earlier, Floats, Ints
from swipewatch.monitors.usual import Kind, Usual, usual

# A monitor should open about this many incidents a week by chance, however many keys it watches.
_FALSE_INCIDENTS = 0.1
# Sliding windows overlap, so all the checks in one window's length are like this many independent looks.
_LOOKS_PER_WINDOW = 5
_HIGHEST_CHANCE = 0.001
# In standard deviations: from where an open incident is still plainly off, and below which it is calm.
_OFF, _CALM = 2, 1
# Arrays are made for this many keys and windows at a time, which keeps them in the processor's cache.
_BATCH = 500_000


class Judge(Protocol):
    windows: list[Windows]  # All that it needs to have read.

    def candidates(self, readings: Readings) -> Bools:
        """For each key, whether it has enough transactions at any check to fire."""

    def courses(self, readings: Readings, keys: Ints, is_open: Bools) -> Iterator[Course]:
        """Of those of `keys` that fire or are open. `is_open` is for all the readings' keys."""


class ByRange:
    def __init__(self, definition: Definition, checks: Ints) -> None:
        self._definition = definition
        self._current = Windows(checks, definition.over // MINUTE)
        # A silent key has nothing in the window, so it is known by its transactions in the week before.
        self._counted = Windows(checks, self._current.length + WEEK * definition.watches_silence)
        self.windows = [self._current, self._counted]

    def candidates(self, readings: Readings) -> Bools:
        return readings.busiest(readings.layout(self._counted)) >= self._fewest

    def courses(self, readings: Readings, keys: Ints, is_open: Bools) -> Iterator[Course]:
        definition, (side,) = self._definition, self._definition.sides
        current, counted = map(readings.layout, self.windows)
        for batch in _batches(keys, current.size):
            value = readings.measure(batch, current).value
            inside = np.all(
                [BOUNDS[name](value, at) for name, at in (definition.range or {}).items()], axis=0
            )
            fires = inside & (readings.counts(batch, counted) >= self._fewest)
            # Having too few transactions to fire is no recovery, and nor is having no value at all.
            calm = ~inside & ~np.isnan(value)
            for row in np.flatnonzero(fires.any(axis=1) | is_open[batch]):
                signals = Signals(fires[row], fires[row], calm[row], _signed(value[row], side))
                yield Course(readings.keys[batch[row]], value[row], None, None, {side: signals})

    @property
    def _fewest(self) -> int:
        """A monitor with no grouping has its one key, whether or not that has ever had a transaction."""
        definition = self._definition
        always = definition.watches_silence and not definition.by and not definition.min_count
        return 0 if always else definition.fewest


class ByUsual:
    def __init__(self, definition: Definition, checks: Ints, earlier: Earlier) -> None:
        self._definition, self._checks, self._earlier = definition, checks, earlier
        self._over = definition.over // MINUTE
        # For each check, its own window and then its samples, of which those of its weekday come first.
        self._ends = np.column_stack([checks, earlier.ends.reshape(len(checks), -1)])
        self._counted = Windows(
            self._ends[:, : 1 + earlier.ends.shape[2] * definition.watches_silence], self._over
        )
        self.windows = [Windows(self._ends, self._over)]

    def candidates(self, readings: Readings) -> Bools:
        return readings.busiest(readings.layout(self._counted)) >= self._definition.fewest

    def courses(self, readings: Readings, keys: Ints, is_open: Bools) -> Iterator[Course]:
        layout, counted = readings.layout(self.windows[0]), readings.layout(self._counted)

        def eligible(batch: Ints) -> tuple[Floats, Bools]:
            counts = readings.counts(batch, counted)[:, counted.places]
            return counts[..., 0], self._has_enough(counts)

        judged = sum(
            (eligible(batch)[1].sum(axis=0) for batch in _batches(keys, layout.size)), self._checks * 0
        )
        threshold = self._thresholds(judged)
        for batch in _batches(keys, layout.size):
            measured, (count, enough) = readings.measure(batch, layout), eligible(batch)
            value = measured.at(slice(None), layout.places[:, 0]).value
            expected, surprise = self._assess(measured, layout.places, enough)
            fires = {side: enough & (_signed(surprise, side) >= threshold) for side in self._definition.sides}
            wanted = np.any([*fires.values()], axis=(0, 2)) | is_open[batch]
            # An incident is followed through its key's quiet hours too.
            quiet = wanted[:, None] & ~enough & self._earlier.enough
            expected[quiet], surprise[quiet] = (
                each[quiet] for each in self._assess(measured, layout.places, quiet)
            )
            for row in np.flatnonzero(wanted):
                signals = {
                    side: self._signals(
                        side, fires[side][row], surprise[row], count[row], value[row], expected[row]
                    )
                    for side in fires
                }
                yield Course(readings.keys[batch[row]], value[row], expected[row], threshold, signals)

    def usual_at(self, measured: Measured, places: Ints, rows: Ints, checks: Ints) -> Usual:
        """For some pairs of a row of `measured` and a check. `places` is of the layout of `windows`."""
        columns = places[checks, 1:].reshape(-1, *self._earlier.ends.shape[1:])
        samples = measured.at(rows[:, None, None], columns)
        return usual(Kind.of(self._definition.formula), samples, self._earlier.usable[checks])

    def _has_enough(self, counts: Floats) -> Bools:
        """By key and check: whether there are, or usually are, enough transactions to judge."""
        most = counts[..., 0]
        if self._definition.watches_silence:
            usable = self._earlier.usable[:, 0]
            most = np.maximum(most, (counts[..., 1:] * usable).sum(axis=2) / usable.sum(axis=1).clip(1))
        return (most >= self._definition.fewest) & self._earlier.enough

    def _thresholds(self, judged: Ints) -> Floats:
        """For each check, the surprise that it takes to fire. It grows with the number of keys judged."""
        looks = WEEK / self._over * min(_LOOKS_PER_WINDOW, self._over) * len(self._definition.sides)
        sizes, places = np.unique(judged.clip(1), return_inverse=True)
        chances = np.minimum(_FALSE_INCIDENTS / (looks * sizes), _HIGHEST_CHANCE)
        return np.array([-NormalDist().inv_cdf(chance) for chance in chances])[places]

    def _assess(self, measured: Measured, places: Ints, wanted: Bools) -> tuple[Floats, Floats]:
        """The expected value and the surprise, by key and check. They are NaN where they are not wanted."""
        expected, surprise = np.full(wanted.shape, np.nan), np.full(wanted.shape, np.nan)
        for cases in _batches(np.flatnonzero(wanted), places.shape[1]):
            rows, checks = np.divmod(cases, len(self._checks))
            model, now = self.usual_at(measured, places, rows, checks), measured.at(rows, places[checks, 0])
            expected[rows, checks] = model.expected
            surprise[rows, checks] = model.surprise(now.value, now.denominator)
        return expected, surprise

    def _signals(
        self, side: Deviation, fires: Bools, surprise: Floats, count: Floats, value: Floats, expected: Floats
    ) -> Signals:
        """Being unsurprising is no recovery by itself, since at night hardly anything is surprising."""
        severity = _signed(surprise, side)
        calm = severity < _CALM
        if self._definition.formula.per:
            calm &= count >= self._definition.fewest
        elif side is Deviation.LOW:
            calm &= (count > 0) & (value >= expected - np.abs(expected) / 2)
        else:
            calm |= count == 0
        return Signals(fires, severity >= _OFF, calm, severity)


def _signed(values: Floats, side: Deviation) -> Floats:
    return values if side is Deviation.HIGH else -values


def _batches(items: Ints, width: int) -> Iterator[Ints]:
    size = max(1, _BATCH // width)
    return (items[start : start + size] for start in range(0, len(items), size))
