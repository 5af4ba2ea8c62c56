"""Lets a change of rules, lists or models return only once every process decides by it.

A process that is listed here may go on with the old ones for a moment, while it reads the history that the
new ones need. Any other process takes a change up with its next decision.
"""

import asyncio
from collections.abc import Mapping
from uuid import UUID

from swipewatch.db.connection.database import Database
from swipewatch.domain.topics import Topic

HISTORY = "history"  # The topic of a change to stored rows that windows can't follow, such as an erasure.
CONFIGURATION = (Topic.RULES, Topic.LISTS, Topic.MODELS)
# A process counts on its entry for less long than others do, so both agree on when it has lapsed.
TRUSTED_SECONDS, _AWAITED_SECONDS = 3, 5

_REPORT = """
    WITH gone AS (DELETE FROM deciders WHERE seen_at < now() - interval '1 hour' AND id <> $1)
    INSERT INTO deciders VALUES ($1, now(), $2)
    ON CONFLICT (id) DO UPDATE SET seen_at = now(), holds = excluded.holds
"""
_BEHIND = f"SELECT FROM deciders WHERE holds < $1 AND seen_at > now() - interval '{_AWAITED_SECONDS} seconds'"


def policy_version(topics: Mapping[str, int]) -> int:
    """The version of the last change that a process may take a while over."""
    return max(topics.get(topic, 0) for topic in (*CONFIGURATION, HISTORY))


async def report(db: Database, id: UUID, holds: int) -> None:
    await db.fetch(_REPORT, id, holds)


async def withdraw(db: Database, id: UUID) -> None:
    await db.fetch("DELETE FROM deciders WHERE id = $1", id)


async def until_held(db: Database, version: int | None = None) -> None:
    """Waits until every process decides by the changes up to a version, or by all so far."""
    if version is None:
        ((topics,),) = await db.fetch("SELECT topics FROM store")
        version = policy_version(topics)
    while await db.fetch(_BEHIND, version):  # noqa: ASYNC110 - they are other processes
        await asyncio.sleep(0.02)
