"""Tallies: the few integer aggregates that every window function is computed from.

Integers add up to the same in any order, so live decisions (`detect.windows.online`) and backtests
(`detect.windows.offline`) get identical results.
"""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, Literal, Protocol

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from swipewatch.domain.conditions import AMOUNT, MONEY_FIELDS, OWN_AMOUNTS, Absolute, Expression
from swipewatch.domain.transaction import Transaction

Column = NDArray[Any]


class Columns(Protocol):
    """A batch of rows that can give a NumPy column for any expression."""

    size: int

    def __getitem__(self, node: Expression, /) -> Column: ...

    def each(self, read: Callable[[Transaction], Any], dtype: type) -> Column:
        """A column of what `read` gives for each transaction."""


# The result of "max" or "last" over an empty window.
NOTHING = -(2**63)
# Greater than any time or `seq`.
NEVER = 2**62


class Units(Expression, frozen=True):
    """A number times `scale`, as an integer. Zero where the number is missing."""

    value: Expression
    scale: int


class Rest(Expression, frozen=True):
    """The digits of a number beyond the four decimal places of `Units`, in 1/`FINE` of a unit."""

    value: Expression
    with_units: bool = False  # Add the units too: see `detect.windows.functions._deviation`.


class Rank(Expression, frozen=True):
    """A float's bits as an integer that sorts as the float times `sign` does."""

    value: Expression
    sign: Literal[1, -1]


class KeyHash(Expression, frozen=True):
    """A 64-bit hash of `parts`, which stands for a window's key."""

    parts: tuple[Expression, ...]


class Stamp(Expression, frozen=True):
    """A bookkeeping column, which rule conditions can't read. Times are in microseconds."""

    name: str


# TIME is the judged time, which is within MAX_SHIFT of when the row OCCURRED: see
# `detect.windows.judged_times`.
TIME, OCCURRED, SEQ = Stamp("time"), Stamp("occurred"), Stamp("seq")
MAX_SHIFT = timedelta(seconds=30)
# The row raised an alert that is still open.
UNDER_REVIEW = Stamp("under_review")
# The attributes of the row's account, as a dict or None. Only a live decision has this column.
ACCOUNT_ATTRIBUTES = Stamp("account_attributes")
MONEY = Units(AMOUNT, 10_000)
AMOUNTS = frozenset({*MONEY_FIELDS, *map(Absolute, MONEY_FIELDS)})  # These are exact in MONEY's units.
NEVER_MISSING = frozenset({*OWN_AMOUNTS, *map(Absolute, OWN_AMOUNTS)})
FINE = 10**8
# When the current label became known, if it is FRAUD, and else NEVER.
FRAUD_KNOWN = Stamp("fraud_known")
# So that windows see labels as they were known at the time, a row is copied into versions: one for each
# period [SINCE, UNTIL) in which it was known to be FRAUD, or was not (CLEAN). The FIRST version is clean, and
# has no start.
SINCE, UNTIL, FRAUD, CLEAN, FIRST = map(Stamp, ("since", "until", "fraud", "clean", "first"))
# In backtests a row also has a version for each state that it has had: see `db.history.versions`. It is seen
# by the rows with `seq` in [FROM_SEQ, TO_SEQ) that are judged in [SEEN_FROM, SEEN_UNTIL).
FROM_SEQ, TO_SEQ, SEEN_FROM, SEEN_UNTIL = map(Stamp, ("from_seq", "to_seq", "seen_from", "seen_until"))
# An imported row has its final status, and a blocked one its outcome, which a row lacks as it is decided. So
# it has a version without them, seen only BY_ITSELF, and its other versions are seen only BY_OTHERS.
BY_ITSELF, BY_OTHERS = Stamp("by_itself"), Stamp("by_others")
VERSIONS = SINCE, UNTIL, FRAUD, CLEAN, FIRST, FROM_SEQ, TO_SEQ, SEEN_FROM, SEEN_UNTIL, BY_ITSELF, BY_OTHERS


class Tally(Expression, frozen=True):
    """An aggregate of the rows that share `key` with the judged row, pass `where` and lie in its window."""

    kind: Literal["count", "sum", "squares", "max", "distinct", "last"]
    of: Expression  # A column of whole numbers.
    key: KeyHash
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
        """The tally without its aggregate, so it is equal for tallies that look at the same rows."""
        return replace(self, kind="count", of=TIME)

    @property
    def reach(self) -> int:
        return self.over + self.offset

    def opens(self, time: Any) -> Any:
        """For a row judged at `time`, the last instant that is too old for its window."""
        return time - time % self.over - 1 if self.calendar else time - self.reach

    def lifetime(self, rows: Mapping[Expression, Column]) -> tuple[Column, Column]:
        """For each row, the range [enters, leaves) of judged times whose windows include it."""
        time = rows[TIME]
        enters = time + self.offset if self.offset else time
        leaves = time - time % self.over + self.over if self.calendar else time + self.reach
        if self.fraud is None:
            return enters, leaves
        return np.maximum(enters, rows[SINCE]), np.minimum(leaves, rows[UNTIL])


def addends(kind: str, values: Column) -> Column:
    """What each row adds to a sum, as Python integers if 64 bits could overflow."""
    power = 2 if kind == "squares" else 1
    if len(values) and int(np.abs(values).max()) ** power * len(values) >= 2**63:
        values = values.astype(object)
    return values * values if power == 2 else values
