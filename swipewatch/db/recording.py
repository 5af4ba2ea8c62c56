"""The SQL that adds transactions."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import astuple

from swipewatch.db.database import Connection
from swipewatch.db.writing import Write
from swipewatch.domain.rules import FLAGGED
from swipewatch.domain.transaction import Transaction


class Entry(NamedTuple):
    """An id's line in the ledger."""

    digest: int
    seq: int


async def find_entries(connection: Connection, ids: Sequence[str]) -> dict[str, Entry]:
    # A look-up for each id, whatever the planner believes of a table that is growing fast.
    rows = await connection.fetch(
        "SELECT l.* FROM unnest($1::text[]) AS sent(id), "
        "LATERAL (SELECT id, digest, seq FROM ledger WHERE id = sent.id LIMIT 1) AS l",
        ids,
    )
    return {id: Entry(digest, seq) for id, digest, seq in rows}


async def insert(write: Write, transactions: Sequence[Transaction], digests: Sequence[int]) -> None:
    entries = [(t.seq, t.occurred_at, digest, t.id) for t, digest in zip(transactions, digests, strict=True)]
    await write.connection.copy_records_to_table("ledger", records=entries)
    await write.connection.copy_records_to_table(
        "transactions", records=map(astuple, transactions), columns=Transaction.__struct_fields__
    )
    if flagged := [(t.seq, t.occurred_at) for t in transactions if t.outcome in FLAGGED]:
        sql = "INSERT INTO alerts (seq, occurred_at) SELECT * FROM unnest($1::bigint[], $2::timestamptz[])"
        await write.connection.execute(sql, *zip(*flagged, strict=True))
    write.touched(t.occurred_at for t in transactions)
