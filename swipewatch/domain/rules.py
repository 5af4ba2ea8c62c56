"""Rules, what they decide, and the alerts that follow."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from swipewatch.domain.transaction import Outcome, Transaction

FLAGGED = (Outcome.REVIEW, Outcome.BLOCK)
_WINS_A_TIE = {Outcome.ALLOW: 2, Outcome.BLOCK: 1, Outcome.REVIEW: 0}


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


class RuleHit(Struct, gc=False):
    """An entry of a transaction's `explanation["hits"]`."""

    name: str
    version: int
    values: dict[str, float | None]


class Alert(Struct, gc=False):
    seq: int  # Its transaction's.
    state: AlertState
    resolved_at: datetime | None
    resolved_by: str | None
    note: str | None
    transaction: Transaction


def by_precedence(rules: Iterable[Rule]) -> list[Rule]:
    """Of the live rules that hit, the first in this order decides."""
    return sorted(rules, key=lambda rule: (-rule.priority, -_WINS_A_TIE[rule.action], rule.name))
