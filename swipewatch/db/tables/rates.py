"""Reads exchange rates, and finds the transactions to convert. Rates are saved as any enrichment is."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.write.lock import Write
from swipewatch.domain.rates import BILLED, Billing, Rate
from swipewatch.domain.rules import Place
from swipewatch.domain.transaction import Transaction

_COLUMNS = ", ".join(Rate.__struct_fields__)
_AFTER = "occurred_at >= $1 AND (occurred_at, seq) > ($1, $2) ORDER BY occurred_at, seq LIMIT $3"
# Conditions on a row `t`, with one parameter.
WITHOUT_A_RATE = "t.unconverted AND t.currency = $4"
AT_A_WITHDRAWN_RATE = """EXISTS (
    SELECT FROM (SELECT * FROM withdrawn_rates WHERE import_id = $4) AS w
    WHERE (w.currency, w.rate) = (t.currency, t.billing_rate) AND w.start <= t.occurred_at
)"""
MARKED_WRONGLY = "t.billing_amount IS NULL AND (t.unconverted IS NULL) <> (t.currency = $4)"


async def in_force(connection: Connection, transactions: Sequence[Transaction]) -> list[Decimal | None]:
    """The rate of each transaction's currency when it occurred."""
    rows = await connection.fetch(
        """SELECT (
            SELECT rate FROM rates WHERE currency = wanted.code AND start <= at ORDER BY start DESC LIMIT 1
        ) FROM unnest($1::text[], $2::timestamptz[]) WITH ORDINALITY AS wanted (code, at, place)
            ORDER BY place""",
        [t.currency for t in transactions],
        [t.occurred_at for t in transactions],
    )
    return [rate for (rate,) in rows]


async def first_starts(db: Database) -> dict[str, datetime]:
    """For each currency that has a rate, when the first one begins."""
    return {
        row[0]: row[1] for row in await db.fetch("SELECT currency, min(start) FROM rates GROUP BY currency")
    }


@despite_moves
async def next_transactions(
    db: Database, condition: str, value: object, after: Place, limit: int
) -> list[Place]:
    """Those that meet one of the conditions above. They may be far apart, so this takes no lock."""
    sql = f"SELECT occurred_at, seq FROM transactions AS t WHERE {condition} AND {_AFTER}"
    async with db.snapshot() as connection:
        return [(time, seq) for time, seq in await connection.fetch(sql, *after, limit, value)]


async def note_withdrawal(write: Write, import_id: int) -> None:
    """Call it before the import's rates are removed. A rate that it only repeated will not change."""
    await write.connection.execute(
        """INSERT INTO withdrawn_rates SELECT import_id, currency, start, rate FROM rates
        WHERE import_id = $1 AND NOT EXISTS (
            SELECT FROM replaced_rows AS r
            WHERE (r.import_id, r.id) = ($1, rates.id) AND (r.previous ->> 'rate')::numeric = rates.rate
        )""",
        import_id,
    )


async def forget_withdrawal(db: Database, import_id: int) -> None:
    await db.fetch("DELETE FROM withdrawn_rates WHERE import_id = $1", import_id)


async def latest(db: Database, at: datetime) -> list[Rate]:
    """The rate of each currency at a time."""
    sql = (
        f"SELECT DISTINCT ON (currency) {_COLUMNS} FROM rates WHERE start <= $1 ORDER BY currency, start DESC"
    )
    return [Rate(**row) for row in await db.fetch(sql, at)]


async def page(db: Database, after: str, limit: int) -> list[Rate]:
    """By currency, and then oldest first."""
    sql = f"SELECT {_COLUMNS} FROM rates WHERE id > $1 ORDER BY id LIMIT $2"
    return [Rate(**row) for row in await db.fetch(sql, after, limit)]


async def fetch_billing(db: Database, _: None, keys: list[None]) -> list[Billing]:
    (row,) = await db.fetch("SELECT currency, topics ? $1 OR EXISTS (SELECT FROM rates) FROM store", BILLED)
    return [Billing(*row)] * len(keys)


async def store_currency(connection: Connection) -> str:
    return str(await connection.fetchval("SELECT currency FROM store"))
