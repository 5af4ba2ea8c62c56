"""How models are doing on live traffic: beside a challenger, and against the days they were tested on."""

import asyncio
from typing import NamedTuple

from swipewatch.db.reports.scores import fetch_band_counts, fetch_score_pairs
from swipewatch.detect.model.comparison import Comparison, compare
from swipewatch.domain.drift import Shift
from swipewatch.domain.filter import Filter
from swipewatch.domain.models import Feature, Model
from swipewatch.resolvers import models
from swipewatch.resolvers.context import Context


class FeatureDrift(NamedTuple):
    feature: Feature
    shift: Shift


class ModelDrift(NamedTuple):
    model: Model
    transaction_count: int
    score: Shift
    features: list[FeatureDrift]


async def comparison(
    context: Context, filter: Filter, champion_id: int | None, challenger_id: int | None
) -> Comparison | None:
    champion = await models.model(context, champion_id)
    challenger = await (
        models.challenger(context) if challenger_id is None else models.model(context, challenger_id)
    )
    if champion is None or challenger is None:
        return None
    pairs = await fetch_score_pairs(context.runtime.db, filter, champion.id, challenger.id)
    return await asyncio.to_thread(compare, champion, challenger, pairs)


async def drift(context: Context, filter: Filter, id: int | None) -> ModelDrift | None:
    model = await models.model(context, id)
    if model is None or model.reference is None:
        return None
    references = model.reference.distributions
    counts = await fetch_band_counts(
        context.runtime.db, filter, model.id, [len(each.shares) for each in references]
    )
    score, *shifts = map(Shift, references, counts)
    shifts.sort(key=lambda shift: -(shift.psi or 0))
    features = [
        FeatureDrift(model.features[at], each)
        for each in shifts
        if (at := each.reference.feature) is not None
    ]
    return ModelDrift(model, sum(score.counts), score, features)
