"""The history of each transaction's verdicts."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import asdict

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.sql import insert_rows, lateral
from swipewatch.db.write.lock import Write
from swipewatch.domain.transaction import Transaction
from swipewatch.domain.verdicts import Verdict

_COLUMNS = ", ".join(Verdict.__struct_fields__)


async def histories(connection: Connection, seqs: Collection[int]) -> dict[int, list[Verdict]]:
    """By the transaction's `seq`, in the order of recording, without what was undone.

    A transaction that has never had a stored verdict is left out.
    """
    own = lateral("SELECT * FROM verdicts WHERE transaction_seq = wanted")
    rows = await connection.fetch(
        f"""SELECT transaction_seq, undone_seq, {_COLUMNS}
        FROM unnest($1::bigint[]) AS wanted, {own} AS v ORDER BY seq""",
        list(seqs),
    )
    found: dict[int, list[Verdict]] = defaultdict(list)
    for transaction_seq, undone_seq, *fields in rows:
        found[transaction_seq] += [] if undone_seq else [Verdict(*fields)]
    return dict(found)


@despite_moves
async def fetch_histories(db: Database, _: None, seqs: list[int]) -> list[list[Verdict] | None]:
    async with db.moment() as connection:
        found = await histories(connection, seqs)
    return [found.get(seq) for seq in seqs]


async def insert(write: Write, verdicts: Sequence[tuple[Transaction, Verdict]]) -> None:
    rows = [asdict(v) | {"transaction_seq": t.seq, "occurred_at": t.occurred_at} for t, v in verdicts]
    await insert_rows(write.connection, "verdicts", rows)


async def mark_undone(write: Write, verdict: Verdict) -> None:
    """It stays in the table, so that other processes' windows can tell what they have to take back."""
    (seq,) = write.take_seqs(1)
    await write.connection.execute("UPDATE verdicts SET undone_seq = $2 WHERE seq = $1", verdict.seq, seq)
