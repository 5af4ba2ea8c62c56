"""Reconstructs when each row was known to be fraud, so that windows have no hindsight."""

from collections.abc import Sequence

import numpy as np

from swipewatch.db.history.columns import LabelChange, LabelChanges
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.domain.tallies import CLEAN, FIRST, FRAUD, FRAUD_KNOWN, NEVER, NOTHING, SINCE, UNTIL, Column


def with_label_versions(
    table: ColumnTable, changes: LabelChanges, through: int = NEVER
) -> tuple[ColumnTable, Column]:
    """Copies each row for each period in which it was, or was not, known to be fraud.

    Returns these versions and each one's row index. Only verdicts in force at the `seq` `through` count.
    """
    known = table[FRAUD_KNOWN]
    if not changes and (known == NEVER).all():
        table[SINCE], table[UNTIL] = np.full(table.size, NOTHING), known
        table[FRAUD], table[CLEAN] = ~table[FIRST], table[FIRST]
        return table, np.arange(table.size)
    revised = np.flatnonzero(np.isin(table.seq, list(changes))).tolist() if changes else []
    flips = {row: [int(known[row])] for row in np.flatnonzero(known != NEVER).tolist()}
    flips |= {row: _flips(changes[int(table.seq[row])], through) for row in revised}
    counts = np.ones(table.size, np.int64)
    counts[list(flips)] += np.array([len(times) for times in flips.values()], np.int64)
    rows = np.repeat(np.arange(table.size), counts)
    place = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]

    versions = table.take(rows)
    versions[FIRST], versions[FRAUD], versions[CLEAN] = place == 0, place % 2 == 1, place % 2 == 0
    since = versions[SINCE] = np.full(len(rows), NOTHING)
    since[place > 0] = [time for row in sorted(flips) for time in flips[row]]
    versions[UNTIL] = np.append(np.where(place[1:] > 0, since[1:], NEVER), NEVER)[: len(rows)]
    return versions, rows


def _flips(changes: Sequence[LabelChange], through: int) -> list[int]:
    """The times at which a row became known as fraud, ceased to be, became so again, and so on."""
    stood = [
        each
        for each in changes
        if each.seq <= through < each.undone_seq or through == NEVER == each.undone_seq
    ]
    # As in `domain.verdicts.standing`, undated labels rank lowest once there is a direct verdict.
    if any(each.direct for each in stood):
        stood.sort(key=lambda each: not each.undated)
    flips: list[int] = []
    for change in stood:
        # From its `known_at` onwards, a verdict overrules all those of lower rank.
        flips = [time for time in flips if time < change.known_at]
        if change.fraud != (len(flips) % 2 == 1):
            flips.append(change.known_at)
    return flips
