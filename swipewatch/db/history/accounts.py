"""An account's attributes as they stood at the time of a transaction, so that backtests have no hindsight.

`account_changes` logs what each change replaced. A live transaction gets what the first change after its
arrival replaced, or today's attributes if there has been none. That is exactly what its decision saw.

An imported transaction goes by when it occurred. That is usually before its account was first saved, so it
gets the earliest value that is known of each attribute, unless an import that has been undone gave it.
"""

from collections.abc import Sequence
from typing import Any

from swipewatch.db.connection.database import Connection
from swipewatch.db.sql import Parameters
from swipewatch.db.write.lock import Write
from swipewatch.domain import conditions as c

# A backtest blanks the outcome of the row that it judges, but a row that had one other than ALLOW has hits.
_IS_LIVE = "(t.outcome IS NOT NULL OR t.rules IS NOT NULL)"
_NOT_UNDONE = "NOT EXISTS (SELECT FROM imports WHERE id = change.import_id AND undone_at IS NOT NULL)"


async def current_attributes(connection: Connection, accounts: Sequence[str]) -> dict[str, Any]:
    rows = await connection.fetch("SELECT id, attributes FROM accounts WHERE id = ANY($1)", accounts)
    return {row[0]: row[1] for row in rows}


async def log_attributes(write: Write, accounts: Sequence[str]) -> None:
    """Call it before the attributes of these accounts are changed, added or removed."""
    await write.connection.execute(
        """INSERT INTO account_changes (arrivals, changed_at, import_id, account, previous)
        SELECT $2, $3, import_id, id, attributes FROM unnest($1::text[]) AS changed (id)
        LEFT JOIN accounts USING (id)""",
        accounts,
        write.arrivals,
        write.now,
    )


def with_account(sql: str, node: c.Expression, p: Parameters) -> str:
    """Wraps the SQL of a node over the row `t`, to give it any attributes of the account that it reads."""
    names = sorted({name for path in c.account_paths([node]) for name in (path[0], ".".join(path))})
    if not names:
        return sql
    pairs = ", ".join(f"{name}, {_value_then(name)}" for name in (p(each, "text") for each in names))
    # OFFSET 0 makes PostgreSQL look each value up once, however often it is used.
    return f"(SELECT {sql} FROM (SELECT jsonb_build_object({pairs}) AS attributes OFFSET 0) AS holder)"


def _value_then(name: str) -> str:
    """An attribute that a change has since added is a JSON null, which stops `coalesce`."""
    return f"""coalesce((
        SELECT coalesce(previous -> {name}, 'null') FROM account_changes AS change
        WHERE account = t.account AND CASE WHEN {_IS_LIVE} THEN arrivals >= t.seq
            ELSE changed_at > t.occurred_at AND previous ? {name} AND {_NOT_UNDONE} END
        ORDER BY id LIMIT 1
    ), (SELECT attributes -> {name} FROM accounts WHERE id = t.account))"""
