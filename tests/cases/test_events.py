"""Case events as a running server sends them, and what work on cases does to its cache."""

import json
import re
from pathlib import Path

import pytest
import standardwebhooks

from tests.databases import run_sql
from tests.factories import sent
from tests.live.webhooks.test_sender import receiving, shape
from tests.serving import serving, until

pytestmark = pytest.mark.limits(gathering_poll_seconds=0.02, webhook_poll_seconds=0.02)

MANUAL = Path(__file__).parents[2] / "docs" / "cases.md"
EVENTS = """subscription ($types: [EventType!], $case: ID, $after: String) {
    caseEvents(types: $types, case: $case, after: $after) { type cursor case { id } } }"""
SAVE = """mutation ($url: String!, $events: [EventType!], $outcomes: [Outcome!]) {
    saveWebhook(name: "hook", url: $url, events: $events, outcomes: $outcomes) {
        secret errors { field } } }"""


@pytest.fixture
async def api(settings):
    async with serving(settings, private_webhooks=True) as api:
        await api.flag_all()
        yield api


async def do(api, mutation):
    (payload,) = (await api.ask(f"mutation {{ {mutation} {{ errors {{ message }} }} }}")).values()
    assert not payload["errors"]


async def heard(socket, count):
    events = [await socket.next() for _ in range(count)]
    return [(event["type"].removeprefix("CASE_"), event["case"]["id"]) for event in events]


async def test_events_come_unasked_in_order_and_keep_to_their_case_and_types(api):
    async with api.socket() as every, api.socket() as one, api.socket() as closings:
        await every.subscribe(EVENTS)
        await one.subscribe(EVENTS, {"case": "2"})
        await closings.subscribe(EVENTS, {"types": ["CASE_CLOSED"]})
        await api.record(sent(card="a"), sent(card="b"), sent(card="a"))
        assert await heard(every, 3) == [("OPENED", "1"), ("OPENED", "2"), ("ALERT_ADDED", "1")]
        await do(api, "closeCase(id: 1)")
        await do(api, "claimCase")
        assert await heard(every, 2) == [("CLOSED", "1"), ("ASSIGNED", "2")]
        assert await heard(one, 2) == [("OPENED", "2"), ("ASSIGNED", "2")]
        assert await heard(closings, 1) == [("CLOSED", "1")]


async def test_a_stream_resumes_from_a_lists_cursor_and_refuses_one_from_before_a_restore(api, settings):
    await api.record(sent())
    cursor = (await api.ask("{ cases { liveCursor } }"))["cases"]["liveCursor"]
    await do(api, "claimCase")
    await do(api, "closeCase(id: 1)")
    async with api.socket() as socket:
        await socket.subscribe(EVENTS, {"after": cursor})
        assert await heard(socket, 2) == [("ASSIGNED", "1"), ("CLOSED", "1")]
    run_sql(settings, "UPDATE case_events SET at = now() WHERE seq = 1")
    for wrong in cursor, "99-abcdefghij", "1", "x":
        async with api.socket() as socket:
            await socket.subscribe(EVENTS, {"after": wrong})
            assert (await socket.receive())["type"] == "error"


async def test_a_customer_is_asked_by_webhook_and_the_answer_closes_the_case(api):
    await api.record(sent(card="before the webhook"))
    async with receiving() as receiver:
        saved = await api.ask(SAVE, {"url": receiver.url, "events": ["CASE_OPENED", "CASE_CLOSED"]})
        verify = standardwebhooks.Webhook(saved["saveWebhook"]["secret"]).verify
        await api.record(sent(id="asked", account="ada", card="4111111111111111"))
        opened = verify(*await receiver.next())
        assert shape(opened) == shape(
            json.loads(re.search(r"```json\n(.*?)```", MANUAL.read_text(), re.S)[1])
        )
        assert (opened["type"], opened["data"]["case"]["account"]) == ("case.opened", "ada")
        await do(api, f'labelTransactions(ids: ["{opened["data"]["transaction"]["id"]}"], label: LEGITIMATE)')
        closed = verify(*await receiver.next())
    assert (closed["type"], closed["data"]["transaction"]) == ("case.closed", None)
    assert closed["data"]["case"].items() >= {"id": "2", "state": "CLOSED", "label": "LEGITIMATE"}.items()


async def test_a_webhook_gets_only_its_events_and_outcomes_and_a_new_stream_from_now(api):
    await do(api, 'saveRule(name: "large", condition: "amount > 99", action: BLOCK, mode: LIVE)')
    async with receiving() as receiver:
        await api.ask(SAVE, {"url": receiver.url})
        await api.record(sent(id="first", amount="100"))
        await receiver.next()
        events = ["ALERT_RAISED", "CASE_OPENED", "CASE_NOTED"]
        await api.ask(SAVE, {"url": receiver.url, "events": events, "outcomes": ["BLOCK"]})
        await api.record(sent(id="held"), sent(id="blocked", amount="100"))
        await do(api, "claimCase")
        await do(api, 'addCaseNote(id: 2, note: "phoned")')
        expected = {("ALERT_RAISED", "first"), ("ALERT_RAISED", "blocked")}
        expected |= {("CASE_OPENED", "blocked"), ("CASE_NOTED", None)}

        async def all_delivered():
            data = await api.ask(
                "{ webhooks { deliveries(state: DELIVERED) { nodes { type transactionId } } } }"
            )
            found = {tuple(each.values()) for each in data["webhooks"][0]["deliveries"]["nodes"]}
            return found >= expected and found

        assert await until(all_delivered) == expected
    assert (await api.ask(SAVE, {"url": receiver.url, "events": []}))["saveWebhook"]["errors"]


async def test_work_on_a_case_leaves_the_cache_alone_and_no_answer_about_it_is_stale(api):
    await api.record(sent(card="k"))
    alerts = "{ activity { metrics { count } transactions { nodes { alert { %s } } } } }"
    await api.post(alerts % "state")
    for mutation, assignee in [
        ("claimCase", "admin"),
        ('addCaseNote(id: 1, note: "phoned")', "admin"),
        ('exemptFromCase(id: 1, rule: "all", duration: "1h")', "admin"),
        ("assignCase(id: 1, to: null)", None),
    ]:
        await do(api, mutation)
        assert (await api.post(alerts % "state")).headers["x-cache"] == "hit"
        (t,) = (await api.ask(alerts % "case { assignee }"))["activity"]["transactions"]["nodes"]
        assert t["alert"]["case"] == {"assignee": assignee}
    await do(api, "closeCase(id: 1)")
    assert "DISMISSED" in (await api.post(alerts % "state")).text
