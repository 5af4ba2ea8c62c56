"""Autocompletion: the stored values that match what a user has typed so far."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import islice
from typing import NamedTuple

from swipewatch.db.tables.accounts import accounts_beginning
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.enrichment import Account, Category
from swipewatch.domain.filter import Filter, Words
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import ALWAYS, Span
from swipewatch.domain.words import has_beginnings, words_of
from swipewatch.resolvers import activity, enrichment, entities
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import page_size

MAX_TEXT = 500

# These two are among a transaction's indexed words, so the index can narrow their many values to a few.
_IN_WORDS = (Dimension.MERCHANT, Dimension.LOCATION)
COMPLETED = (
    *_IN_WORDS,
    *(Dimension.ACCOUNT, Dimension.CATEGORY, Dimension.TYPE, Dimension.NETWORK),
    *(Dimension.COUNTRY, Dimension.CURRENCY, Dimension.TAG, Dimension.RULE),
)


class Completion(NamedTuple):
    key: str
    name: str | None = None


async def complete(
    context: Context, of: Dimension, text: str, filter: Filter, first: int
) -> list[Completion]:
    if of not in COMPLETED:
        raise Refusal(f"`of` must be one of {', '.join(COMPLETED)}", field="of")
    if len(text) > MAX_TEXT:
        raise Refusal(f"`text` may have {MAX_TEXT} characters", code="LIMIT", field="text")
    first = page_size(first)
    if of is Dimension.ACCOUNT:
        return await _accounts(context, text.strip(), first)
    if start := await entities.kept_from(context):
        filter = Filter(filter.span & Span(start), filter.tests)
    words = words_of(text)
    if words and of in _IN_WORDS:
        filter = filter.narrowed(Words(tuple(words)))
    keys = await activity.commonest(context, of, filter)
    if of is Dimension.CATEGORY:
        found = await _named(context, enrichment.category_details, keys)
    else:
        found = list(map(Completion, keys))
    matching = (each for each in found if has_beginnings(f"{each.key} {each.name or ''}", words))
    return list(islice(matching, first))


async def _accounts(context: Context, text: str, first: int) -> list[Completion]:
    context.footprint.spans.add(ALWAYS)
    # The index of ids tells upper case from lower, so the likely spellings are looked up one by one.
    spellings = list(dict.fromkeys([text, text.upper(), text.lower(), text.capitalize()]))
    exact = await asyncio.gather(*(enrichment.account(context, each) for each in spellings))
    by_id = [*filter(None, exact), *await accounts_beginning(context.runtime.db, spellings, first)]
    by_name = (await enrichment.accounts(context, text, first, None)).nodes if text else []
    return await _named(context, enrichment.account_details, list(dict.fromkeys([*by_id, *by_name]))[:first])


async def _named(
    context: Context, details: Callable[[Context, str], Awaitable[Account | Category]], keys: list[str]
) -> list[Completion]:
    described = await asyncio.gather(*(details(context, key) for key in keys))
    return [Completion(key, each.name) for key, each in zip(keys, described, strict=True)]
