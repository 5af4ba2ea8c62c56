"""A Citus cluster on loopback, for `make chaos` to break. Each node is started again when it dies."""

import time
from contextlib import ExitStack, contextmanager, suppress

import psutil
import psycopg

from loadtest.servers import free_port
from swipewatch.embedded.servers import Postgres
from swipewatch.embedded.sharing import running
from tests.databases import run_sql

_OPTIONS = {
    "listen_addresses": "127.0.0.1",
    "shared_buffers": "256MB",
    "shared_preload_libraries": "citus",
    "wal_level": "logical",
    "citus.enable_statistics_collection": "off",
    "citus.local_hostname": "127.0.0.1",
    "citus.node_conninfo": "sslmode=disable",
    "citus.recover_2pc_interval": "1s",
    "citus.shard_count": 6,
}


class Node:
    def __init__(self, folder, programs):
        self.port = port = free_port()
        self.folder = folder
        self.database_url = url = f"postgresql://postgres@127.0.0.1:{port}/postgres"

        class Server(Postgres):
            def __init__(self, folder):
                super().__init__(folder)
                self.url = url

            def _command(self):
                _, *usual = super()._command()
                own = [f"--{name}={value}" for name, value in (_OPTIONS | {"port": port}).items()]
                return [programs.absolute() / "postgres", *usual, *own]

        self.kind = Server

    def kill_while_it_commits(self):
        """Kills all its processes between the two phases of a commit. False if it saw no such moment."""
        server = psutil.Process(Postgres(self.folder).process.pid())
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            processes, deadline, prepared = [*server.children(), server], time.monotonic() + 10, False
            while not prepared and time.monotonic() < deadline:
                prepared = bool(connection.execute("SELECT FROM pg_prepared_xacts").rowcount)
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        return prepared


class Cluster:
    def __init__(self, folder, programs, stack):
        self._folder, self._programs, self._stack = folder, programs, stack
        self.coordinator, self.workers = self._start(folder), []
        run_sql(self.coordinator, "SELECT citus_set_coordinator_host('127.0.0.1', %s)", self.coordinator.port)

    def add_worker(self):
        self.workers.append(worker := self._start(self._folder.with_name(f"worker-{len(self.workers) + 1}")))
        run_sql(self.coordinator, "SELECT citus_add_node('127.0.0.1', %s)", worker.port)

    def rebalance(self):
        run_sql(self.coordinator, "SELECT rebalance_table_shards(rebalance_strategy => 'by_shard_count')")

    def rows_by_worker(self, table):
        sql = """SELECT sum(result::bigint)::bigint
            FROM run_command_on_placements(%s, 'SELECT count(*) FROM %%s') GROUP BY nodeport"""
        return [count for (count,) in run_sql(self.coordinator, sql, table)]

    def _start(self, folder):
        folder.mkdir(mode=0o700)
        node = Node(folder, self._programs)
        self._stack.enter_context(running(folder, [node.kind]))
        run_sql(node, "CREATE EXTENSION citus")
        return node


@contextmanager
def cluster(folder, programs):
    """A coordinator in `folder`, and two workers beside it. `programs` is PostgreSQL's `bin` folder."""
    with ExitStack() as stack:
        made = Cluster(folder, programs, stack)
        made.add_worker()
        made.add_worker()
        yield made
