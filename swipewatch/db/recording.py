"""The SQL that adds transactions."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import astuple

from swipewatch.db.database import Connection, execute_many
from swipewatch.db.sql import Parameters
from swipewatch.db.writing import Write, together
from swipewatch.domain.transaction import Transaction

_COLUMNS = ", ".join(Transaction.__struct_fields__)
_STATEMENT_ROWS = 250
_LONGEST_INSERT = "60s"


async def find_digests(connection: Connection, ids: Sequence[str]) -> dict[str, int]:
    """Of the ids that the ledger has."""
    # A look-up for each id, whatever the planner believes of a table that is growing fast.
    rows = await connection.fetch(
        "SELECT l.* FROM unnest($1::text[]) AS sent(id), "
        "LATERAL (SELECT id, digest FROM ledger WHERE id = sent.id LIMIT 1) AS l",
        ids,
    )
    return {row["id"]: row["digest"] for row in rows}


async def add_ids(write: Write, ids: Sequence[tuple[str, int, Transaction]]) -> None:
    """Gives stored transactions one more id each, with the digest of what was sent under it."""
    rows = [(t.seq, t.occurred_at, digest, id) for id, digest, t in ids]
    sql = "INSERT INTO ledger SELECT * FROM unnest($1::ledger[]) ON CONFLICT DO NOTHING"
    await write.connection.execute(sql, rows)
    write.touched((t.occurred_at for _, _, t in ids), labels_only=True)


async def insert(
    write: Write,
    runs: Iterable[Sequence[Transaction]],
    digests: Mapping[str, int],
    on_start: Callable[[], None],
) -> None:
    """The statements are pipelined: PostgreSQL works on one while the next is drawn from `runs` and encoded.

    That makes it quicker than COPY, whose cost is in the indexes too.
    """

    def statements() -> Iterator[list[object]]:
        on_start()
        for run in runs:
            write.touched(t.occurred_at for t in run)
            for start in range(0, len(run), _STATEMENT_ROWS):
                p = Parameters()
                _steps(run[start : start + _STATEMENT_ROWS], digests, p)
                yield p.values

    # Amid a pipeline a session is never idle, so nothing else would take the lock from a frozen process.
    await write.connection.execute(f"SET LOCAL transaction_timeout = '{_LONGEST_INSERT}'")
    await execute_many(write.connection, together(_steps((), digests, Parameters())), statements())
    await write.connection.execute("SET LOCAL transaction_timeout TO DEFAULT")


def insert_at_the_end(write: Write, transactions: Sequence[Transaction], digests: Mapping[str, int]) -> None:
    """The quickest way for a few. Nothing else in the write can see them."""
    write.at_the_end(lambda p: _steps(transactions, digests, p))
    write.touched(t.occurred_at for t in transactions)


def _steps(transactions: Sequence[Transaction], digests: Mapping[str, int], p: Parameters) -> list[str]:
    rows = p([astuple(t) for t in transactions], "transactions[]")
    own = p([digests[t.id] for t in transactions], "bigint[]")
    return [
        f"INSERT INTO transactions SELECT * FROM unnest({rows})",
        f"""INSERT INTO ledger (seq, occurred_at, id, digest) SELECT seq, occurred_at, id, digest
        FROM ROWS FROM (unnest({rows}), unnest({own})) AS t ({_COLUMNS}, digest)""",
        # A label resolves an alert, even one that comes with the transaction.
        f"""INSERT INTO alerts (seq, occurred_at, state, resolved_at)
        SELECT seq, occurred_at, CASE WHEN label IS NULL THEN 'OPEN' ELSE 'RESOLVED' END,
            CASE WHEN label IS NOT NULL THEN received_at END
        FROM unnest({rows}) WHERE outcome IN ('REVIEW', 'BLOCK')""",
    ]
