"""Servers under test, as real processes on loopback."""

import resource
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx
import psutil

from loadtest.stores import PROGRAM, Store

LIMIT_MEGABYTES = 500

_START_SECONDS = 120


class WrongAnswer(Exception):
    """No figure is reported for work that was not done right."""


@dataclass
class Server:
    port: int
    key: str
    http: httpx.Client
    process: psutil.Process
    start_seconds: float = 0
    peak_megabytes: float = 0  # Resident, of its largest process, sampled twice a second.

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def post(self, document: str, variables: Mapping[str, object] | None = None) -> httpx.Response:
        return self.http.post("/graphql", json={"query": document, "variables": variables or {}})

    def ask(self, document: str, variables: Mapping[str, object] | None = None) -> Any:
        """The response's data."""
        response = self.post(document, variables).json()
        if response.get("errors"):
            raise WrongAnswer(response["errors"][0]["message"])
        return response["data"]

    def processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes())


@contextmanager
def serve(store: Store, *, workers: int = 1, **settings: object) -> Iterator[Server]:
    """`swipewatch serve` on the store, with any settings changed: `serve(store, cache=False)`."""
    port = free_port()
    command = [str(PROGRAM), "serve", f"--port={port}", f"--workers={workers}"]
    with started(command, store.environment(**settings), port, store.settings.admin_key) as server:
        while not server.http.get("/readyz").is_success:
            time.sleep(0.02)
        yield server


@contextmanager
def started(command: Sequence[str], environment: Mapping[str, str], port: int, key: str) -> Iterator[Server]:
    """Any GraphQL server, once it answers."""
    began, done = time.perf_counter(), threading.Event()
    headers = {"Authorization": f"Bearer {key}", "Accept-Encoding": "identity"}
    with (
        # Linux shares the cores out among sessions, and a real server has its own, apart from its clients.
        subprocess.Popen(command, env=environment, start_new_session=True) as child,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=300, trust_env=False
        ) as http,
    ):
        server = Server(port, key, http, psutil.Process(child.pid))
        try:
            while not _answers(server):
                if child.poll() is not None or time.perf_counter() - began > _START_SECONDS:
                    raise WrongAnswer(f"{command[0]} did not start")
                time.sleep(0.02)
            server.start_seconds = time.perf_counter() - began
            threading.Thread(target=_watch_memory, args=(server, done), daemon=True).start()
            yield server
        finally:
            done.set()
            child.terminate()


def children_cpu_seconds() -> float:
    """Of the programs that this one has run to their end."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _answers(server: Server) -> bool:
    with suppress(httpx.TransportError):
        return server.post("{ __typename }").is_success
    return False


def _watch_memory(server: Server, done: threading.Event) -> None:
    while not done.wait(0.5):
        with suppress(psutil.NoSuchProcess):
            # The copy has a process and a memory limit of its own.
            serving = (
                each for each in server.processes() if "swipewatch.db.columnar.server" not in each.cmdline()
            )
            largest = max(process.memory_info().rss for process in serving) / 2**20
            server.peak_megabytes = max(server.peak_megabytes, largest)
