import asyncio
import json
import re
import ssl
import subprocess
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
import standardwebhooks

from swipewatch.domain.caller import Role
from swipewatch.domain.webhooks import is_public
from swipewatch.live import webhooks
from swipewatch.live.calls import authorities, call, new_client
from tests.databases import run_sql
from tests.factories import sent
from tests.serving import MANUAL, PATIENCE, serving, until

SAVE = """mutation ($name: String! = "hook", $url: String!, $outcomes: [Outcome!], $rules: [String!]) {
    saveWebhook(name: $name, url: $url, outcomes: $outcomes, rules: $rules) {
        secret errors { code field } } }"""
SECRET = "whsec_" + "A" * 44


class Receiver:
    """Answers each call with `status`, or with None not at all."""

    def __init__(self, status):
        self.status, self.calls = status, asyncio.Queue()

    async def next(self):
        return await asyncio.wait_for(self.calls.get(), PATIENCE)

    async def handle(self, reader, writer):
        try:
            _, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().splitlines()
            headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
            self.calls.put_nowait((await reader.readexactly(int(headers["content-length"])), headers))
            if self.status:
                writer.write(
                    f"HTTP/1.1 {self.status} X\r\nlocation: {self.url}\r\nconnection: close\r\n\r\n".encode()
                )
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
async def api(settings, monkeypatch):
    monkeypatch.setattr(webhooks, "POLL_SECONDS", 0.02)
    async with serving(settings, private_webhooks=True) as api:
        await api.flag_all()
        yield api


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


async def test_what_has_failed_for_good_can_be_sent_again_under_a_new_secret(api, monkeypatch):
    monkeypatch.setattr(webhooks, "PATIENCE", timedelta(0))
    async with receiving(307) as receiver:
        old = await save(api, url=receiver.url)
        await api.record(sent())
        assert (await delivery(api, "FAILED"))["lastError"] == "HTTP 307"
        assert await api.ask("{ webhooks { deliveryCount(state: FAILED) } }") == {
            "webhooks": [{"deliveryCount": 1}]
        }
        await receiver.next()
        assert receiver.calls.empty()

        receiver.status = 200
        data = await api.ask(
            """mutation { rotateWebhookSecret(name: "hook") { secret }
                retryWebhook(name: "hook") { secret } }"""
        )
        new = data["rotateWebhookSecret"]["secret"]
        assert new != old
        assert standardwebhooks.Webhook(new).verify(*await receiver.next())


async def test_a_webhook_takes_only_its_alerts_and_a_hung_one_holds_up_no_other(api):
    async with receiving(None) as hung, receiving() as blocks, receiving() as by_rule:
        await api.ask(
            """mutation { saveRule(name: "big", condition: "amount > 99", action: BLOCK, mode: LIVE) {
                __typename } }"""
        )
        await save(api, name="hung", url=hung.url)
        await save(api, name="blocks", url=blocks.url, outcomes=["BLOCK"])
        await save(api, name="by rule", url=by_rule.url, rules=["big", "absent"])
        await api.record(sent(id="small"))
        await hung.next()
        await api.record(sent(id="big", amount=100))
        for receiver in blocks, by_rule:
            assert json.loads((await receiver.next())[0])["data"]["transaction"]["id"] == "big"
        await api.ask('mutation { deleteWebhook(name: "hung") { errors { code } } }')
    assert await api.ask("{ webhooks { name } }") == {"webhooks": [{"name": "blocks"}, {"name": "by rule"}]}


async def test_an_idle_webhook_runs_no_statement_of_its_own(api, monkeypatch):
    served, queue = set(), webhooks.queue_alerts
    monkeypatch.setattr(webhooks, "queue_alerts", lambda *given: served.add(given[1].name) or queue(*given))
    async with receiving() as receiver:
        await save(api, name="busy", url=receiver.url)
        await api.record(sent())
        await save(api, name="idle", url=receiver.url)
        await delivery(api, "DELIVERED")
        await asyncio.sleep(10 * webhooks.POLL_SECONDS)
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
        assert "not a public address" in await call(client, url, SECRET, "id", b"{}", allow_private=False)
        assert receiver.calls.empty()
        assert await call(client, receiver.url, SECRET, "id", b"{}", allow_private=True) is None


async def test_https_needs_a_certificate_for_the_name_from_an_authority_of_the_machine(tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=DNS:localhost"
    await asyncio.to_thread(
        subprocess.run, [*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)

    async def outcome(host):
        authorities.cache_clear()
        async with receiving(tls=tls) as receiver, new_client() as client:
            authorities.cache_clear()
            url = receiver.url.replace("http://127.0.0.1", f"https://{host}")
            return await call(client, url, SECRET, "id", b"{}", allow_private=True)

    assert "CERTIFICATE_VERIFY_FAILED" in await outcome("localhost")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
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
