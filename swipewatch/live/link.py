"""Redis, as a help that may be missing at any moment."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

PATIENCE_SECONDS = 0.25
RETRY_SECONDS = 1.0
FAULTS = (RedisError, OSError, TimeoutError)

T = TypeVar("T")
log = logging.getLogger(__name__)


class Link:
    """After one failure nothing waits for Redis again, until a probe in the background finds it well."""

    def __init__(self, url: str) -> None:
        self.redis: Redis = Redis.from_url(
            url or "redis://", retry=Retry(NoBackoff(), 0), socket_timeout=None
        )
        self.up = bool(url)
        self._configured = bool(url)

    async def attempt(self, call: Callable[[], Awaitable[T]]) -> T | None:
        if not self.up:
            return None
        loop, limit = asyncio.get_running_loop(), asyncio.timeout(None)
        # In two steps, so that a stall of our own, with the reply waiting to be read, isn't blamed on Redis.
        first = loop.call_later(
            PATIENCE_SECONDS * 0.8, lambda: limit.reschedule(loop.time() + PATIENCE_SECONDS * 0.2)
        )
        try:
            async with limit:
                return await call()
        except FAULTS as error:
            if self.up:
                log.warning("Redis failed, so we go on without it: %r", error)
            self.up = False
            return None
        finally:
            first.cancel()

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(RETRY_SECONDS)
                if self._configured and not self.up:
                    await self._probe()
        finally:
            await self.redis.aclose()

    async def _probe(self) -> None:
        with suppress(*FAULTS):
            async with asyncio.timeout(RETRY_SECONDS):
                await self.redis.ping()
            self.up = True
            log.info("Redis is back")
