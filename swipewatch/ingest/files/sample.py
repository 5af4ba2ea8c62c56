"""The rows by which a file's columns are judged."""

import polars as pl

from swipewatch.ingest.files.columns.column_map import present
from swipewatch.ingest.files.formats.raw_files import RawFile

_LATE_ROWS = 200


def sample_of(raw_file: RawFile) -> pl.DataFrame:
    """The text of the first batch. For each column that is blank there, some later rows that fill it follow.

    A file that is sorted by time may have no dispute, or no second currency, in its first thousands of rows.
    """
    batches = raw_file.batches(raw_file.columns)
    if not (first := next(batches, None)):
        return pl.DataFrame(schema=dict.fromkeys(raw_file.columns, pl.String))
    parts = [first.text]
    wanted = {cells.name: _LATE_ROWS for cells in first.text if not present(cells).count()}
    while wanted and (batch := next(batches, None)):
        places: set[int] = set()
        for column, count in wanted.items():
            filled = present(batch.text[column]).is_not_null().arg_true().head(count)
            places.update(filled)
            wanted[column] -= len(filled)
        parts.append(batch.text[sorted(places), :])
        wanted = {column: count for column, count in wanted.items() if count}
    return pl.concat(parts, rechunk=True)
