"""What the demo's store holds before live traffic starts: months of history, names, rules and a model."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import polars as pl
from msgspec.structs import replace
from rich.console import Console
from rich.progress import Progress

from swipewatch.cli.demo.faults import Faults, has_monitors, install_monitors
from swipewatch.cli.demo.scheme import SHARE_OF_HISTORY, plant_scheme, save_merchant_risks
from swipewatch.cli.demo.traffic import HISTORY
from swipewatch.db.reports.snapshots import reading
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.db.tables.models import find_model
from swipewatch.db.write.lock import writing
from swipewatch.db.write.recording import find_digests
from swipewatch.detect.model.training import train
from swipewatch.detect.starters import install_starter_rules
from swipewatch.domain.adjustments import Adjustment
from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.enrichment import Account, Category, RecurringPayment
from swipewatch.domain.models import Recipe
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rates import Rate
from swipewatch.domain.time import MICROSECOND, Span
from swipewatch.domain.transaction import Label, TransactionInput
from swipewatch.ingest.adjustments import read_adjustment, store_adjustments
from swipewatch.ingest.enrichment import save
from swipewatch.ingest.revisions import find_open
from swipewatch.ingest.verdicts import Histories
from swipewatch.ingest.writer import Checked
from swipewatch.resolvers import lists
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.runtime import Runtime, open_runtime
from swipewatch.settings import Settings
from swipewatch.simulator.simulation import as_adjustments

_MARK = "demo"  # A topic that only the demo's store has.
# The end of the history is decided by the rules, so that the first page already has alerts.
_DECIDED = timedelta(days=2)
_RATES_AHEAD = timedelta(days=7)


async def prepare(settings: Settings, length: timedelta) -> datetime:
    """Brings the history up to now, and returns where it had stopped. Any step can be cut short."""
    async with open_runtime(settings) as runtime:
        now = datetime.now(UTC)
        await _claim(runtime, now)
        await install_starter_rules(runtime.db, runtime.secret)
        async with reading(runtime.db) as snapshot:
            stored = snapshot.stored
        gap = Span(now - length, now) & Span(start=stored.end)
        await _save_rates(runtime, Span(now - length, now + _RATES_AHEAD))
        faults = None if await has_monitors(runtime.db) else Faults(now)
        scheme_start = now - SHARE_OF_HISTORY * length

        def plant(day: list[TransactionInput]) -> list[TransactionInput]:
            plant_scheme(day, scheme_start, known_by=now)
            return faults.planted(day) if faults else day

        with Progress(console=Console(stderr=True)) as progress:
            older = gap & Span(end=now - _DECIDED)
            await _simulate(runtime, older, plant, runtime.writer.load, progress, "Loading history")
            if not stored.empty:
                await _label(runtime, HISTORY.labels(stored, Span(stored.end, now)))
            await _train(runtime, scheme_start, progress)
            newer = gap & Span(start=older.end)
            await _simulate(runtime, newer, plant, runtime.writer.record, progress, "Deciding the last days")
            await _adjust(runtime, Span(now - length if stored.empty else stored.start, now), gap, progress)
            rollups = progress.add_task("Building rollups", total=None)
            await refresh_all(runtime.db)
            progress.update(rollups, total=1, completed=1)
        if faults:
            await install_monitors(runtime.db, _MARK, now)
    return gap.start


async def _claim(runtime: Runtime, now: datetime) -> None:
    """Makes an empty store the demo's, with all that is known beside transactions. Any other is refused."""
    async with writing(runtime.db) as write:
        if _MARK in write.topics:
            return
        if write.arrivals or write.topics:
            raise Refusal("this database holds data of its own: give the demo an empty one, or no URL")
        write.changed(_MARK)
        names = HISTORY.account_names().items()
        await save(write, Account, [Account(id=id, name=name) for id, name in names])
        await save(write, Category, [Category(id=id, name=n) for id, n in HISTORY.category_names().items()])
        await save(write, RecurringPayment, _subscriptions(now, runtime.settings.currency))
    breached = [HISTORY.breached_merchant(now.date() - timedelta(weeks=weeks)) for weeks in range(1, 6)]
    await lists.edit(Context(runtime, Caller(_MARK, Role.ADMIN)), "saveList", "watch", breached)


