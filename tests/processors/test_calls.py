"""Signatures, unreadable calls, deadlines and a PostgreSQL that is down."""

import asyncio
import json
import re
import subprocess
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from pydantic import ValidationError

from swipewatch.db.write.lock import writing
from swipewatch.settings import Settings
from tests.cluster import primary
from tests.detect.rule_calls import save_rule
from tests.processors.fakes import SECRETS, SETTINGS, Call, Lithic, Stripe
from tests.serving import serving, until

MANUAL = (Path(__file__).parents[2] / "docs/processors.md").read_text()
OTHER_SECRET = "whsec_" + "QUJD" * 8
STATE = "{ activity { transactions { nodes { status netAmount alert { state } } } } }"


async def rows(api):
    return (await api.ask(STATE))["activity"]["transactions"]["nodes"]


async def test_only_a_recent_signature_of_this_body_with_a_known_secret_is_accepted(processor, api):
    call = processor().request(5_00)
    good = call.signed()
    for sent in (
        call.signed(OTHER_SECRET),
        call.signed(age=timedelta(minutes=6)),
        call.signed(age=timedelta(minutes=-6)),
        good | {"content": good["content"].replace("500", "5")},
        good | {"headers": {}},  # It has the admin's key instead.
        good | {"headers": dict.fromkeys(good["headers"], b"t=\xff,v1=\xff")},
    ):
        response = await api.http.post(**sent)
        assert response.status_code == 401
        assert f"SWIPEWATCH_{call.processor.upper()}_SECRETS" in response.text
    assert await rows(api) == []
    assert processor.approves(await api.http.post(**good))


async def test_any_of_several_secrets_will_do_and_with_none_nothing_gets_in(settings):
    async with serving(settings, lithic_secrets=f"{OTHER_SECRET} {SECRETS['lithic']}") as api:
        for secret in OTHER_SECRET, SECRETS["lithic"]:
            assert Lithic.approves(await api.http.post(**Lithic().request(1).signed(secret)))
        assert (await api.http.post(**Stripe().request(1).signed())).status_code == 401
        listed = await api.ask("{ processors { name secretCount } }")
    assert listed["processors"] == [
        {"name": "stripe", "secretCount": 0},
        {"name": "lithic", "secretCount": 2},
    ]


def test_lithics_own_sdk_accepts_the_signatures_of_these_tests():
    import lithic

    call = Lithic().request(5_00)
    sent = call.signed()
    webhooks = lithic.Lithic(api_key="unused").webhooks
    assert webhooks.unwrap(sent["content"], sent["headers"], secret=SECRETS["lithic"]) == call.body


@pytest.mark.parametrize(
    "given",
    [
        {"stripe_secrets": "sk_test_0123456789abcdefghij"},
        {"stripe_secrets": "whsec_"},
        {"lithic_secrets": "whsec_" + "!" * 20},
        {"processor_fallback": "allow"},
    ],
)
def test_a_setting_that_cannot_work_is_refused(given):
    with pytest.raises(ValidationError):
        Settings(**given)


async def test_another_kind_of_event_is_ignored_and_a_broken_one_is_refused_with_its_fault(api, send):
    other = {"type": "issuing_card.created", "created": 1, "data": {"object": {}}}
    for call in Call("stripe", other), Call("lithic", {"event_type": "card.created"}):
        assert (await send(call)).json() == {"ignored": True}
    for call, fault in (
        (Stripe().request("12.50"), "pending_request.amount"),
        (Lithic(card=None).request(1), "card"),
        (Call("stripe", []), "object"),
    ):
        response = await api.http.post(**call.signed())
        assert response.status_code == 400
        assert fault in response.json()["errors"][0]["message"]
    assert await rows(api) == []


@pytest.mark.parametrize("fallback", ["DECLINE", "APPROVE"])
async def test_a_request_that_misses_its_deadline_gets_the_fallback_and_is_recorded_once(
    processor, fallback, settings, db
):
    quick = replace(settings.limits, stripe_deadline_seconds=0.05, lithic_deadline_seconds=0.05)
    approved, payment = fallback == "APPROVE", processor()
    async with serving(settings.with_limits(quick), processor_fallback=fallback, **SETTINGS) as api:
        await save_rule(api.ask, "all", "amount > 0", "BLOCK" if approved else "REVIEW")
        async with writing(db):  # Nothing can be decided until this ends.
            assert payment.approves(await api.http.post(**payment.request(5_00).signed())) is approved
        assert (await api.http.post(**payment.answered(approved).signed())).json() == {"recorded": True}
        status, net = ("APPROVED", "5.0000") if approved else ("DECLINED", "0.0000")
        assert await rows(api) == [{"status": status, "netAmount": net, "alert": {"state": "OPEN"}}]


async def test_with_postgresql_down_requests_are_answered_and_events_are_put_off(settings, tmp_path_factory):
    payments = Stripe(), Lithic()
    with primary(tmp_path_factory.mktemp("down") / "node", settings) as node:
        async with serving(settings, database_url=node.url, **SETTINGS) as api:
            await asyncio.to_thread(node.process.stop)
            for payment in payments:
                assert not payment.approves(await api.http.post(**payment.request(5_00).signed()))
            events = [payment.answered(False) for payment in payments]
            assert [(await api.http.post(**event.signed())).status_code for event in events] == [503, 503]
            await asyncio.to_thread(node.start)

            async def taken():
                return all([(await api.http.post(**event.signed())).is_success for event in events])

            await until(taken)
            assert await rows(api) == [{"status": "DECLINED", "netAmount": "0.0000", "alert": None}] * 2


async def test_the_manual_goes_from_nothing_to_a_declined_card(settings):
    secret = re.search(r"SWIPEWATCH_STRIPE_SECRETS=(\S+)", MANUAL)[1]
    rule = re.search(r"```graphql\n(.*?)```", MANUAL, re.DOTALL)[1]
    (script,) = (block for block in re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL) if "openssl" in block)
    async with serving(settings, stripe_secrets=secret) as api:
        await api.ask(rule)
        command = [
            "sh",
            "-ec",
            f"SWIPEWATCH_STRIPE_SECRETS={secret}\n{script.replace('http://127.0.0.1:8000', api.url)}",
        ]
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == {"approved": False, "metadata": {"swipewatch_response_code": "57"}}
    assert done.stdout in MANUAL
