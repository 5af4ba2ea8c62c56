"""Transactions from rows, and by id."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from operator import itemgetter

from asyncpg import Record
from msgspec.structs import astuple

from swipewatch.db.database import Connection
from swipewatch.domain.transaction import Transaction

_FIELDS = Transaction.__struct_fields__
_DEFAULTS = astuple(Transaction())
COLUMNS = frozenset(_FIELDS)


def column_list(columns: Collection[str]) -> str:
    return ", ".join(f"t.{column}" for column in _FIELDS if column in columns)


def as_transactions(rows: Sequence[Record]) -> list[Transaction]:
    """Whichever of a transaction's columns the rows have. Any other column is passed over."""
    if not rows:
        return []
    in_order = _in_order(tuple(rows[0].keys()))
    return [Transaction(*in_order(row[:] + _DEFAULTS)) for row in rows]


@lru_cache(maxsize=256)
def _in_order(names: tuple[str, ...]) -> "itemgetter[tuple[int, ...]]":
    """Picks each field from a row, or else from the defaults after it: three times as quick as keywords."""
    return itemgetter(*((*names, *_FIELDS).index(field) for field in _FIELDS))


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
    return {transaction.id: transaction for transaction in as_transactions(rows)}
