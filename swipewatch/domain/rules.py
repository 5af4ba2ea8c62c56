"""Rules, what they decide, and the alerts that follow."""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from swipewatch.domain.adjustments import Adjustment
from swipewatch.domain.events import cursor_of
from swipewatch.domain.transaction import Outcome, Transaction

Place = tuple[datetime, int]  # A stored transaction's `occurred_at` and `seq`.

# Stored rollups count these two as flagged, so no other outcome can ever join them.
FLAGGED = (Outcome.REVIEW, Outcome.BLOCK)
_WINS_A_TIE = {Outcome.ALLOW: 3, Outcome.BLOCK: 2, Outcome.CHALLENGE: 1, Outcome.REVIEW: 0}


class RuleMode(StrEnum):
    LIVE = "LIVE"
    SHADOW = "SHADOW"
    OFF = "OFF"


class AlertState(StrEnum):
    OPEN = "OPEN"
    RESOLVED = "RESOLVED"
    DISMISSED = "DISMISSED"


class Rule(Struct, frozen=True):
    """One version of a rule. Versions are only ever added."""

    name: str
    version: int
    condition: str
    action: Outcome
    mode: RuleMode
    priority: int
    saved_at: datetime
    saved_by: str
    deleted: bool = False
    description: str | None = None
    response_code: str | None = None  # For the sender to pass on, when this rule decides.
    silent: bool = False  # It blocks without raising an alert.


class RuleHit(Struct, gc=False):
    """An entry of a transaction's `explanation["hits"]`."""

    name: str
    version: int
    values: dict[str, float | None]
    exempt: bool = False  # The card had an exemption from the rule, so this hit decided nothing.


class Alert(Struct, gc=False):
    seq: int  # Its transaction's, or its increment's.
    state: AlertState
    resolved_at: datetime | None
    resolved_by: str | None
    note: str | None
    transaction: Transaction
    adjustment: Adjustment | None = None  # The increment that raised it, if the transaction itself did not.

    @property
    def decision(self) -> Transaction | None:
        return self.adjustment.decided if self.adjustment else self.transaction

    @property
    def id(self) -> str:
        return str(self.seq)

    @property
    def cursor(self) -> str:
        return cursor_of(self.seq, self.raised_at)

    @property
    def raised_at(self) -> datetime:
        return (self.adjustment or self.transaction).received_at


class StoppedAmounts(NamedTuple):
    currency: str
    fraud_caught: Decimal
    fraud_missed: Decimal
    good_stopped: Decimal


class TrackRecord(Struct):
    hit_count: int
    pending_count: int  # Hits whose alerts are still open, and which are so far neither right nor wrong.
    caught_count: int
    fraud_count: int
    amounts: list[StoppedAmounts]
    billing: StoppedAmounts
    unconverted_count: int  # The hits and frauds that `billing` leaves out.

    @property
    def precision(self) -> float | None:
        settled = self.hit_count - self.pending_count
        return self.caught_count / settled if settled else None

    @property
    def recall(self) -> float | None:
        return self.caught_count / self.fraud_count if self.fraud_count else None


class DayHits(NamedTuple):
    start: datetime
    transaction_count: int
    hit_count: int
    caught_count: int
    fraud_count: int


class Caveat(NamedTuple):
    """A way in which going live might give other figures than a backtest did."""

    code: str
    message: str


class Backtest(TrackRecord):
    transaction_count: int
    skipped_count: int
    caveats: list[Caveat]
    days: list[DayHits]
    first_hits: list[Place]
    first_missed: list[Place]


class ConditionProblem(NamedTuple):
    message: str
    start: int
    end: int
    line: int
    column: int


class TermKind(StrEnum):
    FIELD = "FIELD"
    WINDOW = "WINDOW"
    FUNCTION = "FUNCTION"
    LIST = "LIST"
    RISK = "RISK"


class Term(NamedTuple):
    """A word of the rule language."""

    name: str
    kind: TermKind
    example: str
    description: str


def by_precedence(rules: Iterable[Rule]) -> list[Rule]:
    """Of the live rules that hit, the first in this order decides."""
    return sorted(rules, key=lambda rule: (-rule.priority, -_WINS_A_TIE[rule.action], rule.name))


def apply_hit(t: Transaction, rule: Rule) -> None:
    """Takes the hits of live rules in order of precedence. The first decides.

    A silent rule never hides a transaction that another rule would have raised an alert for.
    """
    assert t.explanation is not None
    if t.outcome is None:
        t.outcome = rule.action
        if rule.response_code:
            t.explanation["code"] = rule.response_code
        if rule.silent:
            t.explanation["silent"] = True
    elif rule.action in FLAGGED and not rule.silent:
        t.explanation.pop("silent", None)


def raises_alert(t: Transaction) -> bool:
    return t.outcome in FLAGGED and "silent" not in (t.explanation or {})


def response_code(t: Transaction) -> str | None:
    """That of the rule which decided, as it was at the time."""
    return (t.explanation or {}).get("code")
