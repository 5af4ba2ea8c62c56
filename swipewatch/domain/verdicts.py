"""Verdicts (labels and notes on a transaction), and which of them is in force.

Verdicts arrive in any order: last May's chargebacks may be imported after today's review. The one that became
known last wins. A label from a file that gives no date has only an assumed time, so it never outranks a
verdict given through the API.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from swipewatch.domain.rules import AlertState
from swipewatch.domain.time import EARLIEST
from swipewatch.domain.transaction import Label, Transaction

CHARGEBACK_AUTHOR = "a chargeback"
# The columns of a transaction that its verdicts are read with.
VERDICT_COLUMNS = frozenset(
    {"seq", "label", "labelled_at", "label_dated", "received_at", "outcome", "import_id"}
)


class VerdictKind(StrEnum):
    LABEL = "LABEL"
    TAKE_BACK = "TAKE_BACK"
    NOTE = "NOTE"


class Verdict(Struct, gc=False):
    """A row of `verdicts`."""

    label: Label | None
    known_at: datetime
    # Orders the history: see `rank`. None for a note, which says nothing of the label.
    ranked_at: datetime | None
    recorded_at: datetime
    author: str | None = None
    note: str | None = None
    import_id: int | None = None
    seq: int = 0
    undated: bool = False  # It came from a file that did not say when it became known.

    @property
    def direct(self) -> bool:
        """Whether a person or a live sender gave or took back a label, as opposed to a file."""
        return self.ranked_at is not None and self.import_id is None and not self.undated

    @property
    def kind(self) -> VerdictKind:
        if self.ranked_at is None:
            return VerdictKind.NOTE
        return VerdictKind.LABEL if self.label else VerdictKind.TAKE_BACK


class Review(NamedTuple):
    """An alert's state, and who set it and when."""

    state: AlertState
    at: datetime | None = None
    by: str | None = None
    note: str | None = None


def rank(known_at: datetime, recorded_at: datetime) -> datetime:
    """A verdict ranks no later than it was recorded, or one with a mistyped year would stand for ever."""
    return min(known_at, recorded_at)


def rank_in_file(label: Label, known_at: datetime, recorded_at: datetime, *, undated: bool) -> datetime:
    """A rank that doesn't depend on the order of rows and files. `known_at` is assumed if it is `undated`.

    An undated LEGITIMATE often means only that no fraud is known yet, so it gives way to any other verdict.
    Files often give only days, so ties are common: a direct verdict wins one, and otherwise FRAUD does.
    """
    if undated and label is Label.LEGITIMATE:
        return EARLIEST
    return rank(known_at, recorded_at) - timedelta(microseconds=1 if label is Label.FRAUD else 2)


def first_verdict(t: Transaction) -> list[Verdict]:
    """The history of a transaction that has no stored verdict: the label that came with it, if any."""
    if t.label is None or t.labelled_at is None:
        return []
    undated = t.outcome is None and not t.label_dated
    if t.outcome is None:
        ranked_at = rank_in_file(t.label, t.labelled_at, t.received_at, undated=undated)
    else:
        ranked_at = rank(t.labelled_at, t.received_at)
    author = None if t.import_id is None else import_author(t.import_id)
    return [
        Verdict(t.label, t.labelled_at, ranked_at, t.received_at, author, None, t.import_id, t.seq, undated)
    ]


def import_author(import_id: int) -> str:
    return f"import {import_id}"


def standing(history: Sequence[Verdict]) -> list[Verdict]:
    """The verdict that stands, and those just before it that agree with it.

    The first recorded comes first. `detect.windows.labels` orders a history in the same way.
    """
    direct = any(verdict.direct for verdict in history)
    ranked = sorted(
        (verdict for verdict in history if verdict.ranked_at),
        key=lambda verdict: (not (direct and verdict.undated), verdict.ranked_at, verdict.seq),
        reverse=True,
    )
    agreeing = takewhile(lambda verdict: verdict.label is ranked[0].label, ranked)
    return sorted(agreeing, key=lambda verdict: verdict.seq)


def current_label(history: Sequence[Verdict]) -> tuple[Label | None, datetime | None]:
    """The label, and since when it has been known."""
    verdicts = standing(history)
    if not verdicts or verdicts[0].label is None:
        return None, None
    return verdicts[0].label, min(verdict.known_at for verdict in verdicts)


def version_of(t: Transaction, history: Sequence[Verdict]) -> int:
    """A number that changes with each verdict. It is 0 until one is added after the row's arrival."""
    return max((verdict.seq for verdict in history if verdict.seq != t.seq), default=0)


def review_of(history: Sequence[Verdict], dismissal: Review | None) -> Review:
    """An alert is resolved by whoever first gave the label that stands. One who agrees changes nothing."""
    verdicts = standing(history)
    if verdicts and (first := verdicts[0]).label:
        own = (each.note for each in history if each.seq >= first.seq and each.author == first.author)
        return Review(AlertState.RESOLVED, first.recorded_at, first.author, next(filter(None, own), None))
    taken_back = verdicts[-1] if verdicts else None
    if dismissal and dismissal.at and not (taken_back and taken_back.recorded_at > dismissal.at):
        return dismissal
    since = taken_back.seq if taken_back else 0
    notes = [each.note for each in history if each.seq >= since and each.note and each.label is None]
    return Review(AlertState.OPEN, note=notes[-1] if notes else None)
