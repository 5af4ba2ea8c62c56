"""Finds the target's transactions, and splits their time into days to learn from and days to test on."""

from contextlib import aclosing
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from swipewatch.db.reports.snapshots import Snapshot
from swipewatch.detect.model.examples import HELD_OUT_SHARE, SETTLING, USUAL_SPAN
from swipewatch.detect.windows.offline.history import scan_snapshot
from swipewatch.domain.calendar import Grain, floor
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Compare, Filter, having
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rules import Place
from swipewatch.domain.suggestions import SuggestionRequest
from swipewatch.domain.tallies import OCCURRED, Column
from swipewatch.domain.time import EARLIEST, LATEST, MICROSECOND, Span, from_micros, to_micros
from swipewatch.domain.transaction import Label

LEAST_TO_SPLIT = 20

_DAY = timedelta(days=1)


class Targets(NamedTuple):
    """Transactions in order of time."""

    times: Column
    seqs: Column

    def within(self, span: Span) -> "Targets":
        rows = slice(*self.times.searchsorted([to_micros(span.start), to_micros(span.end)]))
        return Targets(self.times[rows], self.seqs[rows])

    def time_at(self, index: int) -> datetime:
        return from_micros(int(self.times[index]))

    def places(self, most: int) -> list[Place]:
        """Spread evenly over them."""
        step = -(-len(self.seqs) // most)
        return list(
            zip(map(from_micros, self.times[::step].tolist()), self.seqs[::step].tolist(), strict=True)
        )


class Days(NamedTuple):
    earlier: Span
    later: Span
    targets: Targets  # Those of the earlier days.
    one_event: bool  # The targets are too few, or too close in time, for any to be kept for the later days.


async def choose_days(snapshot: Snapshot, request: SuggestionRequest, now: datetime) -> Days:
    asked = request.where.span
    span = asked & snapshot.stored & Span(snapshot.kept_from)
    targets = await _find_targets(snapshot, request, span, now)
    by_label = request.target is None
    if by_label and asked.end >= LATEST:
        # Fraud in the latest days is mostly unreported, so every hit there would look like a false alarm.
        settled = span & Span(end=floor(now - SETTLING, Grain.DAY))
        if len(targets.within(settled).seqs) >= LEAST_TO_SPLIT:
            span, targets = settled, targets.within(settled)
    if len(targets.seqs):
        last_day = floor(targets.time_at(-1), Grain.DAY) + _DAY
        span &= Span(last_day - USUAL_SPAN if asked.start <= EARLIEST else asked.start)
        span &= Span(end=last_day if by_label and asked.end >= LATEST else asked.end)
        targets = targets.within(span)
    if cut := _cut(targets, whole_days=not by_label):
        # Outside a search's own time range, the transactions that are like its results would count as unlike.
        earlier = Span(span.start, cut) & (
            request.target.span if isinstance(request.target, Filter) else span
        )
        return Days(earlier, Span(cut, span.end), targets.within(earlier), one_event=False)
    if by_label:
        raise Refusal(
            f"too few labels: {len(targets.seqs):,} of these transactions are labelled FRAUD, and it takes "
            f"{LEAST_TO_SPLIT}, at different times, to learn from some and test on the rest. Label more, or "
            "widen `where`",
            code="TOO_FEW_LABELS",
        )
    if not len(targets.seqs):
        raise Refusal("none of the target's transactions is within `where`", field="target")
    cut = targets.time_at(-1) + MICROSECOND
    return Days(Span(span.start, cut), Span(cut, max(cut, span.end)), targets, one_event=True)


def _cut(targets: Targets, *, whole_days: bool) -> datetime | None:
    """A time that leaves about a fifth of the targets after it, and if possible is a midnight."""
    if (count := len(targets.seqs)) < LEAST_TO_SPLIT:
        return None
    time = targets.time_at(-round(HELD_OUT_SHARE * count))
    midnight = floor(time, Grain.DAY)
    for cut in (midnight, midnight + _DAY, *([] if whole_days else [time])):
        if targets.time_at(count // 2) < cut <= targets.time_at(-1):
            return cut
    return None


async def _find_targets(snapshot: Snapshot, request: SuggestionRequest, span: Span, now: datetime) -> Targets:
    target, listed = request.target, None
    if target is None:
        target = Filter(tests=(having(Dimension.LABEL, Label.FRAUD), Compare("labelled_at", "<=", now)))
    elif isinstance(target, list):
        times, listed = [time for time, _ in target], [seq for _, seq in target]
        target = Filter(Span(min(times, default=EARLIEST), max(times, default=EARLIEST) + MICROSECOND))
    found = [np.empty((2, 0), np.int64)]
    if not (span := span & target.span).empty:
        filter = Filter(span, request.where.tests + target.tests)
        async with aclosing(scan_snapshot(snapshot, [], filter)) as tables:
            async for table in tables:
                rows = slice(None) if listed is None else np.isin(table.seq, listed)
                found.append(np.stack([table[OCCURRED][rows], table.seq[rows]]))
    both = np.concatenate(found, axis=1)
    return Targets(*both[:, both[0].argsort(kind="stable")])
