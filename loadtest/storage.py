"""Bytes on disk for each transaction: `python -m loadtest.storage [--rows N] [--database-url URL]`."""

import cyclopts

from loadtest.report import print_table
from loadtest.stores import DEFAULT_CHOICE, Choice, open_store, with_its_copy
from swipewatch.db.admin.backends import BACKENDS, IN_USE
from swipewatch.db.admin.migrate import connect, value
from swipewatch.db.rollups.declarations import ROLLUPS

_PEER = "coalesce(pg_total_relation_size(to_regclass('peer.transactions')), 0)"  # PostGraphile's own table.


def main(choice: Choice = DEFAULT_CHOICE) -> None:
    """Measures a year of imported history. The write-ahead log comes on top, and doesn't grow with it."""
    with open_store(choice) as store, connect(store.settings) as connection:
        backend = BACKENDS[str(value(connection, IN_USE))]
        if backend.has_shards:
            raise SystemExit("storage: shards take what stock tables do, so measure those")
        timescale = backend.has_chunks
        size = "hypertable_size" if timescale else "pg_total_relation_size"
        parts = {
            "transactions and their indexes": f"{size}('transactions')",
            "the ledger of ids": "pg_total_relation_size('ledger')",
            "rollups": " + ".join(f"{size}('{rollup.name}')" for rollup in ROLLUPS),
        }

        def each(total: str) -> str:
            return str(value(connection, f"SELECT round(({total})::numeric / count(*)) FROM ledger"))

        rows = [[name, each(total)] for name, total in parts.items()]
        copied = sum(path.stat().st_size for path in with_its_copy(store).rglob("*"))
        rows.append(["the columnar copy", each(str(copied))])
        rows.append(
            [
                "everything, small tables too",
                each(f"pg_database_size(current_database()) - {_PEER} + {copied}"),
            ]
        )
        if timescale:
            with connection.transaction(force_rollback=True):  # Other benchmarks share the store.
                connection.execute("SELECT compress_chunk(chunk) FROM show_chunks('transactions') AS chunk")
                rows.append(["transactions in the columnstore", each(f"{size}('transactions')")])
        print(store.describe())
        print_table(["Part", "Bytes for each transaction"], rows)


if __name__ == "__main__":
    cyclopts.run(main)
