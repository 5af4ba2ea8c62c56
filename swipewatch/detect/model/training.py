"""Fits a model, tests it on later days, and stores it."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from swipewatch.db.connection.database import Database
from swipewatch.db.tables.audit import audit
from swipewatch.db.tables.models import insert_model, push_activation
from swipewatch.db.write.lock import Write, writing
from swipewatch.detect.evaluation.evaluate import FROM_TIME
from swipewatch.detect.model.active import as_score
from swipewatch.detect.model.drift import reference_of
from swipewatch.detect.model.evaluation import NO_CARD, Outcomes
from swipewatch.detect.model.examples import Examples, Progress, gather
from swipewatch.detect.model.features import read
from swipewatch.domain.drift import Reference
from swipewatch.domain.models import Feature, Importance, Model, Recipe, Report, Trial

_TREES = 200
_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.05,
    "num_leaves": 8,
    "lambda_l2": 10,
    # Splits on noise would keep useless features, whose windows slow every live decision.
    "min_gain_to_split": 3,
    "feature_fraction": 0.7,
    # Fraud lies in the tails, which the default 255 bins of equal weight lump together.
    "max_bin": 2047,
    # One thread leaves the others to decisions, and gives the same trees every time.
    "num_threads": 1,
    "force_col_wise": True,
    "verbose": -1,
}
_READING = 0.8  # The share of the progress bar that features take.


class Fitted(NamedTuple):
    model: Model
    trees: str
    held_out: bytes
    trial: Trial


async def _unwatched(share: float, stage: str) -> None:
    pass


async def train(db: Database, recipe: Recipe, progress: Progress = _unwatched) -> Model:
    fitted = await fit(db, recipe, progress)
    async with writing(db) as write:
        return await store(write, fitted, recipe)


async def fit(db: Database, recipe: Recipe, progress: Progress) -> Fitted:
    """The report comes from trees that never saw the held-out days. The model then learns from those too."""
    now = datetime.now(UTC)
    examples = await gather(db, recipe, now, lambda share, stage: progress(_READING * share, stage))
    features, sample = examples.features, examples.sample

    await progress(_READING, "testing on the held-out days")
    trial = await asyncio.to_thread(_grow, features, sample["matrix"], sample, sample["early"])
    outcomes = await asyncio.to_thread(_try, trial, examples)

    await progress((1 + _READING) / 2, "learning from all days")
    # A feature that the trial had no use for is dropped, and so costs a live decision nothing.
    used = np.flatnonzero(trial.feature_importance()).tolist() or [0]
    features = [features[index] for index in used]
    booster = await asyncio.to_thread(_grow, features, sample["matrix"][:, used], sample, slice(None))
    gains = booster.feature_importance("gain")
    report = Report(
        examples.held_out_from,
        len(outcomes.fraud),
        int(outcomes.fraud.sum()),
        outcomes.roc_auc(),
        outcomes.average_precision(),
        outcomes.beats_chance(),
    )
    importance = tuple(map(Importance, features, (gains / (gains.sum() or 1)).tolist()))
    census = examples.census
    sizes = census.transactions, len(census.fraud_seqs)
    reference = await asyncio.to_thread(_reference, booster, features, examples.held_out["matrix"][:, used])
    model = Model(now, recipe.author, *census.stored, *sizes, importance, report, reference)
    return Fitted(model, booster.model_to_string(), outcomes.pack(), Trial(trial.model_to_string(), used))


async def store(write: Write, fitted: Fitted, recipe: Recipe) -> Model:
    active = recipe.activate and fitted.model.report.beats_chance
    id = await insert_model(write, *fitted)
    if active:
        await push_activation(write, id)
    await audit(write, recipe.author, "trainModel", str(id), {"activated": active})
    return replace(fitted.model, id=id, active=active)


def _grow(
    features: Sequence[Feature], matrix: NDArray[Any], sample: dict[str, NDArray[Any]], rows: Any
) -> lightgbm.Booster:
    settings = _SETTINGS | {"monotone_constraints": [feature.trend for feature in features]}
    data = lightgbm.Dataset(matrix[rows], sample["fraud"][rows], weight=sample["weight"][rows])
    return lightgbm.train(settings, data, _TREES)


def _reference(booster: lightgbm.Booster, features: Sequence[Feature], matrix: NDArray[Any]) -> Reference:
    ranked = np.argsort(-booster.feature_importance("gain"), kind="stable").tolist()
    # Any hour of traffic would seem to have drifted in a feature that follows the clock.
    steady = [at for at in ranked if read(features[at].expression) not in FROM_TIME]
    return reference_of(as_score(booster.predict(matrix, num_threads=1)), matrix, steady)


def _try(booster: lightgbm.Booster, examples: Examples) -> Outcomes:
    rows = examples.held_out
    numbers: dict[str | None, int] = {None: NO_CARD}
    cards = np.array([numbers.setdefault(card, len(numbers) - 1) for card in rows["card"]])
    scores = as_score(booster.predict(rows["matrix"], num_threads=1))
    return Outcomes(
        scores,
        rows["fraud"],
        rows["day"],
        cards,
        rows["amount"],
        rows["currency"].astype(str),
        rows["billed"],
    )
