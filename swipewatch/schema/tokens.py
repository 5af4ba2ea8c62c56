"""Tokens, and the caller."""

from datetime import UTC, datetime, timedelta

import strawberry

from swipewatch.domain.caller import Caller, Role
from swipewatch.domain.keys import Grant
from swipewatch.domain.scope import Reveal
from swipewatch.resolvers import tokens
from swipewatch.schema.fields import Info, Problem, described, serves
from swipewatch.schema.filters import TransactionFilter
from swipewatch.schema.saved_filters import as_json

strawberry.enum(
    Reveal,
    description="What a scoped token sees of its transactions only if it is granted, in fields, filters and "
    "exports alike. SCORES: risk scores. LABELS: labels and fraud totals. OUTCOMES: decisions' outcomes, and "
    "alerts. HITS: the names of the rules that hit. NOTES: notes, and the `text` filter, which searches "
    "them. ATTRIBUTES: attributes and tags. CASES: the state of the cases of its own accounts.",
)


@strawberry.type
class TokenPayload:
    token: str | None = described("Send it as you would a key.")
    expires_at: datetime | None
    errors: list[Problem]


@strawberry.type
class Viewer:
    name: str
    role: Role

    @serves(datetime | None, "When the token ends. Null for a key.")
    @staticmethod
    def expires_at(caller: strawberry.Parent[Caller]) -> datetime | None:
        end = caller.expires_at if isinstance(caller, Grant) else None
        return None if end is None else datetime.fromtimestamp(end, UTC)

    @serves(list[Reveal] | None, "What a scoped token was granted. Null if the caller sees the whole store.")
    @staticmethod
    def revealed(caller: strawberry.Parent[Caller]) -> list[Reveal] | None:
        return sorted(caller.scope.revealed) if caller.scope else None


@strawberry.type
class Query:
    @serves(Viewer, "The key or token that sent this request.")
    def viewer(self, info: Info) -> Caller:
        return info.context.caller


@strawberry.type
class Mutation:
    @serves(
        TokenPayload,
        "A short-lived token, for your back end to hand to a browser. It sees the store as if that held only "
        "the transactions that match `where`, only reads, and sees no more of them than `reveal` grants. "
        "`where: {}` asks for the whole store instead, with all that the role may do. `role` is your key's "
        "or a lesser one, but not ADMIN. `lifetime` is 15m by default, and 24h at most. `name` says whom it "
        "is for, in the audit log.",
    )
    async def create_token(
        self,
        info: Info,
        role: Role,
        lifetime: timedelta | None = None,
        name: str | None = None,
        where: TransactionFilter | None = None,
        reveal: list[Reveal] | None = None,
    ) -> tokens.TokenPayload:
        context = info.context

        def read() -> tokens.Where | None:
            return (
                None
                if where is None
                else tokens.Where(where.read(context), as_json(context.runtime.secret, where))
            )

        return await tokens.create_token(context, role, lifetime, name, read, reveal)
