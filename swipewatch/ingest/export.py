"""Streams data frames as the bytes of a CSV or Parquet file."""

import asyncio
import io
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import IO, Any, Literal, cast

import polars as pl
from polars.io.plugins import register_io_source

Format = Literal["csv", "parquet"]

# What a spreadsheet would take for a formula. An apostrophe keeps it text, and `import` takes that off.
_FORMULA = r"('*\s*[-+=@]|[\t\r])"
_ROW_GROUP = 50_000


def encode(frames: AsyncIterator[pl.DataFrame], schema: pl.Schema, format: Format) -> AsyncGenerator[bytes]:
    return _csv(frames, schema) if format == "csv" else _parquet(frames, schema)


async def _csv(frames: AsyncIterator[pl.DataFrame], schema: pl.Schema) -> AsyncGenerator[bytes]:
    yield _csv_lines(pl.DataFrame([schema.names()], orient="row"))
    async for frame in frames:
        if len(frame):
            yield await asyncio.to_thread(_csv_lines, frame)


def _csv_lines(frame: pl.DataFrame) -> bytes:
    lines = io.BytesIO()
    inert = frame.with_columns(pl.col(pl.String).str.replace(f"^{_FORMULA}", "'${1}"))
    inert.write_csv(lines, include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
    return lines.getvalue()


def without_apostrophes(cells: pl.DataFrame) -> pl.DataFrame:
    """Takes off the apostrophes that were added in writing a CSV file, and no others."""
    return cells.with_columns(pl.all().str.replace(f"^'{_FORMULA}", "${1}"))


class _Outlet(io.RawIOBase):
    """A writable file that buffers bytes until they are taken from it."""

    def __init__(self) -> None:
        self._parts: deque[bytes] = deque()

    def write(self, part: Any) -> int:
        self._parts.append(bytes(part))
        return len(part)

    def take(self) -> bytes:
        return b"".join(self._parts.popleft() for _ in range(len(self._parts)))


async def _parquet(frames: AsyncIterator[pl.DataFrame], schema: pl.Schema) -> AsyncGenerator[bytes]:
    """Polars pulls its frames and pushes its bytes, so it runs in a thread, between a queue and an outlet."""
    inlet, outlet = SimpleQueue[pl.DataFrame | None](), _Outlet()

    def source(*_: object) -> Iterator[pl.DataFrame]:
        while (frame := inlet.get()) is not None:
            yield frame

    thread = ThreadPoolExecutor(1)
    scan = register_io_source(source, schema=schema)
    writing = thread.submit(scan.sink_parquet, cast(IO[bytes], outlet), row_group_size=_ROW_GROUP)
    try:
        async for frame in frames:
            inlet.put(frame)
            if part := outlet.take():
                yield part
    finally:
        inlet.put(None)
        thread.shutdown(wait=False)
    await asyncio.wrap_future(writing)
    yield outlet.take()
