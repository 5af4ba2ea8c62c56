"""The record of each import."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

import asyncpg
import msgspec

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.lookups import as_transactions
from swipewatch.db.sql import lateral
from swipewatch.db.tables.audit import audit
from swipewatch.db.write.lock import Write
from swipewatch.domain.imports import Counts, Import, ImportKind, ImportState, MappedField
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import Span
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import Transaction

TOPIC = Topic.IMPORTS

_COLUMNS = ", ".join(Import.__struct_fields__)
# What a run that was cut short had recorded, the next run meets again as duplicates.
_RESUME = """
    UPDATE imports SET duplicates = 0, rejected = 0, skipped = 0
    WHERE id = (SELECT max(id) FROM imports WHERE fingerprint = $1 AND state = 'UNFINISHED')
    RETURNING id, recorded
"""
_BEGIN = """
    INSERT INTO imports (kind, source, format, started_at, mapping, dropped_columns, fingerprint)
    VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id
"""
_ADVANCE = """
    UPDATE imports SET recorded = recorded + $2, duplicates = duplicates + $3, rejected = rejected + $4,
        skipped = skipped + $5, arrivals = arrivals + int8multirange(int8range($6, $7, '(]')),
        earliest = least(earliest, $8), latest = greatest(latest, $9)
    WHERE id = $1 AND state IN ('UNFINISHED', 'FINISHED') RETURNING true
"""
_FINISH = """
    UPDATE imports SET state = 'FINISHED', finished_at = $2, mapping = $3,
        duplicates = greatest(duplicates - $4, 0)
    WHERE id = $1 AND state = 'UNFINISHED'
"""


async def begin(
    write: Write,
    kind: ImportKind,
    source: str,
    format: str,
    mapping: Sequence[MappedField],
    dropped: Sequence[str],
    fingerprint: bytes,
    author: str,
) -> tuple[int, int]:
    """The import's id, and how many rows an earlier run of it had recorded."""
    write.changed(TOPIC)
    if resumed := await write.connection.fetchrow(_RESUME, fingerprint):
        await write.connection.execute("DELETE FROM rejected_rows WHERE import_id = $1", resumed["id"])
        id, recorded = resumed
    else:
        arguments = kind, source, format, write.now, mapping, dropped, fingerprint
        id, recorded = await write.connection.fetchval(_BEGIN, *arguments), 0
    # The file's name is left out, since it may be a person's and the log is never erased.
    await audit(write, author, "import", str(id), {"kind": kind})
    return id, recorded


async def advance(write: Write, id: int, counts: Counts, arrivals_before: int, times: Span | None) -> None:
    """Counts a batch, in the write that stores it. `times` holds the first and last time that it recorded."""
    arguments = (*msgspec.structs.astuple(counts), arrivals_before, write.arrivals, *(times or (None, None)))
    if not await write.connection.fetchval(_ADVANCE, id, *arguments):
        raise Refusal(f"import {id} was undone while it ran")
    # A cached answer that shows an import is dropped with any new transaction, which spares all the others.
    if times is None:
        write.changed(TOPIC)


async def finish(write: Write, id: int, mapping: Sequence[MappedField], recorded_before: int) -> None:
    await write.connection.execute(_FINISH, id, write.now, mapping, recorded_before)
    write.changed(TOPIC)


async def set_state(write: Write, id: int, state: ImportState) -> None:
    await write.connection.execute(
        "UPDATE imports SET state = $2, undone_at = $3 WHERE id = $1", id, state, write.now
    )
    write.changed(TOPIC)


async def find_imports(db: Database, _: None, ids: list[int]) -> list[Import | None]:
    rows = await db.fetch(f"SELECT {_COLUMNS} FROM imports WHERE id = ANY($1::bigint[])", ids)
    found = {row["id"]: _import(row) for row in rows}
    return [found.get(id) for id in ids]


