"""The audit log: who changed what."""

from collections.abc import Mapping

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.write.lock import Write
from swipewatch.domain.keys import AuditEntry


async def audit(
    write: Write,
    author: str,
    action: str,
    subject: str | None = None,
    detail: Mapping[str, object] | None = None,
) -> None:
    """Logs a change in the transaction that makes it. Entries are never erased: give no personal data."""
    await audit_each(write, author, action, {subject: detail or {}})


async def audit_each(
    write: Write, author: str, action: str, details: Mapping[str | None, Mapping[str, object]]
) -> None:
    """An entry for each subject."""
    await write.connection.executemany(
        "INSERT INTO audit_log (at, author, action, subject, detail) VALUES ($1, $2, $3, $4, $5)",
        [(write.now, author, action, subject, dict(detail)) for subject, detail in details.items()],
    )


@despite_moves
async def audit_entries(
    db: Database,
    *,
    action: str | None,
    author: str | None,
    subject: str | None,
    before: int | None,
    limit: int,
) -> list[AuditEntry]:
    """The newest first. None matches anything."""
    async with db.snapshot() as connection:
        rows = await connection.fetch(
            """SELECT id, at, author, action, subject, detail FROM audit_log
            WHERE ($1::text IS NULL OR action = $1) AND ($2::text IS NULL OR author = $2)
              AND ($3::text IS NULL OR subject = $3) AND ($4::bigint IS NULL OR id < $4)
            ORDER BY id DESC LIMIT $5""",
            action,
            author,
            subject,
            before,
            limit,
        )
    return [AuditEntry(*row) for row in rows]


@despite_moves
async def audit_choices(db: Database) -> tuple[list[str], list[str]]:
    """Every action and every author that the log has."""
    async with db.snapshot() as connection:
        rows = await connection.fetch("SELECT DISTINCT action, author FROM audit_log")
    return sorted({row["action"] for row in rows}), sorted({row["author"] for row in rows})
