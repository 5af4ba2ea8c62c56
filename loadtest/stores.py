"""Simulated stores to measure on. Each is built once, outside the repo, and reused."""

import asyncio
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, LiteralString
from urllib.parse import urlsplit

import msgspec
import polars as pl
import psycopg
from cyclopts import Parameter

from loadtest import databases
from loadtest.report import progress
from swipewatch.cli.store import ready_settings
from swipewatch.db.columnar.protocol import CopyUnavailable
from swipewatch.db.connection.database import Database
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.db.write.deciders import HISTORY
from swipewatch.db.write.lock import writing
from swipewatch.domain.time import Span
from swipewatch.settings import Settings
from swipewatch.simulator.simulation import Simulation

PROGRAM = Path(sys.executable).with_name("swipewatch")
DAYS = 365
_HANDBOOK_DAYS, _HANDBOOK_START = 183, datetime(2018, 4, 1, tzinfo=UTC)

_FORGET = """
    WITH gone AS (DELETE FROM transactions WHERE occurred_at >= $1 RETURNING id, occurred_at, seq),
    logged AS (INSERT INTO row_changes (times, seqs) SELECT array_agg(occurred_at), array_agg(seq) FROM gone
        HAVING count(*) > 0),
    ids AS (DELETE FROM ledger WHERE id IN (SELECT id FROM gone)),
    statuses AS (DELETE FROM status_changes WHERE occurred_at >= $1),
    fields AS (DELETE FROM field_changes WHERE occurred_at >= $1),
    adjusted AS (DELETE FROM adjustments WHERE transaction_seq IS NOT NULL AND transaction_occurred_at >= $1),
    labels AS (DELETE FROM verdicts WHERE occurred_at >= $1),
    alerted AS (DELETE FROM alerts WHERE occurred_at >= $1),
    gathered AS (DELETE FROM case_alerts WHERE occurred_at >= $1 RETURNING case_id),
    worked AS (DELETE FROM cases WHERE id IN (TABLE gathered)),
    timelines AS (DELETE FROM case_events WHERE case_id IN (TABLE gathered))
    SELECT DISTINCT date_trunc('minute', occurred_at) FROM gone
"""


