"""What is computed over a set of transactions, and the totals that it is computed from."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from decimal import Decimal, localcontext
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct

from swipewatch.domain import money
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import Operator
from swipewatch.domain.money import ZERO

# Risk scores are summed as whole billionths. A sum of floats would depend on the order of its terms,
# and so on whether a rollup or the raw rows gave it.
RISK_SCALE = 10**9


class Totals(Struct, gc=False):
    """One currency's sums, of which only those asked for are filled in. `db.reports.totals` has their SQL."""

    currency: str = ""
    count: int = 0
    approved_count: int = 0
    declined_count: int = 0
    flagged_count: int = 0
    fraud_count: int = 0
    high_risk_count: int = 0
    risk_count: int = 0
    risk_total: Decimal = ZERO
    total: Decimal = ZERO
    approved_total: Decimal = ZERO
    absolute_total: Decimal = ZERO
    flagged_total: Decimal = ZERO
    fraud_total: Decimal = ZERO
    fraud_loss: Decimal = ZERO
    min: Decimal = ZERO
    max: Decimal = ZERO
    paid_count: int = 0
    chargeback_count: int = 0
    unconverted_count: int = 0
    net_total: Decimal = ZERO
    chargeback_total: Decimal = ZERO
    # The same sums in the store's currency, of the transactions that have a billing amount.
    billing_total: Decimal = ZERO
    billing_approved_total: Decimal = ZERO
    billing_absolute_total: Decimal = ZERO
    billing_flagged_total: Decimal = ZERO
    billing_fraud_total: Decimal = ZERO
    billing_fraud_loss: Decimal = ZERO
    billing_net_total: Decimal = ZERO
    billing_chargeback_total: Decimal = ZERO
    billing_min: Decimal | None = None
    billing_max: Decimal | None = None
    # Of the transactions that have drift marks: see `domain.drift`.
    marked_count: int = 0
    outlier_count: int = 0
    half_percentile_total: Decimal = ZERO

    @property
    def mean(self) -> Decimal:
        return money.mean(self.total, self.count) if self.count else ZERO


# For each of a currency's own amounts, the total that has it in the store's currency.
IN_BILLING = {
    name.removeprefix("billing_"): name for name in Totals.__struct_fields__ if name.startswith("billing_")
}
_EXTREMES: dict[str, Any] = {"min": min, "max": max}


class Metrics(Struct, gc=False):
    """Counts across currencies, and each currency's amounts."""

    amounts: Sequence[Totals] = ()
    count: int = 0
    approved_count: int = 0
    declined_count: int = 0
    flagged_count: int = 0
    fraud_count: int = 0
    high_risk_count: int = 0
    card_count: int = 0
    merchant_count: int = 0

    @classmethod
    def of(cls, amounts: Sequence[Totals]) -> "Metrics":
        metrics = cls(amounts)
        for totals in amounts:
            metrics.count += totals.count
            metrics.approved_count += totals.approved_count
            metrics.declined_count += totals.declined_count
            metrics.flagged_count += totals.flagged_count
            metrics.fraud_count += totals.fraud_count
            metrics.high_risk_count += totals.high_risk_count
        return metrics

    @property
    def approval_rate(self) -> float | None:
        answered = self.approved_count + self.declined_count
        return self.approved_count / answered if answered else None

    @property
    def fraud_rate(self) -> float | None:
        return self.fraud_count / self.count if self.count else None

    @property
    def chargeback_count(self) -> int:
        return sum(totals.chargeback_count for totals in self.amounts)

    @property
    def chargeback_ratio(self) -> float | None:
        paid = sum(totals.paid_count for totals in self.amounts)
        return self.chargeback_count / paid if paid else None

    @property
    def unconverted_count(self) -> int:
        return sum(totals.unconverted_count for totals in self.amounts)

    @property
    def outlier_rate(self) -> float | None:
        marked = sum(totals.marked_count for totals in self.amounts)
        return sum(totals.outlier_count for totals in self.amounts) / marked if marked else None

    @property
    def mean_score_percentile(self) -> float | None:
        marked = sum(totals.marked_count for totals in self.amounts)
        return (
            sum(int(totals.half_percentile_total) for totals in self.amounts) / marked / 2 if marked else None
        )

    def billing(self, currency: str) -> Totals:
        """The amounts of every currency together, in the store's."""
        combined = Totals(currency, self.count - self.unconverted_count)
        with localcontext(money.EXACT):
            for name, source in IN_BILLING.items():
                # A total that was not asked for is a bare 0, and a least or greatest of no amounts is None.
                values = [
                    ZERO + value for each in self.amounts if (value := getattr(each, source)) is not None
                ]
                fold: Callable[[list[Decimal]], Decimal] = _EXTREMES.get(name, sum)
                setattr(combined, name, fold(values or [ZERO]))
        return combined

    @property
    def mean_risk_score(self) -> float | None:
        scored = sum(totals.risk_count for totals in self.amounts)
        return (
            sum(int(totals.risk_total) for totals in self.amounts) / (scored * RISK_SCALE) if scored else None
        )


