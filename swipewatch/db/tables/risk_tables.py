"""Saved risk tables and their entries."""

from collections.abc import Sequence

import msgspec

from swipewatch.db.connection.database import Connection
from swipewatch.domain.risk import BASE_RISK, KeyRisk, SavedRiskTable
from swipewatch.domain.topics import Topic

# Rules read these as they read lists, and whatever follows a change to one must follow a change to the other.
TOPIC = Topic.LISTS

_STORED_KEY = "coalesce('=' || {}, '')"


async def all_tables(connection: Connection) -> dict[str, SavedRiskTable]:
    rows = await connection.fetch("SELECT name, description FROM risk_tables ORDER BY name")
    return {name: msgspec.convert(description, SavedRiskTable) for name, description in rows}


async def entries(connection: Connection, name: str, limit: int | None = None) -> list[KeyRisk]:
    """The riskiest first."""
    sql = """SELECT CASE WHEN key <> '' THEN substr(key, 2) END, risk FROM risk_table_entries
        WHERE name = $1 ORDER BY risk DESC, key LIMIT $2"""
    return [KeyRisk(*row) for row in await connection.fetch(sql, name, limit)]


def risk_sql(name: str, key: str) -> str:
    """SQL for a key's risk in a table. Both arguments are SQL."""
    entry = f"entry.name = {name} AND entry.key = {_STORED_KEY.format(key)}"
    return f"coalesce((SELECT risk FROM risk_table_entries AS entry WHERE {entry}), {BASE_RISK})"


async def replace(connection: Connection, table: SavedRiskTable, risks: Sequence[KeyRisk]) -> None:
    """The first statement locks the table's row, so two saves of one name take turns."""
    await connection.execute(
        "INSERT INTO risk_tables VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET description = $2",
        table.name,
        table,
    )
    await connection.execute("DELETE FROM risk_table_entries WHERE name = $1", table.name)
    await connection.execute(
        f"""INSERT INTO risk_table_entries
        SELECT $1, {_STORED_KEY.format("key")}, risk
            FROM unnest($2::text[], $3::float8[]) AS new (key, risk)""",
        table.name,
        *zip(*risks, strict=True),
    )


async def delete(connection: Connection, name: str) -> None:
    await connection.execute("DELETE FROM risk_tables WHERE name = $1", name)
