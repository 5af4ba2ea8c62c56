"""`make loadtest`: runs k6 against a simulated store, and checks what k6 alone can't see."""

import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

import cyclopts
import msgspec

from loadtest.comparisons.writes import RECORD
from loadtest.dashboard import backtests, dashboard_mix, heavy_report
from loadtest.report import print_table, progress
from loadtest.rulebook import Rulebook, install, read_rulebook
from loadtest.samples import Json, new_transactions
from loadtest.servers import LIMIT_MEGABYTES, Server, WrongAnswer, children_cpu_seconds, serve
from loadtest.stores import DEFAULT_CHOICE, Choice, Store, open_store, prewarm, restoring, with_its_copy
from loadtest.wrk import NOW, UNIQUE, bodies
from swipewatch.embedded.programs import programs

_SCRIPT = Path(__file__).with_name("k6") / "main.js"
_TRENDS = "decision first_minute last_minute warm_up dashboard report backtest alert_delay"
_DIFFERENT_TRANSACTIONS = 300_000
_DRIFT = 1.5


class Scenario(msgspec.Struct, frozen=True, rename="camel"):
    seconds: int
    transactions: int = 0  # A second.
    queries: int = 0  # A second.
    subscribers: int = 0
    heavy_every: int = 0  # Seconds between heavy reports, and between backtests.
    warm_up_seconds: int = 10


SCENARIOS = {
    "ingest": Scenario(60, transactions=1_000),
    "dashboard": Scenario(60, queries=50),
    "subscriptions": Scenario(60, transactions=100, subscribers=200),
    "service": Scenario(600, transactions=1_000, queries=20, heavy_every=60),
    "soak": Scenario(3_600, transactions=200, queries=10, subscribers=20, heavy_every=300),
}


class Check(NamedTuple):
    name: str
    measured: float
    bound: str
    passed: bool


def main(
    scenario: Literal["ingest", "dashboard", "subscriptions", "service", "soak"] = "service",
    *,
    choice: Choice = DEFAULT_CHOICE,
    seconds: int | None = None,
    transactions: int | None = None,
    queries: int | None = None,
    subscribers: int | None = None,
    heavy_every: int | None = None,
    workers: int = 1,
    seed: int = secrets.randbelow(10**6),
    rules: Path | None = None,
) -> int:
    """Load a server at fixed arrival rates. Exits with 1 if a threshold is crossed.

    Args:
        scenario: Gives the duration and the rates their defaults. `service` is the service level.
        seconds: How long to measure, after ten seconds of warm-up.
        transactions: Single transactions a second.
        queries: Dashboard queries a second.
        subscribers: WebSockets that each get every alert.
        heavy_every: Seconds between heavy reports, and between backtests. 0: none.
        workers: Server processes.
        seed: Picks the keys and the transactions. Default: a new one.
        rules: A file with a rule's condition on each line.
    """
    given = {
        "seconds": seconds,
        "transactions": transactions,
        "queries": queries,
        "subscribers": subscribers,
        "heavy_every": heavy_every,
    }
    changed = {name: value for name, value in given.items() if value is not None}
    chosen, rulebook = msgspec.structs.replace(SCENARIOS[scenario], **changed), read_rulebook(rules)
    with open_store(choice) as store, restoring(store), serve(store, workers=workers) as server:
        install(rulebook, server, store, seed)
        with_its_copy(store)
        prewarm(store)
        print(f"{store.describe()}; {rulebook}; seed {seed}\n{chosen}")
        with TemporaryDirectory() as folder, progress(f"k6, for {chosen.seconds} s"):
            _write_plan(Path(folder), chosen, store, server, rulebook, seed)
            metrics = _run_k6(Path(folder), server)
        checks = [*k6_checks(metrics), *_own_checks(metrics, chosen, store, server)]
        trends = [(name, metrics[name]["values"]) for name in _TRENDS.split() if name in metrics]
        columns = ["count", "med", "p(99)", "p(99.9)", "max"]
        print_table(["Milliseconds", *columns], [(name, *map(each.get, columns)) for name, each in trends])
        print_table(
            ["Check", "Measured", "Bound", "Verdict"],
            [(*check[:3], "met" if check.passed else "MISSED") for check in checks],
        )
    return int(not all(check.passed for check in checks))


