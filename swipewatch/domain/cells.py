"""Turns totals for cells (the spans between cuts in time) into a series' points, rolling or not."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal, localcontext
from itertools import accumulate
from operator import ge, le
from typing import Any

from swipewatch.domain.metrics import Metrics, Totals
from swipewatch.domain.money import EXACT

# The cells [first, last) that make up one point. In a list of runs, neither end ever decreases.
Run = tuple[int, int]


class TimeCells:
    def __init__(self) -> None:
        # Each cell's totals, in order of currency.
        self.totals: defaultdict[int, list[Totals]] = defaultdict(list)
        # For a distinct count: (cell, the last earlier cell with the same value, how many such values).
        self.sightings: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)

    def whole(self) -> Metrics:
        return self.over([(0, 1)])[0]

    def over(self, runs: Sequence[Run]) -> list[Metrics]:
        if all(last - first == 1 for first, last in runs):
            metrics = [Metrics.of(self.totals.get(first, ())) for first, _ in runs]
        else:
            metrics = [Metrics.of(amounts) for amounts in self._slide(runs)]
        for name, sightings in self.sightings.items():
            for point, count in zip(metrics, _distinct(sightings, runs), strict=False):
                setattr(point, name, count)
        return metrics

    def _slide(self, runs: Sequence[Run]) -> list[list[Totals]]:
        by_currency: defaultdict[str, dict[int, Totals]] = defaultdict(dict)
        for cell in sorted(self.totals):
            for totals in self.totals[cell]:
                by_currency[totals.currency][cell] = totals
        points: list[list[Totals]] = [[] for _ in runs]
        for currency, held in sorted(by_currency.items()):
            cells = list(held)
            slices = [(bisect_right(cells, first - 1), bisect_right(cells, last - 1)) for first, last in runs]
            columns = [
                _fold(name, [getattr(totals, name) for totals in held.values()], slices)
                for name in Totals.__struct_fields__[1:]
            ]
            for amounts, (first, last), *values in zip(points, slices, *columns, strict=True):
                if first < last:
                    amounts.append(Totals(currency, *values))
        return points


def _fold(name: str, values: list[Any], slices: list[Run]) -> list[Any]:
    if name.endswith(("min", "max")):
        return list(_extremes(values, slices, le if name.endswith("min") else ge))
    with localcontext(EXACT):
        running = [0, *accumulate(values)]
        return [running[last] - running[first] for first, last in slices]


def _extremes(
    values: list[Any], slices: list[Run], beats: Callable[[Decimal, Decimal], bool]
) -> Iterator[Decimal | None]:
    """A sliding minimum or maximum, using a monotonic queue."""
    unbeaten: deque[int] = deque()
    seen = 0
    for first, last in slices:
        for index in (index for index in range(seen, last) if values[index] is not None):
            while unbeaten and beats(values[index], values[unbeaten[-1]]):
                unbeaten.pop()
            unbeaten.append(index)
        seen = last
        while unbeaten and unbeaten[0] < first:
            unbeaten.popleft()
        yield values[unbeaten[0]] if unbeaten else None


def _distinct(sightings: list[tuple[Any, ...]], runs: Sequence[Run]) -> Iterator[int]:
    """Distinct counts for each run. A sighting counts in the runs that lack the value's previous one."""
    firsts, lasts = [first for first, _ in runs], [last for _, last in runs]
    steps = [0] * (len(runs) + 1)
    for cell, before, count in sightings:
        start = max(bisect_right(lasts, cell), 0 if before is None else bisect_right(firsts, before))
        end = bisect_right(firsts, cell)
        if start < end:
            steps[start] += count
            steps[end] -= count
    return accumulate(steps)
