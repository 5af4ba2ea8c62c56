"""A 30-day window backtest over all of the Fraud Detection Handbook, beside one PostgreSQL window query.

python -m loadtest.backtest_speed path/to/handbook.parquet
"""

import time
from pathlib import Path

import cyclopts
import psycopg

from loadtest.commands import HANDBOOK_MAPS
from loadtest.report import print_table, progress
from loadtest.scratch import scratch_store
from loadtest.servers import WrongAnswer, serve
from loadtest.stores import Store, with_its_copy
from swipewatch.domain.time import ALWAYS
from swipewatch.simulator.simulation import Simulation

# Each condition, and the same as a test of a window `w` in SQL.
CASES = {
    'amount > 3 * mean(amount, by=card, over="30d")': "amount * count(*) OVER w > 3 * sum(amount) OVER w",
    'count(by=card, over="30d") > 130': "count(*) OVER w > 130",
}

_BACKTEST = "query ($c: String!) { backtest(condition: $c) { transactionCount hitCount caughtCount } }"
# The book has one currency. PostgreSQL's frame also holds later rows of the same instant, which are few.
_BY_HAND = """
    SELECT count(*), count(*) FILTER (WHERE hit), count(*) FILTER (WHERE hit AND label = 'FRAUD')
    FROM (
        SELECT label, {test} AS hit FROM transactions
        WINDOW w AS (PARTITION BY card ORDER BY occurred_at RANGE '29 days 23:59:59.999999' PRECEDING)
    ) AS judged
"""


def main(file: Path, /, *, database_url: str = "", runs: int = 3) -> int:
    """Exits with 1 if a backtest is the slower.

    Args:
        file: The book's simulated transactions, joined into one Parquet file.
        database_url: A server, such as TimescaleDB, to make a database on. Default: the embedded one.
        runs: The best of this many counts.
    """
    lines, ratios = [], []
    with scratch_store(database_url) as settings:
        store = Store(settings, Simulation(), ALWAYS)
        with progress("Importing"):
            store.run("import", file, *HANDBOOK_MAPS)
            store.sql("VACUUM ANALYZE")
        with serve(store) as server, psycopg.connect(settings.database_url, autocommit=True) as connection:
            with_its_copy(store)
            connection.execute("SET work_mem = '256MB'")
            for condition, test in CASES.items():
                ours, theirs = [], []
                for _ in range(runs):
                    began = time.perf_counter()
                    counts = list(server.ask(_BACKTEST, {"c": condition})["backtest"].values())
                    ours.append(time.perf_counter() - began)
                    began = time.perf_counter()
                    (expected,) = connection.execute(_BY_HAND.format(test=test).encode())
                    theirs.append(time.perf_counter() - began)
                if any(abs(got - want) > want / 1000 for got, want in zip(counts, expected, strict=True)):
                    raise WrongAnswer(f"{condition}: {counts}, where PostgreSQL finds {expected}")
                ratios.append(min(ours) / min(theirs))
                lines.append([f"`{condition}`", *counts[:2], min(ours), min(theirs), ratios[-1]])
            print_table(["condition", "rows", "hits", "backtest, s", "window query, s", "ratio"], lines)
            print(f"The server's peak memory: {server.peak_megabytes:.0f} MB")
    return int(max(ratios) > 1)


if __name__ == "__main__":
    cyclopts.run(main)
