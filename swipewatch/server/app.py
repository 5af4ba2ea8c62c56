"""The Starlette application: which address does what."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.routing import Route, WebSocketRoute
from starlette.types import Receive, Scope, Send

from swipewatch.db.backends import backend
from swipewatch.resolvers.runtime import open_runtime
from swipewatch.server import health, pages
from swipewatch.server.exchange import Exchange
from swipewatch.server.ingest import ingest
from swipewatch.server.jobs import running_jobs
from swipewatch.server.over_http import graphql
from swipewatch.server.sockets import Socket
from swipewatch.server.subscriptions import Subscriptions
from swipewatch.server.worker import Worker
from swipewatch.settings import Settings

log = logging.getLogger(__name__)


def create_app(settings: Settings) -> Starlette:
    """The database must be migrated already."""
    routes = [
        Route("/graphql", _GraphQL(), methods=["GET", "POST"]),
        WebSocketRoute("/graphql", _GraphQL()),
        Route("/ingest", _Endpoint(ingest), methods=["POST"]),
        Route("/healthz", _Endpoint(health.alive), methods=["GET"]),
        Route("/readyz", _Endpoint(health.ready), methods=["GET"]),
        Route("/metrics", _Endpoint(health.metrics), methods=["GET"]),
        Route("/{path:path}", pages.file_or_console),
    ]
    return Starlette(routes=routes, middleware=_cors(settings), lifespan=partial(_lifespan, settings))


def end_streams(app: Starlette) -> None:
    """For when the server begins to drain."""
    if subscriptions := getattr(app.state, "subscriptions", None):
        subscriptions.stop()


@asynccontextmanager
async def _lifespan(settings: Settings, app: Starlette) -> AsyncIterator[dict[str, Any]]:
    async with open_runtime(settings) as runtime:
        worker = Worker(runtime)
        subscriptions = app.state.subscriptions = Subscriptions(worker)
        async with running_jobs(worker, subscriptions):
            log.info("Serving from %s", backend(runtime.db.timescale).name)
            yield {"worker": worker, "subscriptions": subscriptions}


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
class _Endpoint:
    handle: Callable[[Worker, Exchange], Awaitable[None]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = Exchange(scope, receive, send)
        try:
            await self.handle(scope["state"]["worker"], exchange)
        except ClientDisconnect:
            pass
        except Exception as error:
            if exchange.started:
                raise
            await exchange.refuse(error)
        finally:
            exchange.close()


class _GraphQL:
    _over_http = _Endpoint(graphql)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await Socket(
                scope["state"]["worker"], scope["state"]["subscriptions"], scope, receive, send
            ).serve()
        elif scope["method"] != "POST" and _wants_page(dict(scope["headers"])):
            await pages.page("graphiql.html")(scope, receive, send)
        else:
            await self._over_http(scope, receive, send)


def _wants_page(headers: dict[bytes, bytes]) -> bool:
    return b"text/html" in headers.get(b"accept", b"") and b"authorization" not in headers
