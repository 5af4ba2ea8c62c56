"""`make benchmark`: Swipewatch beside PostGraphile and beside plain SQL, in one run."""

import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, get_args

import cyclopts
from cyclopts import Parameter

from loadtest.comparisons import reads, rollups, scans, searches, writes
from loadtest.comparisons.bench import Bench, Goal, Line
from loadtest.peer import serve_peer
from loadtest.report import print_table, progress
from loadtest.rulebook import install, read_rulebook
from loadtest.servers import LIMIT_MEGABYTES, WrongAnswer, serve
from loadtest.stores import DEFAULT_CHOICE, Choice, open_store, restoring, with_its_copy

Part = Literal["newest-1", "newest-100", "searches", "reports", "scans", "decisions"]

_SLOWDOWN = Goal(2, at_most=True)


@Parameter(name="*")
@dataclass(frozen=True)
class Options:
    only: Annotated[tuple[Part, ...], Parameter(consume_multiple=True, negative=())] = get_args(Part)
    """The parts of the table to measure."""
    smaller: int | None = None
    """The rows of a second store, to show the slowdown from. Default: a tenth of --rows. 0: none."""
    seconds: int = 3
    """How long each side's turn lasts."""
    rounds: int = 3
    """How many turns each side gets."""
    workers: int = 1
    """Server processes, on both sides."""
    peer_pool: int = 32
    """Database connections of each PostGraphile process. Its own default, 10, makes requests wait."""
    seed: int = secrets.randbelow(10**6)
    """Picks the keys and the transactions. Default: a new one."""
    rules: Path | None = None
    """A file with a rule's condition on each line."""


def main(*, choice: Choice = DEFAULT_CHOICE, options: Options = Options()) -> int:
    """Measure Swipewatch beside PostGraphile and plain SQL. Exits with 1 if a ratio misses its must."""
    with _bench(choice, options) as bench:
        heading = f"{bench.store.describe()}; {options.workers} process a side; seed {options.seed}"
        lines = list(_compare(bench, choice, options))
        peak = bench.server.peak_megabytes
    smaller = choice.rows // 10 if options.smaller is None else options.smaller
    if smaller and not choice.handbook and {"reports", "decisions"} & set(options.only):
        with _bench(replace(choice, rows=smaller), options) as bench, progress(f"on {smaller:,} rows"):
            lines += list(_slowdowns(bench, lines, f"{smaller:,} rows", options))
    lines.append(
        Line(
            "a server process's peak",
            "MB",
            peak,
            "its limit",
            LIMIT_MEGABYTES,
            peak / LIMIT_MEGABYTES,
            Goal(1, at_most=True),
        )
    )

    print(f"{heading}; {read_rulebook(options.rules)}")
    print_table(
        ["Work", "Unit", "Ours", "Beside", "Theirs", "Ratio", "Must", "Aim", "Verdict", "Note"],
        [(*line[:6], *line.goal.shown(), line.goal.verdict(line.ratio), line.note) for line in lines],
    )
    return int(any(line.goal.verdict(line.ratio) == "MISSED" for line in lines))


@contextmanager
def _bench(choice: Choice, options: Options) -> Iterator[Bench]:
    with open_store(choice) as store, restoring(store), serve(store, workers=options.workers) as server:
        install(read_rulebook(options.rules), server, store, options.seed)
        with_its_copy(store)
        yield Bench(store, server, options.seed, options.seconds, options.rounds)


def _compare(bench: Bench, choice: Choice, options: Options) -> Iterator[Line]:
    """What only reads comes first, while both sides still hold the same rows."""
    with ExitStack() as stack:
        if {"newest-1", "newest-100", "decisions"} & set(options.only):
            peer = stack.enter_context(
                serve_peer(bench.store, choice.folder, options.workers, options.peer_pool)
            )
        for size in 1, 100:
            if f"newest-{size}" in options.only:
                yield from reads.newest(bench, peer, size)
        if "searches" in options.only:
            yield from searches.searches(bench)
        if "scans" in options.only and not choice.handbook:
            yield from scans.scans(bench, choice.home)
        if "reports" in options.only and not choice.handbook:
            yield from rollups.reports(bench)
        if "decisions" in options.only:
            yield from writes.decisions(bench, peer)


def _slowdowns(bench: Bench, lines: list[Line], beside: str, options: Options) -> Iterator[Line]:
    large = {line.work: line for line in lines}
    for part, measure in ("reports", rollups.reports_alone), ("decisions", writes.decisions_alone):
        for work, small in measure(bench) if part in options.only else ():
            unit, ours = large[work].unit, large[work].ours
            ratio = ours / small if unit == "ms" else small / ours
            yield Line(f"slowdown: {work}", unit, ours, beside, small, ratio, _SLOWDOWN)


if __name__ == "__main__":
    try:
        cyclopts.run(main)
    except WrongAnswer as error:
        sys.exit(f"benchmark: {error}")
