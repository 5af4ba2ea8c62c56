"""Reads adjustments and rates, and saves rates."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from swipewatch.db.tables import adjustments, rates
from swipewatch.domain.adjustments import Adjustment
from swipewatch.domain.problems import Problem, about
from swipewatch.domain.rates import Billing, Rate
from swipewatch.domain.time import to_instant
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import Transaction
from swipewatch.ingest.conversion import fill_billing_amounts
from swipewatch.ingest.enrichment import read_rate
from swipewatch.resolvers import entities
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.enrichment import Changed, save
from swipewatch.resolvers.paging import Page, id_after, page_size


async def timeline(context: Context, t: Transaction) -> list[Adjustment]:
    return await context.runtime.batch_loader.load(adjustments.fetch_timelines, None, (t.occurred_at, t.seq))


async def waiting(context: Context, first: int, after: str | None) -> Page[Adjustment]:
    context.footprint.topics.add(Topic.ADJUSTMENTS)
    found = await adjustments.page(
        context.runtime.db, id_after(after) or "", page_size(first) + 1, waiting=True
    )
    return Page.of(found, first, after, lambda each: [each.id])


async def misfit(context: Context, adjustment: Adjustment) -> Problem | None:
    if adjustment.seq or not adjustment.currency:
        return None
    t = await entities.transaction(context, adjustment.transaction_id, frozenset({"currency"}))
    return adjustment.misfit(t) if t else None


async def store_currency(context: Context) -> str:
    return (await context.runtime.batch_loader.load(rates.fetch_billing, None, None)).currency


async def billing(context: Context) -> Billing:
    context.footprint.topics.add(Topic.ENRICHMENT)
    return await context.runtime.batch_loader.load(rates.fetch_billing, None, None)


async def rates_at(context: Context, at: datetime | None) -> list[Rate]:
    context.footprint.topics.add(Topic.ENRICHMENT)
    with about("at"):
        time = to_instant(at) if at else context.now()
    return await rates.latest(context.runtime.db, time)


async def save_rates(context: Context, inputs: Sequence[object]) -> Changed:
    read = partial(read_rate, store_currency=await store_currency(context))
    changed = await save(context, "saveRates", Rate, read, inputs)
    # This runs even if no rate was new, so that sending them again finishes a call that was cut short.
    await fill_billing_amounts(context.runtime.db)
    return changed
