"""Delivers events to webhooks at least once, retrying with backoff. It runs on one instance at a time."""

import asyncio
import logging
import random
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import NamedTuple, NoReturn

import httpx

from swipewatch.db.connection.database import Database
from swipewatch.db.tables.webhooks import (
    Attempt,
    Due,
    disable,
    due_deliveries,
    forget_delivered,
    list_webhooks,
    pause,
    queue_events,
    settle,
    with_work,
)
from swipewatch.domain.problems import Unavailable
from swipewatch.domain.secret import Secret
from swipewatch.domain.webhooks import Webhook
from swipewatch.live.prometheus import WEBHOOK_ATTEMPTS, WEBHOOK_FAILURES
from swipewatch.live.webhooks.calls import Reply, call, new_client
from swipewatch.live.webhooks.messages import read_messages
from swipewatch.tasks import in_background, stop

PATIENCE = timedelta(days=3)
KEEP_DELIVERED = timedelta(days=7)
LONGEST_WAIT_SECONDS = 3600
AT_ONCE = 16

_QUEUE_EVENTS = 2_000
# These say that the receiver as a whole is under load, so its other deliveries wait as well.
_OVERLOADED = (
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)
_SHORTEST_PAUSE = timedelta(seconds=1)
_DROPPED = Reply("retention has dropped the transaction")

log = logging.getLogger(__name__)


class _Sender(NamedTuple):
    webhook: Webhook
    wanted: asyncio.Event
    task: asyncio.Task[NoReturn]


async def send_webhooks(db: Database, secret: Secret) -> None:
    """One poll serves all webhooks, so that idle ones take no connection from decisions."""
    async with in_background(_forget(db)) as start:
        senders: dict[int, _Sender] = {}
        while True:
            with suppress(Unavailable):
                current = {webhook.id: webhook for webhook in await list_webhooks(db)}
                for id, sender in list(senders.items()):
                    if sender.webhook != current.get(id):
                        await stop([senders.pop(id).task])
                for id in current.keys() - senders.keys():
                    wanted = asyncio.Event()
                    task = start(_serve(db, secret, current[id], wanted))
                    senders[id] = _Sender(current[id], wanted, task)
                if senders:
                    for id in senders.keys() & await with_work(db):
                        senders[id].wanted.set()
            await asyncio.sleep(db.settings.limits.webhook_poll_seconds)


def backoff(attempts: int) -> timedelta:
    """1, 2, 4, ... seconds, with jitter so that a recovered receiver doesn't get every retry at once."""
    return timedelta(seconds=min(2 ** min(attempts - 1, 20), LONGEST_WAIT_SECONDS) * random.uniform(0.8, 1))


async def _serve(db: Database, secret: Secret, webhook: Webhook, wanted: asyncio.Event) -> NoReturn:
    async with new_client() as client:
        while True:
            await wanted.wait()
            busy = False
            with suppress(Unavailable):
                for stream in webhook.streams:
                    busy |= await queue_events(db, webhook, stream, _QUEUE_EVENTS)
                if due := await due_deliveries(db, webhook, AT_ONCE):
                    messages = zip(due, await read_messages(db, due, webhook.format), strict=True)
                    replies = await asyncio.gather(
                        *(
                            _send(db, secret, client, webhook, each.message_id, body)
                            for each, body in messages
                        )
                    )
                    # The attempts are recorded first, because a change to the webhook restarts this task.
                    await _record(db, webhook, due, replies)
                    await _back_off(db, webhook, replies)
                    # If every call failed, pause before the next batch, however much is waiting.
                    busy = not all(reply.error for reply in replies)
            if not busy:
                wanted.clear()


async def _send(
    db: Database,
    secret: Secret,
    client: httpx.AsyncClient,
    webhook: Webhook,
    message_id: str,
    body: bytes | None,
) -> Reply:
    if body is None:
        return _DROPPED
    secrets = webhook.signing_secrets(secret, datetime.now(UTC))
    private = db.settings.private_webhooks
    reply = await call(client, webhook.url, secrets, message_id, body, allow_private=private)
    WEBHOOK_ATTEMPTS.labels("failed" if reply.error else "delivered").inc()
    return reply


async def _record(db: Database, webhook: Webhook, due: Sequence[Due], replies: Sequence[Reply]) -> None:
    attempts = []
    for each, reply in zip(due, replies, strict=True):
        wait = max(backoff(each.attempts + 1), reply.retry_after or timedelta())
        attempts.append(Attempt(each.seq, reply.error, None if reply is _DROPPED else wait))
    if failed := await settle(db, webhook, attempts, PATIENCE):
        WEBHOOK_FAILURES.inc(failed)
        log.warning(
            'Webhook "%s": %d more deliveries have FAILED, and wait for retryWebhook', webhook.name, failed
        )


async def _back_off(db: Database, webhook: Webhook, replies: Sequence[Reply]) -> None:
    """Stops or slows all calls to a receiver that has asked for it."""
    if any(reply.status == HTTPStatus.GONE for reply in replies):
        log.warning('Webhook "%s" answered 410 Gone, and is disabled until retryWebhook', webhook.name)
        await disable(db, webhook)
    elif waits := [reply.retry_after or _SHORTEST_PAUSE for reply in replies if reply.status in _OVERLOADED]:
        await pause(db, webhook, max(waits))


async def _forget(db: Database) -> NoReturn:
    while True:
        with suppress(Unavailable):
            await forget_delivered(db, datetime.now(UTC) - KEEP_DELIVERED)
        await asyncio.sleep(3600)
