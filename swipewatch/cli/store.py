"""How every command reaches the store, whether or not `serve` is running on it."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from pydantic import ValidationError

from swipewatch.db.migrate import migrate
from swipewatch.db.urls import read_url
from swipewatch.domain.caller import COMMAND_LINE, Caller, Role
from swipewatch.domain.problems import Refusal
from swipewatch.embedded.provide import provide
from swipewatch.resolvers.runtime import Runtime, open_runtime
from swipewatch.settings import Settings

CALLER = Caller(COMMAND_LINE, Role.ADMIN)


def read_settings() -> Settings:
    """As the environment gives them, with nothing filled in."""
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"SWIPEWATCH_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise Refusal("; ".join(faults)) from None


@contextmanager
def ready_settings(given: Settings | None = None) -> Iterator[Settings]:
    """Settings with both URLs and both keys filled in, the servers running and the database migrated."""
    with provide(given or read_settings()) as settings:
        read_url(settings.database_url)
        migrate(settings)
        yield settings


@asynccontextmanager
async def ready_runtime() -> AsyncIterator[Runtime]:
    with ready_settings() as settings:
        async with open_runtime(settings) as runtime:
            yield runtime
