"""Accounts and categories, and the mutations that they share with recurring payments."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from swipewatch.db.tables import accounts as stored_accounts
from swipewatch.db.tables import enrichment as stored
from swipewatch.db.tables.audit import audit
from swipewatch.db.write.lock import writing
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.enrichment import Account, Category, E, Entry, is_email
from swipewatch.domain.filter import Filter, having
from swipewatch.domain.masking import stored_name
from swipewatch.domain.problems import Problem
from swipewatch.domain.text import normalise
from swipewatch.domain.time import EARLIEST, Span
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import ReceiptState
from swipewatch.domain.words import words_of
from swipewatch.ingest import enrichment
from swipewatch.ingest.validate import Rejection
from swipewatch.resolvers import activity, entities
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import Page, id_after, page_size
from swipewatch.resolvers.recording import check_size


class Changed(NamedTuple):
    changed_count: int
    errors: list[Problem]


async def account(context: Context, id: str) -> str | None:
    context.footprint.topics.add(Topic.ENRICHMENT)
    if context.sees_account(id) and await context.runtime.batch_loader.load(
        stored_accounts.fetch_described, None, id
    ):
        return id
    return await entities.existing(context, Dimension.ACCOUNT, id)


async def account_details(context: Context, id: str) -> Account:
    context.footprint.topics.add(Topic.ENRICHMENT)
    if not context.sees_account(id):
        return Account(id=id)
    return await context.runtime.batch_loader.load(stored.fetch_accounts, None, id) or Account(id=id)


async def accounts(context: Context, search: str | None, first: int, after: str | None) -> Page[str]:
    context.footprint.topics.add(Topic.ENRICHMENT)
    words = words_of(search[:1000]) if search and search.strip() else None
    limit, found = page_size(first) + 1, []
    if words != []:
        users = await _users_of(context, search) if search and is_email(search) else []
        found = await stored_accounts.list_accounts(
            context.runtime.db, words, id_after(after), limit, context.order_salt, users
        )
    return Page.of(found, first, after, lambda id: [id])


async def _users_of(context: Context, email: str) -> list[str]:
    """The accounts whose transactions have this email."""
    kept = Span(await entities.kept_from(context) or EARLIEST)
    sent = having(Dimension.EMAIL, stored_name("email", email, context.runtime.salt))
    return await activity.commonest(context, Dimension.ACCOUNT, Filter(kept, (sent,)))


async def category_details(context: Context, id: str) -> Category:
    context.footprint.topics.add(Topic.ENRICHMENT)
    return await context.runtime.batch_loader.load(stored.fetch_categories, None, id) or Category(id=id)


async def categories(context: Context, first: int, after: str | None) -> Page[str]:
    context.footprint.topics.add(Topic.ENRICHMENT)
    found = await stored.list_categories(context.runtime.db, id_after(after), page_size(first) + 1)
    return Page.of(found, first, after, lambda id: [id])


async def save(
    context: Context,
    action: str,
    kind: type[E],
    read: Callable[[enrichment.Values], E | Rejection],
    inputs: Sequence[object],
) -> Changed:
    """Saves the valid entries, and returns an error for each invalid one."""
    check_size(inputs)
    rows = [read(vars(each)) for each in inputs]
    errors = [
        Problem(problem.code, f"entry {place}: {problem.message}", problem.field)
        for place, row in enumerate(rows, 1)
        if isinstance(row, Rejection)
        for problem in row.errors
    ]
    async with writing(context.runtime.db) as write:
        states = await enrichment.save(write, kind, [row for row in rows if not isinstance(row, Rejection)])
        if count := states.count(ReceiptState.RECORDED):
            await audit(write, context.caller.name, action, None, {"count": count})
    return Changed(count, errors)


async def delete(context: Context, action: str, kind: type[Entry], ids: Sequence[str]) -> Changed:
    check_size(ids)
    async with writing(context.runtime.db) as write:
        if count := await stored.delete_entries(write, kind, list(map(normalise, ids))):
            await audit(write, context.caller.name, action, None, {"count": count})
    return Changed(count, [])
