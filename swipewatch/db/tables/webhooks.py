"""Webhooks and their outbox. Nothing here is cached, so an attempt takes no write lock."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

import asyncpg

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.lookups import alerted_row, as_transactions, column_list
from swipewatch.db.reports.filters import RAISED_BY
from swipewatch.db.streams import LOGS
from swipewatch.db.write.lock import Write
from swipewatch.db.write.versions import head_of
from swipewatch.domain.events import EventType, Stream
from swipewatch.domain.transaction import Outcome, Transaction
from swipewatch.domain.webhooks import Delivery, DeliveryState, Webhook, WebhookFormat

_COLUMNS = ", ".join(Webhook._fields)
_EVERY = f"SELECT {_COLUMNS} FROM webhooks ORDER BY name"
_CALLABLE = "disabled_at IS NULL AND (paused_until IS NULL OR paused_until <= now())"
_SENT = column_list(
    {"id", "occurred_at", "received_at", "amount", "currency", "account", "merchant"}
    | {"card", "bin", "last4", "card_length", "score", "outcome", "seq"}
)
# A webhook tells of the rules that raised the alert. One in shadow acts on nothing.
_SENT += f", {RAISED_BY} AS rules"
_ALERTED = f"alerts AS a, {alerted_row('a')} AS t"
_DUE = f"""
    SELECT seq, id::text, attempts, type, event_seq FROM deliveries
    WHERE webhook = $1 AND state = 'PENDING' AND next_attempt_at <= now()
        AND EXISTS (SELECT FROM webhooks WHERE id = $1 AND url = $3 AND salt = $4 AND {_CALLABLE})
    ORDER BY next_attempt_at, seq LIMIT $2
"""
_HEADS = "VALUES " + ", ".join(f"('{stream}', {head_of(stream)})" for stream in Stream)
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
    type: EventType
    event_seq: int


class Attempt(NamedTuple):
    seq: int
    error: str | None
    wait: timedelta | None  # Before the next one, if there is to be one.


def _webhook(row: asyncpg.Record) -> Webhook:
    events = [EventType(each) for each in row["events"]]
    return Webhook(*row)._replace(events=events, format=WebhookFormat(row["format"]))


async def list_webhooks(db: Database) -> list[Webhook]:
    return [_webhook(row) for row in await db.fetch(_EVERY)]


async def by_name(write: Write) -> dict[str, Webhook]:
    return {row["name"]: _webhook(row) for row in await write.connection.fetch(_EVERY)}


async def upsert_webhook(
    write: Write,
    name: str,
    url: str,
    events: Sequence[EventType],
    outcomes: Sequence[Outcome],
    rules: Sequence[str] | None,
    salt: bytes,
    format: WebhookFormat,
) -> Webhook:
    """One that exists keeps its salt and its place. In a stream that is new to it, it starts from now."""
    (row,) = await write.connection.fetch(
        f"""INSERT INTO webhooks (name, url, events, outcomes, rules, created_at, salt, format, version)
        VALUES ($1, $2, $3, $4::text[]::outcome[], $5, $6, $7, $8, $9)
        ON CONFLICT (name) DO UPDATE
        SET url = excluded.url, events = excluded.events, outcomes = excluded.outcomes,
            rules = excluded.rules, format = excluded.format, version = excluded.version,
            disabled_at = NULL, paused_until = NULL
        RETURNING {_COLUMNS}""",
        *(name, url, events, outcomes, rules, write.now, salt, format, write.version),
    )
    webhook = _webhook(row)
    heads = [await write.connection.fetchval(f"SELECT {head_of(stream)}") for stream in webhook.streams]
    await write.connection.execute(
        """WITH dropped AS (DELETE FROM webhook_cursors WHERE webhook = $1 AND stream <> ALL($2))
        INSERT INTO webhook_cursors SELECT $1, * FROM unnest($2::text[], $3::bigint[])
        ON CONFLICT DO NOTHING""",
        webhook.id,
        webhook.streams,
        heads,
    )
    return webhook


async def set_salt(write: Write, name: str, salt: bytes, overlap: timedelta) -> Webhook | None:
    """The last few secrets go on signing, so that a rotation that is sent twice locks no receiver out."""
    row = await write.connection.fetchrow(
        f"""UPDATE webhooks SET salt = $2, old_secrets_until = now() + $3,
            old_salts = ARRAY[salt] || CASE WHEN old_secrets_until > now() THEN old_salts[:3] END
        WHERE name = $1 RETURNING {_COLUMNS}""",
        *(name, salt, overlap),
    )
    return _webhook(row) if row else None


async def delete_webhook(write: Write, name: str) -> Webhook | None:
    row = await write.connection.fetchrow(f"DELETE FROM webhooks WHERE name = $1 RETURNING {_COLUMNS}", name)
    return _webhook(row) if row else None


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
    """The ids of the webhooks that have an event to queue, or a delivery that is due."""
    rows = await db.fetch(
        f"""SELECT id FROM webhooks AS w
        WHERE disabled_at IS NULL AND id IN (
            SELECT webhook FROM webhook_cursors JOIN ({_HEADS}) AS heads (stream, head) USING (stream)
            WHERE seq < head
        ) OR {_CALLABLE} AND now() >= (
            SELECT min(next_attempt_at) FROM deliveries WHERE webhook = w.id AND state = 'PENDING'
        )"""
    )
    return {id for (id,) in rows}


@despite_moves
async def queue_events(db: Database, webhook: Webhook, stream: Stream, limit: int) -> bool:
    """Copies a stream's new events into the webhook's outbox, and returns whether there were any.

    Events commit in the order of `seq`, and the cursor moves in the statement that fills the outbox. So no
    crash can lose an event, or queue it twice.
    """
    log, own = LOGS[stream], f"webhook = $1 AND stream = '{stream}'"
    sql = f"""
        WITH hook AS (SELECT * FROM webhooks, webhook_cursors WHERE id = $1 AND {own}
            AND disabled_at IS NULL),
        new AS (
            SELECT seq, {log.type} AS type, {log.alert} AS alert FROM {stream} AS e
            WHERE seq > (SELECT seq FROM hook) ORDER BY seq LIMIT $2
        ),
        wanted AS (
            SELECT a.seq FROM hook, {_ALERTED}
            WHERE a.seq = ANY(ARRAY(SELECT alert FROM new)) AND t.outcome = ANY (hook.outcomes)
                AND (hook.rules IS NULL OR {RAISED_BY} && hook.rules)
        ),
        queued AS (
            INSERT INTO deliveries (webhook, type, event_seq, alert_seq)
            SELECT hook.id, new.type, new.seq, new.alert FROM hook, new
            WHERE new.type = ANY (hook.events) AND (new.alert IS NULL OR new.alert IN (TABLE wanted))
            ORDER BY new.seq ON CONFLICT DO NOTHING
        )
        UPDATE webhook_cursors SET seq = (SELECT max(seq) FROM new)
        WHERE {own} AND seq < (SELECT max(seq) FROM new) RETURNING true"""
    async with db.moment(writable=True) as connection:
        return bool(await connection.fetch(sql, webhook.id, limit))


async def due_deliveries(db: Database, webhook: Webhook, limit: int) -> list[Due]:
    """Empty if it is paused or disabled, or its address or secret has changed since it was read."""
    rows = await db.fetch(_DUE, webhook.id, limit, webhook.url, webhook.salt)
    return [Due(*row)._replace(type=EventType(row["type"])) for row in rows]


class Alerted(NamedTuple):
    transaction: Transaction
    # The id and the amount of the increment that raised the alert, if one did. The decision is then its own.
    increment_id: str | None
    increment: Decimal | None


async def alerted_transactions(db: Database, seqs: Sequence[int]) -> dict[int, Alerted]:
    """By their alerts' `seq`, with only the columns that a message has."""
    rows = await db.fetch_at_one_moment(
        f"SELECT t.increment_id, t.increment, {_SENT} FROM {_ALERTED} WHERE a.seq = ANY($1)", seqs
    )
    return {t.seq: Alerted(t, row[0], row[1]) for row, t in zip(rows, as_transactions(rows), strict=True)}


