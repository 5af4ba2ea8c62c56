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
_LIMIT = 250  # Milliseconds.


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
    median_term = f"; the median term: {statistics.median(singles.values()):.1f} ms"
    for kind, times, note in ("term", singles, median_term), ("pair", pairs, ""):
        name, worst = max(times.items(), key=lambda item: item[1])
        goal = Goal(1, 0.2, at_most=True)
        yield Line(
            f"search, the slowest {kind}", "ms", worst, "its limit", _LIMIT, worst / _LIMIT, goal, name + note
        )


def _pairs(terms: dict[str, list[Json]], seed: int) -> list[tuple[str, Json]]:
    pairs = [
        (f"{first} + {second}", terms[first][0] | terms[second][0])
        for first, second in combinations(terms, 2)
        if terms[first][0].keys() != terms[second][0].keys()
    ]
    return random.Random(seed).sample(pairs, min(len(pairs), _COMBINATIONS))
