"""The SQL that removes one person's identity from every table. Rollups hold no identities."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

import asyncpg

from swipewatch.db.connection.database import Connection, backend_of
from swipewatch.db.lookups import row_with
from swipewatch.db.sql import is_among
from swipewatch.db.tables import enrichment
from swipewatch.db.write.columnstore import runs
from swipewatch.db.write.deciders import HISTORY
from swipewatch.db.write.lock import Write
from swipewatch.db.write.revisions import PREPARE_REWRITE
from swipewatch.db.write.row_changes import log_changes
from swipewatch.domain.adjustment_reasons import CODE, ERASED_REASON
from swipewatch.domain.fields import Privacy
from swipewatch.domain.mentions import hashes_of_ids
from swipewatch.domain.secret import Secret
from swipewatch.domain.topics import Topic
from swipewatch.domain.transaction import ERASED, names_with
from swipewatch.domain.words import searchable

# Another write conflicted with the work done before taking the lock.
Overtaken = asyncpg.LockNotAvailableError

# A shorter id could match any cell of someone else's rejected row by chance.
_SHORTEST_TELLING_ID = 6
_LONGEST_PATTERN = 100  # PostgreSQL refuses a very long regular expression.
_ACCOUNT_WORDS = "acc(?:oun)?t|customer|client|user|holder|member"
_ROWS = 5_000
_THEIRS = f"account = $1 OR {is_among('card', '$2::text[]')}"
_THEIR_CARDS = """
    SELECT DISTINCT card FROM transactions WHERE account = ANY($1)
    UNION SELECT card FROM card_accounts WHERE account = ANY($1)
"""
_CARDS = f"""
    SELECT card, bool_and(account = ANY($1) OR starts_with(account, $3)) IS NOT FALSE FROM transactions
    WHERE {is_among("card", "$2::text[]")} GROUP BY card
"""
_OWN_ROWS = f"""
    SELECT occurred_at, seq, card, merchant, location, jsonb_path_query_array(items, '$[*].name') AS items
    FROM transactions WHERE {_THEIRS} ORDER BY occurred_at, seq
"""
# A model's features, and the reasons that release 0.1.0 kept in their place, may quote an attribute.
_WITHOUT_FEATURES = "explanation = explanation - 'features' - 'reasons'"
_CLEARED = [
    _WITHOUT_FEATURES,
    *(f"{name} = NULL" for name in names_with(Privacy.PERSONAL)),
    *(f"{name} = CASE WHEN own.card IS NULL THEN t.{name} END" for name in names_with(Privacy.CARD_DETAIL)),
]
_SCRUBBED = ["account", "card", "words", *names_with(Privacy.PERSONAL), *names_with(Privacy.CARD_DETAIL)]
# The time bounds let TimescaleDB skip the other chunks.
_SCRUB = f"""
    UPDATE transactions AS t SET
        account = CASE WHEN t.account = $5 THEN $6 ELSE t.account END,
        card = coalesce(own.card, t.card),
        words = own.words, {", ".join(_CLEARED)}
    FROM unnest($1::timestamptz[], $2::bigint[], $3::text[], $4::tsvector[]) AS own (at, seq, card, words)
    WHERE t.occurred_at BETWEEN $7 AND $8 AND (t.occurred_at, t.seq) = (own.at, own.seq)
"""
_SCRUB_NOTES = f"""
    WITH own AS (SELECT occurred_at, seq FROM transactions WHERE {_THEIRS}),
    labels AS (
        UPDATE verdicts AS c SET note = NULL FROM own
        WHERE (c.occurred_at, c.transaction_seq) = (own.occurred_at, own.seq) AND c.note IS NOT NULL
    ),
    adjusted AS (
        UPDATE adjustments SET {_WITHOUT_FEATURES}, reason = CASE WHEN reason !~ $3 THEN $4 ELSE reason END
        FROM own WHERE transaction_occurred_at = own.occurred_at AND transaction_seq = own.seq
            AND (score IS NOT NULL OR reason !~ $3)
    ),
    alerted AS (
        UPDATE alerts AS a SET note = NULL, dismissal_note = NULL FROM own
        WHERE a.seq = own.seq AND coalesce(note, dismissal_note) IS NOT NULL
    ),
    increments AS (UPDATE alerts AS a SET note = NULL, dismissal_note = NULL FROM own
        WHERE a.transaction_seq = own.seq)
    SELECT * FROM own
