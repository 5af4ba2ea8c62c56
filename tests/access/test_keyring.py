"""Keys and tokens, as a client meets them."""

import re
import time
from pathlib import Path

import pytest

from swipewatch.access.keyring import Keyring
from swipewatch.access.keys import create_key
from swipewatch.domain.caller import Role
from swipewatch.domain.problems import Refusal
from tests.databases import run_sql
from tests.factories import sent
from tests.serving import bearer, serving

MINT = """mutation ($role: Role!, $lifetime: Duration, $name: String) {
    createToken(role: $role, lifetime: $lifetime, name: $name, where: {}) {
        token expiresAt errors { field code } } }"""


async def viewer(api, credential):
    """Who the server takes the sender for, or its status code."""
    response = await api.post("{ viewer { name role } }", headers=bearer(credential))
    return response.json()["data"]["viewer"] if response.is_success else response.status_code


async def mint(api, key, **variables):
    return (await api.post(MINT, variables, headers=bearer(key))).json()


async def token(api, key, **variables):
    return (await mint(api, key, **variables))["data"]["createToken"]["token"]


async def test_a_key_and_its_tokens_work_at_once_on_another_server_and_end_at_once(api):
    async with serving(api.settings) as other:
        assert await viewer(other, api.key) == {"name": "admin", "role": "ADMIN"}
        key = await api.new_key("ANALYST", "desk")
        minted = await token(api, key, role="VIEWER", name="ana")
        assert await viewer(other, key) == {"name": "desk", "role": "ANALYST"}
        assert await viewer(other, minted) == {"name": "desk/ana", "role": "VIEWER"}

        await api.ask('mutation { revokeKey(name: "desk") { key { name } } }')
        await api.new_key("ANALYST", "desk")
        assert [await viewer(other, key), await viewer(other, minted)] == [401, 401]


async def test_nothing_but_the_whole_key_or_token_gets_in(api):
    key = await api.new_key("VIEWER")
    minted = await token(api, key, role="VIEWER")
    altered = minted[:30] + minted[30:].swapcase()
    for credential in (key[:-1], key + "a", key.swapcase(), "swk_", "swt_", minted[:-8], altered):
        assert await viewer(api, credential) == 401


async def test_a_token_ends_with_its_lifetime_or_with_the_admin_key_that_minted_it(api, monkeypatch):
    minted = await token(api, api.key, role="VIEWER", lifetime="10m")
    assert (await viewer(api, minted))["role"] == "VIEWER"
    async with serving(api.settings, admin_key="another-admin-key-0123456789") as restarted:
        assert await viewer(restarted, minted) == 401

    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    assert await viewer(api, minted) == 401


async def test_a_token_never_has_more_power_than_its_key(api):
    granted = set()
    for role in Role:
        key = await api.new_key(role, role)
        granted |= {(role, wanted) for wanted in Role if await token(api, key, role=wanted)}
    assert granted == {
        *(("ADMIN", role) for role in ("ANALYST", "REVIEWER", "INGEST", "VIEWER", "ANONYMOUS")),
        *(("ANALYST", role) for role in ("ANALYST", "REVIEWER", "VIEWER", "ANONYMOUS")),
        *(("REVIEWER", role) for role in ("REVIEWER", "VIEWER", "ANONYMOUS")),
        *(("VIEWER", role) for role in ("VIEWER", "ANONYMOUS")),
        ("INGEST", "INGEST"),
        ("ANONYMOUS", "ANONYMOUS"),
    }


async def test_a_token_cannot_renew_itself_or_outlast_a_day(api):
    renewal = await mint(api, await token(api, api.key, role="VIEWER"), role="VIEWER")
    assert renewal["errors"][0]["extensions"]["code"] == "FORBIDDEN"
    for lifetime in ("25h", "0s"):
        refused = (await mint(api, api.key, role="VIEWER", lifetime=lifetime))["data"]["createToken"]
        assert refused == {
            "token": None,
            "expiresAt": None,
            "errors": [{"field": "lifetime", "code": "INVALID"}],
        }


async def test_a_secret_is_not_stored(api):
    key = await api.new_key("VIEWER")
    stored = run_sql(api.settings, "SELECT k::text FROM keys k UNION ALL SELECT a::text FROM audit_log a")
    assert len(stored) == 2
    assert key[4:] not in str(stored)
    assert key[4:].encode().hex() not in str(stored)


async def test_keys_are_read_again_only_when_their_topic_moves(runtime):
    keyring = Keyring(runtime.db)
    await keyring.authenticate(runtime.settings.admin_key, {})
    _, secret = await create_key(runtime.db, "tester", "late", Role.VIEWER)
    with pytest.raises(Refusal):
        await keyring.authenticate(secret, {"rules": 9})
    assert (await keyring.authenticate(secret, {"keys": 1})).name == "late"


async def test_the_manuals_examples_that_need_a_key_or_an_account_run(api):
    await api.record(sent(account="1042"))
    docs = Path(__file__).parents[2] / "docs"
    manual = (docs / "scopes.md").read_text() + (docs / "security.md").read_text()
    minting, erasing = re.findall(r"```gql\n(.*?)```", manual, re.DOTALL)
    assert (await viewer(api, (await api.ask(minting))["createToken"]["token"]))["name"] == "admin/user-17"
    assert (await api.ask(erasing))["eraseAccount"]["transactionCount"] == 1
