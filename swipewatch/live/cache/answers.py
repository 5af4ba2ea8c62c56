"""The response cache. An answer is reused until something that it was computed from changes."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from datetime import date
from enum import IntEnum

import msgspec
from cachetools import LRUCache
from msgspec import Struct

from swipewatch.domain.topics import Topic
from swipewatch.live.cache.redis_store import RedisStore
from swipewatch.live.cache.versions import Versions

LARGEST_BYTES = 4 * 2**20
_ENTRY_OVERHEAD = 800
_SPAN_BYTES = 130
_SUBSCRIBER_BYTES = 5_000


class Result(IntEnum):
    CLEAN = 0
    ERRORS = 1  # It ran, and some field failed.
    UNAVAILABLE = 2  # No data could be had now. Sending it again is safe.
    REFUSED = 3  # It never ran.


class Answer(Struct, array_like=True, gc=False):
    """An encoded GraphQL response, with what the cache needs to tell whether it is still valid."""

    body: bytes
    version: int  # The store's version before any data was read.
    days: list[tuple[date, date]]  # The first and last UTC day of each span that was read.
    second: int | None  # The second in which it read the clock, if it depends on the current time.
    result: Result = Result.CLEAN
    gzipped: bytes | None = None
    topics: tuple[Topic, ...] = ()  # Those that were read.

    @property
    def shareable(self) -> bool:
        """Whether a version can tell if it is still valid."""
        return Topic.CASES not in self.topics

    def holds(self, versions: Versions, version: int, second: int) -> bool:
        """Whether the answer is still valid for a request that arrived at this version and second."""
        if self.second is not None and self.second < second:
            return False
        if self.version < version:
            if not versions.unchanged_since(self.version, self.days, self.topics):
                return False
            self.version = versions.version
        return True


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Answer).decode


def _size(answer: Answer) -> int:
    """The bytes that an answer takes, allowing for a compressed copy."""
    return len(answer.body) * 5 // 4 + len(answer.days) * _SPAN_BYTES + _ENTRY_OVERHEAD


class Cache:
    def __init__(self, versions: Versions, redis_store: RedisStore, room: int) -> None:
        self._versions = versions
        self._redis_store = redis_store
        self._room = room
        self._largest = min(LARGEST_BYTES, room)
        self._kept: LRUCache[bytes, Answer] = LRUCache(room, getsizeof=_size)
        self._in_progress: dict[bytes, list[asyncio.Future[Answer | None]]] = {}

    def make_room(self, subscribers: int) -> None:
        """Shrinks the cache, to a quarter at most, so that it shares one memory budget with subscribers."""
        whole = int(self._kept.maxsize)
        self._room = max(whole // 4, whole - subscribers * _SUBSCRIBER_BYTES)
        self._trim()

    def peek(self, key: bytes) -> Answer | None:
        """A valid answer from this process's memory. Refresh `versions` before calling this or `fetch`."""
        answer = self._kept.get(key)
        versions = self._versions
        return answer if answer and answer.holds(versions, versions.version, int(time.time())) else None

    async def fetch(self, key: bytes, compute: Callable[[], Awaitable[Answer]]) -> tuple[Answer, bool]:
        """The answer, and whether it was a cache hit. Identical queries share one computation.

        `key` must include the store's epoch.
        """
        arrival = self._versions, self._versions.version, int(time.time())
        # An identical query that started before this one arrived may have missed a write. If so, we wait
        # for the next one, or compute the answer ourselves.
        while (followers := self._in_progress.get(key)) is not None:
            followers.append(finished := asyncio.get_running_loop().create_future())
            for shared in await finished, self._kept.get(key):
                if shared and shared.shareable and shared.holds(*arrival):
                    return shared, True

        followers = self._in_progress[key] = []
        answer = None
        try:
            if (stored := await self._redis_store.get(key)) and (found := _decode(stored)).holds(*arrival):
                answer = self._kept[key] = found
                self._trim()
                return answer, True
            answer = await compute()
            if answer.result is Result.CLEAN and answer.shareable and _size(answer) <= self._largest:
                # Copied, because the encoder's buffer is up to half as large again as the text.
                answer.body = bytes(memoryview(answer.body))
                self._kept[key] = answer
                self._trim()
                self._redis_store.put(key, _encode(answer))
            return answer, False
        finally:
            del self._in_progress[key]
            for follower in followers:
                if not follower.done():
                    follower.set_result(answer)

    def _trim(self) -> None:
        while self._kept.currsize > self._room:
            self._kept.popitem()
