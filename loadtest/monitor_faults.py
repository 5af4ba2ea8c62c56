"""How soon `unusual` finds a fault, and how often it is wrong: `python -m loadtest.monitor_faults`.

Each seed makes five weeks of traffic that follows the clock and the weekend. In the last, one BIN's approvals
fall to a half for three hours, and the second largest merchant stops for five. Only the judging is on trial,
so the rows are copied straight into a scratch store's table, and that week is backtested.
"""

import asyncio
import io
from datetime import UTC, datetime, timedelta
from statistics import median

import cyclopts
import numpy as np
import polars as pl

from loadtest.report import print_table, progress
from loadtest.scratch import scratch_store
from swipewatch.db.connection.database import Database
from swipewatch.domain.filter import Filter
from swipewatch.domain.monitors import MINUTE, Incident, Watch
from swipewatch.domain.time import Span
from swipewatch.monitors.evaluation import backtest
from swipewatch.monitors.starters import STARTER_MONITORS
from swipewatch.settings import Settings

_START, _DAY = datetime(2024, 1, 1, tzinfo=UTC), 24 * 60  # A Monday, and a day's minutes.
_LAST_WEEK = Span(_START + timedelta(weeks=4), _START + timedelta(weeks=5))
_PEAK_PER_MINUTE, _MERCHANTS, _BINS = 12, 30, 10
_FAULTY = {"bin-approval": "400000", "merchant-silence": "merchant-1"}
_INDEXES = """SELECT indexrelid::regclass::text FROM pg_index
    WHERE indrelid = 'transactions'::regclass AND NOT indisprimary"""


def main(*, seeds: int = 20) -> None:
    with scratch_store() as settings, progress(f"{seeds} seeds"):
        results = [asyncio.run(_try(settings, seed)) for seed in range(1, seeds + 1)]
    table = []
    for name in _FAULTY:
        delays = [delay for each in results if (delay := each[name][0]) is not None]
        false = [each[name][1] for each in results]
        table.append([name, len(delays), median(delays or [0]), max(delays or [0]), sum(false), max(false)])
    headers = ["monitor", f"found within the hour, of {seeds}", "median minutes", "most minutes"]
    print_table([*headers, "false incidents in all", "most in a week"], table)


async def _try(settings: Settings, seed: int) -> dict[str, tuple[int | None, int]]:
    """For each monitor, the minutes until it found its fault, and the number of its other incidents."""
    rows, began = _traffic(np.random.default_rng(seed))
    async with Database.open(settings) as db:
        await replace_rows(db, rows)
        found = {
            name: await backtest(db, Watch(definition, Filter()), _LAST_WEEK)
            for name, _, definition in STARTER_MONITORS
            if name in _FAULTY
        }
    return {name: _score(found[name], key, began[name]) for name, key in _FAULTY.items()}


def _score(found: list[Incident], key: str, began: datetime) -> tuple[int | None, int]:
    delays = ((each.started_at - began) // MINUTE for each in found if each.key == (key,))
    delay = next((minutes for minutes in delays if 0 <= minutes <= 60), None)
    return delay, len(found) - (delay is not None)


def _traffic(random: np.random.Generator) -> tuple[pl.DataFrame, dict[str, datetime]]:
    """With the time at which each fault began: around midday, on any day of the last week but its first."""
    minutes = np.arange(35 * _DAY)
    daily = 0.1 + 0.9 * np.sin(np.pi * (minutes - 120) / _DAY) ** 2
    minute = np.repeat(
        minutes, random.poisson(_PEAK_PER_MINUTE * daily * np.where(minutes // _DAY % 7 < 5, 1, 0.6))
    )
    sizes = 1 / np.arange(1, _MERCHANTS + 1)
    merchant = random.choice(_MERCHANTS, len(minute), p=sizes / sizes.sum())
    bin = random.integers(_BINS, size=len(minute))
    fall, stop = (int(random.integers(29, 35) * _DAY + random.integers(600, 840)) for _ in range(2))
    approval = np.where((bin == 0) & (fall <= minute) & (minute < fall + 180), 0.5, 0.92)
    rows = pl.select(
        occurred_at=pl.lit(_START)
        + pl.duration(seconds=pl.lit(minute * 60 + random.integers(60, size=len(minute)))),
        bin=pl.lit(400_000 + bin).cast(pl.String),
        merchant=pl.format("merchant-{}", pl.lit(merchant)),
        status=pl.lit(np.where(random.random(len(minute)) < approval, "APPROVED", "DECLINED")),
    ).filter(~((merchant == 1) & (stop <= minute) & (minute < stop + 300)))
    return rows, {"bin-approval": _START + fall * MINUTE, "merchant-silence": _START + stop * MINUTE}


async def replace_rows(db: Database, rows: pl.DataFrame) -> None:
    """The store is left with no ledger, index or rollup, and is fit only for reports."""
    number = pl.int_range(pl.len())
    rows = rows.with_columns(
        seq=number, id=number, received_at="occurred_at", amount=5, currency=pl.lit("USD")
    )
    async with db.connection() as connection:
        for (index,) in await connection.fetch(_INDEXES):
            await connection.execute(f"DROP INDEX {index}")
        await connection.execute("TRUNCATE transactions")
        text = io.BytesIO(rows.write_csv(include_header=False).encode())
        await connection.copy_to_table("transactions", source=text, columns=rows.columns, format="csv")
        await connection.execute(
            """UPDATE store SET watermark = 'epoch',
            (earliest, latest) = (SELECT min(occurred_at), max(occurred_at) FROM transactions)"""
        )


if __name__ == "__main__":
    cyclopts.run(main)
