"""Lets a change of rules, lists or models return only once every process decides by it.

A process that keeps a fresh row in the table `deciders` may go on with the old ones while it reads the
history that the new ones need, and the change waits for it. Any other process, such as a command or a server
that was frozen, takes a change up with its next decision.
"""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from uuid import uuid4

from swipewatch.db.connection.database import Database
from swipewatch.db.write.versions import EPOCH
from swipewatch.domain.topics import Topic

HISTORY = "history"  # The topic of a change to stored rows that windows can't follow, such as an erasure.
CONFIGURATION = (Topic.RULES, Topic.LISTS, Topic.MODELS)
# How long a row stays fresh, in intervals between reports. A process stops relying on its row well before the
# others stop waiting for it.
_RELIED_ON, _AWAITED = 3, 5

# A version from another epoch may be handed out again, so it counts for nothing.
_REPORT = f"""
    WITH gone AS (DELETE FROM deciders WHERE seen_at < now() - interval '1 hour' AND id <> $1)
    INSERT INTO deciders SELECT $1, now(), CASE WHEN {EPOCH} = $2 THEN $3::bigint ELSE 0 END FROM store
    ON CONFLICT (id) DO UPDATE SET seen_at = now(), holds = excluded.holds
    RETURNING (SELECT {EPOCH} FROM store)
"""
_BEHIND = "SELECT FROM deciders WHERE holds < $1 AND seen_at > now() - make_interval(secs => $2)"


def policy_version(topics: Mapping[str, int]) -> int:
    """The version of the last change that a process may take a while over."""
    return max(topics.get(topic, 0) for topic in (*CONFIGURATION, HISTORY))


class Registration:
    """This process's row in `deciders`. `on_lapse` is called once changes may no longer wait for it."""

    def __init__(self, db: Database, on_lapse: Callable[[], None]) -> None:
        self._db, self._id, self._on_lapse = db, uuid4(), on_lapse
        self.holds = "", 0  # The epoch and the `policy_version` that the process decides by.
        # The row has been fresh in this epoch, with no gap, for this span of the monotonic clock.
        self._epoch, self._since, self._until = "", math.inf, -math.inf
        self._lapse: asyncio.TimerHandle | None = None

    def is_awaited(self, epoch: str, since: float) -> bool:
        """Whether every change made in this epoch since that time is waiting for this process."""
        return epoch == self._epoch and self._since < since and time.monotonic() < self._until

    async def report(self) -> None:
        until = time.monotonic() + _RELIED_ON * self._db.settings.limits.decider_report_seconds
        ((epoch,),) = await self._db.fetch(_REPORT, self._id, *self.holds)
        if epoch != self._epoch or time.monotonic() > self._until:
            self._on_lapse()
            self._epoch, self._since = epoch, time.monotonic()
        self._until = max(self._until, until)
        if self._lapse:
            self._lapse.cancel()
        self._lapse = asyncio.get_running_loop().call_later(self._until - time.monotonic(), self._on_lapse)

    async def withdraw(self) -> None:
        self._until = -math.inf
        self._on_lapse()
        await self._db.fetch("DELETE FROM deciders WHERE id = $1", self._id)


async def until_held(db: Database, version: int | None = None) -> None:
    """Waits until every process decides by the changes up to a version, or by all so far."""
    if version is None:
        ((topics,),) = await db.fetch("SELECT topics FROM store")
        version = policy_version(topics)
    fresh_seconds = _AWAITED * db.settings.limits.decider_report_seconds
    while await db.fetch(_BEHIND, version, fresh_seconds):  # noqa: ASYNC110 - they are other processes
        await asyncio.sleep(0.02)
