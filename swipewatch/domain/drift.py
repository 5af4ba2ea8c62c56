"""Drift: how far live scores and features have moved from those that a model was tested on.

Training cuts the values of the score, and of the main features, into bands, and keeps each band's share of
the held-out days. Each scored transaction then stores its `drift_marks`, one integer that reports can add up:

| Bits | Hold |
|---|---|
| 0 to 7 | Twice its score's percentile among the held-out scores: 0 to 200 |
| 8 | 1 if it is an outlier, which means that one of its features is in a rare band |
| 9 to 60 | Its band in each of the reference's distributions, four bits for each |
"""

from collections.abc import Sequence
from enum import StrEnum
from math import log
from typing import NamedTuple

from msgspec import Struct

PERCENTILE_MASK = 0xFF
OUTLIER_BIT = 8
FIRST_BAND_BIT, BAND_BITS = 9, 4
BAND_MASK = 2**BAND_BITS - 1
MAX_DISTRIBUTIONS = 13

MISSING_BAND = 0
RARE_SHARE = 0.005

_LEAST_SHARE = 0.0001  # An empty band would make the index infinite.
_MODERATE, _MAJOR = 0.1, 0.25  # The thresholds that are customary in credit scoring.
_FEWEST_JUDGED = 500  # With fewer transactions, chance alone can give an index near `_MODERATE`.


class Distribution(Struct, frozen=True):
    """Band 0 is for a missing value. Band n is for values above edge n - 1, up to and including edge n."""

    feature: int | None  # Its place among the model's features. None for the score.
    edges: tuple[float, ...]
    shares: tuple[float, ...]  # One for each band.


class Reference(Struct, frozen=True):
    score_percentiles: tuple[float, ...]  # The score in the middle of each hundredth of the held-out rows.
    distributions: tuple[Distribution, ...]  # The score's, and then those of the most telling features.


class Severity(StrEnum):
    STABLE = "STABLE"
    MODERATE = "MODERATE"
    MAJOR = "MAJOR"


class Band(NamedTuple):
    missing: bool
    above: float | None
    up_to: float | None
    expected_share: float
    share: float


class Shift(NamedTuple):
    """A reference distribution, with how many live transactions fell in each of its bands."""

    reference: Distribution
    counts: Sequence[int]

    @property
    def bands(self) -> list[Band]:
        """Leaves out those that neither the reference nor the live transactions have."""
        edges, total = self.reference.edges, sum(self.counts) or 1
        bounds = zip([None, None, *edges], [None, *edges, None], strict=True)
        return [
            Band(band == MISSING_BAND, above, up_to, expected, count / total)
            for band, ((above, up_to), expected, count) in enumerate(
                zip(bounds, self.reference.shares, self.counts, strict=True)
            )
            if expected or count
        ]

    @property
    def psi(self) -> float | None:
        """The population stability index."""
        if not any(self.counts):
            return None
        shares = ((max(b.share, _LEAST_SHARE), max(b.expected_share, _LEAST_SHARE)) for b in self.bands)
        return sum((share - expected) * log(share / expected) for share, expected in shares)

    @property
    def severity(self) -> Severity | None:
        if (psi := self.psi) is None or sum(self.counts) < _FEWEST_JUDGED:
            return None
        return Severity.MAJOR if psi >= _MAJOR else Severity.MODERATE if psi >= _MODERATE else Severity.STABLE
