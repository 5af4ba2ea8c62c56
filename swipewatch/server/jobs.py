"""Starts and stops a server process's background jobs."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from swipewatch.cases.gathering import keep_gathering
from swipewatch.db.admin.retention import keep_tidy
from swipewatch.db.connection.leases import with_lease
from swipewatch.db.reports.engines import keep_copy
from swipewatch.db.rollups.refresh import keep_fresh
from swipewatch.detect.model.queue import run_trainings
from swipewatch.detect.rulebook import longest_window
from swipewatch.domain.problems import Unavailable
from swipewatch.live.webhooks.sender import send_webhooks
from swipewatch.monitors.checking import keep_checking
from swipewatch.schema.saved_filters import read_saved_watch
from swipewatch.server.subscriptions import Subscriptions
from swipewatch.server.worker import Worker
from swipewatch.tasks import stop

_RETRY_SECONDS = 1

log = logging.getLogger(__name__)

Job = Callable[[], Awaitable[object]]


@asynccontextmanager
async def running_jobs(worker: Worker, subscriptions: Subscriptions) -> AsyncIterator[None]:
    db = worker.runtime.db
    jobs: dict[str, Job] = {
        "versions": worker.versions.run,
        "warming": worker.runtime.writer.decider.keep_warm,
        "columnar copy": partial(keep_copy, db),
        "redis_store": worker.redis_store.run,
        "notifier": partial(worker.notifier.run, subscriptions.check_credentials),
    }
    if identities := worker.keyring.identities:
        jobs["signing_keys"] = identities.provider.keep_current
    on_one_instance: dict[str, Job] = {
        "refresher": partial(keep_fresh, db),
        "tidying": partial(keep_tidy, db, partial(longest_window, db)),
        "trainings": partial(run_trainings, db),
        "gathering": partial(keep_gathering, db, worker.notifier.announce),
        "monitors": partial(keep_checking, db, partial(read_saved_watch, worker.runtime)),
        "webhooks": partial(send_webhooks, db, worker.runtime.secret),
    }
    for name, job in on_one_instance.items():
        jobs[name] = partial(with_lease, db, name, job, poll_seconds=_RETRY_SECONDS)
    tasks = [asyncio.create_task(_keep_running(name, job)) for name, job in jobs.items()]
    try:
        yield
    finally:
        await stop(tasks)


async def _keep_running(name: str, job: Job) -> None:
    while True:
        try:
            await job()
        except Unavailable as outage:
            log.warning("job %s is waiting: %s", name, outage)
        except Exception:
            log.exception("job %s failed, and will be started again", name)
        await asyncio.sleep(_RETRY_SECONDS)
