"""Recurring payments, listed and totalled."""

from collections.abc import Sequence
from typing import NamedTuple

from swipewatch.db.recurring import PaymentsQuery, TotalsQuery, fetch_payments, fetch_totals
from swipewatch.domain.enrichment import RecurringDimension, RecurringFilter, RecurringPayment, RecurringTotal
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import Page, page_size
from swipewatch.resolvers.places import id_after, number_after
from swipewatch.resolvers.pseudonyms import order_salt


class Selection(NamedTuple):
    filter: RecurringFilter
    account: str | None = None


async def payments(
    context: Context, selection: Selection, first: int, after: str | None
) -> Page[RecurringPayment]:
    query = PaymentsQuery(selection.filter, page_size(first) + 1, id_after(after), order_salt(context))
    found = await context.runtime.batcher.load(fetch_payments, query, selection.account)
    return Page.of(found, first, after, lambda payment: [payment.id])


async def totals(
    context: Context, selection: Selection, by: Sequence[RecurringDimension], first: int, after: str | None
) -> Page[RecurringTotal]:
    query = TotalsQuery(
        selection.filter,
        tuple(dict.fromkeys(by)),
        page_size(first) + 1,
        number_after(after) or 0,
        order_salt(context),
    )
    found = await context.runtime.batcher.load(fetch_totals, query, selection.account)
    return Page.of(found, first, after, lambda total: [total.place])
