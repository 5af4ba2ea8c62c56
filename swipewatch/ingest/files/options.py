"""What a user can say about a file, where the file can't say it itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from swipewatch.domain.transaction import Label


@dataclass(frozen=True, slots=True)
class Options:
    columns: Mapping[str, str] = field(default_factory=dict)  # --map: a field, and where to read it.
    currency: str | None = None
    date_format: str | None = None
    time_zone: str = "UTC"
    decimal: Literal["point", "comma"] | None = None
    label: Label | None = None
    label_delay: timedelta = timedelta(days=7)
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
