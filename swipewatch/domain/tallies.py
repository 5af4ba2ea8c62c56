"""The few whole-number questions that every window function comes down to.

Whole numbers add up to the same in any order, so however a tally is worked out, the answer is identical:
`detect.live` does it for transactions as they arrive, and `detect.windows.offline.sweep` for history.
"""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, Literal, Protocol

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from swipewatch.domain.conditions import AMOUNT, Absolute, Expression
from swipewatch.domain.transaction import Transaction

Column = NDArray[Any]


class Columns(Protocol):
    """Some rows, with a column for any expression."""

    size: int

    def __getitem__(self, node: Expression, /) -> Column: ...

    def each(self, read: Callable[[Transaction], Any], dtype: type) -> Column:
        """A column of what `read` gives for each transaction."""


# The greatest, or the last, of no values.
NOTHING = -(2**63)
# Later than any time and any arrival.
NEVER = 2**62


class Units(Expression, frozen=True):
    """A number times `scale`, as a whole number. Zero where it is missing."""

    value: Expression
    scale: int


class Rest(Expression, frozen=True):
    """What a number has beyond the four places of `Units`, in parts of `FINE` to the unit."""

    value: Expression
    with_units: bool = False  # Added to the units themselves: see `detect.windows.functions._deviation`.


class Rank(Expression, frozen=True):
    """A number's bits as a whole number, which sorts as the number times `sign` does."""

    value: Expression
    sign: Literal[1, -1]


class Key(Expression, frozen=True):
    """64 bits that are equal where all of `parts` are."""

    parts: tuple[Expression, ...]


class Stamp(Expression, frozen=True):
    """A column that comes with a row, and that no condition can read. Times are in microseconds."""

    name: str


# TIME is when windows see a row, which is within MAX_SHIFT of when it OCCURRED: see
# `detect.windows.judged_times`.
TIME, OCCURRED, SEQ = Stamp("time"), Stamp("occurred"), Stamp("seq")
MAX_SHIFT = timedelta(seconds=30)
# The row raised an alert that is still open.
UNDER_REVIEW = Stamp("under_review")
MONEY = Units(AMOUNT, 10_000)
AMOUNTS = AMOUNT, Absolute(AMOUNT)  # What is whole in MONEY's units, and never missing.
FINE = 10**8
# When today's label became known, if it is FRAUD, and else NEVER.
FRAUD_KNOWN = Stamp("fraud_known")
# A row has a version for each stretch of time [SINCE, UNTIL) in which it was known to be FRAUD, and for each
# in which it was CLEAN. Its FIRST version is clean, and begins before all time.
SINCE, UNTIL, FRAUD, CLEAN, FIRST = map(Stamp, ("since", "until", "fraud", "clean", "first"))
# In stored history it also has one for each status, which stood for the arrivals in [FROM_SEQ, TO_SEQ).
FROM_SEQ, TO_SEQ = Stamp("from_seq"), Stamp("to_seq")
# An imported row has its final status, which it would have lacked when it was judged. So one version, with no
# status, is seen only BY_ITSELF, and the rest only BY_OTHERS.
BY_ITSELF, BY_OTHERS = Stamp("by_itself"), Stamp("by_others")
VERSIONS = SINCE, UNTIL, FRAUD, CLEAN, FIRST, FROM_SEQ, TO_SEQ, BY_ITSELF, BY_OTHERS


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
    # Only the rows that were, or were not, known to be fraud at the judged time. For count, sum and last.
    fraud: bool | None = None

    @property
    def versions(self) -> Stamp:
        """Which versions of a row count."""
        return FIRST if self.fraud is None else FRAUD if self.fraud else CLEAN

    @property
    def frame(self) -> "Tally":
        """Equal for the tallies that look at the same rows."""
        return replace(self, kind="count", of=TIME)

    @property
    def reach(self) -> int:
        return self.over + self.offset

    def opens(self, time: Any) -> Any:
        """For a row judged at `time`, the last instant that is too old for its window."""
        return time - time % self.over - 1 if self.calendar else time - self.reach

    def lifetime(self, rows: Mapping[Expression, Column]) -> tuple[Column, Column]:
        """For each row, the judged times [enters, leaves) whose windows hold it."""
        time = rows[TIME]
        enters = time + self.offset if self.offset else time
        leaves = time - time % self.over + self.over if self.calendar else time + self.reach
        if self.fraud is None:
            return enters, leaves
        return np.maximum(enters, rows[SINCE]), np.minimum(leaves, rows[UNTIL])


def addends(kind: str, values: Column) -> Column:
    """What each row adds to a sum. Python's own integers take over where 64 bits could overflow."""
    power = 2 if kind == "squares" else 1
    if len(values) and int(np.abs(values).max()) ** power * len(values) >= 2**63:
        values = values.astype(object)
    return values * values if power == 2 else values
