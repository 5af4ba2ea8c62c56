"""Steady traffic to plant faults in, and a clock that the tests of monitors move by hand."""

from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec

from swipewatch.domain.monitors import Definition
from swipewatch.domain.transaction import TransactionInput
from swipewatch.monitors.checking import check_due
from swipewatch.monitors.saving import save_monitor
from swipewatch.schema.saved_filters import read_saved_watch
from tests.factories import sent

TODAY = datetime(2024, 3, 6, tzinfo=UTC)  # A Wednesday.
INCIDENT = "key deviation startedAt endedAt ending worstAt value expected"
BACKTEST = """query ($monitor: MonitorInput!, $from: DateTime!, $to: DateTime!) {
    backtestMonitor(monitor: $monitor, from: $from, to: $to) { %s } }"""
SAVE = """mutation ($name: String!, $monitor: MonitorInput!) {
    saveMonitor(name: $name, monitor: $monitor) { monitor { name } errors { code field message } } }"""
SILENCE = {"by": ["MERCHANT"], "measure": "COUNT", "over": "1h", "unusual": "LOW"}
BURST = {"by": ["MERCHANT"], "measure": "COUNT", "over": "10m", "range": {"gte": 3}}


def at(clock, day=0):
    """`at("10:30")` is that time of TODAY."""
    hours, minutes = map(int, clock.split(":"))
    return TODAY + timedelta(days=day, hours=hours, minutes=minutes)


def stamp(clock, day=0):
    return at(clock, day).isoformat().replace("+00:00", "Z")


def steady(start, end, days=(0,), every=2, **fields):
    """A transaction every few minutes between two times of each day."""
    steps = range((at(end) - at(start)) // timedelta(minutes=every))
    times = (at(start, day) + timedelta(minutes=every * step, seconds=30) for day in days for step in steps)
    return [sent(occurredAt=time, **fields) for time in times]


def burst(clock, count=3, day=0, **fields):
    return [sent(occurredAt=at(clock, day) + timedelta(seconds=n), **fields) for n in range(count)]


async def load(runtime, *batches):
    rows = (msgspec.convert(row, TransactionInput) for batch in batches for row in batch)
    await runtime.writer.load(list(map(runtime.validator, rows)))


async def backtest(ask, monitor, start, end, fields=INCIDENT, **options):
    variables = {"monitor": monitor, "from": start, "to": end}
    return (await ask(BACKTEST % fields, variables, **options))["backtestMonitor"]


async def watch(runtime, name, monitor, since):
    """Saves a monitor as if that had been done at `since`."""
    minutes = int(monitor["over"][:-1]) * {"m": 1, "h": 60, "d": 1440}[monitor["over"][-1]]
    definition = msgspec.convert(monitor | {"over": timedelta(minutes=minutes)}, Definition)
    return await save_monitor(runtime.db, "tester", name, definition, since)


async def run_until(runtime, now):
    """Does what the background job would have done by the time that it makes the check of `now`."""
    now += timedelta(seconds=runtime.settings.limits.monitor_grace_seconds)
    while await check_due(runtime.db, partial(read_saved_watch, runtime), now):
        pass


async def stored(ask, fields=INCIDENT, **options):
    """The oldest first."""
    return (await ask(f"{{ incidents {{ nodes {{ {fields} }} }} }}", **options))["incidents"]["nodes"][::-1]
