import signal
import subprocess
from contextlib import suppress

import pytest
import redis

from swipewatch.embedded.programs import REDIS, programs
from swipewatch.live import link
from tests.processes import eventually, free_port
from tests.server.conftest import api  # noqa: F401


class OwnRedis:
    """A Redis that a test may empty, hang or kill."""

    def __init__(self, folder):
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}"
        self.client = redis.Redis.from_url(self.url)
        self._command = [programs(REDIS) / "redis-server", "--bind", "127.0.0.1", "--port", str(port)]
        self._command += ["--save", "", "--dir", folder]

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def hang(self):
        self._process.send_signal(signal.SIGSTOP)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


@pytest.fixture
def own_redis(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "PATIENCE_SECONDS", 1)  # A busy machine must not pass for a hung Redis.
    server = OwnRedis(tmp_path)
    server.start()
    yield server
    server.client.close()
    server.kill()
