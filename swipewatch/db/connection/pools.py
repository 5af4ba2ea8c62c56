"""Pools of asyncpg connections, and telling a lost connection from a mistake in our use of one."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, TypeAlias

import asyncpg

from swipewatch.db.connection.codecs import set_codecs
from swipewatch.db.connection.failover import Failover

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
    Pool: TypeAlias = asyncpg.Pool[asyncpg.Record]
else:
    Connection, Pool = asyncpg.pool.PoolConnectionProxy, asyncpg.Pool

# asyncpg raises these both for a misuse, and for a connection that ended between two statements.
_CLIENT_ERRORS = (asyncpg.InterfaceError, asyncpg.InternalClientError)


def new_pool(failover: Failover, size: int, *, prepare: bool) -> Pool:
    return asyncpg.create_pool(
        connect=failover.connect,
        min_size=0,
        max_size=size,
        max_queries=10**9,
        statement_cache_size=256 if prepare else 0,
        init=set_codecs,
        reset=_keep_as_is,
    )


@asynccontextmanager
async def acquire(pool: Pool, seconds: float) -> AsyncIterator[Connection]:
    """Waits this long for a connection. If the connection is lost, the error is a `ConnectionError`."""
    misuse = None
    try:
        async with pool.acquire(timeout=seconds) as connection:
            try:
                yield connection
            except _CLIENT_ERRORS as error:
                if _is_open(connection):
                    misuse = error
                raise
    except _CLIENT_ERRORS as error:
        if error is misuse:
            raise
        raise ConnectionError("the connection was lost") from error


@asynccontextmanager
async def transaction(connection: Connection, begin: Iterable[str]) -> AsyncIterator[None]:
    """Like asyncpg's, but `begin` can send further statements in the same round trip as BEGIN."""
    try:
        for statements in begin:
            await connection.execute(statements)
        yield
    except BaseException:
        try:
            await connection.execute("ROLLBACK")
        except Exception:
            _terminate(connection)
        raise
    await connection.execute("COMMIT")


def _terminate(connection: Connection) -> None:
    with suppress(asyncpg.InterfaceError):  # The pool may have taken it back already.
        connection.terminate()


def _is_open(connection: Connection) -> bool:
    try:
        return not connection.is_closed()
    except asyncpg.InterfaceError:  # The pool takes a connection back as soon as it closes.
        return False


async def _keep_as_is(_: object) -> None:
    """Skips asyncpg's reset, which would waste a round trip since we leave no session state."""
