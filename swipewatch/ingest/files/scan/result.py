"""What the first pass over a file finds out, and the form of a check that takes part in that pass."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from swipewatch.ingest.files.doubts import Assumption, Doubt
from swipewatch.ingest.files.formats.raw_files import RawBatch


class SignRule(NamedTuple):
    """Which amounts change their sign. The default leaves all as they are written."""

    column: str | None = None  # The column of directions, if one is used.
    money_in: Sequence[str] = ()  # Its values that mean money in.
    money_out: Sequence[str] = ()
    paired: bool = False  # Money in is told instead by being in the second of two columns.
    negate_out: bool = False  # The file writes money out as negative.
    # The file writes money in as positive. None if it has no habit, and then all money in is made negative.
    negate_in: bool | None = False


@dataclass(slots=True)
class ScanResult:
    rows: int = 0
    styles: dict[str, str] = field(default_factory=dict)  # The format of each time and amount, by field.
    # What each symbol beside an amount stands for, in a row that names no currency. None if that is unclear.
    currencies: dict[str, str | None] = field(default_factory=dict)
    zones: dict[str, str] = field(default_factory=dict)  # What each value of a time-zone column stands for.
    signs: SignRule = field(default_factory=SignRule)
    balance_lines: list[int] = field(default_factory=list)  # The rows that state a balance as their amount.
    dropped: dict[str, str] = field(default_factory=dict)  # What is left out of stored columns, and why.
    assumptions: list[Assumption] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)


class Check(Protocol):
    @property
    def columns(self) -> Sequence[str]:
        """Those that `add` needs."""

    def add(self, batch: RawBatch) -> None: ...

    def settle(self, scan: ScanResult) -> None:
        """Called after the last batch, to write down what was found, assumed or left in doubt."""
