import pytest

from swipewatch.cli.environment import read_settings
from swipewatch.domain.problems import Refusal
from swipewatch.settings import Settings

MISTAKES = {
    "CASE_DUE": ["1h", "4h,1h,24h", "1,4,24"],
    "DATA_DIR": ["~no-such-user/data", __file__],
    "DATABASE_URL": ["localhost", "postgresql://a..localhost/x", "postgresql://localhost/x?schema=public"],
    "REDIS_URL": ["localhost:6379", "redis://localhost?retry=3"],
    "ADMIN_KEY": ["short"],
    "SECRET_KEY": ["short", "\udcff" * 20],
    "CURRENCY": ["dollars"],
    "STATEMENT_SECONDS": ["inf", "nan", "1e9", "0.0001", "1m"],
    "PGBOUNCER": ["maybe"],
    "REPLICA_URLS": ["postgresql://localhost/x localhost"],
    "COLUMNSTORE_AFTER_DAYS": ["0", "9" * 30],
    "RETENTION_DAYS": ["-1", "9" * 30, "1y"],
    "COLUMNAR_MEGABYTES": ["-1", "10", "1GB"],
    "CACHE": ["sometimes"],
    "CORS_ORIGINS": ["localhost:5173", "https://app.example/home", "https://*.example"],
    "PRIVATE_WEBHOOKS": ["127.0.0.1"],
    "LOG_JSON": ["json"],
    "STRIPE_SECRETS": ["sk_test_0123456789abcdef"],
    "LITHIC_SECRETS": ["0123456789abcdef", "whsec_0123456789abcdef0"],
    "PROCESSOR_FALLBACK": ["maybe"],
    "OIDC_ISSUER": ["login.example", "http://login.example", "http://localhost.example"],
    "OIDC_CLIENT_ID": ["console "],
    "OIDC_CLIENT_SECRET": ["secret\n"],
    "OIDC_AUDIENCE": [" api"],
    "OIDC_SCOPES": ["profile email"],
    "OIDC_NAME_CLAIM": [" "],
    "OIDC_ROLES": [
        "roles.json",
        '[{"when": {}, "role": "BOSS", "where": {}}]',
        '[{"when": {}, "role": "ADMIN"}]',
    ],
}


@pytest.mark.parametrize("name", [name.upper() for name in Settings.model_fields])
def test_a_mistake_in_any_setting_is_refused_by_the_settings_name(name, monkeypatch):
    for value in MISTAKES[name]:
        monkeypatch.setenv(f"SWIPEWATCH_{name}", value)
        with pytest.raises(Refusal, match=f"^SWIPEWATCH_{name}: "):
            read_settings()


def test_a_misspelt_setting_is_pointed_out(monkeypatch, capsys):
    monkeypatch.setenv("SWIPEWATCH_DATABSE_URL", "postgresql://localhost/x")
    monkeypatch.setenv("SWIPEWATCH_SERVICE_PORT", "8000")
    read_settings()
    (line,) = capsys.readouterr().err.splitlines()
    assert "Did you mean SWIPEWATCH_DATABASE_URL?" in line


def test_replicas_are_parted_by_spaces_or_commas_but_a_urls_own_hosts_are_not(monkeypatch):
    urls = ["postgresql://a,b/x", "postgres://c/x", "postgresql://d/x", "postgresql://e/x"]
    monkeypatch.setenv("SWIPEWATCH_REPLICA_URLS", "{},{}, {}  {}".format(*urls))
    assert read_settings().replicas == urls