# Counts of different values, which can't be added up from smaller buckets.
DISTINCT = {"card_count": Dimension.CARD, "merchant_count": Dimension.MERCHANT}
_DERIVED = {
    "approval_rate": ("approved_count", "declined_count"),
    "fraud_rate": ("fraud_count",),
    "mean_risk_score": ("risk_count", "risk_total"),
    "mean": ("total",),
    "chargeback_ratio": ("chargeback_count", "paid_count"),
    "outlier_rate": ("outlier_count", "marked_count"),
    "mean_score_percentile": ("half_percentile_total", "marked_count"),
}


def ingredients(metrics: Iterable[str], billing: Iterable[str] = ()) -> frozenset[str]:
    """The totals and distinct counts that these fields of `Metrics` and of its amounts are made from.

    `billing` are the fields of its amounts in the store's currency.
    """
    names = {"count", *(name for metric in metrics for name in _DERIVED.get(metric, (metric,)))}
    for name in billing:
        names.update(
            ["billing_total", "unconverted_count"] if name == "mean" else [IN_BILLING.get(name, "count")]
        )
    return frozenset(names & {*Totals.__struct_fields__, *DISTINCT} - {"currency"})


def is_by_currency(wanted: Iterable[str]) -> bool:
    """Whether these ingredients have to be totalled for each currency apart. Counts alone don't."""
    return not all(name.endswith("count") for name in wanted)


class Point(Struct, gc=False):
    start: datetime
    end: datetime
    metrics: Metrics


class Measure(StrEnum):
    COUNT = "COUNT"
    CARD_COUNT = "CARD_COUNT"
    MERCHANT_COUNT = "MERCHANT_COUNT"
    APPROVAL_RATE = "APPROVAL_RATE"
    FRAUD_COUNT = "FRAUD_COUNT"
    FRAUD_RATE = "FRAUD_RATE"
    FLAGGED_COUNT = "FLAGGED_COUNT"
    MEAN_RISK_SCORE = "MEAN_RISK_SCORE"
    MEAN_SCORE_PERCENTILE = "MEAN_SCORE_PERCENTILE"
    OUTLIER_RATE = "OUTLIER_RATE"
    TOTAL_AMOUNT = "TOTAL_AMOUNT"
    MEAN_AMOUNT = "MEAN_AMOUNT"
    FRAUD_AMOUNT = "FRAUD_AMOUNT"
    NET_AMOUNT = "NET_AMOUNT"
    CHARGEBACK_COUNT = "CHARGEBACK_COUNT"
    CHARGEBACK_RATIO = "CHARGEBACK_RATIO"
    CHARGEBACK_AMOUNT = "CHARGEBACK_AMOUNT"


class Formula(NamedTuple):
    """How a measure is computed. Groups are ordered by it, and monitors watch it."""

    of: str  # A field of `Totals`, or one of `DISTINCT`.
    per: tuple[str, ...] = ()  # If there are any, it is divided by the sum of these counts...
    scale: int = 1  # ...and by this.
    money: bool = False  # It means something only within one currency.

    @property
    def needs(self) -> frozenset[str]:
        return frozenset({self.of, *self.per})

    @property
    def is_count(self) -> bool:
        """Whether `of` counts transactions, cards or merchants, rather than sums their amounts or scores."""
        return self.of.endswith("count")

    @property
    def is_rate(self) -> bool:
        """Whether it is a share of some transactions, from 0 to 1."""
        return self.is_count and bool(self.per)


FORMULAS = {
    Measure.COUNT: Formula("count"),
    Measure.CARD_COUNT: Formula("card_count"),
    Measure.MERCHANT_COUNT: Formula("merchant_count"),
    Measure.APPROVAL_RATE: Formula("approved_count", per=("approved_count", "declined_count")),
    Measure.FRAUD_COUNT: Formula("fraud_count"),
    Measure.FRAUD_RATE: Formula("fraud_count", per=("count",)),
    Measure.FLAGGED_COUNT: Formula("flagged_count"),
    Measure.MEAN_RISK_SCORE: Formula("risk_total", per=("risk_count",), scale=RISK_SCALE),
    Measure.MEAN_SCORE_PERCENTILE: Formula("half_percentile_total", per=("marked_count",), scale=2),
    Measure.OUTLIER_RATE: Formula("outlier_count", per=("marked_count",)),
    Measure.TOTAL_AMOUNT: Formula("total", money=True),
    Measure.MEAN_AMOUNT: Formula("total", per=("count",), money=True),
    Measure.FRAUD_AMOUNT: Formula("fraud_total", money=True),
    Measure.NET_AMOUNT: Formula("net_total", money=True),
    Measure.CHARGEBACK_COUNT: Formula("chargeback_count"),
    Measure.CHARGEBACK_RATIO: Formula("chargeback_count", per=("paid_count",)),
    Measure.CHARGEBACK_AMOUNT: Formula("chargeback_total", money=True),
}


class Bound(NamedTuple):
    """One side of a threshold on a group's measure."""

    measure: Measure
    operator: Operator
    value: float
