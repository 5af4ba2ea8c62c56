"""Runs a backtest in a process of its own, where it shares no interpreter lock or memory with decisions."""

import asyncio
import os

from anyio import to_process

from swipewatch.db.database import Database
from swipewatch.db.versions import arrivals
from swipewatch.detect.backtest import backtest
from swipewatch.domain.conditions import Expression
from swipewatch.domain.filter import Filter
from swipewatch.domain.rules import Backtest
from swipewatch.settings import Settings

# In a smaller store, any backtest is over before a process could start.
FEW_ROWS = 100_000

_NICENESS = 10


async def backtest_aside(db: Database, condition: Expression, filter: Filter, *, amounts: bool) -> Backtest:
    """The process is kept for the next backtest, and killed if this one is cancelled."""
    if await arrivals(db) < FEW_ROWS:
        return await backtest(db, condition, filter, amounts=amounts)
    return await to_process.run_sync(_run, db.settings, condition, filter, amounts, cancellable=True)


def _run(settings: Settings, condition: Expression, filter: Filter, amounts: bool) -> Backtest:
    async def with_a_database() -> Backtest:
        async with Database.open(settings) as db:
            return await backtest(db, condition, filter, amounts=amounts)

    os.nice(max(0, _NICENESS - os.nice(0)))
    return asyncio.run(with_a_database())
