"""What is computed over any set of transactions."""

from datetime import datetime
from decimal import Decimal

import strawberry

from swipewatch.domain.metrics import ingredients
from swipewatch.schema.fields import described
from swipewatch.schema.lookahead import Selected
from swipewatch.schema.scalars import Count


@strawberry.type(description="The money of one currency.")
class Amounts:
    currency: str
    total: Decimal = described("Signed, and declined attempts included.")
    approved_total: Decimal
    absolute_total: Decimal = described("Signs dropped, here and in the fraud and flagged sums.")
    min: Decimal
    max: Decimal
    mean: Decimal = described("Rounded to four places, half away from zero.")
    fraud_total: Decimal = described("All fraud attempted.")
    fraud_loss: Decimal = described(
        "Signed, so a refund lowers it. Leaves out fraud that was declined, or blocked and never approved."
    )
    flagged_total: Decimal


@strawberry.type
class Metrics:
    count: Count
    card_count: Count = described("Distinct cards. Exact, and costs nothing unless selected.")
    merchant_count: Count = described("Distinct merchants.")
    approved_count: Count
    declined_count: Count
    approval_rate: float | None = described("approved / (approved + declined). Null when both are 0.")
    fraud_count: Count = described("Labelled FRAUD.")
    fraud_rate: float | None = described("fraudCount / count. Null when count is 0.")
    flagged_count: Count = described("Decided REVIEW or BLOCK.")
    mean_risk_score: float | None
    high_risk_count: Count = described("Risk score above 60.")
    amounts: list[Amounts] = described(
        "One for each currency present, in order of code. Currencies are never added together."
    )


@strawberry.type
class Point:
    start: datetime
    end: datetime
    metrics: Metrics


def wanted(metrics: Selected) -> frozenset[str]:
    """What must be fetched for these fields of `Metrics`."""
    names = ingredients(metrics.names | metrics.below("amounts").names)
    # Counts alone can skip the split by currency. Asking for a total brings it back.
    return names | {"total"} if "amounts" in metrics.names and names == {"count"} else names
