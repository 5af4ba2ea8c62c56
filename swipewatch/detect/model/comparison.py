"""Compares two models on the live transactions that both scored, by today's labels."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from swipewatch.db.reports.scores import ScorePair
from swipewatch.detect.model.evaluation import Ranking
from swipewatch.domain.models import Model
from swipewatch.domain.tallies import Column

_RESAMPLES = 200
_CONFIDENCE = (0.025, 0.975)
_FEWEST_VICTIMS = 10  # Resampling fewer cards than this understates how much is down to luck.


class Winner(StrEnum):
    CHAMPION = "CHAMPION"
    CHALLENGER = "CHALLENGER"


class Contender(NamedTuple):
    model: Model
    ranking: Ranking | None  # None unless there are both frauds and good transactions.


class Gain(NamedTuple):
    """The challenger's average precision less the champion's, with its confidence interval."""

    value: float
    low: float
    high: float


class Comparison(NamedTuple):
    champion: Contender
    challenger: Contender
    transaction_count: int
    fraud_count: int
    gain: Gain | None = None

    @property
    def winner(self) -> Winner | None:
        if self.gain is None or self.gain.low <= 0 <= self.gain.high:
            return None
        return Winner.CHALLENGER if self.gain.low > 0 else Winner.CHAMPION


def compare(champion: Model, challenger: Model, pairs: Sequence[ScorePair]) -> Comparison:
    total = sum(pair.transactions for pair in pairs)
    frauds = sum(pair.transactions for pair in pairs if pair.fraud)
    if not 0 < frauds < total:
        return Comparison(Contender(champion, None), Contender(challenger, None), total, frauds)
    *scores, fraud, currency, victim, count, amount, billed = map(np.array, zip(*pairs, strict=True))
    amount, billed = amount.astype(float), billed.astype(float)
    old, new = (
        Ranking(score=score, fraud=fraud, amount=amount, billed=billed, currency=currency, count=count)
        for score in scores
    )
    gain = _gain(old, new, victim) if len(np.unique(victim[fraud])) >= _FEWEST_VICTIMS else None
    return Comparison(Contender(champion, old), Contender(challenger, new), total, frauds, gain)


def _gain(old: Ranking, new: Ranking, victim: Column) -> Gain:
    """By a paired Poisson bootstrap. A card's frauds are resampled together, since they are one attack."""
    dice, gains = np.random.default_rng(0), []
    for _ in range(_RESAMPLES):
        copies = dice.poisson(1, victim.max() + 1)[victim]
        count = np.where(old.fraud, old.count * copies, dice.poisson(old.count))
        gains.append(new.average_precision(count) - old.average_precision(count))
    low, high = np.quantile(gains, _CONFIDENCE).tolist()
    return Gain(new.average_precision() - old.average_precision(), low, high)