@Parameter(name="*")
@dataclass(frozen=True)
class Choice:
    rows: int = 10_000_000
    """How many transactions the store's year holds, roughly."""
    database_url: str = ""
    """A server, such as TimescaleDB, to make the store's database on. Default: the embedded one."""
    folder: Path = Path("/var/tmp/swipewatch-loadtest")
    """Where stores are kept. Delete a store's folder to have it built again."""
    handbook: Path | None = None
    """The Fraud Detection Handbook's transactions, as Parquet, in place of simulated ones."""

    @property
    def name(self) -> str:
        return "handbook" if self.handbook else str(self.rows)

    @property
    def home(self) -> Path:
        server = urlsplit(self.database_url)
        return self.folder / (f"{server.hostname}-{server.port}-" * bool(self.database_url) + self.name)

    @property
    def simulation(self) -> Simulation:
        """From a million rows up the population stays the same, and only its traffic grows."""
        return Simulation(
            cards=min(200_000, max(10, self.rows // 5)),
            merchants=min(50_000, max(50, self.rows // 20)),
            per_day=max(1, self.rows // DAYS),
        )


DEFAULT_CHOICE = Choice()


@dataclass(frozen=True)
class Store:
    settings: Settings
    simulation: Simulation | None  # None for the Handbook's rows.
    year: Span  # What the imported history covers.

    def sql(self, statement: LiteralString, *values: object) -> list[tuple[Any, ...]]:
        with psycopg.connect(self.settings.database_url, autocommit=True) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else []

    def environment(self, **changed: object) -> dict[str, str]:
        """For a command that is to work on this store, with these settings changed."""
        chosen = self.settings.model_dump(exclude_defaults=True, warnings=False) | changed
        return os.environ | {f"SWIPEWATCH_{name.upper()}": str(value) for name, value in chosen.items()}

    def run(self, *arguments: object) -> str:
        """What `swipewatch ARGUMENTS` prints."""
        command = [str(word) for word in (PROGRAM, *arguments)]
        return subprocess.check_output(command, env=self.environment(), text=True)

    def describe(self) -> str:
        [(version,)] = self.sql("SHOW server_version")
        extensions = self.sql("SELECT extname, extversion FROM pg_extension WHERE extname <> 'plpgsql'")
        [(rows,)] = self.sql("SELECT sum(count)::bigint FROM totals_by_day")
        made = self.simulation
        return ", ".join(
            [
                f"{rows:,} rows, "
                + (f"{made.cards:,} cards, {made.merchants:,} merchants" if made else "the Handbook's"),
                f"PostgreSQL {version.split()[0]}",
                *map(" ".join, extensions),
                f"{os.cpu_count()} cores",
            ]
        )


class _Built(msgspec.Struct):
    """Written last, so that a build that was cut short is taken up again."""

    end: date


@contextmanager
def open_store(choice: Choice) -> Iterator[Store]:
    """The store, with its servers running. It holds no rule until a benchmark saves some."""
    choice.home.mkdir(parents=True, exist_ok=True)
    record = choice.home / "built.json"
    today = _Built(datetime.now(UTC).date())
    built = msgspec.json.decode(record.read_bytes(), type=_Built) if record.exists() else today
    end = datetime.combine(built.end, time(), UTC)
    with ready_settings(_settings(choice)) as settings:
        simulation, days = (None, _HANDBOOK_DAYS) if choice.handbook else (choice.simulation, DAYS)
        store = Store(settings, simulation, Span(end - timedelta(days), end))
        if not record.exists():
            _fill(store, choice)
            record.write_bytes(msgspec.json.encode(built))
        yield store


@contextmanager
def restoring(store: Store) -> Iterator[None]:
    """Takes back the transactions sent inside, and any that a killed run left, so that runs compare."""
    asyncio.run(_forget_traffic(store))
    try:
        yield
    finally:
        asyncio.run(_forget_traffic(store))


async def _forget_traffic(store: Store) -> None:
    async with Database.open(store.settings) as db:
        async with writing(db) as write:
            await write.connection.execute("SET LOCAL statement_timeout = 0")
            minutes = await write.connection.fetch(_FORGET, store.year.end)
            write.touched(minute for (minute,) in minutes)
            if minutes:
                write.changed(HISTORY)
        await refresh_all(db)
    if minutes:
        with progress("Taking back the transactions that were sent"):
            store.sql("VACUUM (INDEX_CLEANUP ON) transactions, ledger, alerts")


def _settings(choice: Choice) -> Settings:
    """SWIPEWATCH_DATABASE_URL is overridden: a benchmark must never write to a store in real use."""
    url = secret = ""
    if choice.database_url:
        name, key_file = f"swipewatch_loadtest_{choice.name}", choice.home / "secret.key"
        url = databases.url_of(choice.database_url, name)
        if not databases.exists(choice.database_url, name):
            databases.create(choice.database_url, name)
        if not key_file.exists():
            key_file.write_text(secrets.token_urlsafe(32))
        secret = key_file.read_text()
    return Settings(
        data_dir=choice.home, database_url=url, secret_key=secret, redis_url="", admin_key="", replica_urls=""
    )


def _fill(store: Store, choice: Choice) -> None:
    with progress(f"Building {choice.home} (once)"), TemporaryDirectory(dir=choice.home) as scratch:
        file, simulation = Path(scratch, "history.parquet"), choice.simulation
        rates = Path(scratch, "rates.csv")
        if choice.handbook:
            # Its dates move up to today, so that new transactions have a history in their windows.
            pl.scan_parquet(choice.handbook).select(
                id="TRANSACTION_ID",
                occurredAt=pl.col("TX_DATETIME") + (store.year.start - _HANDBOOK_START),
                amount="TX_AMOUNT",
                card=pl.format("c{}", "CUSTOMER_ID"),
                account="CUSTOMER_ID",
                merchant="TERMINAL_ID",
                label="TX_FRAUD",
            ).sink_parquet(file)
        else:
            store.run(
                *("simulate", file, f"--days={DAYS}", f"--to={store.year.end.date()}"),
                *(f"--per-day={simulation.per_day}", f"--cards={simulation.cards}"),
                *(f"--merchants={simulation.merchants}", f"--rates={rates}"),
            )
            store.run("import", rates, "--as=rates")
        with progress("swipewatch import"):
            store.run("import", file)
        store.sql("VACUUM ANALYZE")


def prewarm(store: Store) -> None:
    """Reads the rows' indexes and the last month into PostgreSQL's buffers, as a running store has them."""
    with progress("Filling PostgreSQL's buffers"):
        store.sql("CREATE EXTENSION IF NOT EXISTS pg_prewarm")
        store.sql("""SELECT pg_prewarm(indexrelid) FROM pg_index
            WHERE indrelid IN (SELECT attrelid FROM pg_attribute WHERE attname = 'seq')""")
        month = store.year.end - timedelta(days=30)
        store.sql("SELECT max(id) FROM transactions WHERE occurred_at >= %s", month)


def with_its_copy(store: Store) -> Path:
    """Waits until the columnar copy is current and has dropped what was taken back. Gives its folder."""

    async def built() -> Path:
        async with Database.open(store.settings) as db:
            while True:
                with suppress(CopyUnavailable):
                    async with db.copy.session():
                        assert db.copy.folder
                        await asyncio.sleep(0.5)  # By then any compaction has begun its file.
                        if not any(db.copy.folder.rglob("fresh.duckdb")):
                            return db.copy.folder
                await asyncio.sleep(0.2)

    with progress("Waiting for the columnar copy"):
        return asyncio.run(built())
