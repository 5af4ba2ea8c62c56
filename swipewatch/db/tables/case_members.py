"""The cards and accounts that a case has taken in. They are changed under the case lock."""

from collections.abc import Collection, Sequence

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.lookups import keys_in_use
from swipewatch.db.sql import Parameters
from swipewatch.domain.links import Holder

_GIVEN = "unnest($2::text[], $3::text[]) WITH ORDINALITY AS given (card, account, place)"
_IS_GIVEN = "(card = ANY($2) OR account = ANY($3))"
_ADD = f"""
    WITH known AS (
        UPDATE case_members SET joined = $4 WHERE case_id = $1 AND {_IS_GIVEN} RETURNING card, account
    )
    INSERT INTO case_members (case_id, joined, card, account)
    SELECT $1, $4, card, account FROM {_GIVEN}
    WHERE NOT EXISTS (SELECT FROM known WHERE card = given.card OR account = given.account) ORDER BY place
"""
_REMOVE = f"""
    WITH gone AS (DELETE FROM case_members WHERE case_id = $1 AND {_IS_GIVEN} RETURNING *)
    INSERT INTO former_members SELECT case_id, card, account FROM gone RETURNING case_id
"""


def _columns(holders: Collection[Holder]) -> tuple[list[str | None], list[str | None]]:
    return [each.card for each in holders], [each.account for each in holders]


async def add(connection: Connection, case_id: int, holders: Collection[Holder], event: int) -> None:
    await connection.execute(_ADD, case_id, *_columns(holders), event)


async def remove(connection: Connection, case_id: int, holders: Collection[Holder]) -> int:
    """Returns how many of them were members."""
    return len(await connection.fetch(_REMOVE, case_id, *_columns(holders)))


async def count(connection: Connection, case_id: int) -> int:
    return int(await connection.fetchval("SELECT count(*) FROM case_members WHERE case_id = $1", case_id))


async def memberships(
    connection: Connection, holders: Collection[Holder], closed_too: Collection[int]
) -> list[tuple[Holder, int, int]]:
    """Each one's unclosed cases, and those among `closed_too`: the holder, when it joined, and the case."""
    rows = await connection.fetch(
        f"""SELECT card, account, joined, case_id FROM case_members WHERE {_IS_GIVEN}
        AND (case_id = ANY($1) OR (SELECT state <> 'CLOSED' FROM cases WHERE id = case_id))""",
        list(closed_too),
        *_columns(holders),
    )
    return [(Holder(card, account), joined, case_id) for card, account, joined, case_id in rows]


async def open_alerts_of(connection: Connection, holders: Collection[Holder]) -> list[int]:
    """The `seq` of each open alert of these cards and accounts, in whichever case it is."""
    p = Parameters()
    theirs = " UNION ".join(
        f"SELECT seq FROM transactions AS t WHERE {p.has_keys(column, [*filter(None, keys)])}"
        for column, keys in zip(Holder._fields, _columns(holders), strict=True)
    )
    sql = f"""WITH theirs AS ({theirs})
        SELECT seq FROM case_alerts WHERE state = 'OPEN' AND seq IN (
            TABLE theirs UNION ALL SELECT seq FROM alerts WHERE transaction_seq IN (TABLE theirs)
        ) ORDER BY seq"""
    return [seq for (seq,) in await connection.fetch(sql, *p.values)]


async def with_transactions(connection: Connection, holders: Collection[Holder]) -> set[Holder]:
    cards, accounts = [
        await keys_in_use(connection, column, [*filter(None, keys)])
        for column, keys in zip(Holder._fields, _columns(holders), strict=True)
    ]
    return {each for each in holders if each.card in cards or each.account in accounts}


async def fetch_members(db: Database, limit: int, ids: Sequence[int]) -> list[list[Holder]]:
    """For each case, in the order in which they first joined."""
    rows = await db.fetch(
        """SELECT wanted, card, account FROM unnest($1::bigint[]) AS wanted, LATERAL (
            SELECT * FROM case_members WHERE case_id = wanted ORDER BY id LIMIT $2
        ) AS member ORDER BY id""",
        ids,
        limit,
    )
    found: dict[int, list[Holder]] = {id: [] for id in ids}
    for id, card, account in rows:
        found[id].append(Holder(card, account))
    return [found[id] for id in ids]
