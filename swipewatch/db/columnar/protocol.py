"""Where a store's copy is, and what passes over its socket. Only the folder's owner can reach that."""

import pickle
from asyncio import StreamReader, StreamWriter
from datetime import datetime
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from swipewatch.settings import Settings

SOCKET, LOCK = "socket", "lock"
ANY_PATH = "\0"  # Among the structures, if there are too many to list.


class Begin(NamedTuple):
    """Asks for a snapshot that has every write acknowledged by now. The reply is its `Contents`."""

    lists: frozenset[str]  # Those that the report's conditions read.


class Query(NamedTuple):
    """Follows `Begin`. The reply is a list of rows."""

    sql: str
    arguments: dict[str, object]


class Contents(NamedTuple):
    """The store's state at the moment that a snapshot of the copy shows."""

    arrivals: int
    earliest: datetime | None
    latest: datetime | None
    kept_from: datetime
    numbers: dict[str, int]  # These two are as in `file.Position`.
    structures: set[str]


class CopyUnavailable(Exception):
    """The copy can't answer this now, so PostgreSQL must. It can be the reply to any request."""


def folder_of(settings: Settings) -> Path | None:
    """None if there is to be no copy."""
    if settings.data_dir is None or not settings.columnar_megabytes:
        return None
    return settings.data_dir / "columnar" / blake2b(settings.database_url.encode(), digest_size=4).hexdigest()


def send(writer: StreamWriter, message: object) -> None:
    data = pickle.dumps(message)
    writer.write(len(data).to_bytes(8) + data)


async def receive(reader: StreamReader) -> Any:
    return pickle.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(8))))
