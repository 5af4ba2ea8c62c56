"""A connection to Redis for one purpose. Redis only adds speed, and may be missing at any moment."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

from redis.asyncio import ConnectionPool, Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import (
    AuthenticationError,
    MovedError,
    NoPermissionError,
    RedisClusterException,
    RedisError,
)

from swipewatch.domain.problems import Refusal

CONNECT_SECONDS = 5
RETRY_SECONDS = 1.0
FAULTS = (RedisError, RedisClusterException, OSError, TimeoutError)

# A permission or a password needs a person to fix it, so retry less often.
_RETRY_IF_DENIED_SECONDS = 15
# The client takes any of its arguments from a URL, but only these can be written as text and suit our use.
_URL_OPTIONS = re.compile(
    "db|username|password|client_name|protocol|max_connections|health_check_interval|retry_on_timeout"
    "|socket_(timeout|connect_timeout|keepalive|read_size)"
    "|ssl_(ca_certs|ca_path|ca_data|cert_reqs|certfile|keyfile|password|ciphers|check_hostname|min_version)"
)
_FORM = "it must look like redis://user:password@host:6379/0, with the password percent-encoded"

T = TypeVar("T")
Client = Redis | RedisCluster
Call = Callable[[Client], Awaitable[T]]

log = logging.getLogger(__name__)


class RedisClient:
    """A circuit breaker: after one failure nothing waits for Redis until a background probe succeeds.

    Each purpose has its own client, because a Redis user may be allowed keys and no channels, or the reverse.
    """

    def __init__(self, url: str, purpose: str, patience: float) -> None:
        self.up = bool(url)
        self._url = _as_redis(url)
        self._purpose = purpose
        self._patience = patience
        self._fault: type[Exception] | None = None
        self.client: Client = Redis.from_url(self._url or "redis://", **_client_options())

    async def attempt(self, call: Call[T]) -> T | None:
        """The call's result, or None if Redis is down, fails or is slow."""
        if not self.up:
            return None
        try:
            return await self._in_time(call)
        except FAULTS as error:
            self.fail(error)
            return None

    def fail(self, error: Exception) -> None:
        """Marks Redis as down. Each kind of fault is logged once, however long it lasts."""
        if type(error) is not self._fault:
            reason = str(error) or "it did not answer in time"
            log.warning("Going on without Redis for %s: %s", self._purpose, reason)
        self.up, self._fault = False, type(error)

    async def run(self, probe: Call[object]) -> None:
        """Probes Redis while it is down. `probe` must need every permission that real calls need."""
        try:
            if self._url:
                await self._check(probe)
            while True:
                denied = self._fault in (NoPermissionError, AuthenticationError)
                await asyncio.sleep(_RETRY_IF_DENIED_SECONDS if denied else RETRY_SECONDS)
                if self._url and not self.up:
                    await self._check(probe)
        finally:
            await self.client.aclose()

    async def _check(self, probe: Call[object]) -> None:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                await self._routed(probe)
            if not self.up:
                await self._in_time(probe)  # Now that it is connected, it must also be quick enough.
                self.up, self._fault = True, None
                log.info("Redis is back for %s", self._purpose)
        except FAULTS as error:
            self.fail(error)

    async def _in_time(self, call: Call[T]) -> T:
        loop, limit = asyncio.get_running_loop(), asyncio.timeout(None)
        # The deadline is set in two steps, so that after this process stalls it can still read a waiting
        # reply.
        first = loop.call_later(
            self._patience * 0.8, lambda: limit.reschedule(loop.time() + self._patience * 0.2)
        )
        try:
            async with limit:
                return await self._routed(call)
        finally:
            first.cancel()

    async def _routed(self, call: Call[T]) -> T:
        """Changes to a cluster client when a node answers that another node holds the key."""
        client = self.client
        try:
            return await call(client)
        except MovedError:
            if client is self.client and isinstance(client, Redis):
                self.client = _cluster_client(self._url)
                await client.aclose()
            return await call(self.client)


def check_url(url: str) -> None:
    """Refuses a URL that no connection could be made from. It quotes nothing that could be a password."""
    names = re.findall(r"[?&](\w+)=", url.rpartition("@")[2])
    for name in names:
        if not _URL_OPTIONS.fullmatch(name):
            raise Refusal(f"the option {name} is not supported: remove it. For TLS, begin with rediss://")
    try:
        parts = urlsplit(url)
        if parts.scheme != "unix" and not re.fullmatch(r"/?[0-9]*/?", parts.path):
            raise Refusal(_FORM)
        pool = ConnectionPool.from_url(_as_redis(url))
        pool.connection_class(**pool.connection_kwargs)
    except (TypeError, RedisError):
        raise Refusal(
            f"one of these options has a wrong value, or needs rediss://: {', '.join(names)}"
        ) from None
    except ValueError:
        raise Refusal(_FORM) from None


def _as_redis(url: str) -> str:
    """Valkey speaks the same protocol, and `valkeys` is its `rediss`."""
    return re.sub("^valkey", "redis", url, flags=re.IGNORECASE)


def _cluster_client(url: str) -> RedisCluster:
    try:
        return RedisCluster.from_url(url, **_client_options())
    except TypeError as error:
        raise RedisClusterException(f"a cluster does not take one of the URL's options ({error})") from None


def _client_options() -> dict[str, Any]:
    return {"retry": Retry(NoBackoff(), 0), "socket_timeout": None}
