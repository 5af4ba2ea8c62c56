"""Sends each webhook its alerts, at least once. One instance does it, with a task for each webhook."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple, NoReturn

import msgspec

from swipewatch.db.database import Database
from swipewatch.db.webhooks import (
    Attempt,
    Due,
    due_deliveries,
    forget_delivered,
    list_webhooks,
    queue_alerts,
    settle,
    with_work,
)
from swipewatch.domain.cards import KeptCard, display
from swipewatch.domain.problems import Unavailable
from swipewatch.domain.secret import Secret
from swipewatch.domain.transaction import Transaction
from swipewatch.domain.webhooks import Webhook
from swipewatch.live.calls import call, new_client
from swipewatch.live.metrics import WEBHOOK_ATTEMPTS

PATIENCE = timedelta(days=3)
KEEP_DELIVERED = timedelta(days=7)
LONGEST_WAIT_SECONDS = 3600
AT_ONCE = 16

POLL_SECONDS = 0.25
_QUEUE_ALERTS = 2_000


class _Sender(NamedTuple):
    webhook: Webhook
    wanted: asyncio.Event
    task: asyncio.Task[NoReturn]


async def send_webhooks(db: Database, secret: Secret) -> None:
    """One poll serves all webhooks, so that idle ones take no connection from decisions."""
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(_forget(db))
        senders: dict[int, _Sender] = {}
        while True:
            with suppress(Unavailable):
                current = {webhook.id: webhook for webhook in await list_webhooks(db)}
                for id, sender in list(senders.items()):
                    if sender.webhook != current.get(id):
                        senders.pop(id).task.cancel()
                for id in current.keys() - senders.keys():
                    wanted = asyncio.Event()
                    task = tasks.create_task(_serve(db, secret, current[id], wanted))
                    senders[id] = _Sender(current[id], wanted, task)
                if senders:
                    for id in senders.keys() & await with_work(db):
                        senders[id].wanted.set()
            await asyncio.sleep(POLL_SECONDS)


def backoff(attempts: int) -> timedelta:
    """1, 2, 4, ... seconds, spread a little so that a receiver that comes back isn't met by all at once."""
    return timedelta(seconds=min(2 ** min(attempts - 1, 20), LONGEST_WAIT_SECONDS) * random.uniform(0.8, 1))


async def _serve(db: Database, secret: Secret, webhook: Webhook, wanted: asyncio.Event) -> NoReturn:
    async with new_client() as client:
        private = db.settings.private_webhooks
        post = partial(call, client, webhook.url, webhook.signing_secret(secret), allow_private=private)
        while True:
            await wanted.wait()
            busy = False
            with suppress(Unavailable):
                busy = await queue_alerts(db, webhook, _QUEUE_ALERTS)
                if due := await due_deliveries(db, webhook, AT_ONCE):
                    attempts = await asyncio.gather(*(_attempt(post, each) for each in due))
                    await settle(db, webhook, attempts, PATIENCE)
                    # A receiver that takes nothing gets a rest, however much is waiting.
                    busy = not all(attempt.error for attempt in attempts)
            if not busy:
                wanted.clear()


async def _attempt(post: Callable[[str, bytes], Awaitable[str | None]], due: Due) -> Attempt:
    if due.transaction is None:
        return Attempt(due.seq, "retention has dropped the transaction", None)
    error = await post(due.message_id, _message(due.transaction))
    WEBHOOK_ATTEMPTS.labels("failed" if error else "delivered").inc()
    return Attempt(due.seq, error, backoff(due.attempts + 1))


def _message(t: Transaction) -> bytes:
    card = t.card and {"id": t.card, "display": display(KeptCard(t.card, t.bin, t.last4, t.card_length))}
    transaction = {
        "id": t.id,
        "occurredAt": t.occurred_at,
        "amount": t.amount,
        "currency": t.currency,
        "card": card,
        "account": t.account,
        "merchant": t.merchant,
    }
    data = {
        "transaction": transaction,
        "decision": {"outcome": t.outcome, "score": t.score, "rules": t.rules or []},
    }
    return msgspec.json.encode({"type": "alert.raised", "timestamp": t.received_at, "data": data})


async def _forget(db: Database) -> NoReturn:
    while True:
        with suppress(Unavailable):
            await forget_delivered(db, datetime.now(UTC) - KEEP_DELIVERED)
        await asyncio.sleep(3600)
