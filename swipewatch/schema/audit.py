"""The audit log."""

from datetime import datetime

import strawberry
from strawberry.scalars import JSON

from swipewatch.domain import keys as domain
from swipewatch.resolvers import audit
from swipewatch.resolvers.paging import Page
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.paging import Connection


@strawberry.type(description="A change to a rule, list, label, model, key or the like.")
class AuditEntry:
    id: strawberry.ID
    at: datetime
    author: str = described("A key's name. For a token that was given a name, key/name.")
    action: str = described("The mutation's name, such as saveRule, or `import` for a file.")
    subject: str | None = described("The name of what was changed.")
    detail: JSON


@strawberry.type(description="What `auditLog` can be narrowed to.")
class AuditChoices:
    actions: list[str]
    authors: list[str]


@strawberry.type
class Query:
    @serves(AuditChoices)
    async def audit_choices(self, info: Info) -> audit.Choices:
        return await audit.choices(info.context)

    @serves(Connection[AuditEntry], "The newest first.")
    async def audit_log(
        self,
        info: Info,
        action: str | None = None,
        author: str | None = None,
        subject: str | None = None,
        first: int = 50,
        after: str | None = None,
    ) -> Page[domain.AuditEntry]:
        return await audit.entries(info.context, action, author, subject, first, after)
