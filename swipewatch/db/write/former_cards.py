"""Gives the right id to a card that release 0.1.0 hashed together with its expiry or padding.

A hash can't be reversed, so the upgrade could not correct these ids. When the same text is sent again, both
hashes of it are known, and the card's transactions, list items, rules and cases move from one to the other.
"""

from collections.abc import Iterable, Mapping

from swipewatch.db.connection.database import Connection
from swipewatch.db.sql import is_key
from swipewatch.db.tables.lists import MERGE_ITEMS
from swipewatch.db.write.columnstore import runs
from swipewatch.db.write.deciders import HISTORY
from swipewatch.db.write.lock import Write
from swipewatch.db.write.revisions import PREPARE_REWRITE
from swipewatch.db.write.row_changes import log_changes
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import Transaction

_OF_CARD = is_key("card", "$1::text")
_ROWS = f"SELECT occurred_at, seq FROM transactions WHERE {_OF_CARD} ORDER BY occurred_at, seq"
_MOVE_ROWS = f"""
    UPDATE transactions SET card = $4, bin = $5, last4 = $6, card_length = $7, network = coalesce(network, $8)
    WHERE {_OF_CARD} AND occurred_at BETWEEN $2 AND $3
"""
# An item takes the keys that it would get if it were added today. One that is locked is being removed by an
# edit, which will wait for our write lock, so waiting for it would deadlock.
_MOVE_ITEMS = f"""
    WITH moved AS (
        DELETE FROM list_items WHERE (list, key) IN (
            SELECT list, key FROM list_items
            WHERE list = ANY(ARRAY(SELECT name FROM lists)) AND key = $1 FOR UPDATE SKIP LOCKED
        ) RETURNING *
    )
    INSERT INTO list_items AS t (list, added_at, expires_at, value, key, number_key)
    SELECT list, added_at, expires_at, value, coalesce(number_key, key), $2 FROM moved
    {MERGE_ITEMS}
"""
_MOVE_RULES = (
    "UPDATE rule_versions SET condition = replace(condition, $1, $2) WHERE strpos(condition, $1) > 0"
)
# Cases have a lock of their own, so they are only told to look at these alerts again.
_MOVE_CASES = """
    WITH told AS (
        INSERT INTO alert_changes (seq)
        SELECT seq FROM alerts WHERE seq = ANY($3) OR transaction_seq = ANY($3) ORDER BY seq
    ),
    members AS (UPDATE case_members SET card = $2 WHERE card = $1),
    once_members AS (UPDATE former_members SET card = $2 WHERE card = $1),
    moved AS (DELETE FROM exemptions WHERE card = $1 RETURNING *)
    INSERT INTO exemptions (rule, card, expires_at, granted_by, case_id, version)
    SELECT rule, $2, expires_at, granted_by, case_id, version FROM moved ON CONFLICT DO NOTHING
"""


async def correct_cards(write: Write, sent: Mapping[str, Transaction]) -> bool:
    """`sent` has a transaction of each card, by the card's former id. False if the store has none of them."""
    connection = write.connection
    if not (known := await forget_cards(connection, sent)):
        return False
    await connection.execute(PREPARE_REWRITE)
    for former in known:
        t, places = sent[former], [tuple(row) for row in await connection.fetch(_ROWS, former)]
        card = t.card, t.bin, t.last4, t.card_length, t.network
        for run in await runs(connection, places):
            await connection.execute(_MOVE_ROWS, former, places[run][0][0], places[run][-1][0], *card)
        await log_changes(write, places, ["card", "bin", "last4", "card_length", "network"])
        await connection.execute(_MOVE_ITEMS, former, t.card)
        await connection.execute(_MOVE_RULES, former, t.card)
        await connection.execute(_MOVE_CASES, former, t.card, [seq for _, seq in places])
        write.touched(time for time, _ in places)
    for topic in (HISTORY, Topic.LISTS, Topic.RULES):
        write.changed(topic)
    return True


async def forget_cards(connection: Connection, ids: Iterable[str]) -> list[str]:
    """Returns those of these ids that were waiting to be corrected."""
    if not (ids := list(ids)):
        return []
    return [
        id
        for (id,) in await connection.fetch("DELETE FROM former_cards WHERE id = ANY($1) RETURNING id", ids)
    ]
