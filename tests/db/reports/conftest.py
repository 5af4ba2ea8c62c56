from contextlib import AsyncExitStack, asynccontextmanager
from types import SimpleNamespace

import psycopg
import pytest

from tests.databases import nodes

# Transactions and their rollups all have a currency, as do their chunks. Only transactions have a `seq`.
_ROWS_READ = """
    SELECT coalesce(sum(rows) FILTER (WHERE raw), 0), coalesce(sum(rows) FILTER (WHERE NOT raw), 0) FROM (
        SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = relid AND attname = 'seq') AS raw,
            seq_tup_read + coalesce(by_index, 0) AS rows
        FROM pg_stat_user_tables
        LEFT JOIN (SELECT relid, sum(idx_tup_read) AS by_index FROM pg_stat_user_indexes GROUP BY 1) AS i
            USING (relid)
        WHERE relid IN (SELECT attrelid FROM pg_attribute WHERE attname = 'currency')
    ) AS tables"""


def _read_on(node):
    with psycopg.connect(node.database_url, options="-c citus.override_table_visibility=off") as connection:
        return connection.execute(_ROWS_READ).fetchone()


@pytest.fixture
def rows_read(runtime, servers):
    """`async with rows_read() as read`: afterwards, `read.raw` and `read.rolled_up` by PostgreSQL's count."""
    db = runtime.db

    async def so_far():
        async with AsyncExitStack() as stack:
            for pool in db.decisions, db.quick, db.reports:
                for _ in range(pool.get_size()):
                    connection = await stack.enter_async_context(pool.acquire())
                    for source in ["", "FROM shards"] if db.backend.has_shards else [""]:
                        await connection.execute(f"SELECT pg_stat_force_next_flush() {source}")
        return list(map(sum, zip(*map(_read_on, nodes(servers, db.settings)), strict=True)))

    @asynccontextmanager
    async def rows_read():
        read, before = SimpleNamespace(), await so_far()
        yield read
        read.raw, read.rolled_up = (now - then for now, then in zip(await so_far(), before, strict=True))

    return rows_read
