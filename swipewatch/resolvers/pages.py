"""Loads a page of transactions, in a batch with the others that are asked for at the same moment."""

from swipewatch.db.reports.filter_batches import FilterKey
from swipewatch.db.reports.page_sql import PageQuery
from swipewatch.db.reports.pages import fetch_pages
from swipewatch.db.reports.timelines import as_timeline, fetch_timelines
from swipewatch.domain.transaction import Transaction
from swipewatch.resolvers.context import Context


async def load_page(context: Context, query: PageQuery, filter_key: FilterKey) -> list[Transaction]:
    load = context.runtime.batch_loader.load
    if asked := as_timeline(query, filter_key):
        timeline, stretch = asked
        if (page := await load(fetch_timelines, timeline, stretch, timeline.batch_size)) is not None:
            return page
    return await load(fetch_pages, query, filter_key)
