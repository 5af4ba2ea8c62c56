from swipewatch.access.keyring import Keyring


async def test_a_key_is_created_listed_and_revoked(cli, runtime):
    secret = cli("keys", "create", "[b]till", "--role", "INGEST").stdout.strip()
    assert (await Keyring(runtime.db).authenticate(secret, {})).role == "INGEST"

    assert cli("keys", "revoke", "[b]till").returncode == 0
    [_, listed] = cli("keys", "list", "--revoked").stdout.splitlines()
    assert listed.split()[:2] == ["[b]till", "INGEST"]
