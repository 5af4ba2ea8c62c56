"""How long a monitor's check takes on a large store: `python -m loadtest.monitors`.

Each monitor is saved, and then checked as the server's job does it, from finding that it is due to the commit
of its incidents, in the job's own process. The clock is moved by hand through the store's busiest hour of its
last day, so no check waits for its minute.
"""

import asyncio
import time
from datetime import datetime, timedelta
from functools import partial
from statistics import median

import cyclopts
from msgspec.structs import replace

from loadtest.report import print_table, progress
from loadtest.servers import WrongAnswer
from loadtest.stores import DEFAULT_CHOICE, Choice, Store, open_store, with_its_copy
from swipewatch.db.tables.monitors import current_monitors
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.metrics import Measure
from swipewatch.domain.monitors import Definition, Deviation
from swipewatch.domain.time import Span, format_duration
from swipewatch.monitors.checking import check_due
from swipewatch.monitors.evaluation import backtest
from swipewatch.monitors.saving import delete_monitor, save_monitor
from swipewatch.monitors.starters import STARTER_MONITORS
from swipewatch.resolvers.runtime import Runtime, open_runtime
from swipewatch.schema.saved_filters import read_saved_watch

_BY_MERCHANT = Definition(by=(Dimension.MERCHANT,), measure=Measure.COUNT, over=timedelta(hours=4))
MONITORS = {
    **{starter.name: starter.definition for starter in STARTER_MONITORS},
    # The longest window that is checked each minute.
    "merchants, unusual": replace(_BY_MERCHANT, unusual=Deviation.EITHER),
    "merchants, silent": replace(_BY_MERCHANT, range={"lt": 1}, min_count=100),
}
_NAME = "loadtest"
_BUSIEST_HOUR = """
    SELECT date_trunc('hour', occurred_at) FROM transactions WHERE occurred_at >= %s AND occurred_at < %s
    GROUP BY 1 ORDER BY count(*) DESC LIMIT 1
"""


def main(choice: Choice = DEFAULT_CHOICE, *, checks: int = 10, backtests: bool = False) -> None:
    """`checks` are timed for each monitor. With `backtests`, each is also run over the store's last week."""
    with open_store(choice) as store:
        with_its_copy(store)
        [(start,)] = store.sql(_BUSIEST_HOUR, store.year.end - timedelta(days=1), store.year.end)
        table = asyncio.run(_measure(store, start, checks, backtests))
        print(store.describe())
    headers = ["monitor", "over", "every", "first check, s", "median, s", "slowest, s"]
    print_table([*headers, *["a week's backtest, s", "its incidents"] * backtests], table)


async def _measure(store: Store, start: datetime, checks: int, backtests: bool) -> list[list[object]]:
    table = []
    async with open_runtime(store.settings) as runtime:
        for name, definition in MONITORS.items():
            with progress(name):
                first, *rest = await _time_checks(runtime, definition, start, checks + 1)
                lengths = map(format_duration, (definition.over, definition.step))
                row: list[object] = [name, *lengths, first, median(rest), max(rest)]
                if backtests:
                    began, week = (
                        time.perf_counter(),
                        Span(store.year.end - timedelta(days=7), store.year.end),
                    )
                    found = await backtest(runtime.db, await read_saved_watch(runtime, definition), week)
                    row += [time.perf_counter() - began, len(found)]
                table.append(row)
    return table


async def _time_checks(runtime: Runtime, definition: Definition, start: datetime, count: int) -> list[float]:
    db, seconds = runtime.db, []
    grace = timedelta(seconds=db.settings.limits.monitor_grace_seconds)
    await save_monitor(db, _NAME, _NAME, definition, start)
    try:
        for check in (start + number * definition.step for number in range(count)):
            began = time.perf_counter()
            await check_due(db, partial(read_saved_watch, runtime), check + grace)
            seconds.append(time.perf_counter() - began)
            async with db.connection() as connection:
                (monitor,) = await current_monitors(connection)
            if monitor.problem or monitor.checked_at != check:
                raise WrongAnswer(f"the check of {check} was not made: {monitor.problem}")
    finally:
        await delete_monitor(db, _NAME, _NAME)
    return seconds


if __name__ == "__main__":
    cyclopts.run(main)
