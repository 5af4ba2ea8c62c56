"""The few whole-number questions that every window function comes down to.

Whole numbers add up to the same in any order, so however a tally is worked out, the answer is identical:
`detect.live` does it for transactions as they arrive, and `detect.sweep` for stored history.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from swipewatch.domain.conditions import AMOUNT, Expression

Column = NDArray[Any]

# The greatest, or the last, of no values.
NOTHING = -(2**63)
# When a label that was never taken back stops being known.
NEVER = 2**62


class Units(Expression, frozen=True):
    """A number times `scale`, as a whole number. Zero where it is missing."""

    value: Expression
    scale: int


class Key(Expression, frozen=True):
    """64 bits that are equal where all of `parts` are."""

    parts: tuple[Expression, ...]


class Stamp(Expression, frozen=True):
    """A whole number that comes with a row and that no condition can read. Times are in microseconds."""

    name: Literal["time", "seq", "since", "until"]


TIME, SEQ = Stamp("time"), Stamp("seq")
# From when until when a row was known to be fraud.
SINCE, UNTIL = Stamp("since"), Stamp("until")
MONEY = Units(AMOUNT, 10_000)


class Tally(Expression, frozen=True):
    """Of the rows that share `key` with the judged one, pass `where`, and lie in its window."""

    kind: Literal["count", "sum", "squares", "max", "distinct", "last"]
    of: Expression  # A column of whole numbers.
    key: Key
    where: Expression
    over: int
    offset: int
    calendar: bool
    prior: bool
    frauds: bool = False  # Only rows known to be fraud at the judged time. For "count", and "max" of TIME.

    @property
    def reach(self) -> int:
        return self.over + self.offset

    def opens(self, time: Any) -> Any:
        """For a row judged at `time`, the last instant that is too old. The window closes at `time - offset`."""
        return time - time % self.over - 1 if self.calendar else time - self.reach

    def expires(self, time: Column) -> Column:
        """For a row that occurred at `time`, the first instant whose window has left it behind."""
        return time - time % self.over + self.over if self.calendar else time + self.reach


def addends(tally: Tally, values: Column) -> Column:
    """What each row adds to a sum. Python's own integers take over where 64 bits could overflow."""
    power = 2 if tally.kind == "squares" else 1
    if len(values) and int(np.abs(values).max()) ** power * len(values) >= 2**63:
        values = values.astype(object)
    return values * values if power == 2 else values
