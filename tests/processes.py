"""The product as real processes."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

PROGRAM = str(Path(sys.executable).with_name("swipewatch"))


def environment(settings):
    chosen = settings.model_dump(exclude_defaults=True, warnings=False)
    return {**os.environ, **{f"SWIPEWATCH_{name.upper()}": str(value) for name, value in chosen.items()}}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=60):
    """The first true value that `check()` gives."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"{check} stayed false for {seconds} s"
        time.sleep(0.05)
    return value


class Server:
    """`swipewatch serve`. After `stop` or `kill`, `start` brings it back on the same port."""

    def __init__(self, settings, log, options=(), command="serve"):
        self.settings = settings
        self.log = log
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.key = settings.admin_key
        self.headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        self.http = httpx.Client(base_url=self.url, headers=self.headers, timeout=60, trust_env=False)
        self._command = [PROGRAM, command, "--port", str(self.port), *options]

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, env=environment(self.settings), stdout=log, stderr=log, start_new_session=True
            )
        eventually(self.is_ready, 120)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success
        return False

    def respond(self, document, variables=None):
        return self.http.post("/graphql", json={"query": document, "variables": variables}).json()

    def ask(self, document, variables=None):
        response = self.respond(document, variables)
        assert not response.get("errors"), response["errors"]
        return response["data"]

    def stop(self):
        """Sends SIGTERM, and returns the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """Sends SIGKILL to it and its workers."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def close(self):
        self.http.close()
        self.kill()
