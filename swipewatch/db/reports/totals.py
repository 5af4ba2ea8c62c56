"""The SQL of each of `domain.metrics.Totals`. Rollups and queries are both made from this table."""

from dataclasses import dataclass
from typing import Literal

from swipewatch.db.amounts import (
    BILLING_AMOUNT,
    BILLING_CHARGEBACK_TOTAL,
    BILLING_NET_AMOUNT,
    NET_AMOUNT,
    WENT_THROUGH,
)
from swipewatch.domain.drift import OUTLIER_BIT, PERCENTILE_MASK
from swipewatch.domain.metrics import RISK_SCALE
from swipewatch.domain.transaction import HIGH_RISK


@dataclass(frozen=True)
class Total:
    term: str  # What one transaction `t` contributes. NULL is nothing.
    sql_type: Literal["bigint", "numeric"]  # A bigint is a count, whose term is 1 or NULL.
    fold: Literal["sum", "min", "max"] = "sum"
    optional: bool = False  # Where no transaction contributes, it is NULL rather than 0.

    def over(self, terms: str) -> str:
        return f"{self.fold}({terms})::{self.sql_type}"


def _count(condition: str) -> Total:
    return Total(f"CASE WHEN {condition} THEN 1 END", "bigint")


def _sum(value: str, condition: str) -> Total:
    return Total(f"CASE WHEN {condition} THEN {value} END", "numeric")


_FLAGGED = "t.outcome IN ('REVIEW', 'BLOCK')"

# Over every transaction.
TRAFFIC = {
    "count": Total("1", "bigint"),
    "approved_count": _count("t.status = 'APPROVED'"),
    "declined_count": _count("t.status = 'DECLINED'"),
    "flagged_count": _count(_FLAGGED),
    "high_risk_count": _count(f"t.risk_score > {HIGH_RISK}"),
    "risk_count": _count("t.risk_score IS NOT NULL"),
    "risk_total": Total(f"(t.risk_score * {RISK_SCALE})::bigint", "numeric"),
    "total": Total("t.amount", "numeric"),
    "approved_total": _sum("t.amount", "t.status = 'APPROVED'"),
    "absolute_total": Total("abs(t.amount)", "numeric"),
    "flagged_total": _sum("abs(t.amount)", _FLAGGED),
    "min": Total("t.amount", "numeric", "min"),
    "max": Total("t.amount", "numeric", "max"),
}
# Over transactions labelled FRAUD. Labels come months late, so keeping these totals apart saves refreshing
# the large rollups.
FRAUD = {
    "fraud_count": Total("1", "bigint"),
    "fraud_total": Total("abs(t.amount)", "numeric"),
}
# Over the same rows.
LOSSES = {
    "fraud_loss": Total(NET_AMOUNT, "numeric"),
    "billing_fraud_total": Total(f"abs({BILLING_AMOUNT})", "numeric"),
    "billing_fraud_loss": Total(BILLING_NET_AMOUNT, "numeric"),
}
# Over every transaction. Adjustments and rates come days late, and change these but not TRAFFIC.
PAYMENTS = {
    "paid_count": _count(f"{WENT_THROUGH} OR t.net_amount > 0 OR t.chargeback_total IS NOT NULL"),
    "chargeback_count": _count("t.chargeback_total IS NOT NULL"),
    "unconverted_count": _count("t.unconverted IS NOT NULL"),
    "net_total": Total(NET_AMOUNT, "numeric"),
    "chargeback_total": Total("t.chargeback_total", "numeric"),
    "billing_total": Total(BILLING_AMOUNT, "numeric"),
    "billing_approved_total": _sum(BILLING_AMOUNT, "t.status = 'APPROVED'"),
    "billing_absolute_total": Total(f"abs({BILLING_AMOUNT})", "numeric"),
    "billing_flagged_total": _sum(f"abs({BILLING_AMOUNT})", _FLAGGED),
    "billing_net_total": Total(BILLING_NET_AMOUNT, "numeric"),
    "billing_chargeback_total": Total(BILLING_CHARGEBACK_TOTAL, "numeric"),
    "billing_min": Total(BILLING_AMOUNT, "numeric", "min", optional=True),
    "billing_max": Total(BILLING_AMOUNT, "numeric", "max", optional=True),
}
# Over every transaction. Only those that a model has scored contribute.
DRIFT = {
    "marked_count": _count("t.drift_marks IS NOT NULL"),
    "outlier_count": _count(f"(t.drift_marks >> {OUTLIER_BIT}) & 1 = 1"),
    "half_percentile_total": Total(f"t.drift_marks & {PERCENTILE_MASK}", "numeric"),
}
TOTALS = TRAFFIC | FRAUD | LOSSES | PAYMENTS | DRIFT
