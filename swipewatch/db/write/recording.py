"""The SQL that adds transactions."""

from collections.abc import Mapping, Sequence

from swipewatch.db.connection.database import Connection
from swipewatch.db.lookups import ledger_entries
from swipewatch.db.sql import Parameters, insert_sql, records
from swipewatch.db.write.lock import Write, together
from swipewatch.domain.rules import raises_alert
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
    """Each table is sent only what it needs. Citus would copy rows that the steps shared to every node."""
    entries = (
        p([t.seq for t in transactions], "bigint[]"),
        p([t.occurred_at for t in transactions], "timestamptz[]"),
        p([t.id for t in transactions], "text[]"),
        p([digests[t.id] for t in transactions], "bigint[]"),
    )
    steps = {
        "stored": f"""INSERT INTO transactions ({_COLUMNS})
            SELECT {_COLUMNS} FROM {records("transactions", transactions, p)}""",
        "listed": f"""INSERT INTO ledger (seq, occurred_at, id, digest)
            SELECT * FROM unnest({", ".join(entries)})""",
    }
    if alerts := [_alert(t) for t in transactions if raises_alert(t)]:
        steps["alerted"] = insert_sql("alerts", alerts, p)
    return steps


def _alert(t: Transaction) -> dict[str, object]:
    """A label resolves an alert, even one that comes with the transaction."""
    state, resolved_at = ("OPEN", None) if t.label is None else ("RESOLVED", t.received_at)
    return {"seq": t.seq, "occurred_at": t.occurred_at, "state": state, "resolved_at": resolved_at}