"""
# A case is the person's if it holds a row of theirs, or has had their account or card as subject or member.
_SCRUB_CASES = f"""
    WITH renamed AS (SELECT * FROM unnest($3::text[], $4::text[]) AS pair (old, new)),
    about AS (
        UPDATE cases SET account = CASE WHEN account = $1 THEN $2 END,
            card = (SELECT new FROM renamed WHERE old = card)
        WHERE account = $1 OR card = ANY($3) RETURNING id
    ),
    own AS (SELECT seq FROM transactions WHERE account = $2 OR {is_among("card", "$4::text[]")}),
    members AS (
        UPDATE case_members SET account = CASE WHEN account = $1 THEN $2 END,
            card = (SELECT new FROM renamed WHERE old = card)
        WHERE account = $1 OR card = ANY($3) RETURNING case_id
    ),
    former AS (DELETE FROM former_members WHERE account = $1 OR card = ANY($3) RETURNING case_id),
    holding AS (
        SELECT case_id FROM case_alerts WHERE seq = ANY(ARRAY(
            TABLE own UNION ALL SELECT a.seq FROM alerts AS a JOIN own ON a.transaction_seq = own.seq
        ))
    ),
    exempted AS (DELETE FROM exemptions WHERE card = ANY($3))
    UPDATE case_events SET note = NULL
    WHERE case_id = ANY(ARRAY(TABLE about UNION TABLE members UNION TABLE former UNION TABLE holding))
        AND note IS NOT NULL
"""
_HITS = "SELECT occurred_at, seq FROM transactions WHERE rules @> ARRAY[$1::text] ORDER BY occurred_at, seq"
_REQUOTED = """
    SET explanation = replace(explanation::text, to_jsonb($2::text)::text, to_jsonb($3::text)::text)::jsonb
    WHERE rules @> ARRAY[$1::text]
"""
_REQUOTE = f"UPDATE transactions {_REQUOTED} AND occurred_at BETWEEN $4 AND $5"
_SCRUB_ENRICHMENT = """
    WITH named AS (DELETE FROM accounts WHERE id = $1 RETURNING 1),
    once_described AS (DELETE FROM account_changes WHERE account = $1 RETURNING 1),
    carded AS (DELETE FROM card_accounts WHERE account = $1),
    paying AS (UPDATE recurring_payments SET account = $2 WHERE account = $1 RETURNING 1),
    once_named AS (DELETE FROM replaced_rows WHERE id = $1 AND previous ? 'words' RETURNING 1),
    once_paying AS (
        UPDATE replaced_rows SET previous = previous || jsonb_build_object('account', $2::text)
        WHERE previous ->> 'account' = $1 RETURNING 1
    )
    SELECT EXISTS (
        TABLE named UNION ALL TABLE once_described UNION ALL TABLE paying
        UNION ALL TABLE once_named UNION ALL TABLE once_paying
    )
