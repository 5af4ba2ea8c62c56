"""How fast `swipewatch import` is, and in how much memory. Every run gets an empty store.

python -m loadtest.importing copy handbook.parquet
python -m loadtest.importing formats --rows 10000000
"""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from cyclopts import App

from loadtest.report import print_table, progress
from loadtest.scratch import scratch_store
from loadtest.stores import DAYS, PROGRAM, Choice, Store
from swipewatch.domain.time import ALWAYS

HANDBOOK = [
    *("--map=id=TRANSACTION_ID", "--map=occurredAt=TX_DATETIME", "--map=card=CUSTOMER_ID"),
    *("--map=merchant=TERMINAL_ID", "--map=amount=TX_AMOUNT", "--map=label=TX_FRAUD"),
]
HEADERS = ["", "rows", "seconds", "rows a second", "its own CPU seconds", "peak MB"]

app = App()


@app.command
def copy(handbook: Path, *, database_url: str = "") -> None:
    """The Handbook's import, rollups included, against a bare binary COPY of the rows that it stored.

    Args:
        handbook: The Fraud Detection Handbook's transactions, as one file.
        database_url: A server, such as TimescaleDB, to make the databases on. Default: the embedded one.
    """
    with TemporaryDirectory() as folder, Path(folder, "rows").open("w+b") as dump:
        with _empty_store(database_url) as store:
            rows, seconds, *costs = _import(store, handbook, *HANDBOOK)
            with _copying(
                store, "COPY (SELECT * FROM transactions ORDER BY seq) TO STDOUT (FORMAT binary)"
            ) as source:
                dump.writelines(source)
        dump.seek(0)
        with _empty_store(database_url) as store, progress("Copying"):
            began = time.monotonic()
            with _copying(store, "COPY transactions FROM STDIN (FORMAT binary)") as target:
                while block := dump.read(2**20):
                    target.write(block)
            bare = time.monotonic() - began
    print_table(
        HEADERS,
        [["import", rows, seconds, rows / seconds, *costs], ["COPY", rows, bare, rows / bare, None, None]],
    )
    print(f"The import runs at {bare / seconds:.2f} of COPY's speed.")


@app.command
def formats(*, rows: int = 10_000_000, database_url: str = "", folder: Path = Path("/var/tmp")) -> None:
    """The same simulated year, from Parquet and from CSV.

    Args:
        rows: Roughly how many.
        database_url: A server, such as TimescaleDB, to make the databases on. Default: the embedded one.
        folder: Where the files and the embedded store are kept meanwhile.
    """
    simulation, results = Choice(rows).simulation, {}
    for format in ("parquet", "csv"):
        with TemporaryDirectory(dir=folder) as scratch, _empty_store(database_url, folder) as store:
            file = Path(scratch, f"year.{format}")
            with progress(f"Writing {file.name}"):
                store.run(
                    *("simulate", file, f"--days={DAYS}", f"--per-day={simulation.per_day}"),
                    *(f"--cards={simulation.cards}", f"--merchants={simulation.merchants}"),
                )
            results[format] = _import(store, file)
    print_table(
        HEADERS,
        [
            [name, count, seconds, count / seconds, *costs]
            for name, (count, seconds, *costs) in results.items()
        ],
    )
    print(f"CSV runs at {results['parquet'][1] / results['csv'][1]:.2f} of Parquet's speed.")


def _import(store: Store, file: Path, *options: str) -> tuple[int, float, float, float]:
    """Rows, seconds from start to exit, CPU seconds and peak megabytes."""
    with progress(f"Importing {file.name}"):
        began = time.monotonic()
        process = subprocess.Popen([PROGRAM, "import", file, *options], env=store.environment())
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - began
    if process.returncode:
        raise SystemExit("the import failed")
    [(rows,)] = store.sql("SELECT count(*) FROM transactions")
    return rows, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


@contextmanager
def _copying(store: Store, statement: str) -> Iterator[psycopg.Copy]:
    with (
        psycopg.connect(store.settings.database_url) as connection,
        connection.cursor().copy(statement.encode()) as copy,
    ):
        yield copy


@contextmanager
def _empty_store(server: str, folder: Path | None = None) -> Iterator[Store]:
    with scratch_store(server, folder) as settings:
        yield Store(settings, Choice().simulation, ALWAYS)


if __name__ == "__main__":
    app()
