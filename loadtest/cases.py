"""The queue's queries and actions with 100,000 open cases, and what cases cost a decision.

    python -m loadtest.cases

All times are of one request at a time over HTTP. To time decisions without cases, the case lock is held,
which stops the gathering. The two are measured in alternate rounds.
"""

import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from itertools import count
from random import Random

import cyclopts
import psycopg

from loadtest.report import print_table, progress
from loadtest.scratch import scratch_store
from loadtest.servers import Server, WrongAnswer, free_port, started
from loadtest.stopwatch import Stopwatch
from loadtest.stores import PROGRAM
from swipewatch.settings import Settings

_RULES = """mutation {
    a: saveRule(name: "held", condition: "amount >= 100", action: REVIEW, mode: LIVE) { __typename }
    b: saveRule(name: "large", condition: "amount >= 1000", action: BLOCK, mode: LIVE) { __typename }
    c: saveRule(name: "burst", condition: "count(by=card, over='1h') > 1e6", action: BLOCK) { __typename }
}"""
_RECORD = "mutation ($all: [TransactionInput!]!) { recordTransactions(transactions: $all) { state } }"
# What the console asks for.
_ROW = """id version state priority assignee label overdue openedAt alertCount rules
    account { id name } card { id display } amounts { currency total }"""
_FIGURES = "openCount unassignedCount overdueCount closedCount fraudCount medianSecondsToClose"
_LISTS = {
    "Open, oldest first": "state: OPEN",
    "Open, most urgent first": "state: OPEN, orderBy: URGENCY",
    "Mine": 'state: OPEN, where: {assignee: "admin"}',
    "Unassigned": "state: OPEN, where: {assigned: false}",
    "Overdue": "state: OPEN, where: {overdue: true}",
    "Of one rule": 'state: OPEN, where: {rule: "large"}',
    "Of a rule that has none": 'state: OPEN, where: {rule: "burst"}',
    "Closed, the last first": "state: CLOSED, orderBy: LAST_CLOSED",
}
_REQUESTS = {
    **{
        f"{name}: 50 and their count": f"{{ cases({given}) {{ totalCount nodes {{ {_ROW} }} }} }}"
        for name, given in _LISTS.items()
    },
    "The largest case, with 20 alerts and events": f"""{{ case(id: 1) {{ {_ROW}
        alerts(first: 20) {{ nodes {{ transaction {{ id amount }} }} }}
        timeline(first: 20) {{ nodes {{ type alert {{ id }} }} }} }} }}""",
    "A lead's totals": f"{{ caseMetrics {{ {_FIGURES} }} }}",
    "A lead's figures by analyst": f"{{ caseGroups(by: ANALYST) {{ key metrics {{ {_FIGURES} }} }} }}",
    "A lead's figures by rule": f"{{ caseGroups(by: RULE) {{ key metrics {{ {_FIGURES} }} }} }}",
}
# Makes the newest hundredth of the cases overdue, which an oldest-first list finds last.
_OVERDUE = "UPDATE cases SET due_at = now() WHERE id > (SELECT max(id) * 0.99 FROM cases)"
_LARGEST_CASE = 10_000
_TIMES = 30


class _Traffic:
    def __init__(self, seed: int) -> None:
        self._random, self._ids = Random(seed), count()

    def rows(self, size: int, flagged: float, card: str | None = None) -> dict[str, object]:
        """The variables of `_RECORD`. Half of the cards have an account."""
        now, rows = datetime.now(UTC).isoformat(), []
        for _ in range(size):
            id = next(self._ids)
            amount = self._random.choice([100] * 9 + [1000]) if self._random.random() < flagged else 10
            account = None if card or id % 2 else f"a{id}"
            rows.append(
                {"id": id, "occurredAt": now, "amount": amount, "card": card or f"c{id}", "account": account}
            )
        return {"all": rows}


def _open_count(server: Server) -> int:
    """Waits for the gathering."""
    while not (data := server.post("{ cases(state: OPEN, first: 1) { totalCount } }").json()["data"]):
        pass
    return int(data["cases"]["totalCount"])


def _spread(name: str, times: list[float]) -> tuple[str, float, float]:
    return name, statistics.median(times), max(times)


