"""How models are doing on live traffic: the comparison with a challenger, and drift."""

import asyncio

import numpy as np
import strawberry

from swipewatch.detect.model import comparison as compared
from swipewatch.detect.model.comparison import Winner
from swipewatch.detect.model.evaluation import Cut
from swipewatch.domain.drift import Severity
from swipewatch.resolvers import model_watch
from swipewatch.resolvers.paging import read_serial
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.filters import TransactionFilter, read_filter
from swipewatch.schema.model_reports import Feature, ThresholdReport
from swipewatch.schema.models import Model
from swipewatch.schema.scalars import Count

Compared = strawberry.Parent[compared.Contender]

strawberry.enum(Winner, name="ComparisonWinner")
strawberry.enum(
    Severity, name="DriftSeverity", description="MODERATE from an index of 0.1, and MAJOR from 0.25."
)


@strawberry.type(
    description="Its figures are null or empty until there are both frauds and good transactions."
)
class Contender:
    model: Model

    @serves(float | None)
    @staticmethod
    def average_precision(of: Compared) -> float | None:
        return of.ranking.average_precision() if of.ranking else None

    @serves(float | None)
    @staticmethod
    def roc_auc(of: Compared) -> float | None:
        return of.ranking.roc_auc() if of.ranking else None

    @serves(list[ThresholdReport], "As `ModelReport.curve`.")
    @staticmethod
    async def curve(of: Compared) -> list[Cut]:
        return await asyncio.to_thread(of.ranking.curve) if of.ranking else []

    @serves(ThresholdReport | None, "At a whole threshold from 0 to 100.")
    @staticmethod
    def at(of: Compared, threshold: int) -> Cut | None:
        return of.ranking.cuts(np.array([threshold]))[0] if of.ranking else None


@strawberry.type(description="The challenger's average precision less the champion's.")
class PrecisionGain:
    value: float
    low: float = described("The lower end of its 95% confidence interval.")
    high: float


@strawberry.type(description="Two models on the same live transactions, by today's labels.")
class ModelComparison:
    champion: Contender
    challenger: Contender
    transaction_count: Count
    fraud_count: Count
    gain: PrecisionGain | None = described("Null until ten cards have had fraud.")
    winner: Winner | None = described("Null while the difference may be down to luck.")


@strawberry.type(description="The values above `above`, up to and including `upTo`. A null bound is open.")
class DriftBand:
    missing: bool = described("It holds the transactions that have no value.")
    above: float | None
    up_to: float | None
    expected_share: float = described("Of the model's held-out transactions.")
    share: float = described("Of the live ones.")


@strawberry.type(description="How far the live values are from those of the model's held-out days.")
class Shift:
    psi: float | None = described("The population stability index. Null with no transactions.")
    severity: Severity | None = described("Null with too few transactions to tell.")
    bands: list[DriftBand]


@strawberry.type
class FeatureDrift:
    feature: Feature
    shift: Shift


@strawberry.type
class ModelDrift:
    model: Model
    transaction_count: Count = described("Those that it scored while it was active.")
    score: Shift
    features: list[FeatureDrift] = described("Its main features, the one that has moved most first.")


@strawberry.type
class Query:
    @serves(
        ModelComparison | None,
        "On the transactions in `where` that `champion` scored while `challenger` did in shadow. They are by "
        "default the active model and its challenger, and the result is null if either is missing.",
    )
    async def compare_models(
        self,
        info: Info,
        where: TransactionFilter | None = None,
        champion: strawberry.ID | None = None,
        challenger: strawberry.ID | None = None,
    ) -> compared.Comparison | None:
        filter = await read_filter(where, info.context)
        return await model_watch.comparison(info.context, filter, _id(champion), _id(challenger))

    @serves(
        ModelDrift | None,
        "Of this model, or else of the active one. Null if there is none, or if release 0.1.0 trained it. A "
        "monitor can watch drift through the measures MEAN_SCORE_PERCENTILE and OUTLIER_RATE.",
    )
    async def model_drift(
        self, info: Info, where: TransactionFilter | None = None, id: strawberry.ID | None = None
    ) -> model_watch.ModelDrift | None:
        return await model_watch.drift(info.context, await read_filter(where, info.context), _id(id))


def _id(given: str | None) -> int | None:
    return None if given is None else read_serial(given)
