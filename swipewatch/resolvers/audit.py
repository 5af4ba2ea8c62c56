"""Pages of the audit log."""

from typing import Annotated

from msgspec import Meta

from swipewatch.db.audit import audit_entries
from swipewatch.domain.keys import AuditEntry
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import Page, page_size, read_cursor

_Id = Annotated[int, Meta(ge=0, le=2**62)]


async def entries(
    context: Context,
    action: str | None,
    author: str | None,
    subject: str | None,
    first: int,
    after: str | None,
) -> Page[AuditEntry]:
    before = None if after is None else read_cursor(after, tuple[_Id])[0]
    found = await audit_entries(
        context.runtime.db,
        action=action,
        author=author,
        subject=subject,
        before=before,
        limit=page_size(first) + 1,
    )
    return Page.of(found, first, after, lambda entry: [entry.id])
