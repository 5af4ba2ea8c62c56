"""Reports that the rollups answer, beside the SQL that would answer them from the raw table."""

import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count, cycle, islice
from secrets import token_hex
from threading import Event
from typing import Any, LiteralString

import msgspec
import psycopg

from loadtest.comparisons.bench import Bench, Goal, Line
from loadtest.questions import last, on_activity
from loadtest.report import progress
from loadtest.samples import Json, new_transactions
from loadtest.servers import WrongAnswer
from loadtest.stopwatch import Stopwatch

INGEST_PER_SECOND = 1_000

_TICKS_PER_SECOND = 20
_RUNS_PER_ROUND = 7
_TOTALS = "metrics { count amounts { total } }"
_RANGE: LiteralString = "FROM transactions WHERE occurred_at >= %(from)s AND occurred_at < %(to)s"


@dataclass(frozen=True)
class Report:
    name: str
    days: int
    selection: str
    sql: LiteralString
    as_rows: Callable[[Json], list[tuple[Any, ...]]]  # Our answer, as the SQL gives it.
    goal: Goal
    under_ingest: bool = False


def _totals(metrics: Json) -> tuple[int, Decimal]:
    """The SQL adds all currencies up, which spares it a key to group by."""
    return metrics["count"], sum((Decimal(each["total"]) for each in metrics["amounts"]), Decimal())


REPORTS = (
    Report(
        "a year's top merchants",
        365,
        f"groups(by: [MERCHANT]) {{ nodes {{ key {_TOTALS} }} }}",
        f"SELECT merchant, count(*), sum(amount) {_RANGE} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20",
        lambda answer: [(*node["key"], *_totals(node["metrics"])) for node in answer["groups"]["nodes"]],
        Goal(5, 50),
    ),
    Report(
        "BIN ratios over 30 days",
        30,
        "groups(by: [BIN], first: 100) { nodes { key metrics { count approvalRate } } }",
        f"""SELECT left(bin, 6), count(*), count(*) FILTER (WHERE status = 'APPROVED')::float8 / count(status)
        {_RANGE} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 100""",
        lambda answer: [(*node["key"], *node["metrics"].values()) for node in answer["groups"]["nodes"]],
        Goal(5, 50),
    ),
    Report(
        "a year by day, under ingest",
        365,
        f"series(every: DAY) {{ start {_TOTALS} }}",
        f"SELECT date_trunc('day', occurred_at), count(*), sum(amount) {_RANGE} GROUP BY 1 ORDER BY 1",
        lambda answer: [
            (datetime.fromisoformat(point["start"]), *_totals(point["metrics"]))
            for point in answer["series"]
            if point["metrics"]["count"]
        ],
        Goal(100, 500),
        under_ingest=True,
    ),
)


def reports(bench: Bench) -> Iterator[Line]:
    for report in REPORTS:
        with progress(report.name), psycopg.connect(bench.store.settings.database_url) as connection:
            connection.autocommit = True
            connection.execute("SET TIME ZONE 'UTC'")  # A zone as date_trunc's argument is slower.
            with _traffic(bench, report):
                ours = _our_milliseconds(bench, report)
                theirs = [_sql_milliseconds(bench, report, connection) for _ in range(min(2, bench.rounds))]
            where = _where(bench, report)
            answer = bench.server.ask(on_activity(report.selection), {"where": where})["activity"]
            if report.as_rows(answer) != connection.execute(report.sql, where).fetchall():
                raise WrongAnswer(f"{report.name}: our answer is not the SQL's")
        yield Line(
            report.name, "ms", ours, "SQL on the raw table", min(theirs), min(theirs) / ours, report.goal
        )


def reports_alone(bench: Bench) -> Iterator[tuple[str, float]]:
    for report in REPORTS:
        with _traffic(bench, report):
            milliseconds = _our_milliseconds(bench, report)
        yield report.name, milliseconds


def _where(bench: Bench, report: Report) -> Json:
    """It ends a little after now, so that the rows that are arriving count."""
    return last(report.days, bench.store.year) | {
        "to": (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
    }


def _our_milliseconds(bench: Bench, report: Report) -> float:
    with closing(Stopwatch(bench.server)) as stopwatch:
        times = []
        for _ in range(_RUNS_PER_ROUND * bench.rounds):
            times.append(
                stopwatch.miss(on_activity(report.selection), {"where": _where(bench, report)}).milliseconds
            )
            time.sleep(0.1 * report.under_ingest)  # Or else all would be over before many rows had come.
    return statistics.median(times)


def _sql_milliseconds(bench: Bench, report: Report, connection: psycopg.Connection[Any]) -> float:
    began = time.perf_counter()
    connection.execute(report.sql, _where(bench, report)).fetchall()
    return (time.perf_counter() - began) * 1000


@contextmanager
def _traffic(bench: Bench, report: Report) -> Iterator[None]:
    if not report.under_ingest:
        yield
        return
    rows, run, done = cycle(new_transactions(bench.store, bench.seed, 20_000)), token_hex(4), Event()

    def send() -> None:
        began = time.monotonic()
        for tick in count(1):
            now = datetime.now(UTC)
            batch = enumerate(islice(rows, INGEST_PER_SECOND // _TICKS_PER_SECOND))
            lines = [row | {"id": f"{run}-{tick}-{place}", "occurredAt": now} for place, row in batch]
            bench.server.http.post(
                "/ingest", content=msgspec.json.Encoder().encode_lines(lines)
            ).raise_for_status()
            if done.wait(began + tick / _TICKS_PER_SECOND - time.monotonic()):
                return

    with ThreadPoolExecutor() as thread:
        sending = thread.submit(send)
        try:
            time.sleep(1)
            yield
        finally:
            done.set()
        sending.result()
