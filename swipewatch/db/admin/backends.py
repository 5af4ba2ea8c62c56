"""The SQL that differs among stock PostgreSQL, TimescaleDB and Citus. See `db.connection.shards` too."""

from __future__ import annotations

from datetime import datetime
from types import MappingProxyType
from typing import TYPE_CHECKING

from swipewatch.domain.calendar import Grain
from swipewatch.domain.time import Span

if TYPE_CHECKING:
    from swipewatch.db.rollups.declarations import Rollup

# TimescaleDB otherwise fails a transaction that changes many compressed rows. Other back ends ignore it.
UNLIMITED_DECOMPRESSION = "SET LOCAL timescaledb.max_tuples_decompressed_per_dml_transaction = 0"
_RECENT_CHUNKS = {Grain.TEN_SECONDS: "1 hour", Grain.MINUTE: "1 hour", Grain.HOUR: "1 day"}


class Backend:
    """Stock PostgreSQL, from which the others differ.

    A list of statements is to be run one by one, outside any transaction unless its method says otherwise.
    """

    key = "stock"  # As `store.backend` has it.
    name = "stock PostgreSQL, with rollup tables"
    has_chunks = has_shards = False
    count_shards = "SELECT 1"
    plan_once = "SET LOCAL plan_cache_mode = force_generic_plan"
    # Between them, these have a row for each session that waits for a lock of ours.
    blocked_by_us: tuple[str, ...] = (
        "SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))",
    )

    def begin(self, mode: str, settings: str, then: str = "") -> list[str]:
        """Begins a transaction. `settings` are SET LOCAL statements, and `then` is any other."""
        return [f"BEGIN ISOLATION LEVEL {mode}; {settings}; {then}"]

    def mark_commit(self, version: str) -> dict[str, str]:
        """Any further steps of a write's last statement, by name."""
        return {}

    def distinct(self, table: str, column: str, after: str, limit: str) -> str:
        """Selects an indexed column's values after one, in order, without reading all their rows."""
        return f"""(
            WITH RECURSIVE hops(id) AS (
                SELECT {after} COLLATE "C"
                UNION ALL
                SELECT (SELECT {column} FROM {table} WHERE {column} > hops.id ORDER BY {column} LIMIT 1)
                FROM hops WHERE id IS NOT NULL
            )
            SELECT id FROM hops WHERE id > {after} {limit}
        )"""

    def create(self, rollup: Rollup) -> list[str]:
        """These can run in a transaction."""
        return [
            f"CREATE TABLE {rollup.name} AS {rollup.select(self._bucket(rollup))} WITH NO DATA",
            f"CREATE INDEX ON {rollup.name} (occurred_at)",
            *_indexes(rollup),
        ]

    def drop(self, rollup: Rollup) -> str:
        """This can run in a transaction."""
        return f"DROP TABLE {rollup.name}"

    def refresh(self, rollup: Rollup, span: Span) -> list[str]:
        within = f"t.occurred_at >= {literal(span.start)} AND t.occurred_at < {literal(span.end)}"
        steps = [
            f"LOCK {rollup.name} IN SHARE ROW EXCLUSIVE MODE",  # Lets readers by, but not a second refresher.
            f"DELETE FROM {rollup.name} AS t WHERE {within}",
            f"INSERT INTO {rollup.name} {rollup.select(self._bucket(rollup), within)}",
        ]
        # PostgreSQL expects a group for each row, and would sort them all where a small hash will do.
        hashing = "SET LOCAL enable_sort = off; SET LOCAL work_mem = '128MB'; SET LOCAL jit = off"
        return self.begin("READ COMMITTED", hashing, ";".join([*steps, "COMMIT"]))

    def forget(self, table: str, before: datetime) -> list[str]:
        """Deletes what `table` holds from before a time."""
        return self.delete(table, f"occurred_at < {literal(before)}")

    def delete(self, table: str, condition: str) -> list[str]:
        return self.begin(
            "READ COMMITTED", UNLIMITED_DECOMPRESSION, f"DELETE FROM {table} WHERE {condition}; COMMIT"
        )

    def compress(self, before: datetime) -> list[str]:
        return []

    @staticmethod
    def _bucket(rollup: Rollup) -> str:
        if rollup.grain in (Grain.WEEK, Grain.MONTH, Grain.YEAR):
            return f"date_trunc('{rollup.grain}', t.occurred_at AT TIME ZONE 'UTC') AT TIME ZONE 'UTC'"
        return f"date_bin('{_width(rollup)}', t.occurred_at, 'epoch')"  # Plain arithmetic: far quicker.


class Timescale(Backend):
    key = "timescale"
    name = "TimescaleDB, with continuous aggregates"
    has_chunks = True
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
        bucket = f"time_bucket(interval '{_width(rollup)}', t.occurred_at)"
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
        bounds = f"{literal(span.start)}, {literal(span.end)}"
        # By default it commits every ten buckets, which for a month of minutes is 4,000 transactions.
        options = "options => jsonb_build_object('buckets_per_batch', 0)"
        # Unforced, it trusts its own log of changes, which misses a row that commits during a refresh.
        return [f"CALL refresh_continuous_aggregate('{rollup.name}', {bounds}, force => true, {options})"]

    def forget(self, table: str, before: datetime) -> list[str]:
        drop = f"drop_chunks('{table}', older_than => {literal(before)})"
        whole_chunks = f"DO $$ {_unless_in_use(drop)} $$"
        if table != "transactions":  # A rollup's chunks are short, and it can't be deleted from.
            return [whole_chunks]
        return [whole_chunks, *super().forget(table, before)]

    def compress(self, before: datetime) -> list[str]:
        # A commit for each chunk: a late label waits for its chunk's lock, and every decision behind it.
        # None is compressed twice: a report that had begun would miss the rows that this moved.
        return [
            f"""DO $$ DECLARE chunk regclass; BEGIN
                FOR chunk IN SELECT show_chunks('transactions', older_than => {literal(before)})
                    EXCEPT SELECT format('%I.%I', chunk_schema, chunk_name)::regclass
                    FROM timescaledb_information.chunks WHERE is_compressed
                LOOP
                    {_unless_in_use("compress_chunk(chunk)")};
                    COMMIT;
                END LOOP;
            END $$"""
        ]


