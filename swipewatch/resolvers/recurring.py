"""Recurring payments, listed and totalled."""

from collections.abc import Sequence
from typing import NamedTuple

from swipewatch.db.tables.recurring import PaymentsQuery, TotalsQuery, fetch_payments, fetch_totals
from swipewatch.domain.enrichment import RecurringDimension, RecurringFilter, RecurringPayment, RecurringTotal
from swipewatch.domain.topics import Topic
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import Page, id_after, number_after, page_size


class RecurringSelection(NamedTuple):
    filter: RecurringFilter
    account: str | None = None


async def payments(
    context: Context, selection: RecurringSelection, first: int, after: str | None
) -> Page[RecurringPayment]:
    context.footprint.topics.add(Topic.ENRICHMENT)
    query = PaymentsQuery(selection.filter, page_size(first) + 1, id_after(after), context.order_salt)
    found = await context.runtime.batch_loader.load(fetch_payments, query, selection.account)
    return Page.of(found, first, after, lambda payment: [payment.id])


async def totals(
    context: Context,
    selection: RecurringSelection,
    by: Sequence[RecurringDimension],
    first: int,
    after: str | None,
) -> Page[RecurringTotal]:
    context.footprint.topics.add(Topic.ENRICHMENT)
    query = TotalsQuery(
        selection.filter,
        tuple(dict.fromkeys(by)),
        page_size(first) + 1,
        number_after(after) or 0,
        context.order_salt,
    )
    found = await context.runtime.batch_loader.load(fetch_totals, query, selection.account)
    return Page.of(found, first, after, lambda total: [total.place])
