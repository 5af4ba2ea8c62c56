"""Where the work of a row is done on Citus: `python -m loadtest.sharding --database-url URL`."""

import secrets
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from itertools import cycle, islice

import cyclopts
import psutil
import psycopg

from loadtest import databases
from loadtest.comparisons.writes import RECORD
from loadtest.report import print_table, progress
from loadtest.rulebook import install, read_rulebook
from loadtest.samples import Json, new_transactions
from loadtest.servers import Server, WrongAnswer, serve
from loadtest.stores import DEFAULT_CHOICE, Choice, Store, open_store, restoring, with_its_copy

WORKERS_SHARE = 2 / 3

_COMMIT_ROWS = 20, 200, 1_000
_SAMPLE_SECONDS = 0.005
_IS_LOCKED = """SELECT EXISTS (
    SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = hashtext('swipewatch')::oid AND objid = 1
        AND granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
)"""


def main(*, choice: Choice = DEFAULT_CHOICE, seconds: int = 30, seed: int = secrets.randbelow(10**6)) -> int:
    """Decide batches one after another. Exits with 1 if the workers do under two thirds of PostgreSQL's work.

    Args:
        seconds: How long each size of commit is measured. All nodes must be on this machine.
        seed: Picks the transactions. Default: a new one.
    """
    with open_store(choice) as store, restoring(store), serve(store) as server:
        install(read_rulebook(None), server, store, seed)
        with_its_copy(store)
        nodes = list(
            map(_postmaster, databases.on_each_node(choice.database_url, store.settings.database_url))
        )
        rows, lines = _traffic(store, seed), []
        for size in _COMMIT_ROWS:
            with progress(f"Commits of {size:,}"):
                send = partial(_send, server, rows, size)
                locked = _locked_microseconds(store, partial(send, seconds / 3))
                before = [server.cpu_seconds(), *map(_cpu_seconds, nodes)]
                sent = send(seconds)
                after = [server.cpu_seconds(), *map(_cpu_seconds, nodes)]
            ours, coordinator, *workers = ((b - a) * 1e6 / sent for a, b in zip(before, after, strict=True))
            share = sum(workers) / (coordinator + sum(workers))
            lines.append((size, sent / seconds, ours, coordinator, sum(workers), share, locked))
        print(f"{store.describe()}; {len(nodes) - 1} workers; seed {seed}")
    costs = ["Our µs", "Coordinator's", "Workers'", "Their share", "Under the lock"]
    print_table(["Rows in a commit", "Rows a second", *costs], lines)
    return int(min(line[5] for line in lines) < WORKERS_SHARE)


def _traffic(store: Store, seed: int) -> Iterator[Json]:
    run = secrets.token_hex(4)
    for number, row in enumerate(cycle(new_transactions(store, seed, 200_000))):
        yield row | {"id": f"{run}-{number}", "occurredAt": datetime.now(UTC).isoformat()}


def _send(server: Server, rows: Iterator[Json], size: int, seconds: float) -> int:
    """Returns how many rows it sent."""
    sent, deadline = 0, time.monotonic() + seconds
    while time.monotonic() < deadline:
        receipts = server.ask(RECORD, {"transactions": list(islice(rows, size))})["recordTransactions"]
        if any(receipt["state"] != "RECORDED" for receipt in receipts):
            raise WrongAnswer("a transaction was not recorded")
        sent += size
    return sent


def _locked_microseconds(store: Store, send: Callable[[], int]) -> float:
    """For each row, by sampling. That costs the coordinator some work, so it has a turn of its own."""
    samples: list[bool] = []
    began = time.monotonic()
    with ThreadPoolExecutor() as thread, psycopg.connect(store.settings.database_url, autocommit=True) as db:
        sending = thread.submit(send)
        while not sending.done():
            samples += db.execute(_IS_LOCKED).fetchall()[0]
            time.sleep(_SAMPLE_SECONDS)
    return float(statistics.mean(samples) * (time.monotonic() - began) * 1e6 / sending.result())


def _postmaster(url: str) -> psutil.Process:
    with psycopg.connect(url) as connection:
        parent = psutil.Process(connection.info.backend_pid).parent()
    assert parent
    return parent


def _cpu_seconds(postmaster: psutil.Process) -> float:
    """Of all of a node's processes, with those that have ended."""
    living = (each.info for each in psutil.process_iter(["ppid", "cpu_times"]))
    own = (sum(each["cpu_times"][:2]) for each in living if each["ppid"] == postmaster.pid)
    return float(sum(postmaster.cpu_times()[:4]) + sum(own))


if __name__ == "__main__":
    sys.exit(cyclopts.run(main))
