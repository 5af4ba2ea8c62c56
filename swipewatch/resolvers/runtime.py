"""What one process holds for as long as it runs."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from swipewatch.access.pseudonyms import Pseudonyms
from swipewatch.db.connection.database import Database
from swipewatch.domain.masking import fingerprint_salt
from swipewatch.domain.secret import Secret
from swipewatch.ingest.validate import Validator
from swipewatch.ingest.writer import Writer
from swipewatch.resolvers.batch_loader import BatchLoader
from swipewatch.settings import Settings

T = TypeVar("T")


class Runtime:
    def __init__(self, settings: Settings, db: Database) -> None:
        self.settings = settings
        self.db = db
        self.secret = Secret(settings.secret_key)
        self.salt = fingerprint_salt(self.secret)
        self.pseudonyms = Pseudonyms(self.secret)
        self.validator = Validator(self.secret, settings.currency)
        self.writer = Writer(db)
        self.batch_loader = BatchLoader(db)
        self._shared: dict[object, Any] = {}

    def shared(self, factory: Callable[["Runtime"], T]) -> T:
        """`factory(self)`, made on first use: for state that a higher layer keeps for each process."""
        if factory not in self._shared:
            self._shared[factory] = factory(self)
        made: T = self._shared[factory]
        return made


@asynccontextmanager
async def open_runtime(settings: Settings) -> AsyncIterator[Runtime]:
    """The database must be migrated already."""
    async with Database.open(settings) as db:
        runtime = Runtime(settings, db)
        try:
            yield runtime
        finally:
            await runtime.writer.drain()