"""
# Rows are often rejected for a misnamed field, so the person's id may be anywhere in one. $3 matches the ids
# that are long enough to be unambiguous. A shorter id counts only under a name like "accountId" or "user".
# Format 1 kept no mentions, so its rows are searched for the cards' masked numbers, which $6 matches.
_DELETE_REJECTED = """
    DELETE FROM rejected_rows WHERE account = $1 OR mentions && $2 OR text ~ $3 OR EXISTS (
        SELECT FROM jsonb_path_query(content, 'strict $.**') AS part
        WHERE jsonb_typeof(part) IN ('string', 'number') AND part #>> '{}' ~ $3
    ) OR EXISTS (
        SELECT FROM jsonb_path_query(content, 'strict $.** ? (@.type() == "object")') AS part,
            jsonb_each(part)
        WHERE key ~* $5
            AND ARRAY[$1, $1 || '.0'] && ARRAY[btrim(value #>> '{}'), btrim(value ->> 'id')]
    ) OR text ~* $4 OR (mentions IS NULL AND translate(content::text, ' -', '') ~ $6)
    RETURNING 1
"""
_MASKED_NUMBERS = f"""
    SELECT string_agg(
        DISTINCT left(bin, 6) || '[*]{{' || card_length - 6 - length(last4) || '}}' || last4, '|'
    )
    FROM unnest($1::text[]) AS own, {row_with("card", "own")} AS t
"""


async def go_ahead(connection: Connection) -> None:
    """Call before changing rows without the write lock: waiting for a writer's row could deadlock."""
    await connection.execute("SET LOCAL lock_timeout = '50ms'")


async def give_way(connection: Connection) -> None:
    """Call before waiting for the write lock while holding row locks, which a writer may need.

    PostgreSQL would break that deadlock after a second, perhaps by failing live decisions. So the caller
    fails first, with `Overtaken`.
    """
    await connection.execute("SET LOCAL lock_timeout = '500ms'")
    for look in (await backend_of(connection)).blocked_by_us:
        if await connection.fetchval(f"SELECT EXISTS ({look})"):
            raise Overtaken


async def cards_of(connection: Connection, accounts: Sequence[str], more: Iterable[str]) -> dict[str, bool]:
    """The accounts' cards and `more`, each mapped to whether no other unerased account has used it."""
    await connection.execute(PREPARE_REWRITE)
    cards = [*more, *(card for (card,) in await connection.fetch(_THEIR_CARDS, accounts))]
    return {row[0]: row[1] for row in await connection.fetch(_CARDS, accounts, cards, ERASED)}


async def traces_of(connection: Connection, field: str, account: str, cards: Sequence[str]) -> list[str]:
    """The devices, IP addresses or emails in the account's and its cards' transactions."""
    sql = f"SELECT DISTINCT {field} FROM transactions WHERE {_THEIRS}"
    return [value for (value,) in await connection.fetch(sql, account, cards) if value]


async def used_by_others(
    connection: Connection, field: str, values: Sequence[str], account: str, cards: Sequence[str]
) -> set[str]:
    """Those of these values that someone else's transaction has. It may read the whole table."""
    if not values:
        return set()
    sql = f"""SELECT DISTINCT {field} FROM transactions
        WHERE {field} = ANY($3) AND ({_THEIRS}) IS NOT TRUE"""
    return {value for (value,) in await connection.fetch(sql, account, cards, values)}


async def scrub_transactions(
    connection: Connection, account: str, new_account: str, new_cards: Mapping[str, str]
) -> None:
    """Replaces the ids and clears the personal fields in the account's and its cards' transactions."""
    cursor = await connection.cursor(_OWN_ROWS, account, list(new_cards))
    while rows := await cursor.fetch(_ROWS):
        changes = [
            (time, seq, new_cards.get(card), searchable(merchant, location, *(items or ())))
            for time, seq, card, merchant, location, items in rows
        ]
        for run in await runs(connection, [row[:2] for row in rows]):
            times, *rest = zip(*changes[run], strict=True)
            await connection.execute(_SCRUB, times, *rest, account, new_account, times[0], times[-1])


async def scrub_notes(write: Write, new_account: str, new_cards: Iterable[str]) -> int:
    """Clears the words on the erased transactions' verdicts, alerts and adjustments. Returns their count."""
    write.changed(HISTORY)
    own = await write.connection.fetch(_SCRUB_NOTES, new_account, list(new_cards), CODE, ERASED_REASON)
    await log_changes(write, [(time, seq) for time, seq in own], _SCRUBBED)
    return len(own)


async def scrub_cases(write: Write, account: str, new_account: str, new_cards: Mapping[str, str]) -> None:
    """Renames the person's cases, clears their notes and ends their cards' exemptions.

    The caller holds the case lock, and has scrubbed the transactions.
    """
    await write.connection.execute(_SCRUB_CASES, account, new_account, [*new_cards], [*new_cards.values()])


async def scrub_enrichment(write: Write, account: str, new_account: str) -> bool:
    """Erases the account from names, recurring payments and undo data. False if it was in none."""
    write.changed(enrichment.TOPIC)
    return bool(await write.connection.fetchval(_SCRUB_ENRICHMENT, account, new_account))


async def delete_rejected(
    connection: Connection, secret: Secret, account: str, cards: Sequence[str], emails: Sequence[str]
) -> bool:
    """Deletes the rejected rows that mention the account, its cards or its emails.

    False if there were none.
    """
    ids = [account, *cards]
    patterns = [_spellings(id) for id in ids if len(id) >= _SHORTEST_TELLING_ID]
    telling = "|".join([*patterns, *(_in_any_case(email) for email in emails if "@" in email)])
    anywhere = rf"(?<![[:alnum:]])(?:{telling})(?!\w)" if telling else None
    named = rf"(?:{_ACCOUNT_WORDS})\w*\W{{1,6}}(?:{_spellings(account)})(?:\.0)?(?![\w.-])"
    masked = await connection.fetchval(_MASKED_NUMBERS, cards)
    arguments = account, hashes_of_ids(ids, secret), anywhere, named, _ACCOUNT_WORDS, masked
    return bool(await connection.fetch(_DELETE_REJECTED, *arguments))


def _spellings(id: str) -> str:
    """A pattern for an id as it is, and with the escapes that it may have in a broken line of JSON."""
    head, rest = id[:_LONGEST_PATTERN], ".*" * (len(id) > _LONGEST_PATTERN)
    return "|".join(re.escape(each) + rest for each in dict.fromkeys([head, json.dumps(head)[1:-1]]))


def _in_any_case(text: str) -> str:
    """A pattern. PostgreSQL can't ignore letter case in only a part of one."""
    return "".join(f"[{char}{char.upper()}]" if char.isalpha() else re.escape(char) for char in text)


async def rule_texts(connection: Connection) -> list[tuple[str, int, str]]:
    """The name, version and condition of every version of every rule."""
    return [
        tuple(row) for row in await connection.fetch("SELECT name, version, condition FROM rule_versions")
    ]


async def reword_rule(
    write: Write, name: str, version: int, condition: str, windows: Mapping[str, str]
) -> None:
    """Replaces a rule version's text. `windows` maps old window texts to new, for stored decisions."""
    await write.connection.execute(
        "UPDATE rule_versions SET condition = $3 WHERE (name, version) = ($1, $2)", name, version, condition
    )
    for old, new in windows.items():
        await write.connection.execute(
            f"UPDATE adjustments {_REQUOTED} AND rules IS NOT NULL", name, old, new
        )
        hits = [tuple(row) for row in await write.connection.fetch(_HITS, name)]
        for run in await runs(write.connection, hits):
            await write.connection.execute(_REQUOTE, name, old, new, hits[run][0][0], hits[run][-1][0])
    write.changed(Topic.RULES)


async def unlist(
    connection: Connection, name: str, match_keys: Sequence[str], addresses: Sequence[str]
) -> bool:
    gone = await connection.fetch(
        """DELETE FROM list_items
        WHERE list = $1 AND (key = ANY($2) OR number_key = ANY($2) OR addresses = ANY($3::text[]::cidr[]))
        RETURNING 1""",
        name,
        match_keys,
        addresses,
    )
    return bool(gone)