class Citus(Backend):
    """The rollups stay on the coordinator, since they grow with the number of merchants and not of rows."""

    key = "citus"
    name = "Citus, with rollup tables on the coordinator"
    has_shards = True
    count_shards = "SELECT count(*) FROM pg_dist_shard WHERE logicalrelid = 'transactions'::regclass"
    plan_once = "SET LOCAL plan_cache_mode = force_custom_plan"  # It has no generic plan for many shards.
    # The view `citus_lock_waits` shows the same, but connects to every node anew while we hold our row locks.
    blocked_by_us = (
        "SELECT FROM citus_internal.global_blocked_processes()"
        " WHERE blocking_global_pid = citus_backend_gpid()",
        *Backend.blocked_by_us,
    )
    # Each table's distribution column. A transaction's logs are in its shard, and its id may not be.
    DISTRIBUTED = MappingProxyType(
        {"transactions": "seq", "ledger": "id"}
        | dict.fromkeys(["verdicts", "status_changes", "field_changes", "adjustments"], "transaction_seq")
    )
    # What a filter may read for each row, so that every node needs it.
    REPLICATED = ("alerts", "list_items", "rule_versions", "risk_tables", "risk_table_entries")
    SET_UP = (
        "SET LOCAL citus.multi_shard_modify_mode = sequential",
        # A distributed table's primary key must include its distribution column.
        *(
            f"ALTER TABLE {table} DROP CONSTRAINT {name}_pkey,"
            f" ADD CONSTRAINT {name}_pkey PRIMARY KEY ({key}, transaction_seq)"
            for table, name, key in [
                ("verdicts", "label_changes", "seq"),
                ("status_changes", "status_changes", "seq"),
                ("field_changes", "field_changes", "seq"),
                ("adjustments", "adjustments", "id"),
            ]
        ),
        # `db.connection.shards` reads these two, to learn which write each shard's snapshot has reached.
        "CREATE TABLE last_commit WITH (fillfactor = 10) AS SELECT one, version FROM store",
        "ALTER TABLE last_commit ADD PRIMARY KEY (one)",
        "CREATE TABLE shards (key bigint PRIMARY KEY)",
        "SELECT create_distributed_function('strings_at(jsonb, jsonpath)')",
        "SELECT create_distributed_function('lower_case(text)')",
        *(f"SELECT create_reference_table('{table}')" for table in (*REPLICATED, "last_commit")),
        *(f"SELECT create_distributed_table('{table}', '{by}')" for table, by in DISTRIBUTED.items()),
        "SELECT create_distributed_table('shards', 'key', colocate_with => 'transactions')",
        # One key that hashes to each shard.
        """INSERT INTO shards SELECT min(key) FROM generate_series(1::bigint, 100000) AS key
        GROUP BY get_shard_id_for_distribution_column('shards', key)""",
        *(
            f"SELECT truncate_local_data_after_distributing_table('{table}')"
            for table in (*DISTRIBUTED, *REPLICATED, "last_commit")
        ),
    )

    def begin(self, mode: str, settings: str, then: str = "") -> list[str]:
        """Citus sends the workers the whole text that a SET came in, so `settings` have to go alone."""
        own = (
            # One connection to each worker is one snapshot there, and one commit: see `db.connection.shards`.
            "SET LOCAL citus.max_adaptive_executor_pool_size = 1;"
            # Our own locks order the writes. Citus's would make a decision wait for retention or a list edit.
            "SET LOCAL citus.all_modifications_commutative = on;"
            # The time limit bounds a report. Citus's own limit would fail one that gathers over 1 GB.
            "SET LOCAL citus.max_intermediate_result_size = -1;"
            "SET LOCAL citus.propagate_set_commands = local"
        )
        return [*super().begin(mode, own), *filter(None, [settings, then])]

    def mark_commit(self, version: str) -> dict[str, str]:
        return {"marked": f"UPDATE last_commit SET version = {version}"}

    def distinct(self, table: str, column: str, after: str, limit: str) -> str:
        """It has no recursive queries, so this reads the index entries of every row with such a value."""
        return f"(SELECT DISTINCT {column} FROM {table} WHERE {column} > {after} ORDER BY 1 {limit})"


BACKENDS = {each.key: each for each in (Backend(), Timescale(), Citus())}
IN_USE = "SELECT backend FROM store"  # Gives the store's key in BACKENDS.


def _width(rollup: Rollup) -> str:
    return "10 seconds" if rollup.grain is Grain.TEN_SECONDS else f"1 {rollup.grain}"


def _indexes(rollup: Rollup) -> list[str]:
    return [f"CREATE INDEX ON {rollup.name} ({columns})" for columns in rollup.family.indexes]


def _unless_in_use(call: str) -> str:
    """Skips the call if a backup or report holds the chunk, since waiting would block its other users."""
    return f"BEGIN SET LOCAL lock_timeout = 100; PERFORM {call}; EXCEPTION WHEN lock_not_available THEN END"


def literal(instant: datetime) -> str:
    return f"timestamptz '{instant.isoformat()}'"
