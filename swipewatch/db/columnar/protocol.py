"""What passes over the copy's socket. Pickle is safe here, since only the folder's owner can connect."""

import pickle
from asyncio import StreamReader, StreamWriter
from datetime import datetime
from typing import Any, NamedTuple
from zlib import crc32

ANY_PATH = -1  # Stands for every attribute in `Contents.structures`, once there are too many to list.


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
    numbers: dict[str, int]  # The greatest number of each numbered column.
    structures: set[int]  # The `path_hash` of each attribute that has held an object or an array.


class CopyUnavailable(Exception):
    """The copy can't answer this now, so PostgreSQL must. It can be the reply to any request."""


def path_hash(path: str) -> int:
    """An attribute's name may be personal data, so the copy lists only this of it."""
    return crc32(path.encode())


def send(writer: StreamWriter, message: object) -> None:
    data = pickle.dumps(message)
    writer.write(len(data).to_bytes(8) + data)


async def receive(reader: StreamReader) -> Any:
    return pickle.loads(await reader.readexactly(int.from_bytes(await reader.readexactly(8))))
