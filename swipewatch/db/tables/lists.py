"""Saved lists and their items."""

from collections.abc import AsyncIterable, Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from swipewatch.db.connection.database import Connection
from swipewatch.db.lookups import keys_in_use
from swipewatch.db.write.lock import Write
from swipewatch.domain.lists import KeptItem, ListItem, SavedList
from swipewatch.domain.topics import Topic

UNEXPIRED = "(expires_at IS NULL OR expires_at > now())"
# For an INSERT INTO list_items AS t. Two items that have become one last as long as either would have.
MERGE_ITEMS = """ON CONFLICT (list, key) DO UPDATE SET expires_at = CASE
    WHEN num_nulls(t.expires_at, excluded.expires_at) = 0 THEN greatest(t.expires_at, excluded.expires_at)
END"""


class ListState(NamedTuple):
    """While this stays the same, so do a list's items."""

    name: str
    version: int | None
    next_expiry: datetime | None


async def states(connection: Connection, names: Collection[str]) -> list[ListState]:
    rows = await connection.fetch(
        """SELECT name, version,
            (SELECT min(expires_at) FROM list_items WHERE list = name AND expires_at > now())
        FROM unnest($1::text[]) AS name LEFT JOIN lists USING (name)""",
        list(names),
    )
    return [ListState(*row) for row in rows]


async def keys(connection: Connection, name: str, most: int) -> frozenset[str] | None:
    """All that a text's `match_key` could be. None if the list has more than `most` items."""
    sql = f"SELECT key, number_key FROM list_items WHERE list = $1 AND {UNEXPIRED} LIMIT $2"
    rows = await connection.fetch(sql, name, most + 1)
    return frozenset(key for row in rows for key in row if key is not None) if len(rows) <= most else None


async def among(connection: Connection, name: str, wanted: Sequence[str]) -> frozenset[str]:
    """Those of these match keys that the list has."""
    item = f"SELECT FROM list_items WHERE list = $1 AND {UNEXPIRED}"
    rows = await connection.fetch(
        f"""SELECT wanted FROM unnest($2::text[]) AS wanted
        WHERE EXISTS ({item} AND key = wanted OFFSET 0)
            OR EXISTS ({item} AND number_key = wanted OFFSET 0)""",
        name,
        wanted,
    )
    return frozenset(key for (key,) in rows)


async def address_ranges(connection: Connection, name: str) -> list[str]:
    sql = f"SELECT text(addresses) FROM list_items WHERE list = $1 AND addresses IS NOT NULL AND {UNEXPIRED}"
    return [text for (text,) in await connection.fetch(sql, name)]


async def addresses_among(connection: Connection, name: str, wanted: Sequence[str]) -> frozenset[str]:
    """Those of these IP addresses that are in one of the list's ranges."""
    sql = f"SELECT wanted FROM unnest($2::text[]) AS wanted WHERE {has_address('$1', 'wanted')}"
    return frozenset(address for (address,) in await connection.fetch(sql, name, wanted))


def has_address(name: str, address: str) -> str:
    """SQL that is true if an IP address is in one of a list's ranges. Both arguments are SQL."""
    # The list's name is tested outside, so that PostgreSQL goes by the ranges and not through the whole list.
    holding = f"SELECT * FROM list_items WHERE addresses >>= {address}::inet OFFSET 0"
    return f"EXISTS (SELECT FROM ({holding}) AS item WHERE list = {name} AND {UNEXPIRED})"


async def unknown_cards(connection: Connection, ids: Sequence[str]) -> list[str]:
    """Those of these card ids that no transaction, list or rule has. A bank may mask an account, too."""
    if not ids:
        return []
    used = await keys_in_use(connection, "card", ids) | await keys_in_use(connection, "account", ids)
    rows = await connection.fetch(
        """SELECT wanted FROM unnest($1::text[]) AS wanted
        WHERE NOT EXISTS (
                SELECT FROM lists, list_items
                WHERE list = name AND (key = lower(wanted) OR number_key = wanted) OFFSET 0
            )
            AND NOT EXISTS (SELECT FROM rule_versions WHERE strpos(condition, wanted) > 0)""",
        [id for id in ids if id not in used],
    )
    return [id for (id,) in rows]