def _write_plan(
    folder: Path, scenario: Scenario, store: Store, server: Server, rulebook: Rulebook, seed: int
) -> None:
    count = min(
        _DIFFERENT_TRANSACTIONS, 1_000 + scenario.transactions * (scenario.seconds + scenario.warm_up_seconds)
    )
    sent = [row | {"id": UNIQUE, "occurredAt": NOW} for row in new_transactions(store, seed, count)]
    for name, lines in {
        "transactions": bodies(RECORD, [{"transactions": [row]} for row in sent]),
        "dashboard": dashboard_mix(store, seed),
        "report": heavy_report(store),
        "backtest": backtests(store, rulebook.conditions),
    }.items():
        (folder / f"{name}.ndjson").write_bytes(b"\n".join(lines))
    plan = msgspec.to_builtins(scenario) | {
        "url": server.url,
        "key": server.key,
        "run": secrets.token_hex(4),
        "alertCursor": server.ask("{ alerts { liveCursor } }")["alerts"]["liveCursor"],
    }
    (folder / "plan.json").write_bytes(msgspec.json.encode(plan))


def _run_k6(folder: Path, server: Server) -> Json:
    command = [
        str(programs("k6 1.*") / "k6"),
        "run",
        "--quiet",
        "--no-usage-report",
        "--address=",
        f"--env=PLAN={folder}",
    ]
    before = time.monotonic(), children_cpu_seconds(), server.cpu_seconds()
    subprocess.run([*command, str(_SCRIPT)], check=False)
    elapsed = time.monotonic() - before[0]
    k6, ours = (children_cpu_seconds() - before[1]) / elapsed, (server.cpu_seconds() - before[2]) / elapsed
    print(f"Cores used: {k6:.2f} by k6, {ours:.2f} by the server, apart from PostgreSQL")
    if not (summary := folder / "summary.json").exists():
        raise WrongAnswer("k6 failed")
    return msgspec.json.decode(summary.read_bytes(), type=Json)


def k6_checks(metrics: Json) -> Iterator[Check]:
    for name, metric in sorted(metrics.items()):
        for bound, outcome in metric.get("thresholds", {}).items():
            statistic = bound.replace("==", "<").partition("<")[0]
            # k6 passes a threshold on a trend that has no samples.
            sampled = metric["type"] != "trend" or metric["values"]["count"] > 0
            yield Check(name, metric["values"][statistic], bound, outcome["ok"] and sampled)


def _own_checks(metrics: Json, scenario: Scenario, store: Store, server: Server) -> Iterator[Check]:
    def value(name: str, statistic: str = "count") -> float:
        return metrics[name]["values"][statistic] if name in metrics else 0

    [(stored, flagged)] = store.sql(
        "SELECT count(*), count(*) FILTER (WHERE outcome <> 'ALLOW') "
        "FROM transactions WHERE occurred_at >= %s",
        store.year.end,
    )
    if scenario.transactions:
        acknowledged = value("acknowledged")
        yield Check(
            "transactions stored", stored, f"the {acknowledged:,} acknowledged", stored == acknowledged
        )
    if first := value("first_minute", "p(99)"):
        drift = value("last_minute", "p(99)") / first
        yield Check("p99, last minute / first", drift, f"<{_DRIFT}", 0 < drift < _DRIFT)
    if scenario.subscribers:
        due, received = flagged * scenario.subscribers, value("alerts_received")
        yield Check("alerts received", received, f"the {due:,} due", received == due)
    peak = server.peak_megabytes
    yield Check("a server process's peak, MB", peak, f"<{LIMIT_MEGABYTES}", peak < LIMIT_MEGABYTES)


if __name__ == "__main__":
    try:
        cyclopts.run(main)
    except WrongAnswer as error:
        sys.exit(f"loadtest: {error}")
