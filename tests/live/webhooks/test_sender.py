import asyncio
import json
import re
import ssl
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest
import standardwebhooks

from swipewatch.domain.caller import Role
from swipewatch.domain.secret import Secret
from swipewatch.domain.webhooks import Webhook, is_public
from swipewatch.live.webhooks import sender as webhooks
from swipewatch.live.webhooks.calls import authorities, call, new_client, read_retry_after
from tests.certificates import self_signed
from tests.databases import run_sql
from tests.detect.rule_calls import save_rule
from tests.factories import sent
from tests.serving import MANUAL, PATIENCE, serving, until

pytestmark = pytest.mark.limits(webhook_poll_seconds=0.02)

SAVE = """mutation ($name: String! = "hook", $url: String!, $outcomes: [Outcome!], $rules: [String!]) {
    saveWebhook(name: $name, url: $url, outcomes: $outcomes, rules: $rules) {
        secret errors { code field } } }"""
RETRY = 'mutation { retryWebhook(name: "hook") { errors { code } } }'
SECRET = "whsec_" + "A" * 44


class Receiver:
    """Answers each call with `status`, or with None not at all."""

    def __init__(self, status):
        self.status, self.calls = status, asyncio.Queue()
        self.headers = {}

    async def next(self):
        return await asyncio.wait_for(self.calls.get(), PATIENCE)

    async def handle(self, reader, writer):
        try:
            _, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().splitlines()
            headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
            self.calls.put_nowait((await reader.readexactly(int(headers["content-length"])), headers))
            if self.status:
                reply = {"location": self.url, "connection": "close"} | self.headers
                lines = [f"HTTP/1.1 {self.status} X", *(f"{name}: {value}" for name, value in reply.items())]
                writer.write("\r\n".join([*lines, "", ""]).encode())
            else:
                await reader.read()
        finally:
            writer.close()


@asynccontextmanager
async def receiving(status=204, tls=None):
    receiver = Receiver(status)
    async with await asyncio.start_server(receiver.handle, "127.0.0.1", 0, ssl=tls) as server:
        receiver.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/hook"
        yield receiver


@pytest.fixture
async def api(settings):
    async with serving(settings, private_webhooks=True) as api:
        await api.flag_all()
        yield api


