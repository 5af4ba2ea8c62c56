import signal
import subprocess
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest
import redis

from swipewatch.embedded.programs import REDIS, programs
from tests.processes import eventually, free_port


class OwnRedis:
    """A Redis that a test may empty, hang or kill."""

    def __init__(self, folder, *options):
        self.port = port = free_port()
        self.url = f"redis://127.0.0.1:{port}"
        self.client = redis.Redis.from_url(self.url)
        self._command = [programs(REDIS) / "redis-server", "--bind", "127.0.0.1", "--port", str(port)]
        self._command += ["--save", "", "--dir", folder, *options]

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
def limits(limits):
    return replace(limits, redis_answer_seconds=1)  # A busy machine must not pass for a hung Redis.


@pytest.fixture
def new_redis(tmp_path_factory):
    """`new_redis(*options)`: a running Redis, which is killed after the test."""
    with ExitStack() as stack:

        def new_redis(*options):
            server = OwnRedis(tmp_path_factory.mktemp("redis"), *options)
            server.start()
            stack.callback(server.kill)
            stack.callback(server.client.close)
            return server

        yield new_redis


@pytest.fixture
def own_redis(new_redis):
    return new_redis()
