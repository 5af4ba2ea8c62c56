"""URLs as hosted services give them, against a server that takes only TLS and SCRAM."""

import shutil
import socket

import pytest

from swipewatch.db.admin.backup import dump
from swipewatch.db.admin.migrate import migrate
from swipewatch.db.connection.database import Database
from swipewatch.db.connection.failover import transport_of
from swipewatch.db.connection.upkeep import run_upkeep
from swipewatch.db.connection.urls import read_url
from swipewatch.domain.problems import Refusal
from swipewatch.embedded.programs import POSTGRES, programs
from tests import cluster
from tests.certificates import self_signed
from tests.processes import free_port

SESSION = """SELECT ssl, current_setting('application_name'), current_setting('lock_timeout')
    FROM pg_stat_ssl WHERE pid = pg_backend_pid()"""


class HostedServer(cluster.Node):
    def __init__(self, folder):
        super().__init__(folder)
        self.port = free_port()
        self.url = self.database_url = self.url.replace("5432", str(self.port))

    def _command(self):
        command, home = super()._command(), self.process.home
        self.certificate, key = self_signed(home)
        for path in self.certificate, key:
            shutil.chown(path, home.stat().st_uid, home.stat().st_gid)
        (home / "pg_hba.conf").write_text("local all all trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n")
        tls = ["--ssl=on", f"--ssl_cert_file={self.certificate.name}", f"--ssl_key_file={key.name}"]
        return [*command, *tls, "--listen_addresses=127.0.0.1", f"--port={self.port}"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = HostedServer(tmp_path_factory.mktemp("h") / "d")
    server.start()
    server.sql("ALTER USER postgres PASSWORD 'p@ss/w+rd &'")
    yield server
    server.process.stop()


@pytest.fixture
def hosted(server, servers):
    def hosted(options, host="localhost"):
        url = f"postgres://postgres:p%40ss%2Fw+rd%20%26@{host}:{server.port}/postgres?{options}"
        return servers.model_copy(update={"database_url": url.format(certificate=server.certificate)})

    return hosted


async def session(settings):
    """Connects by each driver, and returns what the pool's session is like."""
    migrate(settings)
    async with Database.open(settings) as db:
        await run_upkeep(db, ["SELECT"])
        return tuple((await db.fetch(SESSION))[0])


@pytest.mark.parametrize(
    "options",
    [
        "sslmode=require&channel_binding=require",
        "channel_binding=prefer&gssencmode=disable&sslsni=1&client_encoding=LATIN1",
        "connect_timeout=0&keepalives=0",
        "sslrootcert=system",
        "sslmode=verify-ca&sslrootcert={certificate}&channel_binding=require",
        "hostaddr=127.0.0.1&target_session_attrs=read-write&load_balance_hosts=random",
        "ssl=true",
    ],
)
async def test_an_option_that_libpq_takes_works_in_every_driver(hosted, server, options, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    settings = hosted(f"{options}&application_name=fraud&options=-c%20lock_timeout%3D7s")
    assert await session(settings) == (True, "fraud", "7s")


def test_a_backup_trusts_the_machines_authorities_too(hosted, server, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    settings = hosted("sslrootcert=system&channel_binding=require")
    migrate(settings)
    dump(settings, lambda _: programs(POSTGRES), tmp_path / "dump")
    assert (tmp_path / "dump").read_bytes().startswith(b"PGDMP")


async def test_channel_binding_is_never_dropped_in_silence(hosted):
    with pytest.raises(Refusal, match=r"channel_binding=require.*self.signed.*sslrootcert=FILE"):
        await session(hosted("sslmode=require&channel_binding=require"))
    with pytest.raises(Refusal, match=r"channel_binding=require.*mismatch"):
        await session(
            hosted("sslmode=require&channel_binding=require&sslrootcert={certificate}", "127.0.0.1")
        )


async def test_the_machines_authorities_do_not_vouch_for_a_stranger(hosted):
    with pytest.raises(Refusal, match="certificate verify failed"):
        async with Database.open(hosted("sslrootcert=system")):
            pass


async def test_the_urls_keepalives_reach_the_socket(hosted):
    settings = hosted("keepalives_interval=44&keepalives_count=7")
    migrate(settings)
    async with Database.open(settings) as db, db.connection() as connection:
        names = socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT
        assert [
            transport_of(connection).get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, name)
            for name in names
        ] == [44, 7]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql+psycopg://me:hunter2@localhost/x", "must look like"),
        ("postgresql://me:a@hunter2@localhost/x", "percent-encoded"),
        ("postgresql://me:hunter2/a@localhost/x", "percent-encoded"),
        ("postgresql://me:hunter2%zz@localhost/x", "percent-encoded"),
        ("postgresql://me:hunter2%ff@localhost/x", "percent-encoded"),
        ("postgresql://me:hunter2@localhost:99999/x", "must look like"),
        (
            "postgresql://me:hunter2@localhost/x?sslmode=require&pgbouncer=true",
            "no connection option pgbouncer",
        ),
        ("postgresql://me:hunter2@localhost/x?connect_timeout=5s", "connect_timeout must be a whole number"),
        ("postgresql://me:hunter2@localhost/x?sslrootcert=system&sslmode=require", "verify-full"),
        ("postgresql://me:hunter2@localhost/x?require_auth=md5", "can't enforce require_auth"),
    ],
)
def test_a_mistake_in_a_url_is_named_and_the_password_is_not(url, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        read_url(url)
    assert "hunter2" not in str(refusal.value)
