"""Extra ids that files give to transactions already stored, and which senders use each id."""

from collections.abc import Sequence

from swipewatch.db.sql import Parameters, records
from swipewatch.db.write.deciders import HISTORY
from swipewatch.db.write.lock import Affects, Write
from swipewatch.domain.transaction import Transaction

# `freed` still sees the rows that `own` deletes, so it must exclude this import's rows itself.
_RELEASE = """
    WITH own AS (
        DELETE FROM added_ids
        WHERE import_id = $1 AND id IN (SELECT id FROM added_ids WHERE import_id = $1 LIMIT $2) RETURNING id
    ),
    freed AS (
        DELETE FROM ledger WHERE id = ANY(ARRAY(
            SELECT id FROM own
            WHERE NOT EXISTS (SELECT FROM added_ids WHERE id = own.id AND import_id IS DISTINCT FROM $1)
        ))
    )
    SELECT count(*) FROM own
"""


async def add_ids(write: Write, import_id: int, ids: Sequence[tuple[str, int, Transaction]]) -> None:
    """Gives stored transactions one more id each, with the digest of what was sent under it."""
    p = Parameters()
    rows = [{"seq": t.seq, "occurred_at": t.occurred_at, "digest": digest, "id": id} for id, digest, t in ids]
    sql = f"""
        WITH added AS (
            INSERT INTO ledger (seq, occurred_at, digest, id)
            SELECT seq, occurred_at, digest, id FROM {records("ledger", rows, p)}
            ON CONFLICT DO NOTHING RETURNING id
        )
        INSERT INTO added_ids (id, import_id) SELECT id, {p(import_id, "integer")} FROM added
        ON CONFLICT DO NOTHING"""
    await write.connection.execute(sql, *p.values)
    write.touched((t.occurred_at for _, _, t in ids), Affects.NO_TOTAL)


async def hold_ids(write: Write, import_id: int | None, ids: Sequence[str]) -> None:
    """Records that an import (None for a live sender) has sent rows under these added ids."""
    if ids:
        await write.connection.execute(
            "INSERT INTO added_ids (id, import_id) SELECT DISTINCT id, $1::integer FROM added_ids "
            "WHERE id = ANY($2) ON CONFLICT DO NOTHING",
            import_id,
            ids,
        )


async def release_ids(write: Write, import_id: int, limit: int) -> int:
    """Releases up to `limit` of an import's ids and returns how many. Unused ids leave the ledger."""
    count: int = await write.connection.fetchval(_RELEASE, import_id, limit)
    if count:
        write.changed(HISTORY)
    return count