async def list_imports(db: Database, before: int | None, limit: int) -> list[Import]:
    sql = f"SELECT {_COLUMNS} FROM imports WHERE $1::bigint IS NULL OR id < $1 ORDER BY id DESC LIMIT $2"
    return [_import(row) for row in await db.fetch(sql, before, limit)]


async def imports_of_transactions(db: Database) -> list[Import]:
    """Those that have stored any. One that was undone may have left some to others."""
    sql = f"SELECT {_COLUMNS} FROM imports WHERE earliest IS NOT NULL ORDER BY id"
    return [_import(row) for row in await db.fetch(sql)]


async def imports_of_format(db: Database, kind: ImportKind, format_version: int) -> list[Import]:
    """Those that have not been undone."""
    sql = f"SELECT {_COLUMNS} FROM imports WHERE kind = $1 AND format_version = $2 AND state <> 'UNDONE'"
    return [_import(row) for row in await db.fetch(f"{sql} ORDER BY id", kind, format_version)]


async def with_unknown_duplicates(db: Database, earlier: Import) -> list[Import]:
    """Later imports of format 1 that may hold what `earlier` stored, and were not run again since."""
    sql = f"""
        SELECT {_COLUMNS} FROM imports AS later
        WHERE id > $1 AND kind = $2 AND format_version = 1 AND duplicates > 0 AND state <> 'UNDONE'
            AND NOT EXISTS (
                SELECT FROM imports WHERE source = later.source AND format_version > 1 AND state = 'FINISHED'
            )
        ORDER BY id
    """
    return [_import(row) for row in await db.fetch(sql, earlier.id, earlier.kind)]


async def imported_alike(
    connection: Connection, import_ids: Sequence[int], like: Sequence[Transaction]
) -> list[Transaction]:
    """The rows that these imports first stored that have the time and amount of one of `like`, by arrival."""
    # IS TRUE keeps the pairs in a hash table. Left to itself, a generic plan compares every row with each.
    rows = await connection.fetch(
        f"""
        SELECT seq, id, occurred_at, amount, currency, card, account, merchant, notes, bin, last4, card_length
        FROM (SELECT DISTINCT unnest($2::timestamptz[])) AS times(at),
            {lateral("SELECT * FROM transactions WHERE occurred_at = times.at")} AS t
        WHERE ((occurred_at, amount) IN (SELECT * FROM unnest($2::timestamptz[], $3::numeric[]))) IS TRUE
            AND seq <@ (SELECT range_agg(arrivals) FROM imports WHERE id = ANY($1))
        ORDER BY seq
        """,
        import_ids,
        [t.occurred_at for t in like],
        [t.amount for t in like],
    )
    return as_transactions(rows)


async def imported_near(
    connection: Connection, import_id: int, times: tuple[datetime, datetime], amounts: Sequence[Decimal]
) -> list[Transaction]:
    """The rows that this import first stored from one time to the other, with one of these amounts."""
    rows = await connection.fetch(
        """
        SELECT id, occurred_at, card, account, merchant, bin, last4, card_length FROM transactions
        WHERE occurred_at BETWEEN $2 AND $3 AND (amount = ANY($4::numeric[])) IS TRUE
            AND seq <@ (SELECT arrivals FROM imports WHERE id = $1)
        """,
        import_id,
        *times,
        amounts,
    )
    return as_transactions(rows)


async def ids_of_payments(connection: Connection, references: Sequence[str]) -> list[tuple[str, str]]:
    """Each reference with each stored id that is that reference, alone or before a space."""
    found = lateral("SELECT id FROM ledger WHERE id >= reference AND id < reference || '!'")
    sql = f"SELECT reference, id FROM unnest($1::text[]) AS reference, {found} AS entry"
    return [(reference, id) for reference, id in await connection.fetch(sql, references)]


def _import(row: asyncpg.Record) -> Import:
    return msgspec.convert(dict(row), Import)
