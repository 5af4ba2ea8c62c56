"""Step functions as SQL. DuckDB has no search of a sorted array, and its time zones are slow."""

from collections.abc import Sequence
from itertools import pairwise

from swipewatch.domain.time import Span
from swipewatch.domain.zones import offsets_of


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
    return steps(micros, *offsets_of(zone, min(span).year, span.end.year))
