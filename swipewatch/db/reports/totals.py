"""The SQL of each of `domain.metrics.Totals`. Rollups and queries are both made from this table."""

from dataclasses import dataclass
from typing import Literal

from swipewatch.domain.metrics import RISK_SCALE
from swipewatch.domain.transaction import HIGH_RISK


@dataclass(frozen=True)
class Total:
    term: str  # What one transaction `t` contributes. NULL is nothing.
    sql_type: Literal["bigint", "numeric"]
    fold: Literal["sum", "min", "max"] = "sum"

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
# Over the same rows. Money was lost unless the payment was declined, or blocked and never approved.
_PAID = "t.status = 'APPROVED' OR (t.status IS NULL AND t.outcome IS DISTINCT FROM 'BLOCK')"
LOSSES = {"fraud_loss": _sum("t.amount", _PAID)}
TOTALS = TRAFFIC | FRAUD | LOSSES
