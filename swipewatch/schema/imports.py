"""Imports, and the rows that files and the API had rejected."""

from datetime import datetime
from typing import Any

import strawberry
from strawberry.scalars import JSON

from swipewatch.domain import imports as domain
from swipewatch.domain.imports import ImportKind, ImportState
from swipewatch.domain.transaction import Transaction
from swipewatch.resolvers import imports
from swipewatch.resolvers.paging import Page, read_serial
from swipewatch.schema.fields import Info, Problem, described, serves
from swipewatch.schema.paging import Connection
from swipewatch.schema.scalars import Count

strawberry.enum(ImportKind, description="What a file held.")
strawberry.enum(
    ImportState,
    description="UNFINISHED and UNDOING mean running or cut short. Either is finished by running it again.",
)

Record = strawberry.Parent[domain.Import]


@strawberry.type
class MappedField:
    field: str
    columns: list[str] = described("The file's columns that filled it.")
    completeness: float = described(
        "The share of the readable rows that have it, 0 to 1. Set when the import finishes."
    )


@strawberry.type(description="The rejections that share a field and a code.")
class RejectionReason:
    field: str | None
    code: str
    count: Count
    example: str = described("The message of one of them.")


@strawberry.type(
    description="A row that was not stored. Card numbers are masked, and a CVV or PIN is left out."
)
class RejectedRow:
    id: strawberry.ID
    rejected_at: datetime
    source: str = described("A file's name, or the way in to the API.")
    line: Count = described("Its line or row in the file, or its place in the request, from 1.")
    errors: list[Problem]
    content: JSON | None = described("Its values, by column.")
    text: str | None = described("The line itself, where it couldn't be split into columns.")


@strawberry.type(description="One file, loaded by `swipewatch import` or from the console.")
class Import:
    id: strawberry.ID
    kind: ImportKind
    state: ImportState
    source: str = described("The file's name.")
    format: str = described("How it was read, in words.")
    started_at: datetime
    finished_at: datetime | None
    undone_at: datetime | None
    mapping: list[MappedField]
    dropped_columns: list[str] = described("The columns that were not stored, such as a CVV.")
    recorded: Count
    duplicates: Count
    rejected: Count
    skipped: Count = described("Rows of totals, and repeated headers.")
    earliest: datetime | None = described("When the first of the transactions that it recorded occurred.")
    latest: datetime | None

    @serves(list[RejectionReason], "The commonest first.")
    @staticmethod
    async def rejection_reasons(record: Record, info: Info) -> list[domain.RejectionReason]:
        return await imports.reasons(info.context, record.id)

    @serves(Connection[RejectedRow], "In the file's order. `GET /export/rejected?import=ID` has them as CSV.")
    @staticmethod
    async def rejected_rows(
        record: Record, info: Info, first: int = 50, after: str | None = None
    ) -> Page[domain.RejectedRow]:
        return await imports.rejected_rows(info.context, record.id, first, after)


@strawberry.type
class UndoImportPayload:
    import_: Import | None = strawberry.field(name="import")
    removed_count: Count = described("Rows that the import had added or replaced.")
    kept_count: Count = described(
        "Rows that stay, since another file or a live sender has them too, or others have revised them."
    )
    reversed_count: Count = described("Labels and statuses that it had given to other transactions.")
    errors: list[Problem]


def import_link() -> Any:
    """`Transaction.import`"""

    async def resolve(transaction: strawberry.Parent[Transaction], info: Info) -> domain.Import | None:
        return await imports.find(info.context, transaction.import_id)

    return strawberry.field(
        resolve, name="import", graphql_type=Import | None, description="Null if it came through the API."
    )


@strawberry.type
class Query:
    @serves(Connection[Import], "The newest first.")
    async def imports(self, info: Info, first: int = 50, after: str | None = None) -> Page[domain.Import]:
        return await imports.imports(info.context, first, after)

    @serves(Import | None)
    async def import_(self, info: Info, id: strawberry.ID) -> domain.Import | None:
        return await imports.find(info.context, read_serial(id))

    import_.graphql_name = "import"

    @serves(
        Connection[RejectedRow],
        "Those that came through the API, the newest first. A file's are under its import.",
    )
    async def rejected_rows(
        self, info: Info, first: int = 50, after: str | None = None
    ) -> Page[domain.RejectedRow]:
        return await imports.rejected_rows(info.context, None, first, after)


@strawberry.type
class Mutation:
    @serves(
        UndoImportPayload,
        "Takes back all that rests on an import alone. Reports follow at once. With `force`, rows that "
        "others have labelled or revised go too, with those verdicts.",
    )
    async def undo_import(self, info: Info, id: strawberry.ID, force: bool = False) -> imports.UndoPayload:
        return await imports.undo(info.context, read_serial(id), force=force)
