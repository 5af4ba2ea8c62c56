"""What one server process holds, and the steps that every transport shares: admit, prepare, answer."""

from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec

from swipewatch.access.keyring import Grant, Keyring
from swipewatch.domain.problems import Unavailable
from swipewatch.domain.time import MICROSECOND
from swipewatch.live.cache.answers import Answer, Cache, Result
from swipewatch.live.cache.redis_store import RedisStore
from swipewatch.live.cache.versions import Versions
from swipewatch.live.streams.notifier import Notifier
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.runtime import Runtime
from swipewatch.schema.roots import schema
from swipewatch.server.capacity import Capacity
from swipewatch.server.execution import Executor, Operation, RequestError
from swipewatch.server.transports.parameters import Documents, RequestParameters

# Only these root fields are cached. All below them must depend only on the audience and the `Footprint`.
CACHED_ROOTS = frozenset(
    {
        "__typename",
        "activity",
        "card",
        "account",
        "merchant",
        "bin",
        "riskTable",
        "recurringPayments",
        "categories",
    }
)

MAX_QUERIES = 1_024
MAX_WRITES = 4_096
MAX_HELD_BYTES = 64 * 2**20

_LARGE_BYTES = 2**15
_RELEASE = version("swipewatch")
_encode = msgspec.json.Encoder().encode
_pack = msgspec.msgpack.Encoder().encode


class Request(NamedTuple):
    grant: Grant
    document: str
    operation: Operation
    parameters: RequestParameters


class Worker:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.limits = runtime, runtime.settings.limits
        self.versions = Versions(runtime.db)
        self.redis_store = RedisStore(runtime.settings.redis_url, self.limits)
        self.notifier = Notifier(runtime.db, self.versions, runtime.settings.redis_url)
        self.keyring = Keyring(runtime.db)
        # Queries have a limit of their own, so that a flood of reports refuses no transaction.
        self.queries = Capacity("queries at once", MAX_QUERIES)
        self.writes = Capacity("writes at once", MAX_WRITES)
        self.bodies = Capacity("bytes of requests at once", MAX_HELD_BYTES)
        self.cache = Cache(self.versions, self.redis_store, self.limits.memory_cache_bytes)
        self._documents = Documents(runtime.secret, self.redis_store)
        self._executor = Executor(schema)

    @property
    def redis_up(self) -> bool:
        """Whether the shared cache can be used. Without notifications, subscriptions only wake later."""
        return self.redis_store.link.up

    async def admit(self, credential: str) -> Grant:
        """Authenticates a request, after refreshing `versions` to include every earlier write."""
        await self.versions.refresh()
        return await self.keyring.authenticate(credential, self.versions.topics)

    async def prepare(self, grant: Grant, parameters: RequestParameters) -> Request:
        document = parameters.query
        if document is None or parameters.extensions:
            document = await self._documents.text_of(parameters)
        operation = self._executor.prepare(document, parameters.operation_name, grant)
        return Request(grant, document, operation, parameters)

    def cache_key(self, request: Request) -> bytes | None:
        grant, document, operation, parameters = request
        if (
            operation.kind != "query"
            or not operation.roots <= CACHED_ROOTS
            or not self.runtime.settings.cache
        ):
            return None
        asked = _RELEASE, self.versions.epoch, grant.audience, document, parameters.operation_name
        return self.runtime.secret.digest("cache", _pack(asked) + parameters.variables)

    def cached(self, key: bytes | None) -> Answer | None:
        return self.cache.peek(key) if key else None

    async def query(self, request: Request, key: bytes | None) -> tuple[Answer, bool]:
        """The answer, and whether the cache had it."""
        with self.queries:
            if key is None:
                return await self.compute(request), False
            return await self.cache.fetch(key, lambda: self.compute(request))

    async def mutate(self, request: Request) -> Answer:
        with self.writes:
            await self.before_parsing(len(request.parameters.variables))
            try:
                return await self.compute(request)
            finally:
                self.notifier.announce()

    async def before_parsing(self, size: int) -> None:
        """`size` is in bytes."""
        if size > _LARGE_BYTES:
            await self.runtime.writer.parsing.wait()

    def context(self, request: Request) -> Context:
        return Context(self.runtime, request.grant)

    async def source(self, request: Request, context: Context | None = None) -> Any:
        """What a subscription follows, as of now."""
        variables = request.parameters.read_variables()
        try:
            return await request.operation.source(context or self.context(request), variables)
        except RequestError as error:
            if error.code == "UNAVAILABLE":
                raise Unavailable(str(error)) from None
            raise

    async def compute(self, request: Request, event: object = None, context: Context | None = None) -> Answer:
        before = self.versions.version
        context = context or self.context(request)
        response = await request.operation.execute(context, request.parameters.read_variables(), event)
        spans, clock = context.footprint.spans, context.footprint.clock
        days = {(span.start.date(), (span.end - MICROSECOND).date()) for span in spans if not span.empty}
        second = int(clock.timestamp()) - 1 if clock else None
        topics = tuple(context.footprint.topics)
        return Answer(_encode(response), before, list(days), second, _result(response), topics=topics)


def _result(response: dict[str, Any]) -> Result:
    if not response.get("errors"):
        return Result.CLEAN
    if "data" not in response:
        return Result.REFUSED
    codes = {error.get("extensions", {}).get("code") for error in response["errors"]}
    return Result.UNAVAILABLE if response["data"] is None and "UNAVAILABLE" in codes else Result.ERRORS
