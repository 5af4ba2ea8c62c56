"""The Starlette application: its routes, start-up and shutdown."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.gzip import DEFAULT_EXCLUDED_CONTENT_TYPES, GZipMiddleware
from starlette.requests import ClientDisconnect
from starlette.routing import Route, Router, WebSocketRoute
from starlette.types import Receive, Scope, Send

from swipewatch.domain.problems import Unavailable
from swipewatch.processors.connected import processors
from swipewatch.resolvers.runtime import open_runtime
from swipewatch.server import health, static_files
from swipewatch.server.jobs import running_jobs
from swipewatch.server.subscriptions import Subscriptions
from swipewatch.server.transports import export, sign_in, uploads
from swipewatch.server.transports.exchange import Exchange
from swipewatch.server.transports.http import COMPRESS_FROM_BYTES, graphql
from swipewatch.server.transports.ingest import ingest
from swipewatch.server.transports.processors import ProcessorCalls
from swipewatch.server.transports.websocket import Socket
from swipewatch.server.worker import Worker
from swipewatch.settings import Settings

_PACKED = (*DEFAULT_EXCLUDED_CONTENT_TYPES, "application/vnd.apache.parquet")
# GraphQL's replies are compressed apart from these, so that the cache can keep the result.
_GZIP = [Middleware(GZipMiddleware, COMPRESS_FROM_BYTES, compresslevel=1, exclude_content_types=_PACKED)]

log = logging.getLogger(__name__)


class App:
    """`asgi` is what a server runs. The database must be migrated already."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._subscriptions: Subscriptions | None = None
        routes = [
            Route("/graphql", _GraphQL(), methods=["GET", "POST"]),
            WebSocketRoute("/graphql", _GraphQL()),
            Route("/ingest", Endpoint(ingest), methods=["POST"]),
            *(
                Route(each.path, Endpoint(ProcessorCalls(each)), methods=["POST"])
                for each in processors(settings)
            ),
            Route("/import", Endpoint(uploads.describe), methods=["GET"]),
            Route("/import", Endpoint(uploads.upload), methods=["POST"]),
            Route("/export", Endpoint(export.transactions), methods=["GET", "POST"], middleware=_GZIP),
            *(
                Route(f"/export/{each.__name__}", Endpoint(each), methods=["GET", "POST"], middleware=_GZIP)
                for each in (export.adjustments, export.rates, export.rejected)
            ),
            Route("/auth", Endpoint(sign_in.describe), methods=["GET"]),
            Route("/auth/start", Endpoint(sign_in.start), methods=["POST"]),
            Route("/auth/finish", Endpoint(sign_in.finish), methods=["POST"]),
            Route("/auth/renew", Endpoint(sign_in.renew), methods=["POST"]),
            Route("/auth/end", Endpoint(sign_in.end), methods=["POST"]),
            Route("/healthz", Endpoint(health.alive), methods=["GET"]),
            Route("/readyz", Endpoint(health.ready), methods=["GET"]),
            Route("/metrics", Endpoint(health.metrics), methods=["GET"]),
            Route("/{path:path}", static_files.file_or_console, middleware=_GZIP),
        ]
        # A bare router: the endpoints answer their own failures, so no layer need wrap every reply.
        self.asgi = Router(routes, lifespan=self._lifespan, middleware=_cors(settings))

    def end_streams(self) -> None:
        """For when the server begins to drain."""
        if self._subscriptions:
            self._subscriptions.stop()

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[dict[str, Any]]:
        async with open_runtime(self._settings) as runtime:
            worker = Worker(runtime)
            self._subscriptions = Subscriptions(worker)
            async with running_jobs(worker, self._subscriptions):
                log.info("Serving from %s", runtime.db.backend.name)
                yield {"worker": worker, "subscriptions": self._subscriptions}
                asyncio.get_running_loop().call_later(worker.limits.pool_close_seconds, runtime.db.hang_up)


def _cors(settings: Settings) -> list[Middleware]:
    origins = [origin.rstrip("/") for origin in settings.cors_origins.replace(",", " ").split()]
    cors = Middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=["GET", "POST"],
        allow_headers=["*"],
        expose_headers=["retry-after", "x-cache", "content-disposition"],
    )
    return [cors] if origins else []


@dataclass(frozen=True)
class Endpoint:
    handle: Callable[[Worker, Exchange], Awaitable[None]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        worker = scope["state"]["worker"]
        exchange = Exchange(scope, receive, send, worker.limits.silent_body_seconds)
        try:
            await self.handle(worker, exchange)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:
            # The time to drain is over. uvicorn would answer 500, which no client takes for "send it again".
            if exchange.started:
                raise
            exchange.stop_reading()
            await exchange.refuse(Unavailable("this instance is stopping: send the request again"))
        except Exception as error:
            if exchange.started:
                raise
            await exchange.refuse(error)
        finally:
            exchange.close()


class _GraphQL:
    _over_http = Endpoint(graphql)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await Socket(
                scope["state"]["worker"], scope["state"]["subscriptions"], scope, receive, send
            ).serve()
        elif scope["method"] != "POST" and _wants_page(scope):
            await static_files.page("graphiql.html")(scope, receive, send)
        else:
            await self._over_http(scope, receive, send)


def _wants_page(scope: Scope) -> bool:
    headers = dict(scope["headers"])
    browser = b"text/html" in headers.get(b"accept", b"") and b"authorization" not in headers
    return browser or not scope["query_string"]