async def settle(db: Database, webhook: Webhook, attempts: Sequence[Attempt], patience: timedelta) -> int:
    """Records the attempts, and returns how many deliveries have now failed for good."""
    rows = await db.fetch(_SETTLE, webhook.id, patience, *zip(*attempts, strict=True))
    return sum(state == DeliveryState.FAILED for (state,) in rows)


async def forget_delivered(db: Database, before: datetime) -> None:
    await db.fetch("DELETE FROM deliveries WHERE state = 'DELIVERED' AND last_attempt_at < $1", before)


@despite_moves
async def count_deliveries(db: Database, webhook: Webhook, state: DeliveryState) -> int:
    async with db.snapshot() as connection:
        count: int = await connection.fetchval(
            "SELECT count(*) FROM deliveries WHERE webhook = $1 AND state = $2", webhook.id, state
        )
    return count


@despite_moves
async def list_deliveries(
    db: Database, webhook: Webhook, state: DeliveryState | None, before: int | None, limit: int
) -> list[Delivery]:
    """The newest first."""
    async with db.snapshot() as connection:
        rows = await connection.fetch(
            f"""WITH d AS (
                SELECT * FROM deliveries
                WHERE webhook = $1 AND ($2::text IS NULL OR state = $2) AND ($3::bigint IS NULL OR seq < $3)
                ORDER BY seq DESC LIMIT $4
            ), about AS MATERIALIZED (
                SELECT a.seq, t.id FROM {_ALERTED} WHERE a.seq = ANY(ARRAY(SELECT alert_seq FROM d))
            )
            SELECT d.seq, d.id::text, type, about.id, state, attempts, last_attempt_at, next_attempt_at,
                last_error
            FROM d LEFT JOIN about ON about.seq = alert_seq ORDER BY d.seq DESC""",
            *(webhook.id, state, before, limit),
        )
    return [
        Delivery(*row)._replace(type=EventType(row["type"]), state=DeliveryState(row["state"]))
        for row in rows
    ]
