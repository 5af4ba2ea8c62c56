"""Keys."""

from datetime import datetime

import strawberry

from swipewatch.db.tables.keys import list_keys
from swipewatch.domain import keys as domain
from swipewatch.domain.caller import Role
from swipewatch.resolvers import keys
from swipewatch.schema.fields import Info, Problem, described, serves

strawberry.enum(
    Role,
    description="VIEWER reads. REVIEWER also labels, and works the queue. ANALYST also edits rules, lists "
    "and models. INGEST only records transactions, statuses and labels. ANONYMOUS reads, and sees "
    "pseudonyms. ADMIN does all.",
)


@strawberry.type
class Key:
    name: str = described("The audit log shows it as the author of what this key changes.")
    role: Role
    created_at: datetime
    created_by: str
    revoked_at: datetime | None


@strawberry.type
class KeyPayload:
    key: Key | None
    secret: str | None = described("Shown once.")
    errors: list[Problem]


@strawberry.type
class Query:
    @serves(list[Key], "By name. The admin key, which is a setting, is not among them.")
    async def keys(self, info: Info, include_revoked: bool = False) -> list[domain.Key]:
        return await list_keys(info.context.runtime.db, revoked=include_revoked)


@strawberry.type
class Mutation:
    @serves(KeyPayload, "No two live keys share a name.")
    async def create_key(self, info: Info, name: str, role: Role) -> keys.KeyPayload:
        return await keys.create_key(info.context, name, role)

    @serves(
        KeyPayload,
        "Ends the key, its tokens and its open subscriptions, on every server.",
    )
    async def revoke_key(self, info: Info, name: str) -> keys.KeyPayload:
        return await keys.revoke_key(info.context, name)
