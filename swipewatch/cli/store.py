"""How every command reaches the store, whether or not `serve` is running on it."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from swipewatch.cli.environment import read_settings as read_settings
from swipewatch.domain.caller import COMMAND_LINE, Caller, Role
from swipewatch.embedded.provide import provide
from swipewatch.ingest.upgrade import open_store
from swipewatch.resolvers.runtime import Runtime, open_runtime
from swipewatch.settings import Settings

CALLER = Caller(COMMAND_LINE, Role.ADMIN)


@contextmanager
def ready_settings(given: Settings | None = None) -> Iterator[Settings]:
    """Settings with both URLs and both keys filled in, the servers running and the database migrated."""
    with provide(given or read_settings()) as settings:
        open_store(settings)
        yield settings


@asynccontextmanager
async def ready_runtime() -> AsyncIterator[Runtime]:
    with ready_settings() as settings:
        async with open_runtime(settings) as runtime:
            yield runtime
