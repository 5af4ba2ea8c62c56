"""Keeps a process's decider ready, so that no decision waits for history to be read.

When the rules, a list or the model change, or an erasure or an undo rewrites history, a successor reads what
it needs in the background while the old decider goes on. See `db.write.deciders` for how the change waits for
that. A small store needs none of this: its decider reads any history within a decision.
"""

import asyncio
import logging
import math
import time
from contextlib import suppress
from functools import partial
from typing import NoReturn

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.leases import with_lease
from swipewatch.db.connection.shards import confirm_shards
from swipewatch.db.history.key_indexes import (
    build_indexes,
    drop_unused_indexes,
    unused_indexes,
    with_an_index,
)
from swipewatch.db.write import deciders
from swipewatch.db.write.lock import rehearsing
from swipewatch.db.write.versions import store_state
from swipewatch.detect.decider import Decider
from swipewatch.domain.conditions import Expression
from swipewatch.domain.problems import Unavailable
from swipewatch.domain.secret import Secret
from swipewatch.tasks import in_background

_POLL_SECONDS = 0.1
_FEW_ARRIVALS = 1_000  # A decision takes in this many of others' rows without a noticeable wait.
_LEASE = "key indexes"

log = logging.getLogger(__name__)


class WarmDecider:
    def __init__(self, db: Database) -> None:
        self._db, self._report_seconds = db, db.settings.limits.decider_report_seconds
        self._new = partial(Decider, Secret(db.settings.secret_key), db.settings.limits)
        self._decider: Decider | None = None
        self.in_use = asyncio.Lock()  # Held from `take` to `give_back`.
        self._ready = False
        self._taken: Decider | None = None
        self._registration = deciders.Registration(db, on_lapse=self._stop_keeping_policy)
        self._checked = -math.inf  # When the last check began that left the decider current.
        self._policy_changed = asyncio.Event()
        self._must_replace = False

    def take(self) -> Decider:
        """A decider caches what it decides, so give it back only once that is committed."""
        decider, self._decider = self._decider or self._new(), None
        decider.keeps_policy = self._registration.is_awaited(decider.epoch, since=self._checked)
        self._taken = decider
        return decider

    def give_back(self, decider: Decider) -> None:
        self._decider, self._taken = decider, None

    def _stop_keeping_policy(self) -> None:
        """A taken decider may wait long for the write lock, and then decide requests that came meanwhile."""
        if self._taken:
            self._taken.keeps_policy = False

    async def is_ready(self) -> bool:
        return self._ready or await self._is_small()

    async def _is_small(self) -> bool:
        return (await store_state(self._db)).arrivals <= self._db.settings.limits.history_rows_under_lock

    async def keep_warm(self) -> NoReturn:
        """A background job."""
        while await self._is_small():
            self._ready = True
            await asyncio.sleep(self._report_seconds)
        await self._registration.report()
        try:
            async with in_background(self._keep_reporting(), self._keep_dropping_indexes()):
                while True:
                    with suppress(Unavailable):
                        await self._check()
                    await asyncio.sleep(_POLL_SECONDS)
        finally:
            self._ready = True  # If warming fails, decisions are only slower.
            with suppress(Unavailable):
                await self._registration.withdraw()

    async def _check(self) -> None:
        """Keeps the decider up with other processes' rows, or replaces it if its policy has changed."""
        began, store = time.monotonic(), await store_state(self._db)
        async with self.in_use:
            current = self._decider
            is_current = current and current.is_current(store.epoch, store.topics) and current.is_warm
            if current and is_current and store.arrivals - current.known > _FEW_ARRIVALS:
                async with rehearsing(self._db) as snapshot:
                    await (decider := self.take()).catch_up(snapshot)
                self.give_back(decider)
        if not is_current or self._must_replace:
            self._must_replace = False
            current = await self._replace(current)
        if current:
            self._checked, self._ready = began, True
            if self._registration.holds != (holds := (current.epoch, current.holds)):
                self._registration.holds = holds
                self._policy_changed.set()
                await self._registration.report()

    async def _replace(self, current: Decider | None) -> Decider | None:
        """Warms a successor up and puts it in place. None if it is out of date by then."""
        successor, pool = self._new(), self._db.reports
        async with rehearsing(self._db, pool) as snapshot:
            await successor.read_policy(snapshot)
            keys = successor.keys_to_index
            lacks_index = await with_an_index(snapshot.connection, keys) != keys
        if lacks_index:
            try:
                await with_lease(self._db, _LEASE, partial(build_indexes, self._db, keys))
            except Unavailable as error:
                log.warning("a window's key gets no index, so all its values are held in memory: %s", error)
        async with rehearsing(self._db, pool) as snapshot:
            await successor.warm_up(snapshot, current)
        # Decisions wait for the last of the catching up, so do as much as possible before that.
        behind = math.inf
        while behind > _FEW_ARRIVALS:
            async with rehearsing(self._db, pool) as snapshot:
                behind, was_behind = snapshot.arrivals - successor.known, behind
                await successor.catch_up(snapshot)
            if behind >= was_behind:
                break
        async with self.in_use, rehearsing(self._db) as snapshot:
            current = self._decider
            if current and current.epoch == snapshot.epoch and current.holds > successor.holds:
                return None  # The current one has taken up a still later change by itself.
            self._decider = None
            if current:
                await successor.succeed(current, snapshot)
            await confirm_shards(snapshot.connection)
            self._decider = successor
        return successor

    async def _keep_dropping_indexes(self) -> NoReturn:
        """A drop waits for every report and backup under way, so no change is made to wait for a drop."""
        while True:
            await self._policy_changed.wait()
            async with self.in_use:
                self._policy_changed.clear()
                decider = self._decider
            if decider:
                with suppress(Unavailable):
                    await self._drop_unused_indexes(decider.keys_to_index, decider.holds)

    async def _drop_unused_indexes(self, keys: list[Expression], version: int) -> None:
        if await unused_indexes(self._db, keys):
            await deciders.until_held(self._db, version)
            try:
                await with_lease(self._db, _LEASE, partial(drop_unused_indexes, self._db, keys))
            finally:
                self._must_replace = True  # A rule that was saved meanwhile may need an index built again.

    async def _keep_reporting(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._report_seconds)
            with suppress(Unavailable):
                await self._registration.report()