async def all_lists(connection: Connection) -> dict[str, SavedList]:
    rows = await connection.fetch("SELECT name, saved_at, saved_by FROM lists ORDER BY name")
    return {row["name"]: SavedList(*row) for row in rows}


async def require(connection: Connection, names: Sequence[str]) -> None:
    await connection.fetch("SELECT require_list(name) FROM unnest($1::text[]) AS name", names)


async def size(connection: Connection, name: str) -> int:
    count: int = await connection.fetchval(
        f"SELECT count(*) FROM list_items WHERE list = $1 AND {UNEXPIRED}", name
    )
    return count


async def items(
    connection: Connection, name: str, beginning: str, after: str | None, limit: int
) -> list[ListItem]:
    """In order of key."""
    rows = await connection.fetch(
        f"""SELECT key, value, added_at, expires_at FROM list_items
        WHERE list = $1 AND starts_with(key, $2) AND key > $3 AND {UNEXPIRED} ORDER BY key LIMIT $4""",
        name,
        beginning,
        after or "",
        limit,
    )
    return [ListItem(*row) for row in rows]


async def permanent_items(connection: Connection, name: str, limit: int) -> dict[str, str]:
    """The values of the items that never expire, by key and in its order."""
    sql = "SELECT key, value FROM list_items WHERE list = $1 AND expires_at IS NULL ORDER BY key LIMIT $2"
    return {row["key"]: row["value"] for row in await connection.fetch(sql, name, limit)}


async def expiring_items(connection: Connection, name: str) -> list[KeptItem]:
    sql = """SELECT key, value, number_key, text(addresses) FROM list_items
        WHERE list = $1 AND expires_at > now()"""
    return [KeptItem(*row) for row in await connection.fetch(sql, name)]


async def claim(connection: Connection, name: str) -> bool:
    """Waits until no other transaction is editing this list, and says whether it exists."""
    await connection.execute("SELECT pg_advisory_xact_lock(hashtext('swipewatch list'), hashtext($1))", name)
    await connection.execute("DELETE FROM list_items WHERE list = $1 AND expires_at <= now()", name)
    return bool(await connection.fetchval("SELECT true FROM lists WHERE name = $1", name))


async def clear(connection: Connection, name: str) -> None:
    await connection.execute("DELETE FROM list_items WHERE list = $1", name)


async def add(
    connection: Connection,
    name: str,
    pages: AsyncIterable[Collection[KeptItem]],
    expires_at: datetime | None,
    *,
    shorten: bool = True,
) -> None:
    """An item that is there already takes the new expiry. An earlier one it takes only if `shorten`."""
    taken = "true" if shorten else "list_items.expires_at < coalesce(excluded.expires_at, 'infinity')"
    async for page in pages:
        await connection.execute(
            f"""INSERT INTO list_items (list, expires_at, added_at, key, value, number_key, addresses)
            SELECT $1, $2, now(), * FROM unnest($3::text[], $4::text[], $5::text[], $6::text[]::cidr[])
            ON CONFLICT (list, key) DO UPDATE SET expires_at = excluded.expires_at WHERE {taken}""",
            name,
            expires_at,
            *zip(*page, strict=True),
        )


async def remove(connection: Connection, name: str, pages: AsyncIterable[Collection[KeptItem]]) -> None:
    async for page in pages:
        sql = "DELETE FROM list_items WHERE list = $1 AND (key = ANY($2) OR number_key = ANY($2))"
        await connection.execute(sql, name, [key for item in page for key in item.own_keys])


async def remove_keys(connection: Connection, name: str, keys: Sequence[str]) -> None:
    await connection.execute("DELETE FROM list_items WHERE list = $1 AND key = ANY($2)", name, keys)


async def stamp(write: Write, name: str, author: str) -> SavedList:
    """Makes the list exist, and tells every process that its items have changed."""
    await write.connection.execute(
        """INSERT INTO lists VALUES ($1, $2, $3, $4)
        ON CONFLICT (name) DO UPDATE SET version = $2, saved_at = $3, saved_by = $4""",
        name,
        write.version,
        write.now,
        author,
    )
    write.changed(Topic.LISTS)
    return SavedList(name, write.now, author)


async def delete(write: Write, name: str) -> None:
    await write.connection.execute("DELETE FROM lists WHERE name = $1", name)
    write.changed(Topic.LISTS)
