"""The ring around a card or an account."""

from swipewatch.db.reports.links import fetch_ring
from swipewatch.domain.links import HIGHEST_MAX_HOLDERS, MOST_HOPS, Ring, RingQuestion
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import ALWAYS
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import page_size


async def ring(context: Context, question: RingQuestion) -> Ring:
    """It counts holders and fraud in the whole store, so it must stay closed to scoped tokens."""
    page_size(question.first)
    if not question.via:
        raise Refusal("`via` is empty: name a link, or leave it out for all", field="via")
    if not 1 <= question.hops <= MOST_HOPS:
        raise Refusal(f"`hops` must be from 1 to the limit of {MOST_HOPS}", code="LIMIT", field="hops")
    if not 2 <= question.max_holders <= HIGHEST_MAX_HOLDERS:
        message = f"`maxHolders` must be from 2 to the limit of {HIGHEST_MAX_HOLDERS:,}"
        raise Refusal(message, code="LIMIT", field="maxHolders")
    context.count_analysis()
    context.footprint.spans.add(ALWAYS)
    return await context.runtime.batch_loader.load(fetch_ring, question, None)
