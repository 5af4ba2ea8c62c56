"""`swipewatch backup` and `swipewatch restore`."""

import asyncio
from pathlib import Path

from swipewatch.cli.output import new_file
from swipewatch.cli.store import read_settings
from swipewatch.db.admin.backup import dump, load
from swipewatch.db.connection.database import Database
from swipewatch.db.rollups.refresh import refresh_all
from swipewatch.domain.problems import Refusal
from swipewatch.embedded.programs import programs
from swipewatch.embedded.provide import (
    data_folder,
    has_embedded_database,
    provide,
    provide_servers,
    require_secret_key,
    secret_key_source,
)
from swipewatch.ingest.upgrade import open_store
from swipewatch.settings import Settings


def backup(file: Path, /) -> None:
    """Write the whole store to a file, while it goes on serving. The secret key is not in it.

    Args:
        file: Where to write. It must not exist yet.
    """
    given = read_settings()
    if not given.database_url and not has_embedded_database(given):
        raise Refusal(f"{data_folder(given)} holds no Swipewatch data: is the right data folder or URL set?")
    # Nothing is migrated, so that a backup made just after an upgrade still suits the version before.
    with new_file(file) as draft, provide_servers(given) as settings:
        draft.touch(mode=0o600)
        dump(settings, _tools, draft)
    key = secret_key_source(given) or "SWIPEWATCH_SECRET_KEY"
    print(f"Wrote {file} ({file.stat().st_size:,} bytes). A restore also needs the secret key: {key}")


def restore(file: Path, /) -> None:
    """Load a backup into a new data folder or an empty database. It takes up any TimescaleDB or Citus there.

    Args:
        file: What `swipewatch backup` wrote.
    """
    given = read_settings()
    require_secret_key(given)
    with provide(given) as settings:
        load(settings, _tools, file)
        try:
            open_store(settings)
        except Refusal as refusal:
            raise Refusal(
                f"the data is restored, and needs no second restore. It can't be used yet: {refusal}"
            ) from None
        asyncio.run(_refresh(settings))
    print(f"Restored {file}")


def _tools(major: int) -> Path:
    return programs(f"postgresql {major}.*")


async def _refresh(settings: Settings) -> None:
    async with Database.open(settings) as db:
        await refresh_all(db)
