"""All the SQL that differs between stock PostgreSQL and TimescaleDB."""

from datetime import datetime
from typing import Protocol

from swipewatch.db.rollups.declarations import Rollup
from swipewatch.domain.calendar import Grain
from swipewatch.domain.time import Span

_RECENT_CHUNKS = {Grain.MINUTE: "1 hour", Grain.HOUR: "1 day"}


class Backend(Protocol):
    """Each method gives statements to run one by one, outside any transaction unless it says otherwise."""

    name: str

    def create(self, rollup: Rollup) -> list[str]:
        """These can run in a transaction."""

    def drop(self, rollup: Rollup) -> str:
        """This can run in a transaction."""

    def refresh(self, rollup: Rollup, span: Span) -> list[str]: ...

    def forget(self, table: str, before: datetime) -> list[str]:
        """Deletes what `table` holds from before a time."""

    def compress(self, before: datetime) -> list[str]: ...


class Stock:
    name = "stock PostgreSQL, with rollup tables"

    def create(self, rollup: Rollup) -> list[str]:
        return [
            f"CREATE TABLE {rollup.name} AS {rollup.select(self._bucket(rollup))} WITH NO DATA",
            f"CREATE INDEX ON {rollup.name} (occurred_at)",
            *_indexes(rollup),
        ]

    def drop(self, rollup: Rollup) -> str:
        return f"DROP TABLE {rollup.name}"

    def refresh(self, rollup: Rollup, span: Span) -> list[str]:
        within = f"t.occurred_at >= {_literal(span.start)} AND t.occurred_at < {_literal(span.end)}"
        steps = [
            f"LOCK {rollup.name} IN SHARE ROW EXCLUSIVE MODE",  # Lets readers by, but not a second refresher.
            # PostgreSQL expects a group for each row, and would sort them all where a small hash will do.
            "SET LOCAL enable_sort = off; SET LOCAL work_mem = '128MB'; SET LOCAL jit = off",
            f"DELETE FROM {rollup.name} AS t WHERE {within}",
            f"INSERT INTO {rollup.name} {rollup.select(self._bucket(rollup), within)}",
        ]
        return [";".join(steps)]  # One string is one transaction.

    def forget(self, table: str, before: datetime) -> list[str]:
        return [f"DELETE FROM {table} WHERE occurred_at < {_literal(before)}"]

    def compress(self, before: datetime) -> list[str]:
        return []

    @staticmethod
    def _bucket(rollup: Rollup) -> str:
        if rollup.grain in (Grain.WEEK, Grain.MONTH, Grain.YEAR):
            return f"date_trunc('{rollup.grain}', t.occurred_at AT TIME ZONE 'UTC') AT TIME ZONE 'UTC'"
        return f"date_bin('1 {rollup.grain}', t.occurred_at, 'epoch')"  # Plain arithmetic: far quicker.


class Timescale:
    name = "TimescaleDB, with continuous aggregates"
    SET_UP = (
        "SELECT create_hypertable('transactions', by_range('occurred_at', interval '30 days'),"
        " create_default_indexes => false, migrate_data => true)",
        "ALTER TABLE transactions SET (timescaledb.enable_columnstore, timescaledb.segmentby = '',"
        " timescaledb.orderby = 'occurred_at, seq')",
    )

    def create(self, rollup: Rollup) -> list[str]:
        # Materialised only: real-time aggregates hide a late row, so the planner adds raw rows itself.
        options = (
            "timescaledb.continuous, timescaledb.materialized_only, timescaledb.create_group_indexes = false"
        )
        bucket = f"time_bucket(interval '1 {rollup.grain}', t.occurred_at)"
        chunk = _RECENT_CHUNKS[rollup.grain] if rollup.recent else "360 days"
        return [
            f"CREATE MATERIALIZED VIEW {rollup.name} WITH ({options}) AS "
            f"{rollup.select(bucket)} WITH NO DATA",
            f"SELECT set_chunk_time_interval('{rollup.name}', interval '{chunk}')",
            *_indexes(rollup),
        ]

    def drop(self, rollup: Rollup) -> str:
        return f"DROP MATERIALIZED VIEW {rollup.name}"

    def refresh(self, rollup: Rollup, span: Span) -> list[str]:
        bounds = f"{_literal(span.start)}, {_literal(span.end)}"
        # By default it commits every ten buckets, which for a month of minutes is 4,000 transactions.
        options = "options => jsonb_build_object('buckets_per_batch', 0)"
        # Unforced, it trusts its own log of changes, which misses a row that commits during a refresh.
        return [f"CALL refresh_continuous_aggregate('{rollup.name}', {bounds}, force => true, {options})"]

    def forget(self, table: str, before: datetime) -> list[str]:
        drop = f"drop_chunks('{table}', older_than => {_literal(before)})"
        whole_chunks = f"DO $$ {_unless_in_use(drop)} $$"
        if table != "transactions":  # A rollup's chunks are short, and it can't be deleted from.
            return [whole_chunks]
        unlimited = "SET LOCAL timescaledb.max_tuples_decompressed_per_dml_transaction = 0"
        return [whole_chunks, *(f"{unlimited}; {rest}" for rest in Stock().forget(table, before))]

    def compress(self, before: datetime) -> list[str]:
        # A commit for each chunk: a late label waits for its chunk's lock, and every decision behind it.
        # None is compressed twice: a report that had begun would miss the rows that this moved.
        return [
            f"""DO $$ DECLARE chunk regclass; BEGIN
                FOR chunk IN SELECT show_chunks('transactions', older_than => {_literal(before)})
                    EXCEPT SELECT format('%I.%I', chunk_schema, chunk_name)::regclass
                    FROM timescaledb_information.chunks WHERE is_compressed
                LOOP
                    {_unless_in_use("compress_chunk(chunk)")};
                    COMMIT;
                END LOOP;
            END $$"""
        ]


def backend(timescale: bool) -> Backend:
    return Timescale() if timescale else Stock()


def _indexes(rollup: Rollup) -> list[str]:
    return [f"CREATE INDEX ON {rollup.name} ({columns})" for columns in rollup.family.indexes]


def _unless_in_use(call: str) -> str:
    """Skips the call if a backup or report holds the chunk, since waiting would block its other users."""
    return f"BEGIN SET LOCAL lock_timeout = 100; PERFORM {call}; EXCEPTION WHEN lock_not_available THEN END"


def _literal(instant: datetime) -> str:
    return f"timestamptz '{instant.isoformat()}'"
