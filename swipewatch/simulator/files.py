"""Writes simulated days to a file, one at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from swipewatch.domain.problems import Refusal

_NESTED = ("tags", "items", "attributes")


def write(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """The format is the one that the name ends with. `frames` must not be empty."""
    days = iter(frames)
    first = next(days)

    def source(*_: object) -> Iterator[pl.DataFrame]:
        return chain([first], days)

    rows = register_io_source(source, schema=first.schema)
    match path.suffix.lower():
        case ".parquet":
            rows.sink_parquet(path)
        case ".ndjson" | ".jsonl":
            rows.sink_ndjson(path)
        case ".csv":
            rows.with_columns(_as_json(name) for name in _NESTED if name in first.schema).sink_csv(
                path, datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ"
            )
        case _:
            raise Refusal(f"{path.name} must end with .parquet, .csv or .ndjson")


def _as_json(column: str) -> pl.Expr:
    # Only a struct can be encoded, so the value is wrapped in one and then cut out.
    wrapped = pl.struct(v=column).struct.json_encode()
    value = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
    return pl.when(pl.col(column).is_not_null()).then(value).alias(column)
