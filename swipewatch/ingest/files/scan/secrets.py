"""Finds the CVVs, PINs and track data within columns that are stored, so that the mapping can name them.

Validation leaves these out of each row, whatever is found here.
"""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
import polars as pl

from swipewatch.domain.masking import mask_digits
from swipewatch.ingest.files.columns.column_map import ColumnMap
from swipewatch.ingest.files.columns.mapping import SECRET, secret_keys
from swipewatch.ingest.files.formats.raw_files import RawBatch
from swipewatch.ingest.files.scan.result import ScanResult
from swipewatch.ingest.sensitive import could_be_secret, is_secret, without_secrets

_MOST_NAMED = 100


class SecretCheck:
    def __init__(self, column_map: ColumnMap) -> None:
        self.columns = [*column_map.columns_of("attributes"), *column_map.attribute_columns]
        self._found: set[str] = set()

    def add(self, batch: RawBatch) -> None:
        for column in self.columns if len(self._found) < _MOST_NAMED else ():
            cells = batch.text[column]
            if is_secret(column) and any(map(could_be_secret, cells.unique().to_list())):
                self._found.add(column)
            if any(f"{column}.{mask_digits(key)}" not in self._found for key in secret_keys(cells)):
                self._found.update(f"{column}.{mask_digits(key)}" for key in _dropped_keys(cells))

    def settle(self, scan: ScanResult) -> None:
        scan.dropped = dict.fromkeys(sorted(self._found)[:_MOST_NAMED], SECRET)


def _dropped_keys(cells: pl.Series) -> Iterator[str]:
    """The keys, in cells that hold JSON, whose values are left out. The result of a check is kept."""
    for text in cells.drop_nulls().unique():
        with suppress(msgspec.DecodeError, RecursionError):
            yield from _dropped_from(msgspec.json.decode(text))


def _dropped_from(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            if not is_secret(name):
                yield from _dropped_from(item)
            elif without_secrets({name: item}) != {name: item}:
                yield name
    for item in value if isinstance(value, list) else ():
        yield from _dropped_from(item)
