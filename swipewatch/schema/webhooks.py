"""Webhooks: alerts, sent to other systems."""

from datetime import datetime

import strawberry

from swipewatch.domain import webhooks as domain
from swipewatch.domain.events import EventType
from swipewatch.domain.transaction import Outcome
from swipewatch.domain.webhooks import DeliveryState, WebhookFormat
from swipewatch.resolvers import webhooks
from swipewatch.resolvers.paging import Page
from swipewatch.schema.fields import Info, Problem, described, serves
from swipewatch.schema.paging import Connection
from swipewatch.schema.scalars import Count

strawberry.enum(
    DeliveryState, description="PENDING is tried again until it is DELIVERED, or has FAILED for three days."
)
strawberry.enum(
    WebhookFormat, description="SLACK sends a line of text, for a Slack incoming webhook's address."
)


@strawberry.type(description="One event on its way to one webhook. Kept for a week once it is delivered.")
class Delivery:
    id: strawberry.ID = described("The `webhook-id` header, the same in every attempt.")
    type: EventType
    transaction_id: strawberry.ID | None = described(
        "Null if the event is about none, or retention has dropped it."
    )
    state: DeliveryState
    attempts: int
    last_attempt_at: datetime | None
    next_attempt_at: datetime | None
    last_error: str | None = described("Why the last attempt failed: `HTTP 500`, say.")


@strawberry.type(description="An address that is sent each event, signed by the Standard Webhooks scheme.")
class Webhook:
    name: str
    version: Count = described("Goes up whenever its settings are saved.")
    url: str
    events: list[EventType]
    format: WebhookFormat
    outcomes: list[Outcome] = described(
        "An event that is about one alert is sent only if it has one of these."
    )
    rules: list[str] | None = described("If set, only the alerts that one of these rules hit are sent.")
    created_at: datetime
    disabled_at: datetime | None = described(
        "When the receiver answered 410 Gone. Alerts wait until `retryWebhook` or `saveWebhook` enables it."
    )
    paused_until: datetime | None = described("The receiver was overloaded, and is not called before this.")
    old_secrets_until: datetime | None = described("Until then, calls are signed by earlier secrets too.")

    @serves(Count)
    @staticmethod
    async def delivery_count(of: strawberry.Parent[domain.Webhook], info: Info, state: DeliveryState) -> int:
        return await webhooks.count(info.context, of, state)

    @serves(Connection[Delivery], "The newest first.")
    @staticmethod
    async def deliveries(
        of: strawberry.Parent[domain.Webhook],
        info: Info,
        state: DeliveryState | None = None,
        first: int = 50,
        after: str | None = None,
    ) -> Page[domain.Delivery]:
        return await webhooks.deliveries(info.context, of, state, first, after)


@strawberry.type
class WebhookPayload:
    webhook: Webhook | None = described("After a CONFLICT, as it is now.")
    secret: str | None = described(
        "Verifies the calls. Shown once: when the webhook or a new secret is made."
    )
    errors: list[Problem]


@strawberry.type
class Query:
    @serves(list[Webhook])
    async def webhooks(self, info: Info) -> list[domain.Webhook]:
        return await webhooks.every(info.context)


@strawberry.type
class Mutation:
    @serves(
        WebhookPayload,
        "Creates the webhook, which starts with the next event, or replaces the settings of the one "
        "with this name. If left out, `events` is ALERT_RAISED, and `outcomes` is REVIEW and BLOCK. "
        "With `version`, it is refused unless that is still the webhook's; 0 stands for none.",
    )
    async def save_webhook(
        self,
        info: Info,
        name: str,
        url: str,
        outcomes: list[Outcome] | None = None,
        rules: list[str] | None = None,
        events: list[EventType] | None = None,
        format: WebhookFormat = WebhookFormat.STANDARD,
        version: Count | None = None,
    ) -> webhooks.Saved:
        chosen = [Outcome.REVIEW, Outcome.BLOCK] if outcomes is None else outcomes
        types = [EventType.ALERT_RAISED] if events is None else events
        return await webhooks.save(info.context, name, url, types, chosen, rules, format, version)

    @serves(WebhookPayload, "Makes a new secret. For a day, calls are signed by the old one as well.")
    async def rotate_webhook_secret(self, info: Info, name: str) -> webhooks.Saved:
        return await webhooks.rotate(info.context, name)

    @serves(WebhookPayload, "Enables the webhook, and sends all that is PENDING or FAILED again now.")
    async def retry_webhook(self, info: Info, name: str) -> webhooks.Saved:
        return await webhooks.retry(info.context, name)

    @serves(WebhookPayload, "What it had not yet been sent is dropped. `version` is as for `saveWebhook`.")
    async def delete_webhook(self, info: Info, name: str, version: Count | None = None) -> webhooks.Saved:
        return await webhooks.delete(info.context, name, version)
