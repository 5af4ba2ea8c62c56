"""The SQL that adds transactions."""

from collections.abc import Mapping, Sequence

from swipewatch.db.connection.database import Connection
from swipewatch.db.lookups import ledger_entries
from swipewatch.db.sql import Parameters, records
from swipewatch.db.write.lock import Write, together
from swipewatch.domain.transaction import Transaction

_COLUMNS = ", ".join(Transaction.__struct_fields__)


async def find_digests(connection: Connection, ids: Sequence[str]) -> dict[str, int]:
    """The content digest of each of these ids that is in the ledger."""
    rows = await connection.fetch(f"SELECT id, digest FROM ({ledger_entries('$1::text[]')}) AS l", ids)
    return {row["id"]: row["digest"] for row in rows}


async def insert(write: Write, transactions: Sequence[Transaction], digests: Mapping[str, int]) -> None:
    p = Parameters()
    await write.connection.execute(together(_steps(transactions, digests, p)), *p.values)
    write.touched(t.occurred_at for t in transactions)


def insert_at_the_end(write: Write, transactions: Sequence[Transaction], digests: Mapping[str, int]) -> None:
    """Inserts with the write's last statement: one round trip fewer, but the write can't read them."""
    write.at_the_end(lambda p: _steps(transactions, digests, p))
    write.touched(t.occurred_at for t in transactions)


def _steps(transactions: Sequence[Transaction], digests: Mapping[str, int], p: Parameters) -> dict[str, str]:
    own = p([digests[t.id] for t in transactions], "bigint[]")
    return {
        "new": f"SELECT * FROM {records('transactions', transactions, p)} WITH ORDINALITY",
        "stored": f"INSERT INTO transactions ({_COLUMNS}) SELECT {_COLUMNS} FROM new",
        "listed": f"""INSERT INTO ledger (seq, occurred_at, id, digest)
            SELECT seq, occurred_at, id, ({own})[ordinality] FROM new""",
        # A label resolves an alert, even one that comes with the transaction.
        "alerted": """INSERT INTO alerts (seq, occurred_at, state, resolved_at)
            SELECT seq, occurred_at, CASE WHEN label IS NULL THEN 'OPEN' ELSE 'RESOLVED' END,
                CASE WHEN label IS NOT NULL THEN received_at END
            FROM new WHERE outcome IN ('REVIEW', 'BLOCK') AND explanation -> 'silent' IS NULL""",
    }
