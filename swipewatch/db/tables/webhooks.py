"""Webhooks and their outbox. Nothing here is cached, so an attempt takes no write lock."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from swipewatch.db.connection.database import Database
from swipewatch.db.lookups import as_transactions, column_list, row_at
from swipewatch.db.reports.filters import RAISED_BY
from swipewatch.db.write.lock import Write
from swipewatch.domain.transaction import Outcome, Transaction
from swipewatch.domain.webhooks import Delivery, DeliveryState, Webhook

_COLUMNS = ", ".join(Webhook._fields)
_CALLABLE = "disabled_at IS NULL AND (paused_until IS NULL OR paused_until <= now())"
_SENT = column_list(
    {"id", "occurred_at", "received_at", "amount", "currency", "account", "merchant"}
    | {"card", "bin", "last4", "card_length", "score", "outcome"}
)
# A webhook tells of the rules that raised the alert. One in shadow acts on nothing.
_SENT += f", {RAISED_BY} AS rules"
_ITS_TRANSACTION = f"{row_at('d')} AS t"
# An alert commits with its transaction, in the order of `seq`, and the cursor moves in the statement
# that fills the outbox. So no crash can lose an alert, or queue it twice.
_QUEUE = f"""
    WITH hook AS (SELECT * FROM webhooks WHERE id = $1 AND disabled_at IS NULL),
    raised AS (SELECT * FROM alerts WHERE seq > (SELECT cursor FROM hook) ORDER BY seq LIMIT $2),
    queued AS (
        INSERT INTO deliveries (webhook, seq, occurred_at)
        SELECT hook.id, d.seq, d.occurred_at
        FROM hook, raised AS d, {_ITS_TRANSACTION}
        WHERE t.outcome = ANY (hook.outcomes) AND (hook.rules IS NULL OR {RAISED_BY} && hook.rules)
        ON CONFLICT DO NOTHING
    )
    UPDATE webhooks SET cursor = (SELECT max(seq) FROM raised)
    WHERE id = $1 AND cursor < (SELECT max(seq) FROM raised)
    RETURNING true
"""
_DUE = f"""
    SELECT d.id::text AS message, d.attempts, d.seq, {_SENT} FROM (
        SELECT * FROM deliveries WHERE webhook = $1 AND state = 'PENDING' AND next_attempt_at <= now()
            AND EXISTS (SELECT FROM webhooks WHERE id = $1 AND url = $3 AND salt = $4 AND {_CALLABLE})
        ORDER BY next_attempt_at, seq LIMIT $2
    ) AS d LEFT JOIN {_ITS_TRANSACTION} ON true
"""
_SETTLE = """
    UPDATE deliveries AS d SET attempts = attempts + 1, last_attempt_at = now(), last_error = tried.error,
        (state, next_attempt_at) = (
            SELECT state, CASE WHEN state = 'PENDING' THEN now() + tried.wait END
            FROM coalesce(
                CASE WHEN tried.error IS NULL THEN 'DELIVERED' END,
                CASE WHEN tried.wait IS NULL OR now() + tried.wait > d.queued_at + $2 THEN 'FAILED' END,
                'PENDING'
            ) AS state
        )
    FROM unnest($3::bigint[], $4::text[], $5::interval[]) AS tried(seq, error, wait)
    WHERE d.webhook = $1 AND d.seq = tried.seq
    RETURNING d.state