def _time_queue(watch: Stopwatch) -> Iterator[tuple[str, float, float]]:
    claims = [watch.miss("mutation { claimCase { case { id } } }") for _ in range(2 * _TIMES + 1)][1:]
    ids = [claim.data["claimCase"]["case"]["id"] for claim in claims]
    yield _spread("`claimCase`", [claim.milliseconds for claim in claims])
    for name, given in ("addCaseNote", 'note: "phoned"'), ("closeCase", "label: FRAUD"):
        done = [
            watch.miss(f"mutation {{ {name}(id: {id}, {given}) {{ errors {{ code }} }} }}")
            for id in ids[:_TIMES]
        ]
        if any(each.data[name]["errors"] for each in done):
            raise WrongAnswer(f"{name} was refused")
        yield _spread(f"`{name}`", [each.milliseconds for each in done])
    for name, document in _REQUESTS.items():
        yield _spread(name, [watch.miss(document).milliseconds for _ in range(_TIMES)])


def _time_decisions(
    settings: Settings, server: Server, decide: Callable[[], float], rounds: int
) -> tuple[float, ...]:
    """The median and the 99th percentile, without cases and then with them."""
    times: dict[bool, list[float]] = {False: [], True: []}
    for turn in range(2 * rounds):
        gathering = bool(turn % 2)
        _open_count(server)
        with psycopg.connect(settings.database_url) as connection:
            if not gathering:
                connection.execute("SELECT pg_advisory_xact_lock(hashtext('swipewatch'), 2)")
            end = time.monotonic() + 1.5
            while time.monotonic() < end:
                times[gathering].append(decide())
    cuts = [statistics.quantiles(each, n=100, method="inclusive") for each in times.values()]
    return tuple(cut[place] for cut in cuts for place in (49, 98))


def _measure(
    settings: Settings, server: Server, watch: Stopwatch, cases: int, rounds: int, seed: int
) -> None:
    traffic = _Traffic(seed)
    server.ask(_RULES)
    with psycopg.connect(settings.database_url) as connection:
        connection.execute("SELECT pg_advisory_xact_lock(hashtext('swipewatch'), 2)")
        with progress(f"Raising {cases + _LARGEST_CASE - 1:,} alerts"):
            server.ask(_RECORD, traffic.rows(_LARGEST_CASE, 1, "attacked"))
            for start in range(1, cases, 5_000):
                server.ask(_RECORD, traffic.rows(min(5_000, cases - start), 1))
    with progress("Gathering them"):
        if (found := _open_count(server)) != cases:
            raise WrongAnswer(f"there are {found} open cases, not {cases}")
    with psycopg.connect(settings.database_url) as connection:
        connection.execute(_OVERDUE)
    print_table([f"With {cases:,} open cases", "median, ms", "worst, ms"], _time_queue(watch))

    lines = []
    for size, flagged in (1, 0.02), (1, 1), (1000, 0.02), (1000, 1):

        def decide(size: int = size, flagged: float = flagged) -> float:
            return watch.miss(_RECORD, traffic.rows(size, flagged)).milliseconds

        lines.append((size, f"{flagged:.0%}", *_time_decisions(settings, server, decide, rounds)))
    print_table(["batch", "flagged", "without cases, ms", "its p99", "with cases, ms", "its p99"], lines)

    _open_count(server)
    with ThreadPoolExecutor() as pool:
        began, times = time.monotonic(), []
        closed = pool.submit(server.ask, "mutation { closeCase(id: 1, label: FRAUD) { case { state } } }")
        while not closed.done():
            times.append(decide(1, 0.02))
    if closed.result() != {"closeCase": {"case": {"state": "CLOSED"}}}:
        raise WrongAnswer("the largest case was not closed")
    print(f"Closing a case of {_LARGEST_CASE:,} alerts: {time.monotonic() - began:.1f} s")
    print(f"Decisions meanwhile: {statistics.median(times):.1f} ms, and {max(times):.0f} ms at worst")


def main(*, cases: int = 100_000, rounds: int = 6, database_url: str = "", seed: int = 1) -> None:
    """Prints the queue's times, and then the decisions'.

    Args:
        cases: How many are open.
        rounds: Of decisions, each with cases and without.
        database_url: A server, such as TimescaleDB, to make a database on. Default: the embedded one.
        seed: Of the amounts.
    """
    with scratch_store(database_url) as settings:
        port, names = free_port(), ("database_url", "redis_url", "admin_key", "secret_key")
        environment = os.environ | {f"SWIPEWATCH_{name.upper()}": getattr(settings, name) for name in names}
        command = [str(PROGRAM), "serve", f"--port={port}"]
        with (
            started(command, environment, port, settings.admin_key) as server,
            closing(Stopwatch(server)) as watch,
        ):
            _measure(settings, server, watch, cases, rounds, seed)


if __name__ == "__main__":
    cyclopts.run(main)
