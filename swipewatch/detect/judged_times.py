"""The time at which windows see a live transaction, so that a burst counts 1, 2, 3 in any order of arrival.

A window ends at the judged transaction's own time, so one that is stamped a moment before those that arrived
ahead of it would see none of them. It is therefore judged at the latest of their times. That time is stored
with the row, and backtests and training use it too.
"""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from swipewatch.db.windows import latest_of_holders
from swipewatch.db.writing import Write
from swipewatch.domain.tallies import TOLERANCE
from swipewatch.domain.transaction import Transaction


async def set_judged_times(write: Write, transactions: Sequence[Transaction]) -> None:
    """In order of arrival. No time moves by more than TOLERANCE."""
    now, latest = write.now, write.latest_judged
    strays = []
    for t in transactions:
        # The sender's clock may run a little fast. Only ours can move the store's time past the present.
        time = now if now < t.occurred_at <= now + TOLERANCE else t.occurred_at
        if latest - TOLERANCE <= time <= now:
            time = latest = max(latest, time)
        else:
            strays.append(t)
        t.judged_at = None if time == t.occurred_at else time
    write.latest_judged = latest
    if keyed := [t for t in strays if t.card or t.account]:
        _follow_holders(keyed, await latest_of_holders(write.connection, keyed))


def _follow_holders(strays: Sequence[Transaction], stored: Sequence[datetime | None]) -> None:
    """A backlog, or a sender with a wrong clock, is far from the store's time. Its bursts must count too, so
    each of its rows moves up to the latest of the same card or account that is only just ahead of it."""
    earlier: dict[tuple[str, str], list[datetime]] = defaultdict(list)
    for t, found in zip(strays, stored, strict=True):
        own = [earlier[key, value] for key in ("card", "account") if (value := getattr(t, key))]
        time = max(t.occurred_at, found or t.occurred_at)
        for times in own:
            if place := bisect_right(times, t.occurred_at + TOLERANCE):
                time = max(time, times[place - 1])
        for times in own:
            insort(times, time)
        t.judged_at = None if time == t.occurred_at else time
