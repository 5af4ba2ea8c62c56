"""Turns an embedded store into one several times as large, by SQL, which is far quicker than importing."""

import asyncio
from dataclasses import replace
from datetime import timedelta

import cyclopts

from loadtest.report import progress
from loadtest.stores import DEFAULT_CHOICE, Choice, Store, open_store
from swipewatch.db.connection.database import Database
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.db.write.lock import Affects, mark_stale, writing

# Whole weeks keep the days' pattern, and the odd minutes keep a payment from its own repeats.
_SHIFT = timedelta(weeks=5, minutes=7)
_COLUMNS = """SELECT column_name FROM information_schema.columns
    WHERE table_schema = current_schema AND table_name = $1"""
_LARGE_INDEXES = """SELECT indexname, indexdef FROM pg_indexes
    WHERE schemaname = current_schema AND tablename = 'transactions' AND indexdef !~ 'UNIQUE|WHERE'"""


def main(*, choice: Choice = DEFAULT_CHOICE, times: int = 5) -> None:
    """Repeat each row at other times of the year. The store becomes the one of `--rows` x `--times` rows.

    Args:
        times: How many times as many rows. Repeats have labels and net amounts, but no timeline.
    """
    if choice.database_url or choice.handbook:
        raise SystemExit("Only a simulated store in the embedded database can be enlarged.")
    with open_store(choice) as store:
        asyncio.run(_enlarge(store, times))
        with progress("Vacuuming"):
            store.sql("VACUUM ANALYZE")
    choice.home.rename(replace(choice, rows=choice.rows * times).home)


async def _enlarge(store: Store, times: int) -> None:
    async with Database.open(store.settings) as db:
        async with writing(db) as write:
            connection, last_seq = write.connection, write.arrivals
            await connection.execute("SET LOCAL statement_timeout = 0")
            indexes = await connection.fetch(_LARGE_INDEXES)
            await connection.execute(f"DROP INDEX {', '.join(name for name, _ in indexes)}")
            for table in "transactions", "ledger":
                columns = [name for (name,) in await connection.fetch(_COLUMNS, table)]
                with progress(f"Repeating {table}"):
                    for repeat in range(1, times):
                        values = last_seq, repeat, repeat * _SHIFT, *store.year
                        await connection.execute(_repeat_sql(table, columns), *values)
            with progress("Indexing"):
                for _, definition in indexes:
                    await connection.execute(definition)
            write.take_seqs(last_seq * (times - 1))
            await mark_stale(connection, list(Affects.EVERYTHING.value), [store.year])
        with progress("Rolling up"):
            await refresh_all(db)


def _repeat_sql(table: str, columns: list[str]) -> str:
    """Its values are the last seq, the repeat's number, its shift, and the year's start and end."""
    moved = """occurred_at - $3::interval + CASE WHEN occurred_at - $3::interval < $4::timestamptz
        THEN $5::timestamptz - $4 ELSE '0' END"""
    changed = {
        "seq": "seq + $1::bigint * $2::bigint",
        "id": "$2 || '-' || id",
        "occurred_at": moved,
        "labelled_at": f"{moved} + (labelled_at - occurred_at)",
    }
    selected = ", ".join(changed.get(column, column) for column in columns)
    return f"INSERT INTO {table} ({', '.join(columns)}) SELECT {selected} FROM {table} WHERE seq <= $1"


if __name__ == "__main__":
    cyclopts.run(main)
