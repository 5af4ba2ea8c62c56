"""What shows an incident to a person: its chart, and the merchants, BINs or countries behind it."""

import asyncio
import math
from datetime import datetime

import numpy as np

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.reports.snapshots import reading
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Facet
from swipewatch.domain.monitors import MINUTE, Cause, ChartPoint, Deviation, Incident, Watch
from swipewatch.monitors.judges import ByUsual
from swipewatch.monitors.readings import Measured, Readings, Windows
from swipewatch.monitors.schedule import DAY, Floats, Ints, earlier_windows, from_minutes, to_minutes

_MOST_POINTS = 150
_SPACINGS = (1, 5, 15, 30, 60, 180, 360, 720, DAY, 7 * DAY, 28 * DAY)  # In minutes.
_WINDOWS_BEFORE, _WINDOWS_AFTER = 6, 3  # How much a chart shows on each side of the incident.
_ONLY_KEY = np.zeros(1, np.int64)


async def chart(db: Database, watch: Watch, incident: Incident, now: datetime) -> list[ChartPoint]:
    """It is computed from today's rows, so it shows what arrived after the checks were made."""
    definition = watch.definition
    if not len(times := await _chart_times(db, incident, now)):
        return []
    windows, judge = Windows(times[:, None], definition.over // MINUTE), None
    if definition.unusual:
        earlier = await earlier_windows(db, definition, times)
        judge = ByUsual(definition, times, earlier)
        (windows,) = judge.windows
    readings = await Readings.fetch(db, watch.of_key(incident.key), (), definition.formula, [windows])
    layout = readings.layout(windows)
    measured = readings.measure(_ONLY_KEY, layout)
    seen, bands = measured.at(0, layout.places[:, 0]), np.full((3, len(times)), np.nan)
    if judge and incident.threshold:
        usual = judge.usual_at(measured, layout.places, times * 0, np.arange(len(times)))
        band = await asyncio.to_thread(usual.band, seen.denominator, incident.threshold)
        bands = np.where(earlier.enough, [usual.expected, *band], np.nan)
    columns = zip(times, seen.value, *bands, strict=True)
    return [ChartPoint(from_minutes(time), *map(_number, values)) for time, *values in columns]


@despite_moves
async def _chart_times(db: Database, incident: Incident, now: datetime) -> Ints:
    """Evenly spaced checks, of which the worst is one."""
    definition, worst = incident.definition, to_minutes(incident.worst_at)
    over = definition.over // MINUTE
    async with reading(db) as snapshot:
        earliest = max(to_minutes(snapshot.kept_from) + over, to_minutes(min(snapshot.stored.start, now)))
    start = max(to_minutes(incident.started_at) - min(_WINDOWS_BEFORE * over, 30 * DAY), earliest)
    end = min(to_minutes(incident.ended_at or now) + _WINDOWS_AFTER * over, to_minutes(now))
    # Points further apart than a window would leave parts of the incident out, and scatter the read.
    fitting = [each for each in _SPACINGS if not each % (definition.step // MINUTE) and each <= over]
    spacing = next((each for each in fitting if (end - start) // each < _MOST_POINTS), fitting[-1])
    times = np.arange(start + (worst - start) % spacing, end + 1, spacing)
    return times[np.abs(times - worst) <= 2 * _MOST_POINTS * spacing]


async def causes(db: Database, watch: Watch, incident: Incident, by: Dimension, first: int) -> list[Cause]:
    """Splits the change, from the same window in earlier weeks to the worst check, among the keys of `by`."""
    definition, check = watch.definition, np.array([to_minutes(incident.worst_at)])
    earlier = await earlier_windows(db, definition, check)
    before = earlier.ends[0, 0][earlier.usable[0, 0]]
    windows = Windows(np.concatenate([check, before]), definition.over // MINUTE)
    filter = watch.of_key(incident.key)
    readings = await Readings.fetch(db, filter, [Facet(by)], definition.formula, [windows])
    layout, keys = readings.layout(windows), np.arange(len(readings.keys))
    measured = readings.measure(keys, layout).at(slice(None), layout.places)
    now, earlier_weeks = measured.at(slice(None), 0), measured.at(slice(None), slice(1, None))
    then = Measured(earlier_weeks.numerator.sum(axis=1), earlier_weeks.denominator.sum(axis=1), now.scale)
    parts = _parts_of_ratio(now, then) if definition.formula.per else now.value - np.nan_to_num(then.value)
    sign = 1 if incident.deviation is Deviation.HIGH else -1
    parts *= sign
    if definition.range and parts.sum() <= 0:
        # It was as bad in earlier weeks, or there were none. So the keys are held against the limit instead.
        limit = (min if sign > 0 else max)(definition.range.values()) if definition.formula.per else 0
        parts = sign * (now.numerator - limit * now.scale * now.denominator)
    if (change := parts.sum()) <= 0:
        return []
    counts, values, expected = readings.counts(keys, layout)[:, layout.places[0]], now.value, then.value
    return [
        Cause(
            by,
            readings.keys[key][0],
            float(parts[key] / change),
            int(counts[key]),
            _number(values[key]),
            _number(expected[key]),
        )
        for key in np.argsort(-parts, kind="stable")[:first]
        if parts[key] > 0
    ]


def _parts_of_ratio(now: Measured, then: Measured) -> Floats:
    """Each key's part in the change of a rate or a mean, whether its own has changed or its traffic has."""
    usual = then.numerator.sum() / (then.denominator.sum() or 1)
    pulls = [
        (each.numerator - usual * each.denominator) / (each.denominator.sum() or 1) for each in (now, then)
    ]
    return np.asarray(pulls[0] - pulls[1])


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
