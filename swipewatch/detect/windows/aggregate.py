"""Computes a tally for many judged rows at once, for both live decisions and backtests.

The caller orders the judged rows so that each row of history falls in the windows of one contiguous run of
them. A judged row's tally is then the sum, or the maximum, over the runs that cover its position.
"""

import numpy as np

from swipewatch.domain.tallies import NOTHING, Column, addends

LOW_BITS = 0xFFFFFFFF  # Two 32-bit numbers are packed into one to sort by both. This masks the second.


def aggregate(kind: str, values: Column, starts: Column, ends: Column, size: int) -> Column:
    """The tally at each of `size` positions, where each value counts at the positions [start, end).

    For "last", the values must be in time order.
    """
    match kind:
        case "count":
            steps = np.bincount(starts, minlength=size + 1) - np.bincount(ends, minlength=size + 1)
        case "distinct":
            return aggregate("count", *merge_runs(values, starts, ends), size)
        case "max":
            return _greatest(values, starts, ends, size)
        case "last":
            latest = _greatest(np.arange(len(values)), starts, ends, size)
            found: Column = np.append(values, NOTHING)[latest.clip(-1)]
            return found
        case _:
            values = addends(kind, values)
            steps = np.zeros(size + 1, values.dtype)
            np.add.at(steps, starts, values)
            np.subtract.at(steps, ends, values)
    return steps[:-1].cumsum()


def combine(kind: str, earlier: Column, later: Column) -> Column:
    """Merges the tallies of two parts of history. For "distinct", the parts must share no value."""
    if kind == "max":
        return np.maximum(earlier, later)
    if kind == "last":
        return np.where(later == NOTHING, earlier, later)
    if earlier.dtype != object and int(np.abs(earlier).max()) + int(np.abs(later).max()) >= 2**63:
        earlier = earlier.astype(object)
    return np.add(earlier, later)


def merge_runs(values: Column, starts: Column, ends: Column) -> tuple[Column, Column, Column]:
    """Merges the overlapping runs of each value, so that a value counts once at any position."""
    bases = np.unique(values, return_inverse=True)[1] << 32
    order = np.argsort(bases | starts)
    starts, ends = (bases | starts)[order], np.maximum.accumulate((bases | ends)[order])
    opens = starts > np.append(-1, ends)[:-1]
    return values[order[opens]], starts[opens] & LOW_BITS, ends[np.append(opens[1:], opens[:1])] & LOW_BITS


def _greatest(values: Column, starts: Column, ends: Column, size: int) -> Column:
    """The maximum at each position, by a sparse table in reverse.

    Each run is covered by two blocks whose length is a power of two, and each block passes its value down to
    its halves.
    """
    best, lengths = np.full(size, NOTHING), ends - starts
    for power in range(int(lengths.max(initial=1)).bit_length() - 1, 0, -1):
        length, these = 1 << power, np.flatnonzero(lengths >> power == 1)
        np.maximum.at(best, starts[these], values[these])
        np.maximum.at(best, ends[these] - length, values[these])
        best[length // 2 :] = np.maximum(best[length // 2 :], best[: -length // 2])
    np.maximum.at(best, starts, values)
    return best
