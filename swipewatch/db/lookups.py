"""Looks stored transactions up by id or position, and turns database rows into `Transaction`s."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import repeat
from typing import Any

from asyncpg import Record
from msgspec.structs import astuple

from swipewatch.db.connection.database import Connection
from swipewatch.db.sql import Parameters, is_key, lateral
from swipewatch.domain.rules import Place
from swipewatch.domain.transaction import Transaction

_FIELDS = Transaction.__struct_fields__
_DEFAULTS = [repeat(default) for default in astuple(Transaction())]
COLUMNS = frozenset(_FIELDS)
_OF_AN_INCREMENT = ("seq", "received_at", "outcome", "score", "model_id", "rules", "explanation")


def column_list(columns: Collection[str]) -> str:
    return ", ".join(f"t.{column}" for column in _FIELDS if column in columns)


def row_at(key: str) -> str:
    """To go after FROM: the transaction with the `occurred_at` and `seq` of the row named `key`."""
    same = f"occurred_at = {key}.occurred_at AND seq = {key}.seq"
    return lateral(f"SELECT * FROM transactions WHERE {same} LIMIT 1")


def alerted_row(alert: str) -> str:
    """To go after FROM: the transaction of the row of `alerts` that is named `alert`.

    For an increment's alert, it has the increment's `seq`, arrival and decision in place of its own. Its
    extra columns `increment_id` and `increment` are then that adjustment's id and amount.
    """
    columns = (
        f"CASE WHEN i.seq IS NULL THEN t.{name} ELSE i.{name} END AS {name}"
        if name in _OF_AN_INCREMENT
        else f"t.{name}"
        for name in _FIELDS
    )
    return lateral(f"""
        SELECT {", ".join(columns)}, i.id AS increment_id, i.amount AS increment
        FROM transactions AS t LEFT JOIN LATERAL (
            SELECT * FROM adjustments
            WHERE {alert}.transaction_seq IS NOT NULL AND seq = {alert}.seq AND transaction_seq = t.seq
            LIMIT 1
        ) AS i ON true
        WHERE t.occurred_at = {alert}.occurred_at AND t.seq = coalesce({alert}.transaction_seq, {alert}.seq)
        LIMIT 1""")


def ledger_entries(ids: str) -> str:
    """Selects the ledger's row for each id in the SQL array `ids`."""
    entry = lateral("SELECT * FROM ledger WHERE id = sent LIMIT 1")
    return f"SELECT entry.* FROM unnest({ids}) AS sent, {entry} AS entry"


def as_transactions(rows: Sequence[Record]) -> list[Transaction]:
    """Whichever of a transaction's columns the rows have. Any other column is passed over."""
    if not rows:
        return []
    # A column at a time, and by position: several times as quick as keywords for each row.
    columns: dict[str, Iterable[Any]] = dict(zip(rows[0].keys(), zip(*rows, strict=True), strict=True))
    return list(map(Transaction, *map(columns.get, _FIELDS, _DEFAULTS)))


async def find_transactions(
    connection: Connection,
    ids: Sequence[str],
    columns: frozenset[str] = COLUMNS,
    matching: Callable[[Parameters], str] = lambda _: "true",
) -> dict[str, Transaction]:
    """By id. A transaction that two exports gave different ids is found by either, as the same object.

    `matching` gives an SQL condition on the row `t`. A row that fails it is not found.
    """
    p = Parameters()
    rows = await connection.fetch(
        f"""WITH l AS MATERIALIZED ({ledger_entries(p(ids, "text[]"))})
        SELECT l.id AS wanted, {column_list(columns | {"seq"})} FROM l, {row_at("l")} AS t
        WHERE {matching(p)}""",
        *p.values,
    )
    by_seq: dict[int, Transaction] = {}
    return {row[0]: by_seq.setdefault(t.seq, t) for row, t in zip(rows, as_transactions(rows), strict=True)}


async def transactions_at(
    connection: Connection, places: Sequence[Place], columns: Collection[str]
) -> list[Transaction]:
    """In the same order, without those that are gone."""
    if not places:
        return []
    rows = await connection.fetch(
        f"""SELECT {column_list({*columns, "seq", "occurred_at"})}
        FROM unnest($1::timestamptz[], $2::bigint[]) WITH ORDINALITY AS wanted (occurred_at, seq, place),
            {row_at("wanted")} AS t
        ORDER BY place""",
        *zip(*places, strict=True),
    )
    return as_transactions(rows)


def row_with(column: str, key: str) -> str:
    """To go after FROM: a transaction with this card, account or merchant. On Citus, one from each shard."""
    same = f"account = {key}" if column == "account" else is_key(column, key)
    return lateral(f"SELECT * FROM transactions WHERE {same} LIMIT 1")


async def keys_in_use(connection: Connection, column: str, keys: Collection[str]) -> set[str]:
    """Those of these cards, accounts or merchants that some transaction has."""
    sql = f"SELECT key FROM unnest($1::text[]) AS key, {row_with(column, 'key')} AS t"
    return {key for (key,) in await connection.fetch(sql, list(keys))}
