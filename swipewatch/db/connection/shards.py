"""Makes a transaction on Citus see one moment of the store, though Citus has no snapshot across nodes.

Each write leaves its version on every worker, in the commit that changes the shards. A reader takes a
snapshot on each node, and keeps them only if all show the same version. So no write ever waits for a reader.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, suppress
from functools import wraps
from time import monotonic
from typing import Any, ParamSpec, TypeVar

from swipewatch.db.connection.pools import Connection, transaction
from swipewatch.domain.problems import ShardMoved, Unavailable

P = ParamSpec("P")
T = TypeVar("T")

# `shards` has a row in every shard, and `last_commit` is on every node. So this gives, for each shard, the
# version that its node's snapshot has, and the server process that reads it, which changes if it moves.
# Two machines may give a process the same id, so the node's start is part of its name.
_SHARD_STATES = """
    SELECT key, version, pg_backend_pid(), pg_postmaster_start_time() FROM shards, last_commit ORDER BY key
"""
_TRIES = 5  # Of a read under which shards keep moving. The client then gets the refusal.
_PATIENCE_SECONDS = 5
# Citus gives some failures of a worker the SQLSTATE of an internal error, and leaves only their words.
_OUTAGE = re.compile("connect|postmaster|database system|failed to|could not (send|receive|start)|No space")

_states_at_start: dict[Connection, list[tuple[object, ...]]] = {}  # For each open snapshot.


@asynccontextmanager
async def at_one_moment(connection: Connection, begin: list[str]) -> AsyncIterator[None]:
    """A transaction, which is begun again for as long as a commit has reached only some of the nodes."""
    for pause in _pauses():
        await asyncio.sleep(pause)
        async with transaction(connection, begin):
            if seen := await _states_if_in_step(connection):
                _states_at_start[connection] = seen
                try:
                    yield
                    await confirm_shards(connection)
                finally:
                    del _states_at_start[connection]
                return


async def confirm_shards(connection: Connection) -> None:
    """Call before keeping what an open snapshot has read. Its end does so too.

    A shard that has moved is read in its new node's snapshot, which may lack some of its rows.
    """
    if connection in _states_at_start and await _shard_states(connection) != _states_at_start[connection]:
        raise ShardMoved


def despite_moves(read: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Calls a function again if a shard moves under its snapshot. The function must be safe to repeat."""

    @wraps(read)
    async def repeated(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_TRIES - 1):
            with suppress(ShardMoved):
                return await read(*args, **kwargs)
        return await read(*args, **kwargs)

    return repeated


async def wait_for_shards(connection: Connection) -> None:
    """Under the write lock, waits until every worker has the last commit.

    A worker that failed during a commit gets it only when Citus next recovers prepared transactions.
    """
    for pause in _pauses():
        await asyncio.sleep(pause)
        if await _states_if_in_step(connection):
            return


def is_outage(internal_error: Exception) -> bool:
    return bool(_OUTAGE.search(str(internal_error)))


async def _shard_states(connection: Connection) -> list[tuple[object, ...]]:
    return [tuple(row) for row in await connection.fetch(_SHARD_STATES)]


async def _states_if_in_step(connection: Connection) -> list[tuple[object, ...]] | None:
    version, seen = await connection.fetchval("SELECT version FROM store"), await _shard_states(connection)
    return seen if {each for _, each, *_ in seen} == {version} else None


def _pauses() -> Iterator[float]:
    """The seconds to wait before each try: none at first, and then a tenth of the time that has passed."""
    began = monotonic()
    yield 0
    while (waited := monotonic() - began) < _PATIENCE_SECONDS:
        yield waited / 10
    raise Unavailable("a worker of the database has not yet recovered its last commit: try again shortly")