"""


class Due(NamedTuple):
    seq: int
    message_id: str
    attempts: int
    transaction: Transaction | None  # None if retention has dropped it.


class Attempt(NamedTuple):
    seq: int
    error: str | None
    wait: timedelta | None  # Before the next one, if there is to be one.


async def list_webhooks(db: Database) -> list[Webhook]:
    return [Webhook(*row) for row in await db.fetch(f"SELECT {_COLUMNS} FROM webhooks ORDER BY name")]


async def webhook_names(write: Write) -> set[str]:
    return {name for (name,) in await write.connection.fetch("SELECT name FROM webhooks")}


async def upsert_webhook(
    write: Write, name: str, url: str, outcomes: Sequence[Outcome], rules: Sequence[str] | None, salt: bytes
) -> Webhook:
    """A new one starts with the next alert. One that exists keeps its salt and its place."""
    (row,) = await write.connection.fetch(
        f"""INSERT INTO webhooks (name, url, outcomes, rules, created_at, salt, cursor)
        VALUES ($1, $2, $3::text[]::outcome[], $4, $5, $6, $7)
        ON CONFLICT (name) DO UPDATE
        SET url = excluded.url, outcomes = excluded.outcomes, rules = excluded.rules,
            disabled_at = NULL, paused_until = NULL
        RETURNING {_COLUMNS}""",
        *(name, url, outcomes, rules, write.now, salt, write.arrivals),
    )
    return Webhook(*row)


async def set_salt(write: Write, name: str, salt: bytes, overlap: timedelta) -> Webhook | None:
    """The last few secrets go on signing, so that a rotation that is sent twice locks no receiver out."""
    row = await write.connection.fetchrow(
        f"""UPDATE webhooks SET salt = $2, old_secrets_until = now() + $3,
            old_salts = ARRAY[salt] || CASE WHEN old_secrets_until > now() THEN old_salts[:3] END
        WHERE name = $1 RETURNING {_COLUMNS}""",
        *(name, salt, overlap),
    )
    return Webhook(*row) if row else None


async def delete_webhook(write: Write, name: str) -> Webhook | None:
    row = await write.connection.fetchrow(f"DELETE FROM webhooks WHERE name = $1 RETURNING {_COLUMNS}", name)
    return Webhook(*row) if row else None


async def requeue(db: Database, webhook: Webhook) -> None:
    await db.fetch(
        """WITH resumed AS (UPDATE webhooks SET disabled_at = NULL, paused_until = NULL WHERE id = $1)
        UPDATE deliveries SET state = 'PENDING', queued_at = now(), next_attempt_at = now()
        WHERE webhook = $1 AND state <> 'DELIVERED'""",
        webhook.id,
    )


async def disable(db: Database, webhook: Webhook) -> None:
    """Does nothing if the webhook has been given another address since it was read."""
    await db.fetch(
        "UPDATE webhooks SET disabled_at = now() WHERE id = $1 AND url = $2", webhook.id, webhook.url
    )


async def pause(db: Database, webhook: Webhook, wait: timedelta) -> None:
    await db.fetch(
        "UPDATE webhooks SET paused_until = now() + $3 WHERE id = $1 AND url = $2",
        *(webhook.id, webhook.url, wait),
    )


async def with_work(db: Database) -> set[int]:
    """The ids of the webhooks that have an alert to queue, or a delivery that is due."""
    rows = await db.fetch(
        f"""SELECT id FROM webhooks AS w
        WHERE disabled_at IS NULL AND cursor < (SELECT max(seq) FROM alerts) OR {_CALLABLE} AND now() >= (
            SELECT min(next_attempt_at) FROM deliveries WHERE webhook = w.id AND state = 'PENDING'
        )"""
    )
    return {id for (id,) in rows}


async def queue_alerts(db: Database, webhook: Webhook, limit: int) -> bool:
    """Copies new alerts into the webhook's outbox, and returns whether there were any."""
    return bool(await db.fetch(_QUEUE, webhook.id, limit))


async def due_deliveries(db: Database, webhook: Webhook, limit: int) -> list[Due]:
    """Empty if it is paused or disabled, or its address or secret has changed since it was read."""
    rows = await db.fetch(_DUE, webhook.id, limit, webhook.url, webhook.salt)
    return [
        Due(row["seq"], row["message"], row["attempts"], transaction if row["id"] else None)
        for row, transaction in zip(rows, as_transactions(rows), strict=True)
    ]


async def settle(db: Database, webhook: Webhook, attempts: Sequence[Attempt], patience: timedelta) -> int:
    """Records the attempts, and returns how many deliveries have now failed for good."""
    rows = await db.fetch(_SETTLE, webhook.id, patience, *zip(*attempts, strict=True))
    return sum(state == DeliveryState.FAILED for (state,) in rows)


async def forget_delivered(db: Database, before: datetime) -> None:
    await db.fetch("DELETE FROM deliveries WHERE state = 'DELIVERED' AND last_attempt_at < $1", before)


async def count_deliveries(db: Database, webhook: Webhook, state: DeliveryState) -> int:
    async with db.snapshot() as connection:
        count: int = await connection.fetchval(
            "SELECT count(*) FROM deliveries WHERE webhook = $1 AND state = $2", webhook.id, state
        )
    return count


async def list_deliveries(
    db: Database, webhook: Webhook, state: DeliveryState | None, before: int | None, limit: int
) -> list[Delivery]:
    """The newest first."""
    async with db.snapshot() as connection:
        rows = await connection.fetch(
            f"""SELECT d.seq, d.id::text, t.id, state, attempts, last_attempt_at, next_attempt_at, last_error
            FROM deliveries AS d LEFT JOIN {_ITS_TRANSACTION} ON true
            WHERE webhook = $1 AND ($2::text IS NULL OR state = $2) AND ($3::bigint IS NULL OR d.seq < $3)
            ORDER BY d.seq DESC LIMIT $4""",
            *(webhook.id, state, before, limit),
        )
    return [Delivery(*row)._replace(state=DeliveryState(row["state"])) for row in rows]
