"""What happens to a day's payments afterwards: about 1.2 adjustments for each."""

from datetime import timedelta

import numpy as np
import polars as pl

from swipewatch.domain.adjustments import AdjustmentKind as Kind
from swipewatch.simulator.behaviour import DAY

_HOUR = 3_600


def adjustments_of(payments: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """Their adjustments in order of time, with `AdjustmentInput`'s names for columns."""
    paid = payments.filter(pl.col("amount") > 0, status="APPROVED")

    def between(low: float, high: float) -> pl.Expr:
        return pl.lit(pl.Series(random.uniform(low, high, len(paid))))

    def some(share: float, *trades: str) -> pl.Expr:
        return (between(0, 1) < share) & (pl.col("category").is_in(trades) if trades else True)

    def money(amount: pl.Expr) -> pl.Expr:
        return pl.when(pl.col("currency") == "JPY").then(amount.round()).otherwise(amount.round(2))

    def share(when: pl.Expr, of: pl.Expr, low: float, high: float) -> pl.Expr:
        return pl.when(when).then(money(of * between(low, high))).otherwise(0)

    def after(seconds: pl.Expr) -> pl.Expr:
        return pl.col("occurredAt") + pl.duration(seconds=seconds.cast(pl.Int64), time_unit="us")

    amount, fraud = pl.col("amount").cast(pl.Float64), pl.col("label").eq_missing("FRAUD")
    voided = some(0.02) & ~fraud
    # A hotel or a taxi asks for more, a pump or a grocer lets part of its hold go, and a diner adds a tip.
    raised = share((some(0.6, "travel") | some(0.2, "transport")) & ~voided, amount, 0.1, 0.5)
    released = (
        pl.when(voided).then(amount).otherwise(share(some(0.55, "fuel", "groceries"), amount, 0.05, 0.4))
    )
    cleared = amount + raised - released + share(some(0.3, "restaurants") & ~voided, amount, 0.1, 0.2)
    second_parcel = share(some(0.3, "shopping", "clothing", "electronics"), cleared, 0.2, 0.6)
    disputed = pl.when(fraud).then(some(0.7)).otherwise(some(0.002) & pl.col("label").is_null())
    refunded = pl.when(some(0.5)).then(cleared).otherwise(money(cleared * between(0.1, 0.9)))
    visa = pl.col("card").str.starts_with("4")
    reason = pl.coalesce(
        pl.when(visa & fraud).then(pl.lit("10.4")),
        pl.when(fraud).then(pl.lit("4837")),
        pl.when(visa).then(pl.lit("13.1")).otherwise(pl.lit("4853")),
    )
    # A report of fraud and its chargeback come together.
    disputed_at = pl.when(fraud).then("labelledAt").otherwise(after(between(6 * DAY, 14 * DAY)))

    def early(seconds: pl.Expr) -> pl.Expr:
        """Ahead of the chargeback, if there is one."""
        return pl.min_horizontal(after(seconds), pl.when(disputed).then(disputed_at - timedelta(minutes=1)))

    events = [
        (Kind.INCREMENT, raised, early(between(600, 10 * _HOUR))),
        (Kind.REVERSAL, released, early(between(60, 2 * _HOUR))),
        (Kind.CLEARING, cleared - second_parcel, early(between(12 * _HOUR, 2 * DAY))),
        (Kind.CLEARING, second_parcel, early(between(2 * DAY, 5 * DAY))),
        (
            Kind.REFUND,
            pl.when(some(0.06) & ~disputed & ~fraud).then(refunded),
            after(between(5 * DAY, 20 * DAY)),
        ),
        (Kind.CHARGEBACK, pl.when(disputed).then(cleared), disputed_at),
        (
            Kind.CHARGEBACK_REVERSAL,
            pl.when(disputed & ~fraud & some(0.4)).then(cleared),
            after(between(15 * DAY, 20 * DAY)),
        ),
    ]
    frames = (
        paid.select(
            id=pl.col("id") + f"-{number}",
            transactionId="id",
            kind=pl.lit(kind.value),
            occurredAt=time,
            amount=size.round(2).cast(pl.Decimal(18, 2)),
            reason=reason if kind is Kind.CHARGEBACK else pl.lit(None, pl.String),
        )
        for number, (kind, size, time) in enumerate(events, 1)
    )
    return pl.concat(frames).filter(pl.col("amount") > 0).sort("occurredAt", "id")
