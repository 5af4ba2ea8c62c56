"""Creates and changes webhooks, and lists their deliveries."""

from collections.abc import Sequence
from datetime import timedelta
from secrets import token_bytes
from typing import NamedTuple

from swipewatch.access.keys import read_name, stored_name
from swipewatch.cases.gathering import catch_up
from swipewatch.db.tables import webhooks as stored
from swipewatch.db.tables.audit import audit
from swipewatch.db.tables.rules import current_rules
from swipewatch.db.write.lock import writing
from swipewatch.detect.language.source import unknown
from swipewatch.domain.events import EventType, Stream
from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Problem, Refusal
from swipewatch.domain.rules import FLAGGED
from swipewatch.domain.transaction import Outcome
from swipewatch.domain.webhooks import Delivery, DeliveryState, Webhook, WebhookFormat
from swipewatch.live.webhooks.calls import read_url
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import Page, number_after, page_size
from swipewatch.resolvers.payloads import refusals_in

MAX_WEBHOOKS = 100
SECRET_OVERLAP = timedelta(days=1)


class Saved(NamedTuple):
    webhook: Webhook | None = None
    secret: str | None = None
    errors: Sequence[Problem] = ()


_MISSING = Saved(errors=[Problem("NOT_FOUND", "there is no webhook of this name", "name")])


async def every(context: Context) -> list[Webhook]:
    return await stored.list_webhooks(context.runtime.db)


@refusals_in(Saved)
async def save(
    context: Context,
    name: str,
    url: str,
    events: Sequence[EventType],
    outcomes: Sequence[Outcome],
    rules: Sequence[str] | None,
    format: WebhookFormat,
    version: int | None,
) -> Saved:
    runtime, salt = context.runtime, token_bytes(16)
    name, url = read_name(name), read_url(url, allow_private=runtime.settings.private_webhooks)
    if not events:
        raise Refusal("nothing would be sent: name an event, or leave `events` out", field="events")
    if not outcomes or not set(outcomes) <= set(FLAGGED):
        raise Refusal("only REVIEW and BLOCK raise alerts: name one or both", field="outcomes")
    if rules is not None and not rules:
        raise Refusal("no alert would be sent: name a rule, or leave `rules` out", field="rules")
    if any(event.stream is Stream.CASES for event in events):
        await catch_up(runtime.db)  # Or it would hear of cases that earlier alerts open.
    async with writing(runtime.db) as write:
        saved = [rule.name for rule in await current_rules(write.connection)]
        if misspelt := [rule for rule in rules or () if rule not in saved]:
            raise Refusal(mask_digits(unknown("rule", misspelt[0], saved)), code="NOT_FOUND", field="rules")
        names = await stored.by_name(write)
        if conflict := _conflict(names.get(name), version):
            return conflict
        if name not in names and len(names) >= MAX_WEBHOOKS:
            raise Refusal(f"there is a limit of {MAX_WEBHOOKS} webhooks", code="LIMIT", field="name")
        webhook = await stored.upsert_webhook(
            write, name, url, [*dict.fromkeys(events)], outcomes, rules, salt, format
        )
        # The address is left out: it often holds a token.
        await audit(write, context.caller.name, "saveWebhook", name, {"events": events, "outcomes": outcomes})
    return Saved(webhook, None if name in names else webhook.signing_secret(runtime.secret))


def _conflict(current: Webhook | None, seen: int | None) -> Saved | None:
    """The reply to an edit whose author has not seen the webhook as it is now."""
    if seen is None or seen == (current.version if current else 0):
        return None
    done = "deleted" if current is None else "changed" if seen else "added"
    message = f"someone has just {done} this webhook: look again before you change it"
    return Saved(current, errors=[Problem("CONFLICT", message, "version")])


async def rotate(context: Context, name: str) -> Saved:
    name = stored_name(name)
    async with writing(context.runtime.db) as write:
        if (webhook := await stored.set_salt(write, name, token_bytes(16), SECRET_OVERLAP)) is None:
            return _MISSING
        await audit(write, context.caller.name, "rotateWebhookSecret", name)
    return Saved(webhook, webhook.signing_secret(context.runtime.secret))


async def delete(context: Context, name: str, version: int | None) -> Saved:
    name = stored_name(name)
    async with writing(context.runtime.db) as write:
        current = (await stored.by_name(write)).get(name)
        if current and (conflict := _conflict(current, version)):
            return conflict
        if (webhook := await stored.delete_webhook(write, name)) is None:
            return _MISSING
        await audit(write, context.caller.name, "deleteWebhook", name)
    return Saved(webhook)


async def retry(context: Context, name: str) -> Saved:
    name = stored_name(name)
    for webhook in await every(context):
        if webhook.name == name:
            await stored.requeue(context.runtime.db, webhook)
            return Saved(webhook._replace(disabled_at=None, paused_until=None))
    return _MISSING


async def count(context: Context, webhook: Webhook, state: DeliveryState) -> int:
    return await stored.count_deliveries(context.runtime.db, webhook, state)


async def deliveries(
    context: Context, webhook: Webhook, state: DeliveryState | None, first: int, after: str | None
) -> Page[Delivery]:
    before = number_after(after)
    found = await stored.list_deliveries(context.runtime.db, webhook, state, before, page_size(first) + 1)
    return Page.of(found, first, after, lambda delivery: [delivery.seq])
