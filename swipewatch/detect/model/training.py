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
from swipewatch.db.connection.shards import despite_moves
from swipewatch.db.tables.audit import audit
from swipewatch.db.tables.models import insert_model, push_activation, set_challenger
from swipewatch.db.write.lock import Write, writing
from swipewatch.detect.evaluation.evaluate import FROM_TIME
from swipewatch.detect.model.active import as_score
from swipewatch.detect.model.drift import reference_of
from swipewatch.detect.model.evaluation import NO_CARD, Outcomes
from swipewatch.detect.model.examples import Examples, Progress, gather
from swipewatch.detect.model.features import input_of
from swipewatch.detect.model.text_risks import ALL_BLOCKS, EARLY_BLOCKS, HELD_OUT_BLOCK
from swipewatch.detect.model.trees import Sample, grow, worthwhile
from swipewatch.domain.drift import Reference
from swipewatch.domain.models import Feature, Importance, Model, Recipe, Report, Trial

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


@despite_moves
async def fit(db: Database, recipe: Recipe, progress: Progress) -> Fitted:
    """The report comes from trees that never saw the held-out days. The model then learns from those too."""
    now = datetime.now(UTC)
    examples = await gather(db, recipe, now, lambda share, stage: progress(_READING * share, stage))
    features, labels = examples.features, (examples.sample["fraud"], examples.sample["weight"])

    await progress(_READING, "testing on the held-out days")
    early = Sample(examples.sample_matrix(EARLY_BLOCKS), *labels).rows(
        examples.sample["block"] != HELD_OUT_BLOCK
    )
    tried = await asyncio.to_thread(worthwhile, features, early)
    trial = await asyncio.to_thread(grow, [features[at] for at in tried], early.columns(tried))
    outcomes = await asyncio.to_thread(_try, trial, examples, tried)

    await progress((1 + _READING) / 2, "learning from all days")
    # A feature that the trial had no use for is dropped, and so costs a live decision nothing.
    trial_inputs = np.flatnonzero(trial.feature_importance()).tolist() or [0]
    used = [tried[place] for place in trial_inputs]
    texts = {at: counts for at, counts in examples.texts.items() if at in used}
    trial_risks = {features[at].name: counts.table(EARLY_BLOCKS) for at, counts in texts.items()}
    features = [
        replace(features[at], risks=texts[at].table(ALL_BLOCKS)) if at in texts else features[at]
        for at in used
    ]
    whole = Sample(examples.sample_matrix(ALL_BLOCKS), *labels).columns(used)
    booster = await asyncio.to_thread(grow, features, whole)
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
    reference = await asyncio.to_thread(
        _reference, booster, features, examples.held_out_matrix(ALL_BLOCKS)[:, used]
    )
    model = Model(now, recipe.author, *census.stored, *sizes, importance, report, reference)
    kept_trial = Trial(trial.model_to_string(), trial_inputs, trial_risks)
    return Fitted(model, booster.model_to_string(), outcomes.pack(), kept_trial)


async def store(write: Write, fitted: Fitted, recipe: Recipe) -> Model:
    usable = fitted.model.report.beats_chance
    active, challenging = usable and recipe.activate and not recipe.challenge, usable and recipe.challenge
    id = await insert_model(write, *fitted)
    if active:
        await push_activation(write, id)
    if challenging:
        await set_challenger(write, id)
    await audit(
        write, recipe.author, "trainModel", str(id), {"activated": active, "challenging": challenging}
    )
    return replace(fitted.model, id=id, active=active, challenging=challenging)


def _reference(booster: lightgbm.Booster, features: Sequence[Feature], matrix: NDArray[Any]) -> Reference:
    ranked = np.argsort(-booster.feature_importance("gain"), kind="stable").tolist()
    # Any hour of traffic would seem to have drifted in a feature that follows the clock.
    steady = [at for at in ranked if input_of(features[at]) not in FROM_TIME]
    return reference_of(as_score(booster.predict(matrix, num_threads=1)), matrix, steady)


def _try(booster: lightgbm.Booster, examples: Examples, columns: Sequence[int]) -> Outcomes:
    rows = examples.held_out
    numbers: dict[str | None, int] = {None: NO_CARD}
    cards = np.array([numbers.setdefault(card, len(numbers) - 1) for card in rows["card"]])
    scores = as_score(booster.predict(examples.held_out_matrix(EARLY_BLOCKS)[:, columns], num_threads=1))
    return Outcomes(
        score=scores,
        fraud=rows["fraud"],
        amount=rows["amount"],
        currency=rows["currency"].astype(str),
        billed=rows["billed"],
        day=rows["day"],
        card=cards,
    )