def _subscriptions(now: datetime, currency: str) -> list[RecurringPayment]:
    """As they were paid in a month half a year ago: the simulation's never change."""
    month = Span(now - timedelta(days=183), now - timedelta(days=152))
    paid = pl.concat(day.filter(type="subscription") for day in HISTORY.frames(month))
    rows = paid.unique("card", keep="first")["id", "account", "merchant", "category", "amount", "occurredAt"]
    payments = rows.rename({"occurredAt": "start"}).iter_rows(named=True)
    return [RecurringPayment(currency=currency, **payment) for payment in payments]


async def _simulate(
    runtime: Runtime,
    span: Span,
    plant: Callable[[list[TransactionInput]], list[TransactionInput]],
    store: Callable[[Sequence[Checked]], Awaitable[object]],
    progress: Progress,
    title: str,
) -> None:
    if span.empty:
        return
    task = progress.add_task(title, total=((span.end - MICROSECOND).date() - span.start.date()).days + 1)
    for day in HISTORY.transactions(span, known_by=datetime.now(UTC)):
        await store([runtime.validator(sent) for sent in plant(day)])
        progress.advance(task)


async def _save_rates(runtime: Runtime, span: Span) -> None:
    rates = [Rate.of(code, start, Decimal(rate)) for code, start, rate in HISTORY.rates(span).rows()]
    async with writing(runtime.db) as write:
        await save(write, Rate, [rate for rate in rates if rate.currency != write.currency])


async def _adjust(runtime: Runtime, payments: Span, gap: Span, progress: Progress) -> None:
    """Loads the adjustments that occurred in the gap, as history."""
    task = progress.add_task("Adjusting payments", total=None)
    for day in HISTORY.adjustments(payments, gap):
        rows = [row for row in map(read_adjustment, as_adjustments(day)) if isinstance(row, Adjustment)]
        async with writing(runtime.db) as write:
            # While an earlier run was sending live traffic, it stored none of the history's payments.
            paid = await find_digests(write.connection, list({row.transaction_id for row in rows}))
            imported = [replace(row, imported=True) for row in rows if row.transaction_id in paid]
            await store_adjustments(write, imported, runtime.settings.limits)
    progress.update(task, total=1, completed=1)


async def _label(runtime: Runtime, labels: list[tuple[str, Label, datetime]]) -> None:
    async with writing(runtime.db) as write:
        found, _ = await find_open(write, [id for id, _, _ in labels])
        histories = await Histories.load(write, found.values())
        for id, label, known_at in labels:
            if id in found:
                histories.label(found[id], label, known_at, "demo", None)
        await histories.save()


async def _train(runtime: Runtime, scheme_start: datetime, progress: Progress) -> None:
    """The active model learns from the days before the scheme, and its challenger from those since."""
    async with runtime.db.connection() as connection:
        if await find_model(connection, None):
            return
    task = progress.add_task("Training two models", total=2)
    trained = 0

    async def report(share: float, stage: str) -> None:
        progress.update(task, completed=trained + share)

    try:
        await train(runtime.db, Recipe(_MARK, end=scheme_start), report)
        trained = 1
        await train(runtime.db, Recipe(_MARK, start=scheme_start, challenge=True), report)
        await save_merchant_risks(runtime, _MARK, scheme_start)
    except Refusal as refusal:
        missing = "challenger" if trained else "model"
        progress.console.print(f"No {missing} was trained, so try more --days: {refusal}", markup=False)
        progress.remove_task(task)
    else:
        progress.update(task, completed=2)
