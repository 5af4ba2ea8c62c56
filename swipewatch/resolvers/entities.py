"""One transaction, card, merchant, account or BIN. Each of the last four exists once a transaction has it."""

from datetime import datetime
from functools import partial
from typing import NamedTuple

from swipewatch.db.admin.retention import first_kept
from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.lookups import find_transactions
from swipewatch.db.reports.filter_batches import split
from swipewatch.db.reports.filters import where
from swipewatch.db.reports.metrics import MetricsQuery, fetch_metrics
from swipewatch.db.reports.page_sql import PageQuery
from swipewatch.domain.cards import KeptCard, display
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Filter, having
from swipewatch.domain.ordering import Direction
from swipewatch.domain.time import ALWAYS, MICROSECOND, Span
from swipewatch.domain.transaction import Transaction
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.filters import resolved
from swipewatch.resolvers.pages import load_page

CARD_COLUMNS = frozenset({"card", "bin", "last4", "card_length", "network"})


class Card(NamedTuple):
    id: str
    display: str
    bin: str | None
    network: str | None


def card_of(t: Transaction) -> Card | None:
    if t.card is None:
        return None
    return Card(
        t.card, display(KeptCard(t.card, t.bin, t.last4, t.card_length)), t.bin and t.bin[:6], t.network
    )


async def transaction(context: Context, id: str, columns: frozenset[str]) -> Transaction | None:
    visible = await resolved(context, Filter())
    found = await context.runtime.batch_loader.load(_fetch_by_id, (columns, visible), id)
    context.footprint.spans.add(Span(found.occurred_at, found.occurred_at + MICROSECOND) if found else ALWAYS)
    return found


async def kept_from(context: Context) -> datetime | None:
    return await first_kept(context.runtime.db)


async def card(context: Context, id: str, *, current: bool) -> Card | None:
    """With `current`, the card's details come from its newest transaction, and otherwise from any."""
    found = await _one_transaction(context, Dimension.CARD, id, CARD_COLUMNS, newest=current)
    return card_of(found) if found else None


async def existing(context: Context, dimension: Dimension, key: str) -> str | None:
    if await _one_transaction(context, dimension, key, frozenset()):
        return key
    # Rollups remember these two after retention, but not whose transactions they were.
    if dimension in (Dimension.MERCHANT, Dimension.BIN) and context.scope is None:
        filters, filter_key = split(Filter(tests=(having(dimension, key),)))
        query = MetricsQuery(filters, frozenset({"count"}))
        if (await context.runtime.batch_loader.load(fetch_metrics, query, filter_key)).count:
            return key
    return None


async def _one_transaction(
    context: Context, dimension: Dimension, key: str, columns: frozenset[str], *, newest: bool = False
) -> Transaction | None:
    """One with this key: the oldest by default, so that new traffic doesn't expire a cached answer."""
    filter = await resolved(context, Filter(tests=(having(dimension, key),)))
    context.footprint.spans.update(inner.span for inner in filter.card_filters())
    filters, filter_key = split(filter)
    query = PageQuery(filters, Direction.DESC if newest else Direction.ASC, 1, columns)
    found = await load_page(context, query, filter_key)
    if not found:
        context.footprint.spans.add(ALWAYS)
        return None
    time = found[0].occurred_at
    context.footprint.spans.add(Span(time) if newest else Span(time, time + MICROSECOND))
    return found[0]


@despite_moves
async def _fetch_by_id(
    db: Database, shape: tuple[frozenset[str], Filter], ids: list[str]
) -> list[Transaction | None]:
    columns, visible = shape
    async with db.moment() as connection:
        found = await find_transactions(
            connection, ids, columns | {"seq", "occurred_at"}, partial(where, visible)
        )
    return [found.get(id) for id in ids]
