"""Records who re-sent a stored transaction, verdict or status, so that `ingest.undo` keeps it for them."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import asyncpg

from swipewatch.db.write.lock import Write
from swipewatch.domain.transaction import Status

TRANSACTION, VERDICT = "TRANSACTION", "VERDICT"

# What was sent again. TRANSACTION and statuses are identified by the transaction's `seq`, and VERDICT by the
# verdict's.
Repeated = str | Status
# For each repeated thing and its `seq`: the import that repeated it, or None for a live sender.
Holders = dict[tuple[str, int], int | None]


async def acknowledge(write: Write, import_id: int | None, repeats: Iterable[tuple[Repeated, int]]) -> None:
    """Each repeat is what was sent again, and its `seq`."""
    grouped: dict[str, list[int]] = defaultdict(list)
    for repeated, seq in repeats:
        grouped[str(repeated)].append(seq)
    for repeated, seqs in grouped.items():
        sql = "INSERT INTO acknowledgements VALUES ($1, $2, $3)"
        await write.connection.execute(sql, import_id, repeated, _ranges(seqs))


async def holders(write: Write, seqs: Collection[int]) -> Holders:
    """Who repeated what, among these `seq`s. A live sender wins, and then the earliest import."""
    rows = await write.connection.fetch(
        "SELECT repeated, seqs * $1::int8multirange, import_id FROM acknowledgements WHERE seqs && $1 "
        "ORDER BY import_id DESC NULLS LAST",
        _ranges(seqs),
    )
    return {
        (repeated, seq): import_id
        for repeated, ranges, import_id in rows
        for each in ranges
        for seq in range(each.lower, each.upper)
    }


async def withdraw(write: Write, import_id: int) -> None:
    await write.connection.execute("DELETE FROM acknowledgements WHERE import_id = $1", import_id)


def _ranges(seqs: Iterable[int]) -> list["asyncpg.Range[int]"]:
    bounds: list[list[int]] = []
    for seq in sorted(set(seqs)):
        if bounds and bounds[-1][1] == seq:
            bounds[-1][1] += 1
        else:
            bounds.append([seq, seq + 1])
    return [asyncpg.Range(start, end) for start, end in bounds]
