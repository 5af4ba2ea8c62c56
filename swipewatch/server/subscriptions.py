"""A process's open subscriptions, whatever their transport: limits, shared feeds, and when each must end."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import msgspec

from swipewatch.domain.keys import Grant
from swipewatch.domain.problems import Refusal, Unavailable
from swipewatch.limits import Limits
from swipewatch.live.cache.answers import Answer
from swipewatch.live.prometheus import SUBSCRIBERS
from swipewatch.live.streams.feeds import EventFeed, LiveQuery, Send
from swipewatch.resolvers.subscriptions import EventSource, resume_point
from swipewatch.server.event_pages import EventPages
from swipewatch.server.worker import Request, Worker

_STOPPING = "this instance is stopping: connect again"
_REWOUND = "the store has gone back to an earlier state: connect again"


class Interrupted(Unavailable):
    """Ends a subscription in the way that makes its client connect again."""


@dataclass(slots=True)
class _Holder:
    """The subscriptions that one key or token opened, and when that credential was last checked."""

    keys_version: tuple[int, int] | None = None
    expires_at: float | None = None
    endings: set[Callable[[Refusal], None]] = field(default_factory=set)


@dataclass(slots=True)
class _Shared:
    feed: EventFeed | LiveQuery
    cleanup: ExitStack
    subscribers: int = 0


class _Quota(NamedTuple):
    kind: str
    holder: Hashable
    limit: int


class Subscriptions:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._limits = worker, worker.limits
        self._holders: dict[str, _Holder] = {}
        self._feeds: dict[Hashable, _Shared] = {}
        self._open: Counter[_Quota] = Counter()
        self._live_queries: Counter[_Quota] = Counter()
        self._stopping = False
        # After a restore, subscribers must reconnect, since their cursors are ahead of the store.
        worker.versions.on_rewind.append(partial(self._interrupt, _REWOUND))

    async def serve(
        self, credential: str, request: Request, begin: Callable[[], Awaitable[None]], send: Send
    ) -> None:
        """Calls `begin` once the subscription is set up, then `send` with each response, until it raises."""
        heads, cursor = self._worker.versions.heads, 0
        source = await self._worker.source(request)
        if isinstance(source, EventSource):
            cursor = heads[source.stream]
            if source.after is not None:
                cursor = await resume_point(self._worker.runtime, source.stream, source.after)
        reasons: list[Refusal] = []

        def end(reason: Refusal) -> None:
            if not reasons:
                reasons.append(reason)
                deadline.reschedule(0)

        try:
            async with asyncio.timeout(None) as deadline:
                with self._counted(credential, request, end), self._feed(request, source) as feed:
                    await begin()
                    await (feed.follow(cursor, send) if isinstance(feed, EventFeed) else feed.follow(send))
        except TimeoutError as error:
            raise (reasons[0] if reasons else error) from None

    async def check_credentials(self) -> None:
        """Ends the subscriptions of revoked keys and expired tokens."""
        topics, now = self._worker.versions.topics, time.time()
        keys_version = self._worker.keyring.version(topics)
        for credential, holder in list(self._holders.items()):
            if holder.keys_version == keys_version and (holder.expires_at is None or now < holder.expires_at):
                continue
            try:
                grant = await self._worker.keyring.authenticate(credential, topics, may_fetch=False)
            except Unavailable:
                raise
            except Refusal as refusal:
                for end in holder.endings:
                    end(refusal)
            else:
                holder.keys_version, holder.expires_at = keys_version, grant.expires_at

    def stop(self) -> None:
        """Ends all streams, which would otherwise keep a draining server waiting for ever."""
        self._stopping = True
        self._interrupt(_STOPPING)

    def _interrupt(self, reason: str) -> None:
        for holder in self._holders.values():
            for end in holder.endings:
                end(Interrupted(reason))

    @contextmanager
    def _counted(self, credential: str, request: Request, end: Callable[[Refusal], None]) -> Iterator[None]:
        if self._stopping:
            raise Interrupted(_STOPPING)
        with _one_of(self._open, _subscription_quotas(request.grant, self._limits), "open subscriptions"):
            holder = self._holders.setdefault(credential, _Holder())
            holder.endings.add(end)
            self._tally(1)
            try:
                yield
            finally:
                self._tally(-1)
                holder.endings.remove(end)
                if not holder.endings:
                    del self._holders[credential]

    def _tally(self, change: int) -> None:
        self._worker.notifier.listeners += change
        self._worker.cache.make_room(self._worker.notifier.listeners)
        SUBSCRIBERS.inc(change)

    @contextmanager
    def _feed(self, request: Request, source: object) -> Iterator[EventFeed | LiveQuery]:
        key = _identity(request, source)
        shared = self._feeds.get(key)
        if shared is None:
            shared = self._feeds[key] = self._new_feed(request, source)
        shared.subscribers += 1
        try:
            yield shared.feed
        finally:
            shared.subscribers -= 1
            if not shared.subscribers:
                self._feeds.pop(key).cleanup.close()

    def _new_feed(self, request: Request, source: object) -> _Shared:
        versions, notifier, cleanup = self._worker.versions, self._worker.notifier, ExitStack()
        feed: EventFeed | LiveQuery
        if isinstance(source, EventSource):
            read = EventPages(self._worker, request).read
            feed = EventFeed(versions, notifier.streams[source.stream], source.pins, read)
        else:
            quotas = _live_query_quotas(request.grant, self._limits)
            cleanup.enter_context(_one_of(self._live_queries, quotas, "different live queries"))
            feed = LiveQuery(
                versions, notifier, partial(self._live_answer, request), self._limits.live_query_seconds
            )
        cleanup.callback(feed.close)
        return _Shared(feed, cleanup)

    async def _live_answer(self, request: Request) -> Answer:
        context = self._worker.context(request)
        return await self._worker.compute(request, await self._worker.source(request, context), context)


def _subscription_quotas(grant: Grant, limits: Limits) -> list[_Quota]:
    of_key = _Quota("key", grant.key, limits.subscriptions_per_key)
    return (
        [_Quota("scope", (grant.key, grant.scope), limits.subscriptions_per_scope), of_key]
        if grant.scope
        else [of_key]
    )


def _live_query_quotas(grant: Grant, limits: Limits) -> list[_Quota]:
    if grant.scope is None:
        return [_Quota("key", grant.key, limits.live_queries_per_key)]
    return [
        _Quota("scope", (grant.key, grant.scope), limits.live_queries_per_scope),
        _Quota("key", grant.key, limits.scoped_live_queries_per_key),
    ]


@contextmanager
def _one_of(counts: Counter[_Quota], quotas: list[_Quota], what: str) -> Iterator[None]:
    for quota in quotas:
        if counts[quota] >= quota.limit:
            raise Refusal(f"this {quota.kind} is at its limit of {quota.limit:,} {what}", code="TOO_MANY")
    counts.update(quotas)
    try:
        yield
    finally:
        counts.subtract(quotas)
        for quota in quotas:
            if not counts[quota]:
                del counts[quota]


def _identity(request: Request, source: object) -> Hashable:
    """Equal for subscriptions that get the same response to each event, wherever each of them resumed."""
    variables = request.parameters.read_variables()
    if isinstance(source, EventSource) and source.after is not None:
        cursors = [name for name, value in variables.items() if value == source.after]
        # Named twice: where it is declared, and as the cursor.
        if len(cursors) == 1 and request.document.count(f"${cursors[0]}") == 2:
            variables[cursors[0]] = True
    asked = request.grant.audience, request.document, request.parameters.operation_name
    return *asked, msgspec.json.encode(variables, order="sorted")
