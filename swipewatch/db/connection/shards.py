"""Makes a transaction on Citus see one moment of the store, though Citus has no snapshot across nodes.

Each write leaves its version on every worker, in the commit that changes the shards. A reader takes a
snapshot on each node, and keeps them only if all show the same version. So no write ever waits for a reader.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from time import monotonic

from swipewatch.db.connection.pools import Connection, transaction
from swipewatch.domain.problems import ShardMoved, Unavailable

# `shards` has a row in every shard, and `last_commit` is on every node. A process stands for its snapshot.
_SEEN = "SELECT key, version, pg_backend_pid() FROM shards, last_commit ORDER BY key"
_PATIENCE_SECONDS = 5
# Citus gives some failures of a worker the SQLSTATE of an internal error, and leaves only their words.
_OUTAGE = re.compile("connect|postmaster|database system|failed to|could not (send|receive|start)|No space")

_open: dict[Connection, list[tuple[int, ...]]] = {}  # What each open snapshot saw at its start.


@asynccontextmanager
async def at_one_moment(connection: Connection, begin: list[str]) -> AsyncIterator[None]:
    """A transaction, which is begun again for as long as a commit has reached only some of the nodes."""
    for pause in _pauses():
        await asyncio.sleep(pause)
        async with transaction(connection, begin):
            if seen := await _look_if_in_step(connection):
                _open[connection] = seen
                try:
                    yield
                    await confirm_shards(connection)
                finally:
                    del _open[connection]
                return


async def confirm_shards(connection: Connection) -> None:
    """Call before keeping what an open snapshot has read. Its end does so too.

    A shard that has moved is read in its new node's snapshot, which may lack some of its rows.
    """
    if connection in _open and await _look(connection) != _open[connection]:
        raise ShardMoved


async def wait_for_shards(connection: Connection) -> None:
    """Under the write lock, waits until every worker has the last commit.

    A worker that failed during a commit gets it only when Citus next recovers prepared transactions.
    """
    for pause in _pauses():
        await asyncio.sleep(pause)
        if await _look_if_in_step(connection):
            return


def is_outage(internal_error: Exception) -> bool:
    return bool(_OUTAGE.search(str(internal_error)))


async def _look(connection: Connection) -> list[tuple[int, ...]]:
    return [tuple(row) for row in await connection.fetch(_SEEN)]


async def _look_if_in_step(connection: Connection) -> list[tuple[int, ...]] | None:
    version, seen = await connection.fetchval("SELECT version FROM store"), await _look(connection)
    return seen if {each for _, each, _ in seen} == {version} else None


def _pauses() -> Iterator[float]:
    """The seconds to wait before each try: none at first, and then a tenth of the time that has passed."""
    began = monotonic()
    yield 0
    while (waited := monotonic() - began) < _PATIENCE_SECONDS:
        yield waited / 10
    raise Unavailable("a worker of the database has not yet recovered its last commit: try again shortly")
