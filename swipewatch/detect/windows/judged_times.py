"""Sets a live transaction's judged time, so that a burst counts 1, 2, 3 in any order of arrival.

A window ends at its transaction's own time, so a transaction stamped just before those that arrived ahead of
it would see none of them. It is therefore judged at the latest of their times. That time is stored with the
row, and backtests and training use it too.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from swipewatch.db.history.online import latest_judged
from swipewatch.db.write.lock import Write
from swipewatch.domain.tallies import MAX_SHIFT
from swipewatch.domain.transaction import Transaction

# A transaction sees each one that arrived before it and is stamped up to this much later.
TOLERANCE = timedelta(seconds=10)

_SECOND = timedelta(seconds=1)
_REACH = TOLERANCE + _SECOND  # The tolerance, from the start of a transaction's second.
_NEAR = [step * _SECOND for step in range(-MAX_SHIFT // _SECOND, _REACH // _SECOND)]


async def set_judged_times(write: Write, transactions: Sequence[Transaction]) -> None:
    """Takes transactions in order of arrival. Those on time move up to the store's latest judged time."""
    now, latest = write.now, write.latest_judged
    off_time: dict[int, datetime] = {}
    for t in transactions:
        # The sender's clock may run a little fast. Only ours can move the store's time past the present.
        time = now if now < t.occurred_at <= now + _REACH else t.occurred_at
        if on_time := latest - TOLERANCE <= time <= now:
            time = latest = max(latest, time)
        if not on_time or t.occurred_at > now + _SECOND:
            off_time[t.seq] = _second(t)
        t.judged_at = None if time == t.occurred_at else time
    write.latest_judged = latest
    if off_time:
        seconds = list(set(off_time.values()))
        stored = dict(zip(seconds, await latest_judged(write.connection, seconds, _REACH), strict=True))
        _follow_neighbours(transactions, {seq: stored[second] for seq, second in off_time.items()})


def _follow_neighbours(transactions: Sequence[Transaction], stored: dict[int, datetime | None]) -> None:
    """Makes bursts count in a backlog, or from a sender with a wrong clock, far from the store's time.

    Each such row moves up to the latest judged time of the earlier arrivals that are stamped near it.
    `stored` gives that time among stored rows, by `seq`. Earlier rows of this batch are checked here.
    """
    latest: dict[datetime, datetime] = {}  # The latest judged time of the rows that occurred in each second.
    for t in transactions:
        second, time = _second(t), t.judged_at or t.occurred_at
        if t.seq in stored:
            near = [stored[t.seq], *(latest.get(second + step) for step in _NEAR)]
            time = max([time, *(other for other in near if other and other <= second + MAX_SHIFT)])
            t.judged_at = None if time == t.occurred_at else time
        latest[second] = max(time, latest.get(second, time))


def _second(t: Transaction) -> datetime:
    return t.occurred_at.replace(microsecond=0)
