"""How a model did on its held-out days. A report's value is its model."""

from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import strawberry

from swipewatch.detect.model.evaluation import Cut, Outcomes
from swipewatch.domain.models import Importance, Model
from swipewatch.domain.problems import Refusal
from swipewatch.domain.rules import StoppedAmounts
from swipewatch.resolvers.models import measure
from swipewatch.resolvers.payments import store_currency
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.scalars import Count


@strawberry.type(description="Signs are dropped.")
class ThresholdAmounts:
    currency: str
    fraud_caught: Decimal
    fraud_missed: Decimal
    good_stopped: Decimal


@strawberry.type(description="What flagging each held-out transaction with `score >= threshold` does.")
class ThresholdReport:
    threshold: float
    precision: float | None = described("The fraudulent share of those flagged. Null if none is flagged.")
    recall: float = described("The flagged share of fraud.")
    true_positives: Count
    false_positives: Count
    false_negatives: Count
    true_negatives: Count
    amounts: list[ThresholdAmounts] = described("One for each currency, in order of code.")

    @serves(
        ThresholdAmounts | None, "Those with a billing amount, together. Null for a model of release 0.1.0."
    )
    @staticmethod
    async def billing(cut: strawberry.Parent[Cut], info: Info) -> StoppedAmounts | None:
        return cut.billed and StoppedAmounts(await store_currency(info.context), *cut.billed)


@strawberry.type
class KeyRisk:
    key: str | None = described("Null stands for a missing value.")
    risk: float = described("Smoothed. 1 is the base rate.")


@strawberry.type
class Feature:
    name: str
    description: str
    expression: str = described("In the rule language: a rule can use it as it is.")
    risks: list[KeyRisk] | None = described(
        "If the expression is a text: the risk that the model reads for each value. It is 1 for any other."
    )


@strawberry.type
class FeatureImportance:
    feature: Feature
    share: float = described("Of all that the trees gained. The shares add up to 1.")


def _summary(name: str, graphql_type: object, description: str) -> Any:
    def resolve(model: strawberry.Parent[Model]) -> Any:
        return getattr(model.report, name)

    return serves(graphql_type, description)(resolve)


@strawberry.type(description="Measured on the last days of the model's span, by trees that never saw them.")
class ModelReport:
    held_out_from = _summary("held_out_from", datetime, "Where the held-out days begin.")
    transaction_count = _summary("transaction_count", Count, "Held out.")
    fraud_count = _summary("fraud_count", Count, "Held out, and labelled FRAUD.")
    roc_auc = _summary("roc_auc", float, "The chance that a fraud outscores a good transaction.")
    average_precision = _summary("average_precision", float, "The area under the precision-recall curve.")
    beats_chance = _summary("beats_chance", bool, "If not, the model can't be activated.")

    @serves(
        float | None,
        "If each day you checked the `k` cards with the highest scores, less those already caught: the mean "
        "share that had fraud. Null where transactions have no card.",
    )
    @staticmethod
    async def card_precision(model: strawberry.Parent[Model], info: Info, k: int = 100) -> float | None:
        if k < 1:
            raise Refusal("`k` must be at least 1", field="k")
        return await measure(info.context, model, lambda outcomes: outcomes.card_precision(k))

    @serves(
        list[ThresholdReport],
        "The precision-recall curve, lowest threshold first: each whole number from 0 to 100, and each "
        "hundredth of recall.",
    )
    @staticmethod
    async def curve(model: strawberry.Parent[Model], info: Info) -> list[Cut]:
        return await measure(info.context, model, Outcomes.curve)

    @serves(ThresholdReport, "At any threshold from 0 to 100.")
    @staticmethod
    async def at(model: strawberry.Parent[Model], info: Info, threshold: float) -> Cut:
        return await measure(info.context, model, lambda outcomes: outcomes.cuts(np.array([threshold]))[0])

    @serves(list[FeatureImportance], "The features that the model reads, the most telling first.")
    @staticmethod
    def importance(model: strawberry.Parent[Model]) -> list[Importance]:
        return sorted(model.importance, key=lambda each: -each.share)
