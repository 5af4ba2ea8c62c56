"""Runs the application under uvicorn, in this process or in several."""

import asyncio
import gc
import logging
import multiprocessing
import os
import resource
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory
from types import FrameType

import uvicorn
from prometheus_client.multiprocess import mark_process_dead
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from swipewatch.domain.caller import COMMAND_LINE, Caller, Role
from swipewatch.domain.problems import Refusal
from swipewatch.limits import Limits
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.runtime import open_runtime
from swipewatch.server.app import App
from swipewatch.server.health import METRICS_FOLDER
from swipewatch.server.logs import configure_logs
from swipewatch.server.oidc_settings import check_oidc_settings
from swipewatch.server.transports.connections import Http, WebSocket
from swipewatch.server.transports.websocket import MAX_MESSAGE_BYTES
from swipewatch.settings import Settings

_START_SECONDS = 120
_BACKLOG = 4096
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

log = logging.getLogger(__name__)


def serve(
    settings: Settings,
    *,
    host: str,
    port: int,
    workers: int = 1,
    on_ready: Callable[[], object] | None = None,
) -> None:
    """Returns when SIGTERM or SIGINT has drained the requests. Call it from the main thread."""
    configure_logs(settings)
    asyncio.run(_check_settings(settings))
    allow_many_sockets()
    config = uvicorn_config(partial(_load, settings), settings.limits, workers)

    def ready() -> None:
        log.info("Listening on http://%s:%d/graphql", f"[{host}]" if ":" in host else host, port)
        if on_ready:
            on_ready()

    # Once it has drained, uvicorn sends itself the signal again, for the handler that was there before.
    before = {number: signal.signal(number, lambda *_: None) for number in _STOP_SIGNALS}
    try:
        with listen(host, port, settings.limits) as listener:
            if workers == 1:
                _Server(config, ready).run([listener])
            else:
                _Supervisor(config, listener, ready).run()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


async def _check_settings(settings: Settings) -> None:
    """Fails with a clear message, where a worker that can't connect would print a traceback."""
    async with open_runtime(settings) as runtime:
        check_oidc_settings(settings, Context(runtime, Caller(COMMAND_LINE, Role.ADMIN)))


def uvicorn_config(make_app: Callable[[], ASGIApp], limits: Limits, workers: int = 1) -> uvicorn.Config:
    return uvicorn.Config(
        make_app,
        factory=True,
        workers=workers,
        loop="uvloop",
        http=Http,
        ws=WebSocket,
        ws_max_size=MAX_MESSAGE_BYTES,
        # It would compress each event once for each subscriber, and keep a compressor for each.
        ws_per_message_deflate=False,
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        # Longer than a load balancer's usual minute, so that it is the one to close.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=limits.drain_seconds,
        timeout_worker_healthcheck=60,
    )


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._ready = ready

    async def main_loop(self) -> None:
        self._ready()
        await super().main_loop()


class _Supervisor(Multiprocess):
    def __init__(self, config: uvicorn.Config, listener: socket.socket, ready: Callable[[], None]) -> None:
        super().__init__(config, [listener])
        self._ready = ready

    def run(self) -> None:
        with TemporaryDirectory(prefix="swipewatch-metrics-") as os.environ[METRICS_FOLDER]:
            super().run()
        if any(process.exitcode == STARTUP_FAILURE for process in self.processes):
            raise Refusal("a worker could not start: the log says why")

    def init_processes(self) -> None:
        super().init_processes()
        if all(process.wait_until_ready(_START_SECONDS) for process in self.processes):
            self._ready()

    def keep_subprocess_alive(self) -> None:
        before = {process.pid for process in self.processes}
        super().keep_subprocess_alive()
        for pid in before - {process.pid for process in self.processes}:
            mark_process_dead(pid)  # type: ignore[no-untyped-call]

    def terminate_all(self) -> None:
        # Or else new connections would queue here, with nobody left to accept them.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def _load(settings: Settings) -> ASGIApp:
    """Runs in each worker, inside its event loop, with uvicorn's signal handlers in place."""
    configure_logs(settings)
    app = App(settings)
    loop = asyncio.get_running_loop()

    def stop(number: int, frame: FrameType | None) -> None:
        loop.call_soon_threadsafe(app.end_streams)
        if callable(handler := handlers[number]):
            handler(number, frame)

    handlers = {int(number): signal.signal(number, stop) for number in _STOP_SIGNALS}

    def orphaned(sentinel: int) -> None:
        loop.remove_reader(sentinel)
        signal.raise_signal(signal.SIGTERM)

    # A worker that outlived a killed supervisor would keep the port from the next one.
    if supervisor := multiprocessing.parent_process():
        loop.add_reader(supervisor.sentinel, orphaned, supervisor.sentinel)

    # Keeps the long-lived schema and modules out of garbage collections, which would stall requests.
    gc.freeze()
    gc.set_threshold(20_000)
    return app.asgi


def listen(host: str, port: int, limits: Limits, options: str = "--port or --host") -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:  # A name that can't be encoded is a TypeError.
        reason = getattr(error, "strerror", error)
        raise Refusal(f"can't listen on {host}:{port} ({reason}): choose another {options}") from None
    # A client that takes nothing more would keep its buffers, and its share of our limits, for ever.
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        milliseconds = round(limits.stalled_socket_seconds * 1000)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)
    return listener


def allow_many_sockets() -> None:
    """Each subscriber has one, and the usual limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2**17 if hard < 0 else min(hard, 2**17)), hard))
