"""PostgreSQL servers that a test may break: a primary, and real streaming standbys of it."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import quote

from swipewatch.db.admin.migrate import migrate
from swipewatch.embedded.programs import POSTGRES, programs
from swipewatch.embedded.servers import Postgres
from tests.databases import run_sql
from tests.processes import eventually


class LeanPostgres(Postgres):
    """The embedded server, tuned for tiny databases that need not outlive a crash of the machine."""

    def _command(self):
        # Each new connection and each TRUNCATE takes longer the more buffers there are.
        lean = ["--shared_buffers=128MB", "--fsync=off", "--full_page_writes=off", "--wal_init_zero=off"]
        return [*super()._command(), *lean]


class Node(LeanPostgres):
    """Unlike a data folder's own server, it stays dead when killed."""

    def __init__(self, folder):
        folder.mkdir()
        super().__init__(folder)
        self.database_url = self.url

    def sql(self, statement, *values):
        return run_sql(self, statement, *values)

    def set(self, name, value):
        self.sql(f"ALTER SYSTEM SET {name} = '{value}'")
        self.sql("SELECT pg_reload_conf()")

    def kill(self):
        with suppress(ProcessLookupError):
            os.kill(self.process.pid(), signal.SIGKILL)
        eventually(lambda: not self.process.is_alive())

    def promote(self):
        self.sql("SELECT pg_promote(wait => false)")
        eventually(lambda: self.sql("SELECT pg_is_in_recovery()") == [(False,)])

    def wait_for(self, primary):
        ((written,),) = primary.sql("SELECT pg_current_wal_flush_lsn()")
        eventually(lambda: self.sql("SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", written) == [(True,)])


@contextmanager
def primary(folder, settings):
    node = Node(folder)
    node.start()
    try:
        migrate(settings.model_copy(update={"database_url": node.url}))
        yield node
    finally:
        node.process.stop()


@contextmanager
def standby(folder, primary):
    node = Node(folder)
    home = node.process.home
    copy = [programs(POSTGRES) / "pg_basebackup", "-d", primary.url, "-D", home, "-R", "-N", "-c", "fast"]
    subprocess.run(copy, check=True, capture_output=True)
    owner = primary.process.home.stat()
    for path in (home, *home.rglob("*")):
        shutil.chown(path, owner.st_uid, owner.st_gid)
    # The primary's own folder may be closed to the standby's user, but not its working directory.
    reachable = f"/proc/{primary.process.pid()}/cwd" if os.geteuid() == 0 else primary.process.home
    with (home / "postgresql.auto.conf").open("a") as conf:
        conf.write(f"primary_conninfo = 'host={reachable} user=postgres'\n")
        conf.write("hot_standby_feedback = on\nmax_standby_streaming_delay = -1\n")
    node.start()
    try:
        node.wait_for(primary)
        yield node
    finally:
        node.process.stop()


def url_of(*nodes):
    hosts = ",".join(quote(str(node.process.home), safe="") for node in nodes)
    return f"postgresql://postgres@{hosts}/postgres"
