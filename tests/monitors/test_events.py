"""Incidents as a running server finds them and tells of them."""

import json
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
import standardwebhooks

from swipewatch.domain.events import EventType
from swipewatch.live.webhooks.slack import slack_message
from tests.factories import sent
from tests.live.webhooks.test_sender import receiving, shape
from tests.monitors.watching import BURST, SAVE, watch
from tests.serving import bearer, serving

pytestmark = pytest.mark.limits(monitor_poll_seconds=0.02, webhook_poll_seconds=0.02)

MANUAL = Path(__file__).parents[2] / "docs" / "monitors.md"
FOLLOW = """subscription ($after: String, $monitor: String) {
    incidents(after: $after, monitor: $monitor) { id cursor key endedAt ending } }"""
HOOK = """mutation ($url: String!, $events: [EventType!], $format: WebhookFormat!) {
    saveWebhook(name: "hook", url: $url, events: $events, format: $format) { secret } }"""
BOTH = ["INCIDENT_OPENED", "INCIDENT_CLOSED"]


@pytest.fixture
async def api(settings):
    async with serving(settings, private_webhooks=True) as api:
        yield api


async def burst(api, minutes_ago, merchant="Shop"):
    time = datetime.now(UTC) - timedelta(minutes=minutes_ago)
    await api.record(*(sent(occurredAt=time, merchant=merchant) for _ in range(3)))


async def watch_the_last_hour(api):
    await watch(api.worker.runtime, "burst", BURST, datetime.now(UTC) - timedelta(hours=1))


async def test_an_incident_is_sent_as_it_opens_and_as_it_closes_and_a_cursor_resumes_between(api):
    await burst(api, 3)
    start = (await api.ask("{ incidents { liveCursor } }"))["incidents"]["liveCursor"]
    async with api.socket() as socket:
        await socket.subscribe(FOLLOW)
        await api.ask(SAVE, {"name": "other", "monitor": BURST})
        assert (await socket.next())["key"] == ["Shop"]
        await api.ask(SAVE, {"name": "burst", "monitor": BURST})
        opened = await socket.next()
        await api.ask('mutation { deleteMonitor(name: "burst") { errors { code } } }')
        closed = await socket.next()
    assert (opened["endedAt"], closed["id"], closed["ending"]) == (None, opened["id"], "MONITOR_CHANGED")
    for after, expected in (start, [opened, closed]), (opened["cursor"], [closed]):
        async with api.socket() as socket:
            await socket.subscribe(FOLLOW, {"after": after, "monitor": "burst"})
            assert [await socket.next() for _ in expected] == expected
    async with api.socket() as socket:
        await socket.subscribe(FOLLOW, {"after": "9-abcdefghij"})
        assert (await socket.receive())["type"] == "error"


async def test_a_webhook_gets_the_message_that_the_manual_shows(api):
    await burst(api, 40)
    async with receiving() as receiver:
        saved = await api.ask(HOOK, {"url": receiver.url, "events": BOTH, "format": "STANDARD"})
        await watch_the_last_hour(api)
        verify = standardwebhooks.Webhook(saved["saveWebhook"]["secret"]).verify
        messages = {each["type"]: each for each in [verify(*await receiver.next()) for _ in BOTH]}
    opened, closed = messages["incident.opened"], messages["incident.closed"]
    assert shape(opened) == shape(json.loads(re.search(r"```json\n(.*?)```", MANUAL.read_text(), re.S)[1]))
    assert [each["data"]["incident"]["ending"] for each in (opened, closed)] == [None, "RECOVERED"]


async def test_slack_gets_a_line_for_each_kind_of_event_in_which_a_name_stays_text(api):
    await api.flag_all()
    async with receiving() as receiver:
        events = [*BOTH, "ALERT_RAISED", "CASE_OPENED"]
        await api.ask(HOOK, {"url": receiver.url, "events": events, "format": "SLACK"})
        await burst(api, 40, "<!channel> & *Co*")
        await watch_the_last_hour(api)
        messages = [json.loads((await receiver.next())[0]) for _ in range(8)]
    assert all("&lt;!channel&gt; &amp; *Co*" in each["text"] and not each["mrkdwn"] for each in messages)
    text = "\n".join(each["text"] for each in messages)
    for words in "REVIEW: 10 USD at", "(NORMAL): opened", "count over 10m has reached 3.", "Recovered at":
        assert words in text


def test_slack_is_told_when_it_was_an_increment_that_raised_an_alert():
    payment = {"id": "p", "amount": Decimal("400.00"), "currency": "EUR", "merchant": None, "card": None}
    data = {"transaction": payment, "decision": {"outcome": "BLOCK", "rules": ["limit"]}}
    message = slack_message(
        EventType.ALERT_RAISED, data | {"adjustment": {"id": "i", "amount": Decimal(150)}}
    )
    assert message["text"] == "BLOCK: an increment of 150 to 400 EUR, by limit (transaction p)"


async def test_a_scoped_token_sees_no_monitor_or_incident(api):
    minted = await api.ask('mutation { createToken(role: VIEWER, where: {merchant: ["Shop"]}) { token } }')
    backtest = """backtestMonitor(monitor: {measure: COUNT, over: "1h", range: {gt: 1}},
        from: "2024-01-01T00:00:00Z", to: "2024-01-02T00:00:00Z") { key }"""
    for field in "monitors { name }", "incidents { totalCount }", "incident(id: 1) { key }", backtest:
        response = await api.post(f"{{ {field} }}", headers=bearer(minted["createToken"]["token"]))
        assert response.json()["errors"][0]["extensions"]["code"] == "FORBIDDEN"
