"""How PostgreSQL and Redis are set up and tuned. Each listens only on a socket in its own closed folder."""

import os
import shutil
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from psycopg import pq

from swipewatch.embedded.process import HERE, Process
from swipewatch.embedded.programs import POSTGRES, REDIS, programs

LONGEST_SOCKET = "postgres/.s.PGSQL.5432"


class Postgres:
    def __init__(self, folder: Path) -> None:
        self.process = Process(folder / "postgres", "postmaster.pid")
        self.url = f"postgresql:///postgres?host={quote(str(self.process.home))}&port=5432&user=postgres"

    def start(self) -> None:
        self.process.start(self._command, lambda: pq.PGconn.ping(self.url.encode()) == pq.Ping.OK)

    def _command(self) -> list[str | Path]:
        if not self.process.home.exists():
            self._create()
        (self.process.home / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
        options = [f"--{name}={value}" for name, value in tuning(memory_megabytes()).items()]
        private = ["--listen_addresses=", "--unix_socket_directories=."]
        return [programs(POSTGRES) / "postgres", "-D", HERE, *private, *options]

    def _create(self) -> None:
        """Built aside and renamed, so that a start cut short leaves no half of a cluster."""
        draft = self.process.home.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        self.process.make_folder(draft)
        locale = ["--encoding=UTF8", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        initdb = programs(POSTGRES) / "initdb"
        self.process.run([initdb, "-D", HERE, "--username=postgres", "--auth=trust", *locale], draft)
        draft.rename(self.process.home)


class Redis:
    def __init__(self, folder: Path) -> None:
        self.process = Process(folder / "redis", "redis.pid")
        self._socket = self.process.home / "redis.sock"
        self.url = f"unix://{quote(str(self._socket))}"

    def start(self) -> None:
        self.process.start(self._command, self._answers)

    def _command(self) -> list[str | Path]:
        self.process.make_folder(self.process.home)
        options = {
            "port": "0",
            "unixsocket": self._socket.name,
            "pidfile": self.process.pid_name,
            "save": "",
            "maxmemory": f"{min(memory_megabytes() // 16, 1024)}mb",
            "maxmemory-policy": "allkeys-lru",
            "loglevel": "warning",
        }
        words = [word for name, value in options.items() for word in (f"--{name}", value)]
        return [programs(REDIS) / "redis-server", *words]

    def _answers(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self._socket)) == 0


def tuning(megabytes: int) -> dict[str, str | int | float]:
    """PostgreSQL's settings for a machine with this much memory. Durability is left as it comes."""
    return {
        "max_connections": 300,
        "shared_buffers": f"{min(megabytes // 4, 16_384)}MB",
        "effective_cache_size": f"{megabytes * 2 // 3}MB",
        "work_mem": f"{max(min(megabytes // 256, 128), 4)}MB",
        "maintenance_work_mem": f"{min(megabytes // 16, 1024)}MB",
        # After each checkpoint, every index page touched is logged whole: so few checkpoints.
        "max_wal_size": f"{min(max(megabytes // 3, 2048), 16_384)}MB",
        "checkpoint_timeout": "15min",
        "wal_compression": "lz4",
        "client_connection_check_interval": "2s",  # A killed command's query ends with it.
        # A report that had more processes than there are cores would be no faster, and would stall decisions.
        "max_parallel_workers": (os.cpu_count() or 1) - 1,
        "random_page_cost": 1.1,
        "jit": "off",  # Compiling takes longer than most of our queries.
        # Index-only scans and plans depend on vacuum keeping up with a table that mostly grows.
        "autovacuum_naptime": "15s",
        "autovacuum_vacuum_insert_scale_factor": 0.02,
        "autovacuum_analyze_scale_factor": 0.05,
        # No statement and no value of a user's reaches the log.
        "log_min_error_statement": "panic",
        "log_error_verbosity": "terse",
        "log_checkpoints": "off",
    }


def memory_megabytes() -> int:
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # A container's limit, if there is one.
        size = min(size, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return size >> 20
