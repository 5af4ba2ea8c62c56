"""Transactions by id."""

from collections.abc import Collection, Sequence

from swipewatch.db.database import Connection
from swipewatch.domain.transaction import Transaction

COLUMNS = frozenset(Transaction.__struct_fields__)


def column_list(columns: Collection[str]) -> str:
    return ", ".join(f"t.{column}" for column in Transaction.__struct_fields__ if column in columns)


async def find_transactions(
    connection: Connection, ids: Sequence[str], columns: frozenset[str] = COLUMNS
) -> dict[str, Transaction]:
    # LIMIT keeps each step an index look-up, which on TimescaleDB opens only the row's own chunk.
    rows = await connection.fetch(
        f"""
        SELECT t.* FROM unnest($1::text[]) AS sent(id),
        LATERAL (SELECT occurred_at, seq FROM ledger WHERE id = sent.id LIMIT 1) AS l,
        LATERAL (
            SELECT {column_list(columns | {"id"})} FROM transactions AS t
            WHERE t.occurred_at = l.occurred_at AND t.seq = l.seq LIMIT 1
        ) AS t
        """,
        ids,
    )
    return {row["id"]: Transaction(**row) for row in rows}
