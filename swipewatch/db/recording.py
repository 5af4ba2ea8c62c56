"""The SQL that adds transactions."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import astuple

from swipewatch.db.database import Connection
from swipewatch.db.sql import Parameters
from swipewatch.db.writing import Write
from swipewatch.domain.rules import FLAGGED, AlertState
from swipewatch.domain.transaction import Transaction

_COLUMNS = ", ".join(Transaction.__struct_fields__)
_ALERT_COLUMNS = ("seq", "occurred_at", "state", "resolved_at")
_ALERT_TYPES = ("bigint", "timestamptz", "text", "timestamptz")


async def find_digests(connection: Connection, ids: Sequence[str]) -> dict[str, int]:
    """Of the ids that the ledger has."""
    # A look-up for each id, whatever the planner believes of a table that is growing fast.
    rows = await connection.fetch(
        "SELECT l.* FROM unnest($1::text[]) AS sent(id), "
        "LATERAL (SELECT id, digest FROM ledger WHERE id = sent.id LIMIT 1) AS l",
        ids,
    )
    return {row["id"]: row["digest"] for row in rows}


async def insert(
    write: Write, transactions: Sequence[Transaction], digests: Sequence[int], on_copy: Callable[[], None]
) -> None:
    """By COPY, which is the quickest way for many. `on_copy` is called as PostgreSQL's long work begins."""

    def records() -> Iterator[tuple[object, ...]]:
        on_copy()
        yield from map(astuple, transactions)

    columns = Transaction.__struct_fields__
    await write.connection.copy_records_to_table("transactions", records=records(), columns=columns)
    entries = [(t.seq, t.occurred_at, digest, t.id) for t, digest in zip(transactions, digests, strict=True)]
    await write.connection.copy_records_to_table("ledger", records=entries)
    if alerts := _alerts(transactions):
        await write.connection.copy_records_to_table("alerts", records=alerts, columns=_ALERT_COLUMNS)
    write.touched(t.occurred_at for t in transactions)


def _alerts(transactions: Sequence[Transaction]) -> list[tuple[object, ...]]:
    """A label resolves an alert, even one that comes with the transaction."""
    return [
        (
            t.seq,
            t.occurred_at,
            *((AlertState.RESOLVED, t.received_at) if t.label else (AlertState.OPEN, None)),
        )
        for t in transactions
        if t.outcome in FLAGGED
    ]


def insert_at_the_end(write: Write, transactions: Sequence[Transaction], digests: Sequence[int]) -> None:
    """The quickest way for a few. Nothing else in the write can see them."""

    def steps(p: Parameters) -> list[str]:
        rows = p([astuple(transaction) for transaction in transactions], "transactions[]")
        flagged = _alerts(transactions)
        alerts = [p([row[place] for row in flagged], f"{kind}[]") for place, kind in enumerate(_ALERT_TYPES)]
        return [
            f"INSERT INTO transactions SELECT * FROM unnest({rows})",
            f"""INSERT INTO ledger (seq, occurred_at, id, digest) SELECT seq, occurred_at, id, digest
            FROM ROWS FROM (unnest({rows}), unnest({p(digests, "bigint[]")})) AS t ({_COLUMNS}, digest)""",
            f"INSERT INTO alerts ({', '.join(_ALERT_COLUMNS)}) SELECT * FROM unnest({', '.join(alerts)})",
        ]

    write.at_the_end(steps)
    write.touched(t.occurred_at for t in transactions)
