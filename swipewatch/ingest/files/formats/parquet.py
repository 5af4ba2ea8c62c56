"""Reads Parquet. The fields of a struct become columns of their own."""

from collections.abc import Iterator, Sequence
from typing import IO

import polars as pl

from swipewatch.ingest.files.formats.own_exports import is_own_parquet
from swipewatch.ingest.files.formats.raw_files import RawBatch, RawFile, batch_size, column_names, trimmed

# The file is read in slices on demand. Polars' streaming would read ahead of the database and fill memory.
_BATCHES_AT_ONCE = 25


def read_parquet(stream: IO[bytes]) -> RawFile:
    scan = pl.scan_parquet(stream)
    for _ in range(2):
        structs = [name for name, dtype in scan.collect_schema().items() if dtype == pl.Struct]
        scan = scan.unnest([name for name in structs if name != "attributes"], separator=".")
    names = scan.collect_schema().names()
    columns = column_names(names)
    scan = scan.rename(dict(zip(names, columns, strict=True)))
    size, height = batch_size(columns), scan.select(pl.len()).collect().item()

    def batches(wanted: Sequence[str]) -> Iterator[RawBatch]:
        line = 1
        while wanted and line <= height:
            part = (
                scan.select(pl.selectors.by_name(wanted)).slice(line - 1, size * _BATCHES_AT_ONCE).collect()
            )
            for frame in part.iter_slices(size):
                typed = {cells.name: cells for cells in frame if cells.dtype not in _TEXT}
                yield RawBatch(
                    range(line, line + len(frame)), trimmed(pl.DataFrame(list(map(_text, frame)))), typed
                )
                line += len(frame)

    times = [name for name, dtype in scan.collect_schema().items() if dtype in (pl.Date, pl.Datetime)]
    return RawFile("Parquet", columns, batches, times, verbatim=is_own_parquet(scan.collect_schema()))


_TEXT = (pl.String, pl.Categorical, pl.Enum, pl.Binary)


def _text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested():
        wrapped = cells.alias("v").to_frame().to_struct().struct.json_encode()
        return wrapped.str.slice(len('{"v":')).str.head(-1).replace("null", None).alias(cells.name)
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        return cells.dt.convert_time_zone("UTC").dt.to_string("%FT%T%.fZ")
    if cells.dtype.is_temporal():
        return cells.dt.to_string()
    if cells.dtype == pl.Binary:
        return pl.Series(
            cells.name, [cell and cell.decode(errors="backslashreplace") for cell in cells], pl.String
        )
    return cells.cast(pl.String)
