"""The part of the response cache that all processes share: bytes by key in Redis, bounded in size."""

import asyncio
from collections.abc import Sequence
from itertools import chain
from typing import Any

from swipewatch.limits import Limits
from swipewatch.live.redis_client import CONNECT_SECONDS, Call, RedisClient
from swipewatch.tasks import run_together

KEEP_SECONDS = 3600
_PAUSE_SECONDS = 0.02
_ENTRY_OVERHEAD = 100
_BATCH_ENTRIES = 1000
_BATCH_BYTES = 8 * 2**20

# Entries go into the newer of two hashes, which replaces the older when it reaches half the size limit. This
# bounds the size whatever Redis's eviction policy is.
_PUT = """
local added, half, seconds = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3]
redis.call('HSET', KEYS[1], unpack(ARGV, 4))
local size = redis.call('HINCRBY', KEYS[1], 'size', added)
if size == added then redis.call('EXPIRE', KEYS[1], seconds) end
if size > half then
    redis.call('UNLINK', KEYS[2])
    redis.call('RENAME', KEYS[1], KEYS[2])
end
"""
_GET = """
local found = redis.call('HMGET', KEYS[1], unpack(ARGV))
local older = redis.call('HMGET', KEYS[2], unpack(ARGV))
for index = 1, #ARGV do found[index] = found[index] or older[index] or '' end
return found
"""
_HASHES = ("swipewatch:{cache}:newer", "swipewatch:{cache}:older")
# The braces put all of these keys on one node of a cluster.
_PROBE_HASHES = ("swipewatch:{cache}:probe:newer", "swipewatch:{cache}:probe:older")
_PROBE = _PUT + "redis.call('HMGET', KEYS[2], 'size') redis.call('UNLINK', KEYS[2])"
_PURPOSE = "the shared cache, which needs EVAL and the keys swipewatch:*"


class RedisStore:
    """Batches concurrent reads into one Redis command, and likewise writes."""

    def __init__(self, redis_url: str, limits: Limits) -> None:
        self.link = RedisClient(redis_url, _PURPOSE, limits.redis_answer_seconds)
        self._room = limits.redis_cache_bytes
        self._reads: list[tuple[bytes, asyncio.Future[bytes]]] = []
        self._writes: dict[bytes, bytes] = {}
        self._written = 0
        self._to_read = asyncio.Event()
        self._to_write = asyncio.Event()

    async def get(self, key: bytes) -> bytes:
        """Empty on a miss, or if Redis is down."""
        if not self.link.up:
            return b""
        found: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._reads.append((key, found))
        self._to_read.set()
        return await found

    def put(self, key: bytes, value: bytes) -> None:
        """Stores it soon, unless too much is already waiting."""
        if self.link.up and len(self._writes) < _BATCH_ENTRIES and self._written < _BATCH_BYTES:
            self._writes[key] = value
            self._written += len(value) + _ENTRY_OVERHEAD
            self._to_write.set()

    async def run(self) -> None:
        probe = _script(_PROBE, _PROBE_HASHES, [1, 0, 1, "probe", ""])
        await run_together(self.link.run(probe), self._read(), self._write())

    async def _read(self) -> None:
        while await self._to_read.wait():
            reads, self._reads = self._reads[:_BATCH_ENTRIES], self._reads[_BATCH_ENTRIES:]
            if not self._reads:
                self._to_read.clear()
            values = await self.link.attempt(_script(_GET, _HASHES, [key for key, _ in reads]))
            for (_, found), value in zip(reads, values or [b""] * len(reads), strict=True):
                if not found.done():
                    found.set_result(value)

    async def _write(self) -> None:
        while await self._to_write.wait():
            self._to_write.clear()
            arguments = [self._written, self._room // 2, KEEP_SECONDS, *chain(*self._writes.items())]
            self._writes, self._written = {}, 0
            await self.link.attempt(_script(_PUT, _HASHES, arguments))
            await asyncio.sleep(_PAUSE_SECONDS)


async def clear_redis_store(redis_url: str) -> None:
    """Deletes all entries. Outdated ones are never served, but may name a person who was erased."""
    link = RedisClient(redis_url, _PURPOSE, patience=CONNECT_SECONDS)
    try:
        await link.attempt(lambda client: client.unlink(*_HASHES))
    finally:
        await link.client.aclose()


def _script(source: str, keys: Sequence[str], arguments: Sequence[Any]) -> Call[Any]:
    return lambda client: client.eval(source, len(keys), *keys, *arguments)
