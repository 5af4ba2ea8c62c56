"""Times every feature through its own interface, with the cache missed, and lists the slowest first."""

import re
import secrets
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import cyclopts
import httpx

from loadtest.interfaces import Feature, commands, writes
from loadtest.questions import ROW, Question, questions
from loadtest.report import print_table, progress
from loadtest.rulebook import install, read_rulebook
from loadtest.samples import stored_rows
from loadtest.servers import Server, WrongAnswer, serve
from loadtest.stopwatch import Stopwatch
from loadtest.stores import DEFAULT_CHOICE, Choice, Store, open_store, restoring, with_its_copy

_REPEAT_UNDER_MILLISECONDS = 3_000


def main(
    *,
    choice: Choice = DEFAULT_CHOICE,
    only: str = "",
    skip: str = "",
    seed: int = secrets.randbelow(10**6),
    repeats: int = 3,
    limit: float = 10,
    rules: Path | None = None,
) -> None:
    """Time every feature, with the cache missed, and list the slowest first.

    Args:
        only: A regular expression: only the features whose names match, such as "^groups.*365d".
        skip: A regular expression: none of the features whose names match.
        seed: Picks the keys to ask for. Default: a new one.
        repeats: Runs of each feature. One that takes over three seconds runs once.
        limit: Seconds after which a query is given up.
        rules: A file with a condition on each line, to backtest.
    """
    rulebook = read_rulebook(rules)
    with (
        open_store(choice) as store,
        restoring(store),
        serve(store, statement_seconds=limit) as server,
        closing(Stopwatch(server)) as stopwatch,
    ):
        install(rulebook, server, store, seed)
        with_its_copy(store)
        asked = [
            *questions(store.year, stored_rows(store, seed), rulebook.conditions),
            *_deep_pages(server, store),
        ]
        features: list[Feature] = [(question.name, partial(_ask, stopwatch, question)) for question in asked]
        chosen = [
            (name, use)
            for name, use in [*features, *commands(store, server), *writes(store, server, seed)]
            if re.search(only, name) and not (skip and re.search(skip, name))
        ]
        with progress(f"Timing {len(chosen)} features"):
            results = [(name, *_time(use, repeats)) for name, use in chosen]
        print(f"{store.describe()}; seed {seed}")
    print_table(["Feature", "Median ms", "First ms", "Error"], sorted(results, key=lambda row: -row[1]))


def _time(use: Callable[[], float], repeats: int) -> tuple[float, float, str]:
    began = time.perf_counter()
    try:
        times = [use()]
        while len(times) < repeats and min(times) < _REPEAT_UNDER_MILLISECONDS:
            times.append(use())
    except (WrongAnswer, subprocess.CalledProcessError, httpx.HTTPError) as error:
        spent = (time.perf_counter() - began) * 1000
        return spent, spent, str(error)[:70]
    return statistics.median(times), times[0], ""


def _ask(stopwatch: Stopwatch, question: Question) -> float:
    return stopwatch.miss(question.document, question.variables).milliseconds


def _deep_pages(server: Server, store: Store) -> Iterator[Question]:
    """A cursor is a position, so one from a narrower list reaches the middle of the whole without a walk."""
    middle = store.year.start + (store.year.end - store.year.start) / 2
    for order, where in (
        ("OCCURRED_AT", {"to": middle.isoformat()}),
        ("AMOUNT", {"amount": {"lt": "25"}}),
    ):
        document = f"""query ($where: TransactionFilter, $after: String) {{ activity(where: $where) {{
            transactions(orderBy: {order}, after: $after) {{
                nodes {{ {ROW} }} pageInfo {{ endCursor }} }} }} }}"""
        page = server.ask(document, {"where": where})["activity"]["transactions"]
        yield Question(f"deep page: by {order}", document, {"after": page["pageInfo"]["endCursor"]})
    document = """query ($after: String, $first: Int!) { activity {
        groups(by: [MERCHANT], first: $first, after: $after) {
            nodes { key metrics { count } } pageInfo { endCursor } } } }"""
    page = server.ask(document, {"first": 400})["activity"]["groups"]
    yield Question("deep page: groups", document, {"first": 20, "after": page["pageInfo"]["endCursor"]})


if __name__ == "__main__":
    cyclopts.run(main)
