"""Works out a tally for many judged rows at once. Live decisions and backtests both come here.

The judged rows stand in a line, ordered so that any row of history is in the windows of one unbroken run of
them. A tally then adds up, or takes the greatest of, the runs that cover each place in the line.
"""

import numpy as np

from swipewatch.domain.tallies import NOTHING, Column, addends

LOW_BITS = 0xFFFFFFFF  # Two numbers can be sorted as one, with the second in these bits.


def aggregate(kind: str, values: Column, starts: Column, ends: Column, size: int) -> Column:
    """Each value counts at the places [start, end) of a line of `size`.

    For "last", they are in time order.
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
    """The tally of two stretches of history together. For "distinct", they must share no value."""
    if kind == "max":
        return np.maximum(earlier, later)
    if kind == "last":
        return np.where(later == NOTHING, earlier, later)
    if earlier.dtype != object and int(np.abs(earlier).max()) + int(np.abs(later).max()) >= 2**63:
        earlier = earlier.astype(object)
    return np.add(earlier, later)


def merge_runs(values: Column, starts: Column, ends: Column) -> tuple[Column, Column, Column]:
    """The same runs, with those of one value that overlap made one, so that the value counts once."""
    bases = np.unique(values, return_inverse=True)[1] << 32
    order = np.argsort(bases | starts)
    starts, ends = (bases | starts)[order], np.maximum.accumulate((bases | ends)[order])
    opens = starts > np.append(-1, ends)[:-1]
    return values[order[opens]], starts[opens] & LOW_BITS, ends[np.append(opens[1:], opens[:1])] & LOW_BITS


def _greatest(values: Column, starts: Column, ends: Column, size: int) -> Column:
    """A sparse table in reverse: two blocks of one power of two cover any run, and pass its value to their
    halves.
    """
    best, lengths = np.full(size, NOTHING), ends - starts
    for power in range(int(lengths.max(initial=1)).bit_length() - 1, 0, -1):
        length, these = 1 << power, np.flatnonzero(lengths >> power == 1)
        np.maximum.at(best, starts[these], values[these])
        np.maximum.at(best, ends[these] - length, values[these])
        best[length // 2 :] = np.maximum(best[length // 2 :], best[: -length // 2])
    np.maximum.at(best, starts, values)
    return best
