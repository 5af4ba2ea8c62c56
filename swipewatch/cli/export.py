"""`swipewatch export`"""

import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import IO, Annotated

import msgspec
import polars as pl
from cyclopts import App, Parameter

from swipewatch.cli.output import new_file
from swipewatch.cli.store import CALLER, ready_runtime
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.export import Format, encode
from swipewatch.resolvers import export
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.paging import read_serial
from swipewatch.server.execution import read_where

app = App(name="export")
app.command("swipewatch.cli.models:features", name="features", help="Write the model's features.")


@app.default
async def transactions(
    file: Path | None = None,
    /,
    *,
    where: str = "{}",
    anonymised: Annotated[bool, Parameter(alias="--anonymized")] = False,
    format: Format | None = None,
) -> None:
    """Write transactions as CSV or Parquet, oldest first.

    Args:
        file: It must not exist yet. Default: standard output.
        where: A TransactionFilter, as JSON: '{"label": ["FRAUD"], "last": "30d"}'.
        anonymised: Write what a key with the ANONYMOUS role would see.
        format: Default: by the file's ending, or else CSV.
    """
    try:
        given = msgspec.json.decode(where)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refusal(f'--where must be JSON, such as \'{{"last": "30d"}}\': {error}') from None
    async with ready_runtime() as runtime:
        context = Context(runtime, CALLER)
        found = await export.transactions(context, await read_where(given, context), anonymised=anonymised)
        await write_frames(*found, file, format)


@app.command
async def adjustments(
    file: Path | None = None,
    /,
    *,
    anonymised: Annotated[bool, Parameter(alias="--anonymized")] = False,
    format: Format | None = None,
) -> None:
    """Write every adjustment, as `import --as adjustments` reads them.

    Args:
        file: It must not exist yet. Default: standard output.
        anonymised: Write the ids that a key with the ANONYMOUS role would see.
        format: Default: by the file's ending, or else CSV.
    """
    async with ready_runtime() as runtime:
        await write_frames(*export.adjustments(runtime, anonymised=anonymised), file, format)


@app.command
async def rates(file: Path | None = None, /, *, format: Format | None = None) -> None:
    """Write every saved rate, as `import --as rates` reads them.

    Args:
        file: It must not exist yet. Default: standard output.
        format: Default: by the file's ending, or else CSV.
    """
    async with ready_runtime() as runtime:
        await write_frames(*export.rates(runtime.db), file, format)


@app.command
async def rejected(
    file: Path | None = None,
    /,
    *,
    import_id: Annotated[str | None, Parameter(name="--import")] = None,
    format: Format | None = None,
) -> None:
    """Write rejected rows, each with its line and reason, to be repaired and imported again.

    Args:
        file: It must not exist yet. Default: standard output.
        import_id: The import whose rows to write. Default: the rows that came through the API.
        format: Default: by the file's ending, or else CSV.
    """
    async with ready_runtime() as runtime:
        found = await export.rejected_rows(runtime.db, None if import_id is None else read_serial(import_id))
        await write_frames(*found, file, format)


async def write_frames(
    frames: AsyncIterator[pl.DataFrame], schema: pl.Schema, output: Path | None, format: Format | None = None
) -> None:
    with _writable(output) as stream:
        async with aclosing(encode(frames, schema, format or _format_of(output))) as parts:
            async for part in parts:
                stream.write(part)
        stream.flush()


@contextmanager
def _writable(output: Path | None) -> Iterator[IO[bytes]]:
    if output is None:
        yield sys.stdout.buffer
    else:
        with new_file(output) as draft, draft.open("wb") as stream:
            yield stream


def _format_of(output: Path | None) -> Format:
    suffix = output.suffix.lower() if output else ".csv"
    if suffix not in (".csv", ".parquet"):
        raise Refusal(f"{output} should end with .csv or .parquet: or else give --format")
    return "csv" if suffix == ".csv" else "parquet"
