"""What every comparison is given, and what it gives back."""

import statistics
from dataclasses import dataclass
from typing import NamedTuple

from loadtest.servers import Server
from loadtest.stores import Store
from loadtest.wrk import Load, Rate, hammer


@dataclass(frozen=True)
class Bench:
    store: Store
    server: Server
    seed: int
    seconds: int
    rounds: int

    def race(self, *loads: Load, warm_up: int = 1) -> list[Rate]:
        """The median round of each. They take turns, so that a noisy moment falls on all alike."""
        for load in loads:
            hammer(load, warm_up)
        rounds = [[hammer(load, self.seconds) for load in loads] for _ in range(self.rounds)]
        return [statistics.median_low(rates) for rates in zip(*rounds, strict=True)]


class Goal(NamedTuple):
    must: float
    aim: float | None = None
    at_most: bool = False  # The ratio is to stay under these, not to reach them.

    def meets(self, ratio: float, bound: float | None) -> bool:
        return bound is not None and (ratio <= bound if self.at_most else ratio >= bound)

    def verdict(self, ratio: float) -> str:
        if self.meets(ratio, self.aim):
            return "aim met"
        return "must met" if self.meets(ratio, self.must) else "MISSED"

    def shown(self) -> list[str]:
        return [f"{'≤ ' * self.at_most}{bound:g}" if bound else "" for bound in (self.must, self.aim)]


class Line(NamedTuple):
    """A line of the table: our figure, and the one that it is measured beside."""

    work: str
    unit: str
    ours: float
    beside: str
    theirs: float
    ratio: float
    goal: Goal
    note: str = ""


def cpu_note(ours: Rate, theirs: Rate, rows: int = 1) -> str:
    """On a busy machine, this says more than the rates do."""
    return f"CPU {ours.cpu_microseconds / rows:,.0f} µs against {theirs.cpu_microseconds:,.0f}"