@pytest.fixture
def tls(tmp_path):
    """A receiver's TLS settings, for the name localhost."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*self_signed(tmp_path))
    authorities.cache_clear()
    yield context
    authorities.cache_clear()


def shape(value):
    return {key: shape(inner) for key, inner in value.items()} if isinstance(value, dict) else None


async def save(api, **variables):
    saved = (await api.ask(SAVE, variables))["saveWebhook"]
    assert not saved["errors"]
    return saved["secret"]


async def delivery(api, state):
    async def found():
        fields = "nodes { id transactionId attempts lastError }"
        data = await api.ask(f"{{ webhooks {{ deliveries(state: {state}) {{ {fields} }} }} }}")
        return [node for node in data["webhooks"][0]["deliveries"]["nodes"] if node["attempts"]]

    return (await until(found))[0]


async def test_an_alert_is_sent_signed_with_no_card_number(api, settings):
    await api.record(sent(id="earlier"))
    async with receiving() as receiver:
        secret = await save(api, url=receiver.url)
        assert await save(api, url=receiver.url) is None
        await api.record(sent(amount="0.5"), sent(id="flagged", card="4111111111111111", merchant="Café"))
        body, headers = await receiver.next()
        delivered = await delivery(api, "DELIVERED")
    message = standardwebhooks.Webhook(secret).verify(body, headers)
    assert shape(message) == shape(
        json.loads(re.search(r"```json\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    )
    transaction = message["data"]["transaction"]
    assert (transaction["id"], transaction["merchant"]) == ("flagged", "Café")
    assert transaction["card"]["display"] == "411111******1111"
    assert message["data"]["decision"] == {"outcome": "REVIEW", "score": None, "rules": ["all"]}
    assert delivered == {
        "id": headers["webhook-id"],
        "transactionId": "flagged",
        "attempts": 1,
        "lastError": None,
    }
    assert receiver.calls.empty()
    assert secret.removeprefix("whsec_") not in str(
        run_sql(settings, "SELECT encode(salt, 'base64'), * FROM webhooks")
    )


async def test_a_failure_is_visible_and_retried_with_the_same_id_by_the_next_instance(settings):
    async with receiving(500) as receiver:
        async with serving(settings, private_webhooks=True) as api:
            await api.flag_all()
            await save(api, url=receiver.url)
            await api.record(sent())
            assert (await delivery(api, "PENDING"))["lastError"] == "HTTP 500"
        receiver.status = 200
        async with serving(api.settings) as api:
            assert (await delivery(api, "DELIVERED"))["attempts"] >= 2
        assert (await receiver.next())[1]["webhook-id"] == (await receiver.next())[1]["webhook-id"]


async def state_of(api, field):
    async def found():
        return (await api.ask(f"{{ webhooks {{ {field} }} }}"))["webhooks"][0][field]

    return datetime.fromisoformat(await until(found))


async def test_after_three_days_a_delivery_fails_for_good_and_can_be_sent_again(api, caplog):
    failures = await api.metric("swipewatch_webhook_failures_total")
    async with receiving(307) as receiver:
        await save(api, url=receiver.url)
        await api.record(sent())
        await delivery(api, "PENDING")
        await asyncio.to_thread(
            run_sql, api.settings, "UPDATE deliveries SET queued_at = now() - interval '3 days'"
        )
        assert (await delivery(api, "FAILED"))["lastError"] == "HTTP 307"
        assert await api.ask("{ webhooks { deliveryCount(state: FAILED) } }") == {
            "webhooks": [{"deliveryCount": 1}]
        }
        assert await api.metric("swipewatch_webhook_failures_total") == failures + 1
        assert 'Webhook "hook": 1 more deliveries have FAILED' in caplog.text

        receiver.status = 200
        await api.ask(RETRY)
        assert (await delivery(api, "DELIVERED"))["id"] == (await receiver.next())[1]["webhook-id"]


async def test_old_secrets_sign_beside_the_new_one_for_a_day(api):
    async def rotate():
        data = await api.ask('mutation { rotateWebhookSecret(name: "hook") { secret } }')
        return data["rotateWebhookSecret"]["secret"]

    async def accepted(secrets):
        await api.record(sent())
        message = await receiver.next()
        await until(settled)
        verified = []
        for secret in secrets:
            with suppress(standardwebhooks.WebhookVerificationError):
                standardwebhooks.Webhook(secret).verify(*message)
                verified.append(secret)
        return verified

    async def settled():
        return not run_sql(api.settings, "SELECT 1 FROM deliveries WHERE state = 'PENDING'")

    async with receiving() as receiver:
        secrets = [await save(api, url=receiver.url), await rotate(), await rotate()]
        assert len(set(secrets)) == 3
        assert await accepted(secrets) == secrets
        left = await state_of(api, "oldSecretsUntil") - datetime.now(UTC)
        assert timedelta(hours=23) < left <= timedelta(hours=24)

        await asyncio.to_thread(run_sql, api.settings, "UPDATE webhooks SET old_secrets_until = now()")
        secrets.append(await rotate())
        assert await accepted(secrets) == secrets[2:]


def test_an_old_secret_stops_signing_when_its_day_is_over():
    now, key = datetime.now(UTC), Secret("k" * 32)
    webhook = Webhook(*[None] * len(Webhook._fields))._replace(
        salt=b"new", old_salts=[b"old"], old_secrets_until=now
    )
    assert len(webhook.signing_secrets(key, now - timedelta(seconds=1))) == 2
    assert webhook.signing_secrets(key, now) == [webhook.signing_secret(key)]


@pytest.mark.parametrize("enable", ["retry", "save"])
async def test_410_disables_a_webhook_and_no_alert_is_lost_meanwhile(api, enable):
    async with receiving(410) as gone, receiving() as other:
        await save(api, url=gone.url)
        await save(api, name="other", url=other.url)
        await api.record(sent(id="first"))
        await gone.next()
        await state_of(api, "disabledAt")
        await asyncio.to_thread(run_sql, api.settings, "UPDATE deliveries SET next_attempt_at = now()")
        await api.record(sent(id="second"))
        await other.next(), await other.next()
        assert gone.calls.empty()

        gone.status = 204
        await (api.ask(RETRY) if enable == "retry" else save(api, url=gone.url))
        ids = {json.loads((await gone.next())[0])["data"]["transaction"]["id"] for _ in range(2)}
        assert ids == {"first", "second"}


async def test_retry_after_holds_back_every_call_to_an_overloaded_receiver(api):
    async def queued():
        return len(run_sql(api.settings, "SELECT 1 FROM deliveries")) == 2

    async with receiving(429) as receiver:
        receiver.headers["retry-after"] = "600"
        await save(api, url=receiver.url)
        await api.record(sent())
        await receiver.next()
        soon = datetime.now(UTC) + timedelta(seconds=500)
        assert await state_of(api, "pausedUntil") > soon
        assert run_sql(api.settings, "SELECT next_attempt_at > %s FROM deliveries", soon) == [(True,)]
        await api.record(sent(id="later"))
        await until(queued)
        assert receiver.calls.empty()

        receiver.status = 204
        await asyncio.to_thread(run_sql, api.settings, "UPDATE webhooks SET paused_until = now()")
        assert (await delivery(api, "DELIVERED"))["transactionId"] == "later"


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("Sat, 09 Mar 2024 12:05:00 GMT", 300),
        ("Sat, 09 Mar 2024 11:00:00 GMT", None),
        ("9" * 5000, 86_400),
        ("Sat, 09 Mar 99999999999999999999 12:05:00 GMT", None),
        ("-5", None),
        ("soon", None),
        ("", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_retry_after_is_seconds_or_a_date_and_a_day_at_most(header, seconds):
    wait = read_retry_after(header, datetime(2024, 3, 9, 12, tzinfo=UTC))
    assert (wait and wait.total_seconds()) == seconds


async def test_a_webhook_takes_only_its_alerts_and_a_hung_one_holds_up_no_other(api):
    async with receiving(None) as hung, receiving() as blocks, receiving() as by_rule:
        await api.ask(
            """mutation { saveRule(name: "big", condition: "amount > 99", action: BLOCK, mode: LIVE) {
                __typename } }"""
        )
        await save(api, name="hung", url=hung.url)
        await save(api, name="blocks", url=blocks.url, outcomes=["BLOCK"])
        await save(api, name="by rule", url=by_rule.url, rules=["big"])
        await api.record(sent(id="small"))
        await hung.next()
        await api.record(sent(id="big", amount=100))
        for receiver in blocks, by_rule:
            assert json.loads((await receiver.next())[0])["data"]["transaction"]["id"] == "big"
        await api.ask('mutation { deleteWebhook(name: "hung") { errors { code } } }')
    assert await api.ask("{ webhooks { name } }") == {"webhooks": [{"name": "blocks"}, {"name": "by rule"}]}


async def test_a_shadow_rule_fires_no_webhook_and_an_unknown_one_is_refused(api):
    await save_rule(api.ask, "trial", "amount > 5", mode="SHADOW")
    async with receiving() as by_rule, receiving() as every:
        refused = await api.ask(SAVE, {"url": by_rule.url, "rules": ["trail"]})
        assert refused["saveWebhook"]["errors"] == [{"code": "NOT_FOUND", "field": "rules"}]
        await save(api, name="by rule", url=by_rule.url, rules=["trial"])
        await save(api, name="every", url=every.url)
        await api.record(sent(id="in shadow"))
        assert json.loads((await every.next())[0])["data"]["decision"]["rules"] == ["all"]
        await save_rule(api.ask, "trial", "amount > 5")
        await api.record(sent(id="live"))
        assert json.loads((await by_rule.next())[0])["data"]["transaction"]["id"] == "live"


async def test_an_idle_webhook_runs_no_statement_of_its_own(api, monkeypatch):
    served, queue = set(), webhooks.queue_events
    monkeypatch.setattr(webhooks, "queue_events", lambda *given: served.add(given[1].name) or queue(*given))
    async with receiving() as receiver:
        await save(api, name="busy", url=receiver.url)
        await api.record(sent())
        await save(api, name="idle", url=receiver.url)
        await delivery(api, "DELIVERED")
        await asyncio.sleep(10 * api.settings.limits.webhook_poll_seconds)
    assert served == {"busy"}


def test_the_wait_doubles_up_to_an_hour():
    for attempts, seconds in {1: 1, 2: 2, 5: 16, 13: 3600, 10_000: 3600}.items():
        assert 0.8 * seconds <= webhooks.backoff(attempts).total_seconds() <= seconds


async def test_only_an_admin_sets_an_address_and_by_default_no_private_one(ask, respond):
    """No server runs here, so nothing is ever called."""
    for url, code in {
        "http://127.0.0.1/": "PRIVATE_ADDRESS",
        "http://[::1]/": "PRIVATE_ADDRESS",
        "http://app.LOCALHOST./": "PRIVATE_ADDRESS",
        "ftp://127.0.0.1/": "INVALID",
        "http://127.0.0.1:99999/": "INVALID",
        "http://\n": "INVALID",
    }.items():
        assert (await ask(SAVE, {"url": url}))["saveWebhook"]["errors"] == [{"code": code, "field": "url"}], (
            url
        )
    for document in [SAVE, "{ webhooks { url } }"]:
        response = await respond(document, {"url": "http://127.0.0.1/"}, role=Role.ANALYST)
        assert response["errors"][0]["extensions"]["code"] == "FORBIDDEN"


async def test_a_name_that_leads_to_a_private_address_is_not_called():
    async with receiving() as receiver, new_client() as client:
        url = receiver.url.replace("127.0.0.1", "localhost")
        refused = await call(client, url, [SECRET], "id", b"{}", allow_private=False)
        assert "not a public address" in refused.error
        assert receiver.calls.empty()
        assert (await call(client, receiver.url, [SECRET], "id", b"{}", allow_private=True)).status == 204


async def test_an_alert_is_delivered_over_https(api, tls, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
    async with receiving(tls=tls) as receiver:
        secret = await save(api, url=receiver.url.replace("http://127.0.0.1", "https://localhost"))
        await api.record(sent(id="secure"))
        body, headers = await receiver.next()
        assert (await delivery(api, "DELIVERED"))["attempts"] == 1
    assert standardwebhooks.Webhook(secret).verify(body, headers)["data"]["transaction"]["id"] == "secure"
    assert headers["host"].startswith("localhost:")


async def test_https_needs_a_certificate_for_the_name_from_an_authority_of_the_machine(
    tls, tmp_path, monkeypatch
):
    async def outcome(host):
        authorities.cache_clear()
        async with receiving(tls=tls) as receiver, new_client() as client:
            authorities.cache_clear()
            url = receiver.url.replace("http://127.0.0.1", f"https://{host}")
            return (await call(client, url, [SECRET], "id", b"{}", allow_private=True)).error

    assert "CERTIFICATE_VERIFY_FAILED" in await outcome("localhost")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
    assert await outcome("localhost") is None
    assert "mismatch" in await outcome("127.0.0.1")


async def test_a_webhook_that_could_never_be_called_is_refused(api):
    for field in "outcomes", "rules":
        saved = await api.ask(SAVE, {"url": "http://127.0.0.1/", field: []})
        assert saved["saveWebhook"]["errors"] == [{"code": "INVALID", "field": field}]


def test_an_address_is_public_only_if_it_leads_to_the_internet():
    private = """0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.16.0.1 192.0.0.100
        192.168.1.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1
        64:ff9b::10.0.0.1 2002:a00:1:: fd00::1 fe80::1 ff0e::1"""
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["11.0.0.1", "2600::1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1"]))
