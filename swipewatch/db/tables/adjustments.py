"""Adjustments: those that are applied to a transaction, and those that wait for theirs."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from asyncpg import Record
from msgspec.structs import replace

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.sql import Parameters, lateral, records
from swipewatch.domain.adjustments import Adjustment, AdjustmentKind
from swipewatch.domain.rules import Place
from swipewatch.domain.transaction import Transaction

COLUMNS = ", ".join(Adjustment.__struct_fields__)

_KINDS = {kind.value: kind for kind in AdjustmentKind}


def as_adjustments(rows: Sequence[Record]) -> list[Adjustment]:
    """The rows must have COLUMNS."""
    return [Adjustment(id, payment, _KINDS[kind], *rest) for id, payment, kind, *rest in rows]


async def _each(connection: Connection, wanted: str, matching: str, *arguments: object) -> list[Adjustment]:
    """Looks up each row of `wanted` by an index, whatever the planner believes of a growing table."""
    found = lateral(f"SELECT * FROM adjustments WHERE {matching}")
    return as_adjustments(await connection.fetch(f"SELECT {COLUMNS} FROM {wanted}, {found} AS a", *arguments))


async def by_ids(connection: Connection, ids: Sequence[str]) -> dict[str, Adjustment]:
    return {each.id: each for each in await _each(connection, "unnest($1::text[]) AS sent", "id = sent", ids)}


async def waiting_for(connection: Connection, transaction_ids: Collection[str]) -> list[Adjustment]:
    """In the order of their arrival."""
    matching = "transaction_id = sent AND seq IS NULL"
    found = await _each(connection, "unnest($1::text[]) AS sent", matching, list(transaction_ids))
    return sorted(found, key=lambda each: (each.received_at, each.id))


async def of_transactions(
    connection: Connection, transactions: Collection[Transaction]
) -> dict[int, list[Adjustment]]:
    return await _at(connection, {(t.occurred_at, t.seq) for t in transactions})


@despite_moves
async def fetch_timelines(db: Database, _: None, places: list[Place]) -> list[list[Adjustment]]:
    """Each transaction's adjustments, in the order in which they occurred."""
    async with db.moment() as connection:
        found = await _at(connection, places)
    return [sorted(found[seq], key=lambda each: (each.occurred_at, each.seq)) for _, seq in places]


async def _at(connection: Connection, places: Collection[Place]) -> dict[int, list[Adjustment]]:
    """By the transaction's `seq`."""
    found: dict[int, list[Adjustment]] = defaultdict(list)
    wanted = "unnest($1::timestamptz[], $2::bigint[]) AS wanted (at, arrival)"
    matching = "transaction_occurred_at = wanted.at AND transaction_seq = wanted.arrival"
    for each in await _each(connection, wanted, matching, *zip(*places, strict=True)) if places else ():
        found[each.transaction_seq].append(each)
    return found


async def insert(connection: Connection, adjustments: Sequence[Adjustment]) -> None:
    if adjustments:
        p = Parameters()
        rows = records("adjustments", adjustments, p)
        sql = f"INSERT INTO adjustments ({COLUMNS}) SELECT {COLUMNS} FROM {rows}"
        await connection.execute(sql, *p.values)


async def rewrite(connection: Connection, adjustments: Sequence[Adjustment]) -> None:
    """Stores adjustments that are stored already, as they are now."""
    await delete(connection, adjustments)
    await insert(connection, adjustments)


async def delete(connection: Connection, adjustments: Sequence[Adjustment]) -> None:
    if adjustments:
        await connection.execute(
            "DELETE FROM adjustments WHERE id = ANY($1)", [each.id for each in adjustments]
        )


@despite_moves
async def held_by(db: Database, import_id: int, after: str, limit: int) -> list[str]:
    """The ids of the next adjustments that an import holds."""
    sql = "SELECT id FROM adjustments WHERE $1 = ANY(import_ids) AND id > $2 ORDER BY id LIMIT $3"
    async with db.snapshot() as connection:
        return [id for (id,) in await connection.fetch(sql, import_id, after, limit)]


@despite_moves
async def page(db: Database, after: str, limit: int, *, waiting: bool = False) -> list[Adjustment]:
    """In order of id."""
    which = "seq IS NULL" if waiting else "true"
    sql = f"SELECT {COLUMNS} FROM adjustments WHERE {which} AND id > $1 ORDER BY id LIMIT $2"
    async with db.snapshot() as connection:
        return as_adjustments(await connection.fetch(sql, after, limit))


async def detach(connection: Connection, transactions: Collection[Transaction]) -> None:
    """Makes the adjustments of transactions that are being deleted wait for them again."""
    found = [each for own in (await of_transactions(connection, transactions)).values() for each in own]
    unset = {"seq": None, "transaction_seq": 0, "transaction_occurred_at": None, "verdict_seq": None}
    await rewrite(connection, [replace(each, **unset) for each in found])
