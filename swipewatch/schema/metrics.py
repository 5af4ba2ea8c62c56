"""What is computed over any set of transactions."""

from datetime import datetime
from decimal import Decimal

import strawberry

from swipewatch.domain import metrics as computed
from swipewatch.domain.metrics import ingredients, is_by_currency
from swipewatch.resolvers.payments import store_currency
from swipewatch.schema.fields import Info, described, serves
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
    fraud_loss: Decimal = described("The `netAmount` of those labelled FRAUD. Signed, so a refund lowers it.")
    flagged_total: Decimal
    net_total: Decimal = described("The sum of `netAmount`.")
    chargeback_total: Decimal = described("Chargebacks less their reversals, under the payment's own time.")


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
    mean_score_percentile: float | None = described(
        "Drift in scores: their mean percentile among the scores of their model's held-out days. It is 50 "
        "where nothing has changed. Null if no model has scored these transactions."
    )
    outlier_rate: float | None = described(
        "Drift in features: the share of the scored transactions in which a main feature had a value, or "
        "lacked one, as almost none of the model's held-out transactions did."
    )
    amounts: list[Amounts] = described(
        "One for each currency present, in order of code. For all of them together, see `billing`."
    )
    unconverted_count: Count = described("Transactions that `billing` leaves out, for want of a rate.")
    chargeback_count: Count = described("Transactions that were charged back, even if that was reversed.")
    chargeback_ratio: float | None = described(
        "chargebackCount / the transactions that went through, cleared or were charged back. "
        "Null if none did."
    )

    @serves(Amounts, "Every currency together, in the store's.")
    @staticmethod
    async def billing(metrics: strawberry.Parent[computed.Metrics], info: Info) -> computed.Totals:
        return metrics.billing(await store_currency(info.context))


@strawberry.type
class Point:
    start: datetime
    end: datetime
    metrics: Metrics


def wanted(metrics: Selected) -> frozenset[str]:
    """What must be fetched for these fields of `Metrics`."""
    names = ingredients(metrics.names | metrics.below("amounts").names, metrics.below("billing").names)
    # Counts alone can skip the split by currency. Asking for a total brings it back.
    return names | {"total"} if "amounts" in metrics.names and not is_by_currency(names) else names
