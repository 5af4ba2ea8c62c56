"""How well scores tell fraud from the rest."""

from dataclasses import asdict, dataclass, field
from decimal import Decimal
from functools import cached_property
from io import BytesIO
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from swipewatch.domain.money import EXACT, PLACES
from swipewatch.domain.rules import StoppedAmounts

NO_CARD = -1

# A random model's AUC is this many standard errors above 0.5 about once in 700 times.
_SIGNIFICANT = 3
_RECALL_STEPS = 100


class Cut(NamedTuple):
    """The result of flagging every score of at least `threshold`."""

    threshold: float
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    amounts: list[StoppedAmounts]
    billed: tuple[Decimal, Decimal, Decimal] | None  # As `amounts` has them, but in the store's currency.

    @property
    def precision(self) -> float | None:
        flagged = self.true_positives + self.false_positives
        return self.true_positives / flagged if flagged else None

    @property
    def recall(self) -> float:
        return self.true_positives / (self.true_positives + self.false_negatives)


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """Scored transactions, some fraud and some not. An element of the arrays stands for `count` of them."""

    score: NDArray[np.float64]
    fraud: NDArray[np.bool_]
    amount: NDArray[np.float64]  # In all, with no sign.
    currency: NDArray[np.str_]
    # The billing amount, with no sign, or NaN. It is empty for a model that release 0.1.0 trained.
    billed: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    count: NDArray[np.int64] | int = 1

    @cached_property
    def _levels(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """How many fraudulent and how many good transactions have each distinct score, highest first."""
        return self._by_level(self.count)

    @cached_property
    def _level(self) -> NDArray[Any]:
        return np.unique(-self.score, return_inverse=True)[1]

    def _by_level(self, count: NDArray[Any] | int) -> tuple[NDArray[Any], NDArray[Any]]:
        return np.bincount(self._level, self.fraud * count), np.bincount(self._level, ~self.fraud * count)

    def roc_auc(self) -> float:
        frauds, goods = self._levels
        return float(goods @ (frauds.cumsum() - frauds / 2) / (frauds.sum() * goods.sum()))

    def average_precision(self, count: NDArray[Any] | None = None) -> float:
        """With other counts, what it would be for those."""
        frauds, goods = self._levels if count is None else self._by_level(count)
        return float(frauds @ (frauds.cumsum() / (frauds + goods).cumsum().clip(1)) / max(1, frauds.sum()))

    def beats_chance(self) -> bool:
        """The Mann-Whitney test."""
        frauds, goods = (float(counts.sum()) for counts in self._levels)
        return self.roc_auc() > 0.5 + _SIGNIFICANT * sqrt((frauds + goods + 1) / (12 * frauds * goods))

    def curve(self) -> list[Cut]:
        """At each whole threshold, and at each hundredth of recall, since rare fraud gets low scores."""
        steps = np.quantile(self.score[self.fraud], np.linspace(0, 1, _RECALL_STEPS + 1), method="lower")
        return self.cuts(np.union1d(np.arange(101), steps))

    def cuts(self, thresholds: NDArray[Any]) -> list[Cut]:
        """`thresholds` must be in rising order."""
        cleared = np.searchsorted(thresholds, self.score, side="right")

        def flagged(weights: NDArray[Any]) -> NDArray[Any]:
            """The total of all weights, then of those at or above each threshold."""
            return np.bincount(cleared, weights, len(thresholds) + 1)[::-1].cumsum()[::-1]

        frauds, goods = (
            flagged(kind * self.count).astype(int).tolist() for kind in (self.fraud, ~self.fraud)
        )

        def stopped(amounts: NDArray[Any]) -> list[tuple[Decimal, Decimal, Decimal]]:
            """Fraud caught, fraud missed and good stopped, in step with what `flagged` gives."""
            units = np.round(np.nan_to_num(amounts) / float(PLACES))
            bad, good = flagged(units * self.fraud), flagged(units * ~self.fraud)
            return [
                (_money(each), _money(bad[0] - each), _money(other))
                for each, other in zip(bad, good, strict=True)
            ]

        sums = {
            str(code): stopped(self.amount * (self.currency == code)) for code in np.unique(self.currency)
        }
        billed = stopped(self.billed) if len(self.billed) else None
        return [
            Cut(
                float(threshold),
                frauds[at],
                goods[at],
                frauds[0] - frauds[at],
                goods[0] - goods[at],
                [StoppedAmounts(code, *each[at]) for code, each in sums.items()],
                billed[at] if billed else None,
            )
            for at, threshold in enumerate(thresholds, 1)
        ]


@dataclass(frozen=True, kw_only=True)
class Outcomes(Ranking):
    """The transactions of a model's held-out days, one in each element."""

    day: NDArray[np.int64]
    card: NDArray[np.int64]  # Numbered from 0, so that no identity is kept.

    def pack(self) -> bytes:
        packed = BytesIO()
        np.savez_compressed(packed, **asdict(self))
        return packed.getvalue()

    @classmethod
    def unpack(cls, packed: bytes) -> "Outcomes":
        return cls(**np.load(BytesIO(packed)))

    def card_precision(self, k: int) -> float | None:
        """The daily share of fraud among the k top-scored cards not yet caught, averaged over days."""
        caught = np.array([NO_CARD])
        shares = []
        for day in np.unique(self.day):
            rows = np.flatnonzero((self.day == day) & ~np.isin(self.card, caught))
            ranked = self.card[rows[np.argsort(-self.score[rows], kind="stable")]]
            top = ranked[np.sort(np.unique(ranked, return_index=True)[1])[:k]]
            if len(top):
                hit = np.isin(top, self.card[rows[self.fraud[rows]]])
                shares.append(hit.mean())
                caught = np.append(caught, top[hit])
        return float(np.mean(shares)) if shares else None


def _money(units: float) -> Decimal:
    return EXACT.multiply(int(units), PLACES)
