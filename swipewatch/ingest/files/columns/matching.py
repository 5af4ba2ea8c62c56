"""The state of matching a file's columns to fields, while that is under way."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from swipewatch.ingest.files.columns.column_map import FieldColumns
from swipewatch.ingest.files.columns.fields import Field
from swipewatch.ingest.files.doubts import Assumption, Doubt
from swipewatch.ingest.files.options import Options


@dataclass
class Matching:
    fields: Mapping[str, Field]  # By name.
    sample: pl.DataFrame  # The text of the first rows.
    options: Options
    by_field: dict[str, FieldColumns] = field(default_factory=dict)
    decided: set[str] = field(default_factory=set)  # The fields that have a source, or are to have none.
    # The columns that fill a field and are attributes too, since the field keeps too little of them.
    also_attributes: set[str] = field(default_factory=set)
    copied: set[str] = field(default_factory=set)  # See `ColumnMap.copied`.
    doubts: list[Doubt] = field(default_factory=list)
    assumptions: list[Assumption] = field(default_factory=list)

    def decide(self, name: str, mapped: FieldColumns | None) -> None:
        self.decided.add(name)
        if mapped:
            self.by_field[name] = mapped

    def use(self, name: str, column: str) -> None:
        self.decide(name, FieldColumns(self.fields[name], (column,)))

    def copy(self, name: str, mapped: FieldColumns) -> None:
        self.decide(name, mapped)
        self.copied.add(name)
        self.also_attributes.update(mapped.columns)

    def unused(self) -> list[pl.Series]:
        """The columns that no field has taken. One that only helps to work a field out is among them."""
        used = {
            column
            for name, mapped in self.by_field.items()
            if not (mapped.field.auxiliary or mapped.formula) or name in ("disputedAt", "disputeReason")
            for column in mapped.columns
        }
        return [cells for cells in self.sample if cells.name not in used - self.also_attributes]

    def text(self, name: str) -> pl.Series:
        return self.by_field[name].text(self.sample)


def mostly(passed: pl.Series) -> bool:
    """Whether at least half of the filled cells passed a test. An empty column passes any."""
    return 2 * passed.sum() >= passed.count()
