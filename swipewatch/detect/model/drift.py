"""Makes a model's reference distributions, and marks live transactions against them. See `domain.drift`."""

from collections.abc import Sequence

import numpy as np

from swipewatch.domain import drift
from swipewatch.domain.drift import Distribution, Reference
from swipewatch.domain.tallies import Column

# Tenths, and a narrow band at each end, in which a value counts as an outlier.
_FEATURE_QUANTILES = (0.001, *np.linspace(0.1, 0.9, 9), 0.999)
# Nearly all scores are close to zero, and rules act on the highest, so those are cut more finely.
_SCORE_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98, 0.99, 0.995)


def reference_of(scores: Column, matrix: Column, features: Sequence[int]) -> Reference:
    """`features` are the columns of the matrix that are to be watched, the most telling first."""
    percentiles = np.quantile(scores, (np.arange(100) + 0.5) / 100, method="inverted_cdf")
    watched = features[: drift.MAX_DISTRIBUTIONS - 1]
    distributions = [_distribution(None, scores), *(_distribution(at, matrix[:, at]) for at in watched)]
    return Reference(tuple(percentiles.tolist()), tuple(distributions))


class Marker:
    def __init__(self, reference: Reference) -> None:
        self._percentiles = np.array(reference.score_percentiles)
        self._distributions = [
            (each.feature, np.array(each.edges), _marks_by_band(each, slot))
            for slot, each in enumerate(reference.distributions)
        ]

    def marks(self, scores: Column, matrix: Column) -> Column:
        # A score that many share gets the middle of their percentiles, so the mean stays at 50.
        marks: Column = self._percentiles.searchsorted(scores) + self._percentiles.searchsorted(
            scores, "right"
        )
        for feature, edges, by_band in self._distributions:
            marks |= by_band[_bands(edges, scores if feature is None else matrix[:, feature])]
        return marks


def _distribution(feature: int | None, values: Column) -> Distribution:
    edges = present = values[~np.isnan(values)]
    if len(present):
        quantiles = _SCORE_QUANTILES if feature is None else _FEATURE_QUANTILES
        edges = np.quantile(present, quantiles, method="inverted_cdf")
        edges = np.array([float(f"{edge:.3g}") for edge in edges])  # So that none is someone's exact value.
        if feature is not None:  # The lowest value may be common, and must then not share the rare band.
            edges[0] = np.nextafter(edges[0], -np.inf)
    edges = np.unique(edges)
    shares = np.bincount(_bands(edges, values), minlength=len(edges) + 2) / len(values)
    return Distribution(feature, tuple(edges.tolist()), tuple(shares.tolist()))


def _bands(edges: Column, values: Column) -> Column:
    return np.where(np.isnan(values), drift.MISSING_BAND, edges.searchsorted(values) + 1)


def _marks_by_band(distribution: Distribution, slot: int) -> Column:
    """The bits that a value in each band sets."""
    marks = np.arange(len(distribution.shares)) << drift.FIRST_BAND_BIT + slot * drift.BAND_BITS
    if distribution.feature is not None:
        marks[np.array(distribution.shares) < drift.RARE_SHARE] |= 1 << drift.OUTLIER_BIT
    return marks
