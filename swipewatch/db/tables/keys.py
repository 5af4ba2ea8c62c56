"""API keys. Only their digests are stored."""

from typing import Any

from swipewatch.db.connection.database import Database
from swipewatch.db.write.lock import Write
from swipewatch.domain.caller import Role
from swipewatch.domain.keys import Grant, Key
from swipewatch.domain.topics import Topic

TOPIC = Topic.KEYS

_COLUMNS = "name, role, created_at, created_by, revoked_at"


async def insert_key(write: Write, key: Key, digest: bytes) -> bool:
    """False if a live key has that name."""
    added = await write.connection.fetchval(
        "INSERT INTO keys (name, role, created_at, created_by, digest) VALUES ($1, $2, $3, $4, $5) "
        "ON CONFLICT (name) WHERE revoked_at IS NULL DO NOTHING RETURNING true",
        key.name,
        key.role,
        key.created_at,
        key.created_by,
        digest,
    )
    write.changed(TOPIC)
    return bool(added)


async def mark_revoked(write: Write, name: str) -> Key | None:
    row = await write.connection.fetchrow(
        f"UPDATE keys SET revoked_at = $2 WHERE name = $1 AND revoked_at IS NULL RETURNING {_COLUMNS}",
        name,
        write.now,
    )
    write.changed(TOPIC)
    return _key(*row) if row else None


async def list_keys(db: Database, *, revoked: bool) -> list[Key]:
    rows = await db.fetch(
        f"SELECT {_COLUMNS} FROM keys WHERE $1 OR revoked_at IS NULL ORDER BY name, created_at", revoked
    )
    return [_key(*row) for row in rows]


async def live_grants(db: Database) -> dict[bytes, Grant]:
    """By the key's digest."""
    rows = await db.fetch("SELECT digest, name, role, id::text FROM keys WHERE revoked_at IS NULL")
    return {digest: Grant(name, Role(role), id) for digest, name, role, id in rows}


def _key(name: str, role: str, *rest: Any) -> Key:
    return Key(name, Role(role), *rest)
