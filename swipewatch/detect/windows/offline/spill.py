"""Keeps the pages of history that windows can still reach, spilling to a file when memory is full."""

import os
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property, partial
from typing import BinaryIO, NamedTuple

import numpy as np

from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.domain.conditions import Expression
from swipewatch.domain.problems import Refusal
from swipewatch.limits import Limits


class KeptPage(NamedTuple):
    load: Callable[[], ColumnTable]
    size: int
    last: int  # The judged time of its last row.
    memory: int  # In bytes.

    @classmethod
    def of(cls, page: ColumnTable) -> "KeptPage":
        """Each load makes a new table, so that columns computed on it don't stay in memory."""
        memory = sum(column.nbytes for column in page.values())
        return cls(partial(ColumnTable, page.size, page.items()), page.size, int(page.time[-1]), memory)


class _FileRange(NamedTuple):
    """Where a column is in the file."""

    dtype: np.dtype
    start: int
    length: int


class PageStore:
    def __init__(self, columns: Collection[Expression], limits: Limits) -> None:
        """Only these columns of a page are kept, and none may be text."""
        self.pages: list[KeptPage] = []
        self._columns, self._limits = columns, limits
        self._written = 0

    def add(self, page: ColumnTable) -> None:
        page = ColumnTable(page.size, ((node, page[node]) for node in self._columns if node in page))
        kept = KeptPage.of(page)
        if kept.memory + sum(each.memory for each in self.pages) > self._limits.history_memory_bytes:
            kept = kept._replace(load=partial(self._read, page.size, self._write(page)), memory=0)
        self.pages.append(kept)

    def forget(self, through: int) -> None:
        self.pages = [page for page in self.pages if page.last > through]

    def close(self) -> None:
        if "_file" in vars(self):
            with suppress(OSError):  # A write that failed is tried again here, and was reported already.
                self._file.close()

    @cached_property
    def _file(self) -> BinaryIO:
        return tempfile.TemporaryFile()

    def _write(self, page: ColumnTable) -> dict[Expression, _FileRange]:
        ranges = {}
        for node, column in page.items():
            ranges[node] = _FileRange(column.dtype, self._written, column.nbytes)
            self._written += column.nbytes
        if self._written > (most := self._limits.history_file_bytes):
            raise Refusal(
                f"the windows read more than the limit of {most / 10**9:g} GB of history: "
                "shorten them or the range of time, or pick some cards, accounts or merchants",
                code="LIMIT",
            )
        try:
            self._file.write(b"".join(column.tobytes() for column in page.values()))
            self._file.flush()
        except OSError as error:
            raise Refusal(
                f"the windows' history can't be kept in a temporary file ({error.strerror}): "
                "set TMPDIR to a folder with room, or shorten the windows",
                code="LIMIT",
            ) from error
        return ranges

    def _read(self, size: int, ranges: dict[Expression, _FileRange]) -> ColumnTable:
        table = ColumnTable(size)
        for node, (dtype, start, length) in ranges.items():
            table[node] = np.frombuffer(os.pread(self._file.fileno(), length, start), dtype)
        return table
