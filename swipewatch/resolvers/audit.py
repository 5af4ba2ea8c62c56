"""Pages of the audit log."""

from typing import NamedTuple

from swipewatch.db.tables.audit import audit_choices, audit_entries
from swipewatch.domain.keys import AuditEntry
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import Page, number_after, page_size


class Choices(NamedTuple):
    actions: list[str]
    authors: list[str]


async def choices(context: Context) -> Choices:
    return Choices(*await audit_choices(context.runtime.db))


async def entries(
    context: Context,
    action: str | None,
    author: str | None,
    subject: str | None,
    first: int,
    after: str | None,
) -> Page[AuditEntry]:
    found = await audit_entries(
        context.runtime.db,
        action=action,
        author=author,
        subject=subject,
        before=number_after(after),
        limit=page_size(first) + 1,
    )
    return Page.of(found, first, after, lambda entry: [entry.id])
