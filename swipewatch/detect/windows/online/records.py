"""The fixed-width binary record in which a key cache stores each row."""

from collections.abc import Collection
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.domain.conditions import Expression
from swipewatch.domain.tallies import SEQ, SINCE, TIME, UNTIL, Column, KeyHash, Stamp, Tally


class Slots(NamedTuple):
    """The names of the record fields that one tally reads."""

    admits: str  # Whether the row passes the tally's condition.
    of: str  # The value to aggregate.
    rest: str | None  # The part of its key that the cache's own key leaves out, such as the currency.
    frame: int  # Equal for tallies that look at the same rows.


class RecordFormat:
    """A record is one version of a row: its time, and the values and flags that the tallies read."""

    def __init__(self, key: KeyHash, tallies: Collection[Tally]) -> None:
        self.timed = any(tally.fraud is not None for tally in tallies)
        self.times: list[Stamp] = [TIME, SINCE, UNTIL] if self.timed else [TIME]
        self._numbers: dict[Expression, str] = {stamp: stamp.name for stamp in (*self.times, SEQ)}
        self._flags: dict[tuple[Expression, Stamp], str] = {}
        frames: dict[Tally, int] = {}
        self.slots: dict[Tally, Slots] = {}
        for tally in tallies:
            rest = tuple(part for part in tally.key.parts if part not in key.parts)
            self.slots[tally] = Slots(
                self._flags.setdefault((tally.where, tally.versions), f"flag{len(self._flags)}"),
                self._number(tally.of),
                self._number(KeyHash(rest)) if rest else None,
                frames.setdefault(tally.frame, len(frames)),
            )
        fields = [(name, "i8") for name in self._numbers.values()] + [
            (name, "?") for name in self._flags.values()
        ]
        self.dtype = np.dtype(fields, align=True)
        self.inputs = [*self._numbers, *(where for where, _ in self._flags)]
        self._opaque = np.dtype((np.void, self.dtype.itemsize))

    def _number(self, node: Expression) -> str:
        return self._numbers.setdefault(node, f"number{len(self._numbers)}")

    def pack(self, table: ColumnTable) -> Column:
        records = np.zeros(table.size, self.dtype)
        for node, name in self._numbers.items():
            records[name] = table[node]
        for (where, versions), name in self._flags.items():
            records[name] = table[where] & table[versions]
        return records

    def matters(self, table: ColumnTable) -> Column:
        """Whether each row counts in at least one tally."""
        return reduce(or_, (table[where] & table[versions] for where, versions in self._flags))

    def split(self, records: Column) -> list[bytes]:
        return records.view(self._opaque).tolist()  # type: ignore[no-any-return]

    def take(self, records: Column, places: Column | list[int]) -> Column:
        """The same as `records[places]`, but faster, since NumPy would copy that field by field."""
        return records.view(self._opaque)[places].view(self.dtype)

    def unpack(self, packed: bytes) -> Column:
        return np.frombuffer(packed, self.dtype)
