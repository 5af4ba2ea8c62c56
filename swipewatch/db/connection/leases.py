"""Runs a background job on one instance at a time. When that one dies, another takes over."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar
from uuid import UUID, uuid4

from swipewatch.db.connection.database import Database
from swipewatch.domain.problems import Unavailable
from swipewatch.tasks import stop

T = TypeVar("T")

_TERM_SECONDS = 10
_CLAIM = f"""
    INSERT INTO leases VALUES ($1, $2, now() + interval '{_TERM_SECONDS} seconds')
    ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
    WHERE leases.holder = excluded.holder OR leases.expires_at < now()
    RETURNING true
"""
_RELEASE = "DELETE FROM leases WHERE name = $1 AND holder = $2"


async def with_lease(
    db: Database, name: str, job: Callable[[], Awaitable[T]], poll_seconds: float = 0.05
) -> T:
    """Waits for the lease and runs `job` once. If the lease is lost, the job is cancelled."""
    holder = uuid4()
    while not await _claim(db, name, holder):  # noqa: ASYNC110 - the lease is in another process
        await asyncio.sleep(poll_seconds)
    work = asyncio.ensure_future(job())
    try:
        while not (await asyncio.wait([work], timeout=_TERM_SECONDS / 4))[0]:
            if not await _claim(db, name, holder):
                raise Unavailable(f"another instance took over the job {name}")
        return work.result()
    finally:
        try:
            await stop([work])
        finally:
            with suppress(Unavailable):
                await db.fetch(_RELEASE, name, holder)


async def _claim(db: Database, name: str, holder: UUID) -> bool:
    return bool(await db.fetch(_CLAIM, name, holder))
