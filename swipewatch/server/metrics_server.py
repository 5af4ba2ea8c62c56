"""`/metrics` and `/healthz` for a command that serves nothing else."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from typing import Any

import uvicorn
from starlette.routing import Route, Router

from swipewatch.resolvers.runtime import Runtime
from swipewatch.server import health
from swipewatch.server.app import Endpoint
from swipewatch.server.run import listen, uvicorn_config
from swipewatch.server.worker import Worker
from swipewatch.tasks import stop


class _Server(uvicorn.Server):
    def capture_signals(self) -> Any:
        return nullcontext()  # The command decides what a signal does.


@asynccontextmanager
async def serving_metrics(runtime: Runtime, host: str, port: int) -> AsyncIterator[None]:
    worker = Worker(runtime)

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[dict[str, Any]]:
        versions = asyncio.create_task(worker.versions.run())  # Checking a key needs them.
        yield {"worker": worker}
        await stop([versions])

    routes = [Route("/healthz", Endpoint(health.alive)), Route("/metrics", Endpoint(health.own_metrics))]
    server = _Server(uvicorn_config(lambda: Router(routes, lifespan=lifespan), worker.limits))
    with listen(host, port, worker.limits, options="--metrics-port or --metrics-host") as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit = True
            await serving
