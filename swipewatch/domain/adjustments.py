"""What happens to a payment after it is authorised, and the amounts that follow from that.

The amounts depend only on which adjustments there are, so they come out alike in any order of arrival.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from swipewatch.domain.adjustment_reasons import ERASED_REASON, is_fraud_reason
from swipewatch.domain.amounts import billed, capped, went_through
from swipewatch.domain.fields import Origin
from swipewatch.domain.money import ZERO
from swipewatch.domain.problems import Problem
from swipewatch.domain.time import EARLIEST
from swipewatch.domain.transaction import SENT, Outcome, Transaction

# The columns of a transaction that `set_amounts` writes, and those that it reads.
ADJUSTED_COLUMNS = ("net_amount", "chargeback_total", "billing_net_amount", "billing_chargeback_total")
AMOUNT_COLUMNS = frozenset(
    {
        *ADJUSTED_COLUMNS,
        "amount",
        "currency",
        "status",
        "outcome",
        "billing_amount",
        "billing_rate",
        "unconverted",
    }
)

_KEPT_WHEN_RAISED = {name for name, field in SENT.items() if field.origin is Origin.CONTENT} - {
    "occurred_at",
    "amount",
    "billing_amount",
    "risk_score",
} | {"last4", "card_length", "three_d_secure"}


class AdjustmentKind(StrEnum):
    INCREMENT = "INCREMENT"
    REVERSAL = "REVERSAL"
    CLEARING = "CLEARING"
    REFUND = "REFUND"
    CHARGEBACK = "CHARGEBACK"
    CHARGEBACK_REVERSAL = "CHARGEBACK_REVERSAL"


Kind = AdjustmentKind


class AdjustmentInput(Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """What a sender gives us, unchecked."""

    id: str | int
    transaction_id: str | int
    kind: AdjustmentKind
    occurred_at: datetime
    amount: Any  # As `TransactionInput.amount`.
    reason: str | int | float | None = None  # JSON may have the code 10.4 as a number.


class Adjustment(Struct, gc=False):
    """A row of `adjustments`."""

    id: str
    transaction_id: str
    kind: AdjustmentKind
    occurred_at: datetime
    amount: Decimal  # Positive: the kind gives the sign.
    reason: str | None = None

    received_at: datetime = EARLIEST
    # Backtests know an imported adjustment from when it occurred, and any other from its arrival.
    imported: bool = False
    # The imports that hold it. It goes when all are undone. None once a live sender has sent it.
    import_ids: list[int] | None = None
    # What its file gave, if it came before its transaction. If that arrives in another, see `misfit`.
    currency: str | None = None
    # Its place among all arrivals, and its transaction's key. Unset while it waits for that transaction.
    seq: int | None = None
    transaction_seq: int = 0
    transaction_occurred_at: datetime | None = None
    verdict_seq: int | None = None  # Of the label that a chargeback gave.
    # An increment's decision, as a transaction has one. None if it came before its payment or was imported,
    # except that one which a file marks as declined counts as blocked.
    outcome: Outcome | None = None
    score: float | None = None
    model_id: int | None = None
    rules: list[str] | None = None
    explanation: dict[str, Any] | None = None

    @property
    def content(self) -> tuple[object, ...]:
        """What tells a retry from another adjustment with the same id."""
        return self.transaction_id, self.kind, self.occurred_at, self.amount, self.reason

    @property
    def place(self) -> tuple[datetime, int] | None:
        """Its transaction's key, unless it waits."""
        if self.transaction_occurred_at is None:
            return None
        return self.transaction_occurred_at, self.transaction_seq

    @property
    def reports_fraud(self) -> bool:
        return self.kind is Kind.CHARGEBACK and self.reason is not None and is_fraud_reason(self.reason)

    @property
    def decided(self) -> Transaction | None:
        """Its decision, in the form that the API reads a transaction's from."""
        if self.outcome is None:
            return None
        return Transaction(
            outcome=self.outcome,
            score=self.score,
            model_id=self.model_id,
            rules=self.rules,
            explanation=self.explanation,
        )

    def is_repeated_by(self, sent: "Adjustment") -> bool:
        return (
            self.content
            == (replace(sent, reason=self.reason) if self.reason == ERASED_REASON else sent).content
        )

    def misfit(self, t: Transaction) -> Problem | None:
        """Why it can't apply to its transaction, if it came first and its file named another currency."""
        if self.currency in (None, t.currency):
            return None
        message = f"{self.currency} is not its transaction's currency, {t.currency}"
        return Problem("INVALID", message, "currency")

    def decide_as(self, raised: Transaction) -> None:
        self.outcome, self.score, self.model_id = raised.outcome, raised.score, raised.model_id
        self.rules, self.explanation = raised.rules, raised.explanation

    def share_with(self, repeat: "Adjustment") -> bool:
        """Notes who sent it again, so that it outlives the undo of one import. True if that is news."""
        before = self.import_ids
        self.import_ids = before and repeat.import_ids and sorted({*before, *repeat.import_ids})
        return self.import_ids != before


def as_raised(t: Transaction, earlier: Iterable[Adjustment], increment: Adjustment) -> Transaction:
    """What the rules decide for an increment: its payment, as if it were sent anew for the raised amount."""
    amount = _authorised(t, _sums(t, [*earlier, increment]))
    sent = {name: getattr(t, name) for name in _KEPT_WHEN_RAISED}
    return Transaction(
        **sent,
        seq=increment.seq or 0,
        occurred_at=max(t.occurred_at, increment.occurred_at),
        amount=amount,
        billing_amount=billed(t, amount),
        unconverted=t.unconverted
        or (not t.amount and t.billing_amount is not None and not t.billing_rate)
        or None,
        risk_score=None if t.risk_score == t.score else t.risk_score,
    )


def set_amounts(t: Transaction, adjustments: Iterable[Adjustment]) -> None:
    """Works out ADJUSTED_COLUMNS from all of a transaction's adjustments. `db.history.versions` has SQL."""
    sums, through = _sums(t, adjustments), went_through(t)
    held = _authorised(t, sums) if through else ZERO
    net = capped(sums.get(Kind.CLEARING, held) - sums.get(Kind.REFUND, ZERO))
    t.net_amount = None if net == (t.amount if through else ZERO) else net
    t.chargeback_total = None
    if Kind.CHARGEBACK in sums or Kind.CHARGEBACK_REVERSAL in sums:
        t.chargeback_total = capped(
            sums.get(Kind.CHARGEBACK, ZERO) - sums.get(Kind.CHARGEBACK_REVERSAL, ZERO)
        )
    t.billing_net_amount, t.billing_chargeback_total = billed(t, t.net_amount), billed(t, t.chargeback_total)


def _authorised(t: Transaction, sums: dict[Kind, Decimal]) -> Decimal:
    return capped(t.amount + sums.get(Kind.INCREMENT, ZERO) - sums.get(Kind.REVERSAL, ZERO))


def _sums(t: Transaction, adjustments: Iterable[Adjustment]) -> dict[Kind, Decimal]:
    """The total of each kind that there is, with the transaction's own sign: a credit clears as a credit."""
    sums: dict[Kind, Decimal] = defaultdict(Decimal)
    for each in adjustments:
        if each.outcome is not Outcome.BLOCK:
            sums[each.kind] += -each.amount if t.amount < 0 else each.amount
    return sums
