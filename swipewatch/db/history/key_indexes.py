"""The indexes by which live windows find one key's history.

Cards, accounts and merchants always have one. Any other key with many values, such as a device or an
attribute, gets one for as long as a rule or a model has a window by it, so that a store pays only for those
it uses.
"""

import asyncio
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from hashlib import blake2b

from psycopg.sql import Literal

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.connection.upkeep import run_upkeep
from swipewatch.db.reports.conditions import value_sql
from swipewatch.db.sql import Parameters, is_key
from swipewatch.domain import conditions as c
from swipewatch.domain.conditions import Expression, Kind
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.problems import Unavailable
from swipewatch.domain.transaction import TRACES

# The most selective first.
BY_FIELD: dict[Expression, Dimension] = {
    c.Field(name): Dimension(name.upper()) for name in ("card", "account", "merchant")
}
ALWAYS_INDEXED = tuple(BY_FIELD)

_ON_DEMAND = tuple(map(c.Field, (*TRACES, "bin", "bin8")))
_MOST_ON_DEMAND = 8  # Each slows every write. Any further key is read for all its values at once.
_PREFIX = "transactions_key_"
_TRIES = 150
_ROW_OUTSIDE_QUOTES = re.compile(r"('[^']*')|\bt\.")
_BUILT = f"""
    SELECT relname, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE indrelid = 'transactions'::regclass AND starts_with(relname, '{_PREFIX}')
"""
_CHUNKS = """
    SELECT format('%I.%I', chunk_schema, chunk_name) FROM timescaledb_information.chunks
    WHERE format('%I.%I', hypertable_schema, hypertable_name)::regclass = 'transactions'::regclass
"""


class _Literals(Parameters):
    """An index has no parameters, and serves only a query that spells its expression in the same way."""

    def __call__(self, value: object, sql_type: str) -> str:
        return f"{Literal(value).as_string()}::{sql_type}"


def worth_an_index(keys: Iterable[tuple[Expression, ...]]) -> list[Expression]:
    """For each of these windows' keys that has no index yet, the part that should get one, if any."""
    chosen = (
        next((part for part in parts if part in _ON_DEMAND or _is_text_attribute(part)), None)
        for parts in keys
        if set(ALWAYS_INDEXED).isdisjoint(parts)
    )
    return sorted({part for part in chosen if part}, key=_name)[:_MOST_ON_DEMAND]


def has_key_sql(key: Expression, value: str) -> str:
    """A condition that the row `t` has this value of an indexed key."""
    sql = value_sql(key, _Literals())
    # BETWEEN is redundant. It makes PostgreSQL use the key's index even when one value has most rows.
    if BY_FIELD.get(key) is Dimension.ACCOUNT:
        return f"{sql} = {value} AND {sql} BETWEEN {value} AND {value}"
    return f"{is_key(sql, value)} AND hashtext({sql}) BETWEEN hashtext({value}) AND hashtext({value})"


async def with_an_index(connection: Connection, keys: Collection[Expression]) -> list[Expression]:
    built = {name for name, valid in await connection.fetch(_BUILT) if valid} if keys else set()
    return [key for key in keys if _name(key) in built]


async def build_indexes(db: Database, keys: Collection[Expression]) -> None:
    """Writes go on meanwhile. One process at a time may do this."""
    built = {name for name, valid in await db.fetch(_BUILT) if valid}
    for key in keys:
        if (name := _name(key)) in built:
            continue
        # An index names columns without their table.
        value = _ROW_OUTSIDE_QUOTES.sub(lambda found: found[1] or "", value_sql(key, _Literals()))
        shape = f"(hashtext({value}), occurred_at) WHERE hashtext({value}) IS NOT NULL"
        if not db.backend.has_chunks:
            await _build(db, name, "transactions", shape)
            continue
        # A hypertable can't be indexed concurrently, but its chunks can. Later chunks copy its own indexes.
        done: set[str] = set()
        while chunks := {chunk for (chunk,) in await db.fetch(_CHUNKS)} - done:
            for chunk in chunks:
                await _build(db, f"{chunk}_{name}", chunk, shape)
            done |= chunks
        await _when_free(db, f"CREATE INDEX {name} ON ONLY transactions {shape}")


async def _build(db: Database, name: str, table: str, shape: str) -> None:
    """A build that was cut short has left an index that is not valid."""
    create = f"CREATE INDEX CONCURRENTLY {name.rpartition('.')[2]} ON {table} {shape}"
    await run_upkeep(db, [f"DROP INDEX CONCURRENTLY IF EXISTS {name}", create])


async def unused_indexes(db: Database, keys: Collection[Expression]) -> set[str]:
    return {name for name, _ in await db.fetch(_BUILT)} - set(map(_name, keys))


async def drop_unused_indexes(db: Database, keys: Collection[Expression]) -> None:
    for name in await unused_indexes(db, keys):
        await (
            _when_free(db, f"DROP INDEX {name}")
            if db.backend.has_chunks
            else run_upkeep(db, [f"DROP INDEX CONCURRENTLY {name}"])
        )


async def _when_free(db: Database, statement: str) -> None:
    """Decisions would queue behind a statement that waits for the table, so it is tried again instead."""
    statements = [f"SET LOCAL lock_timeout = 50; {statement}"]
    for _ in range(_TRIES):
        with suppress(Unavailable):
            await run_upkeep(db, statements)
            return
        await asyncio.sleep(0.5)
    await run_upkeep(db, statements)


def _is_text_attribute(part: Expression) -> bool:
    return isinstance(part, c.Attribute) and part.kind is Kind.TEXT


def _name(key: Expression) -> str:
    return _PREFIX + blake2b(repr(key).encode(), digest_size=6).hexdigest()
