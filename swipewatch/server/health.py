"""The health, readiness and Prometheus endpoints."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from swipewatch.db.write.versions import rollup_backlog
from swipewatch.domain.problems import Unavailable
from swipewatch.server.execution import require
from swipewatch.server.transports.exchange import Exchange
from swipewatch.server.worker import Worker

# Where it is set, each worker keeps its counts in a file there, and any of them reports the sum.
METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


async def alive(worker: Worker, exchange: Exchange) -> None:
    await exchange.reply(200, b'{"status":"alive"}')


async def ready(worker: Worker, exchange: Exchange) -> None:
    """Readiness ignores Redis, since without it answers are only slower."""
    await worker.versions.refresh()
    if not await worker.runtime.writer.decider.is_ready():
        raise Unavailable("the history that the rules need is still being read")
    await exchange.reply(200, msgspec.json.encode({"status": "ready", "redis": worker.redis_up}))


async def metrics(worker: Worker, exchange: Exchange) -> None:
    await _admit(worker, exchange)
    lag, ranges = await rollup_backlog(worker.runtime.db)
    copy = worker.runtime.db.copy
    reports = CounterMetricFamily(
        "swipewatch_columnar_reports", "Reports sent to the columnar copy.", labels=["pid", "answered_by"]
    )
    reports.add_metric([str(os.getpid()), "copy"], copy.answered)
    reports.add_metric([str(os.getpid()), "postgresql"], copy.declined)
    now = [
        GaugeMetricFamily("swipewatch_rollup_lag_seconds", "How far the rollups end before now.", lag),
        GaugeMetricFamily("swipewatch_stale_marks", "Ranges of rollups that wait for a refresh.", ranges),
        GaugeMetricFamily("swipewatch_redis_up", "Whether the cache in Redis can be used.", worker.redis_up),
        reports,
    ]
    await _reply(exchange, now)


async def own_metrics(worker: Worker, exchange: Exchange) -> None:
    """Only what this process counts, and nothing about the store."""
    await _admit(worker, exchange)
    await _reply(exchange, [])


async def _admit(worker: Worker, exchange: Exchange) -> None:
    require(await worker.admit(exchange.credential), "Query.rules")


async def _reply(exchange: Exchange, now: Sequence[Metric]) -> None:
    counted = MultiProcessCollector(None) if METRICS_FOLDER in os.environ else REGISTRY  # type: ignore[no-untyped-call]
    exchange.media_type = CONTENT_TYPE_PLAIN_0_0_4.encode()
    await exchange.reply(200, generate_latest(_Collected([*counted.collect(), *now])))


class _Collected(NamedTuple):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families
