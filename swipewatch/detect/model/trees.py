"""Grows LightGBM's trees, and chooses the features that they get."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from numpy.typing import NDArray

from swipewatch.detect.model.features import BUILT_IN, keys_of, windows_of
from swipewatch.domain.conditions import Field
from swipewatch.domain.models import Feature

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
# The windows by one key must account for this share of what the trees explain.
_LEAST_WORTH = 0.02
# Windows whose features have more of the gain than this are kept without a test.
_SURELY_WORTH = 0.3
_MOST_TESTED_ROWS = 50_000
# A key's history is read as far back as its longest window, and rules seldom look further than this.
_LONG = timedelta(days=30)
_CARD = Field("card")


class Sample(NamedTuple):
    matrix: NDArray[Any]
    fraud: NDArray[Any]
    weight: NDArray[Any]

    def rows(self, chosen: NDArray[Any] | slice) -> "Sample":
        return Sample(*(column[chosen] for column in self))

    def columns(self, chosen: Sequence[int]) -> "Sample":
        return self._replace(matrix=self.matrix[:, chosen])


def grow(features: Sequence[Feature], sample: Sample) -> lightgbm.Booster:
    settings = _SETTINGS | {"monotone_constraints": [feature.trend for feature in features]}
    return lightgbm.train(
        settings, lightgbm.Dataset(sample.matrix, sample.fraud, weight=sample.weight), _TREES
    )


def worthwhile(features: Sequence[Feature], sample: Sample) -> list[int]:
    """The places of the features to learn from.

    Trees cost a decision little. What costs is each kind of key, such as the merchant, whose history must be
    read and kept up to date. So a key's built-in features, or those with long windows, are left out if
    trees do nearly as well without them.
    """
    sample = sample.rows(slice(None, None, -(-len(sample.fraud) // _MOST_TESTED_ROWS)))
    kept, booster = list(range(len(features))), grow(features, sample)
    loss = _log_loss(sample, booster.predict(sample.matrix, num_threads=1))
    explained = _log_loss(sample, np.average(sample.fraud, weights=sample.weight)) - loss
    gains = booster.feature_importance("gain")
    for group in sorted(_costly_groups(features), key=lambda group: gains[group].sum()):
        if gains[group].sum() >= _SURELY_WORTH * gains.sum():
            break
        rest = [at for at in kept if at not in group]
        if gains[np.intersect1d(group, kept).astype(int)].any():
            without = sample.columns(rest)
            chances = grow([features[at] for at in rest], without).predict(without.matrix, num_threads=1)
            if _log_loss(sample, chances) > loss + _LEAST_WORTH * explained:
                continue
        kept = rest
    return kept


def _costly_groups(features: Sequence[Feature]) -> Iterator[list[int]]:
    """For each key, the places of its features with long windows, and of all its features.

    Windows by a card and something else are kept with the card's.
    """
    keys = [keys_of(feature) if feature in BUILT_IN else set() for feature in features]
    keys = [{_CARD} if _CARD in each else each for each in keys]
    for key in dict.fromkeys(key for each in keys for key in each):
        group = [at for at, each in enumerate(keys) if key in each]
        long = [at for at in group if any(w.over + w.offset > _LONG for w in windows_of(features[at]))]
        if long and long != group:
            yield long
        yield group


def _log_loss(sample: Sample, chances: Any) -> float:
    likelihoods = np.where(sample.fraud, chances, 1 - chances).clip(1e-12)
    return float(-np.log(likelihoods) @ sample.weight)
