"""The audit log: who changed what."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from swipewatch.db.writing import Write


async def audit(
    write: "Write",
    author: str,
    action: str,
    subject: str | None = None,
    detail: Mapping[str, object] | None = None,
) -> None:
    """Logs a change in the transaction that makes it. Entries are never erased: give no personal data."""
    await write.connection.execute(
        "INSERT INTO audit_log (at, author, action, subject, detail) VALUES ($1, $2, $3, $4, $5)",
        write.now,
        author,
        action,
        subject,
        dict(detail or {}),
    )
