"""The first page of a search, beside a look-up by id."""

import random
import statistics
from collections.abc import Iterator
from contextlib import closing
from itertools import combinations, cycle, islice

from loadtest.comparisons.bench import Bench, Goal, Line
from loadtest.questions import BY_ID, FIRST_PAGE
from loadtest.report import print_table, progress
from loadtest.samples import Json, search_terms, stored_rows
from loadtest.stopwatch import Stopwatch

_RUNS = 11
_LOOKUPS = 500
_COMBINATIONS = 60
_SECOND = 1000


def searches(bench: Bench) -> Iterator[Line]:
    rows = stored_rows(bench.store, bench.seed)
    terms = search_terms(rows)
    with progress("searches"), closing(Stopwatch(bench.server)) as stopwatch:

        def median(document: str, variables: list[Json], runs: int) -> float:
            """After one pass that isn't timed, so that neither side waits for the disk."""
            asked = [*variables, *islice(cycle(variables), runs)]
            times = [stopwatch.miss(document, each).milliseconds for each in asked]
            return statistics.median(times[-runs:])

        lookup = median(BY_ID, [{"id": row["id"]} for row in rows[:_LOOKUPS]], _LOOKUPS)
        singles = {
            name: median(FIRST_PAGE, [{"where": where} for where in filters], _RUNS)
            for name, filters in terms.items()
        }
        pairs = {name: median(FIRST_PAGE, [{"where": where}], 1) for name, where in _pairs(terms, bench.seed)}

    slowest_first = sorted(singles.items(), key=lambda item: -item[1])
    print_table(["First page of", "ms", "Look-ups"], [(name, ms, ms / lookup) for name, ms in slowest_first])
    name, worst = slowest_first[0]
    note = f"{name}; the median term: {statistics.median(singles.values()) / lookup:.1f}"
    yield Line(
        "search, the slowest term",
        "ms",
        worst,
        "look-up by id",
        lookup,
        worst / lookup,
        Goal(10, 3, at_most=True),
        note,
    )
    name, worst = max(pairs.items(), key=lambda item: item[1])
    yield Line(
        "search, the slowest pair",
        "ms",
        worst,
        "a second",
        _SECOND,
        worst / _SECOND,
        Goal(1, at_most=True),
        name,
    )


def _pairs(terms: dict[str, list[Json]], seed: int) -> list[tuple[str, Json]]:
    pairs = [
        (f"{first} + {second}", terms[first][0] | terms[second][0])
        for first, second in combinations(terms, 2)
        if terms[first][0].keys() != terms[second][0].keys()
    ]
    return random.Random(seed).sample(pairs, _COMBINATIONS)
