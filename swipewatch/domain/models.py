"""Fraud models: what one is asked to learn, what it reads, and how well it did."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Literal, NamedTuple

from msgspec import Struct

from swipewatch.domain.drift import Reference
from swipewatch.domain.risk import KeyRisk


class Feature(Struct, frozen=True):
    """Stored in full with each model, so that changing the built-in features leaves old models intact."""

    name: str
    expression: str  # In the rule language.
    description: str
    reason: str  # What an analyst is told. {} stands for the value.
    trend: Literal[-1, 0, 1] = 0  # 1: more of it can only raise the score. -1: can only lower it.
    shown_as: Literal["number", "duration", "amount"] = "number"
    # If this is set, the expression is a text, and the feature is that text's risk in this table.
    risks: tuple[KeyRisk, ...] | None = None


class Recipe(Struct, frozen=True):
    author: str
    start: datetime | None = None
    end: datetime | None = None
    extra_features: tuple[str, ...] = ()
    activate: bool = True
    extra_texts: tuple[str, ...] = ()
    challenge: bool = False


class Importance(Struct, frozen=True):
    feature: Feature
    share: float


class Report(Struct, frozen=True):
    held_out_from: datetime
    transaction_count: int
    fraud_count: int
    roc_auc: float
    average_precision: float
    beats_chance: bool


class Model(Struct, frozen=True):
    trained_at: datetime
    author: str
    start: datetime
    end: datetime
    transaction_count: int
    fraud_count: int
    importance: tuple[Importance, ...]  # In the order of the trees' inputs.
    report: Report
    reference: Reference | None = None  # Release 0.1.0 kept none.
    id: int = 0
    active: bool = False
    challenging: bool = False

    @property
    def features(self) -> list[Feature]:
        return [each.feature for each in self.importance]

    @property
    def verdict(self) -> str:
        if self.report.beats_chance:
            idle = "scoring in shadow" if self.challenging else "ready to be activated"
            return f"model {self.id} is {'active' if self.active else idle}"
        return (
            f"model {self.id} can't be activated: on its held-out days it did no better than chance "
            f"(ROC AUC {self.report.roc_auc:.2f}, on {self.report.fraud_count:,} frauds)"
        )


class Reason(NamedTuple):
    feature: str
    text: str
    weight: float


class Trial(NamedTuple):
    """The trees that a model's report is about. Unlike the model's own, they never saw the held-out days."""

    trees: str
    inputs: list[int]  # For each of the model's features, its place among these trees' inputs.
    risks: Mapping[str, tuple[KeyRisk, ...]]  # By feature, the tables that they read in place of the model's.


class TrainingState(StrEnum):
    QUEUED = "QUEUED"
    RUNNING = "RUNNING"
    DONE = "DONE"
    FAILED = "FAILED"


class Training(Struct, frozen=True):
    id: int
    recipe: Recipe
    requested_at: datetime
    state: TrainingState
    progress: float
    message: str
    model_id: int | None
