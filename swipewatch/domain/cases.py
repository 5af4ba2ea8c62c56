"""Cases: the alerts of one account, card, transaction or ring, which one person works through together."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from enum import IntEnum, StrEnum
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from swipewatch.domain.events import EventType, cursor_of
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rules import AlertState
from swipewatch.domain.time import EARLIEST, parse_duration
from swipewatch.domain.transaction import HIGH_RISK, Label, Outcome, Transaction

URGENT_ALERTS = 10  # This many open alerts in one case suggest an attack that is still going on.
DISMISSAL = 0  # In place of a verdict's `seq`: see `CaseAlert.closed_with`.


class CaseState(StrEnum):
    OPEN = "OPEN"
    SNOOZED = "SNOOZED"
    CLOSED = "CLOSED"


class CasePriority(IntEnum):
    """The lower the number, the sooner the case is handed out."""

    URGENT = 1
    HIGH = 2
    NORMAL = 3
    LOW = 4


class CaseOrder(StrEnum):
    URGENCY = "URGENCY"
    OLDEST = "OLDEST"
    NEWEST = "NEWEST"
    LAST_CLOSED = "LAST_CLOSED"


class CaseDimension(StrEnum):
    ANALYST = "ANALYST"
    RULE = "RULE"
    PRIORITY = "PRIORITY"


class ListedField(StrEnum):
    """What a case can put on a list. In lower case, each is a field of a transaction."""

    CARD = "CARD"
    DEVICE = "DEVICE"
    MERCHANT = "MERCHANT"


class Subject(NamedTuple):
    """Whom a case is about: an account, or else a card. With neither, it is about one transaction."""

    account: str | None
    card: str | None

    @classmethod
    def of(cls, t: Transaction) -> "Subject":
        return cls(t.account, None if t.account else t.card)


class Case(Struct, gc=False):
    """A row of `cases`."""

    id: int
    account: str | None
    card: str | None
    opened_at: datetime
    due_at: datetime
    priority: CasePriority
    priority_chosen: bool = False  # A person has set the priority, so new alerts leave it alone.
    state: CaseState = CaseState.OPEN
    assignee: str | None = None
    snoozed_until: datetime | None = None
    closed_at: datetime | None = None
    closed_by: str | None = None
    label: Label | None = None
    alert_count: int = 0
    open_alert_count: int = 0
    rules: list[str] = []
    member_count: int = 0  # A case with members has no account or card: see `cases.rings`.
    version: int = 0  # The `seq` of its last event.

    @property
    def subject(self) -> Subject:
        return Subject(self.account, self.card)

    @property
    def overdue(self) -> bool:
        return self.state is CaseState.OPEN and self.due_at < datetime.now(UTC)


class CaseAlert(Struct, gc=False):
    """A row of `case_alerts`: an alert's place in a case, with what the case last saw of it."""

    seq: int
    occurred_at: datetime
    case_id: int
    joined: int  # The `seq` of the event that added it to this case.
    amount: Decimal
    currency: str
    rules: list[str]
    state: AlertState = AlertState.OPEN
    label: Label | None = None
    # The `seq` of the verdict that closing the case gave it, or DISMISSAL. Reopening takes back only these.
    closed_with: int | None = None


class CaseEvent(Struct, gc=False):
    """A row of `case_events`. Only its note can name a customer: the rest points to the alert."""

    type: EventType
    author: str | None = None
    note: str | None = None
    alert_seq: int | None = None
    label: Label | None = None
    assignee: str | None = None
    priority: CasePriority | None = None
    until: datetime | None = None
    list: str | None = None
    field: ListedField | None = None
    rule: str | None = None
    moved_to: int | None = None
    # These three are set when the event is added to a timeline.
    seq: int = 0
    case_id: int = 0
    at: datetime = EARLIEST

    @property
    def cursor(self) -> str:
        return cursor_of(self.seq, self.at)


class Exemption(Struct, frozen=True):
    """Until it expires, one rule decides nothing about one card."""

    rule: str
    card: str
    expires_at: datetime
    granted_by: str
    case_id: int | None  # None once retention has dropped the case.


class CaseFilter(NamedTuple):
    """A field that is None matches every case."""

    state: CaseState | None = None
    assignee: str | None = None
    assigned: bool | None = None
    overdue: bool | None = None
    priority: list[CasePriority] | None = None
    rule: str | None = None
    account: str | None = None
    card: str | None = None
    accounts: frozenset[str] | None = None  # All that the caller may see.


class CaseMetrics(Struct, frozen=True):
    """The backlog as it stands, and how the cases ended that were closed in some range of time."""

    open_count: int = 0
    snoozed_count: int = 0
    unassigned_count: int = 0
    overdue_count: int = 0
    oldest_opened_at: datetime | None = None
    closed_count: int = 0
    fraud_count: int = 0
    legitimate_count: int = 0
    dismissed_count: int = 0
    late_count: int = 0
    median_seconds_to_close: float | None = None
    p90_seconds_to_close: float | None = None


class CaseGroup(NamedTuple):
    key: str | None
    metrics: CaseMetrics


class CaseAmount(NamedTuple):
    currency: str
    total: Decimal


def priority_for(t: Transaction, open_alert_count: int) -> CasePriority:
    """The least priority that a case deserves once this transaction's alert has joined it."""
    if open_alert_count >= URGENT_ALERTS:
        return CasePriority.URGENT
    if t.outcome is Outcome.BLOCK or (t.risk_score or 0) > HIGH_RISK:
        return CasePriority.HIGH
    return CasePriority.NORMAL


@cache
def read_time_allowed(text: str) -> Mapping[CasePriority, timedelta]:
    """How long a case of each priority may wait, from a setting such as "1h,4h,24h"."""
    durations = [parse_duration(part) for part in text.replace(",", " ").split()]
    automatic = (CasePriority.URGENT, CasePriority.HIGH, CasePriority.NORMAL)
    if len(durations) != len(automatic) or durations != sorted(durations):
        raise Refusal("give three durations, the shortest first, for URGENT, HIGH and NORMAL: 1h,4h,24h")
    return dict(zip(automatic, durations, strict=True))
