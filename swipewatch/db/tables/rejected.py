"""The rows that were turned away."""

from collections.abc import Sequence

import msgspec

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.sql import insert_rows
from swipewatch.domain.imports import RejectedRow, RejectionReason
from swipewatch.domain.mentions import hashed
from swipewatch.domain.secret import Secret

_WRITTEN = ("source", "line", "errors", "content", "text", "account")
_READ = ", ".join((*_WRITTEN, "import_id", "id", "rejected_at"))
_TRIM = """
    DELETE FROM rejected_rows WHERE import_id IS NULL
        AND id <= (SELECT id FROM rejected_rows WHERE import_id IS NULL ORDER BY id DESC OFFSET $1 LIMIT 1)
"""
_REASONS = """
    SELECT import_id, problem ->> 'field' AS field, problem ->> 'code' AS code, count(*),
        min(problem ->> 'message') AS example
    FROM rejected_rows, jsonb_array_elements(errors) AS problem
    WHERE import_id = ANY($1) GROUP BY 1, 2, 3 ORDER BY 4 DESC, 2, 3
"""


async def insert_rejected(
    connection: Connection, secret: Secret, rows: Sequence[RejectedRow], import_id: int | None = None
) -> None:
    written = [
        {name: getattr(row, name) for name in _WRITTEN}
        | {"import_id": import_id, "mentions": hashed(row.mentions, secret)}
        for row in rows
    ]
    await insert_rows(connection, "rejected_rows", written)


async def trim_rejected(connection: Connection, kept: int) -> None:
    await connection.execute(_TRIM, kept)


async def list_rejected(
    db: Database, import_id: int | None, *, after: int | None, limit: int, newest_first: bool = False
) -> list[RejectedRow]:
    """An import's rows, or with no import those of the API."""
    beyond, direction = ("<", "DESC") if newest_first else (">", "ASC")
    whose = "import_id IS NULL" if import_id is None else f"import_id = {import_id:d}"
    rows = await db.fetch(
        f"SELECT {_READ} FROM rejected_rows WHERE {whose} AND id {beyond} $1 "
        f"ORDER BY id {direction} LIMIT $2",
        after or (2**62 if newest_first else 0),
        limit,
    )
    return [msgspec.convert(dict(row), RejectedRow) for row in rows]


async def rejected_columns(db: Database, import_id: int | None) -> list[str]:
    rows = await db.fetch(
        "SELECT DISTINCT jsonb_object_keys(content) FROM rejected_rows "
        "WHERE import_id IS NOT DISTINCT FROM $1::bigint ORDER BY 1",
        import_id,
    )
    return [name for (name,) in rows]


async def find_reasons(db: Database, _: None, import_ids: list[int]) -> list[list[RejectionReason]]:
    reasons: dict[int, list[RejectionReason]] = {id: [] for id in import_ids}
    for import_id, *reason in await db.fetch(_REASONS, import_ids):
        reasons[import_id].append(RejectionReason(*reason))
    return list(reasons.values())
