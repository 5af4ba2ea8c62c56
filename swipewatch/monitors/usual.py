"""What a key usually shows, and how surprising a value is beside that.

The samples are the key's measure in the same hours on each day of the last weeks. Those of the same weekday
give the level, and the differences between weeks on every weekday give the spread. Surprise is in standard
deviations of a normal distribution, whatever the measure, and is negative for a value that is low.

Arrays of samples are by case, weekday and week, where a case is one key at one check.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from swipewatch.domain.metrics import Formula
from swipewatch.monitors.readings import Measured
from swipewatch.monitors.schedule import Bools, Floats

# Real traffic varies by about this share from week to week, however much of it there is. Without this floor,
# a large merchant would fire on a change of a few percent.
_WOBBLE = 0.1
# An earlier incident must not pass for what is usual. So up to this many samples are left out, if they lie
# more than so many standard deviations, and so many transactions, from the others of their weekday.
_OUTLIERS, _OUTLYING_DEVIATIONS, _OUTLYING_TRANSACTIONS = 2, 4, 4
_FEWEST_AMOUNTS = 3  # The spread of amounts can't be told from fewer samples.
# A spread that is estimated from `n` samples may be too small by chance, so its excess is widened by
# 1 + this / n. That is about how far Student's t lies beyond the normal, as far out as monitors fire.
_DOUBT = 20
_BISECTIONS = 50


class Kind(Enum):
    COUNT = auto()  # It varies at least as a Poisson count does.
    RATE = auto()  # It varies at least as a binomial share does.
    SUM = auto()  # Amounts have no natural spread. They are skewed, so their cube roots are compared.
    MEAN = auto()

    @classmethod
    def of(cls, formula: Formula) -> "Kind":
        if formula.is_count:
            return cls.RATE if formula.per else cls.COUNT
        return cls.MEAN if formula.per else cls.SUM

    @property
    def is_amount(self) -> bool:
        return self in (Kind.SUM, Kind.MEAN)


class Usual(NamedTuple):
    kind: Kind
    level: Floats  # NaN where the samples can't tell.
    weight: Floats  # How many windows the level rests on, or for a rate or a mean, how many transactions.
    spread: Floats  # The variance of amounts, or else the variance as a multiple of the natural one.
    freedom: Floats  # The degrees of freedom behind `spread`.

    @property
    def expected(self) -> Floats:
        return self.level**3 if self.kind.is_amount else self.level

    def surprise(self, value: Floats, size: Floats) -> Floats:
        """`size` is the measure's denominator. The result is NaN where there is nothing to judge."""
        with np.errstate(all="ignore"):
            return self._of_amount(value, size) if self.kind.is_amount else self._of_count(value, size)

    def band(self, size: Floats, threshold: float) -> tuple[Floats, Floats]:
        """The lowest and the highest value that are less surprising than the threshold."""
        expected = self.expected
        furthest = 1000 * (np.abs(expected) + self.spread**1.5 + 1)
        lowest = -furthest if self.kind.is_amount else np.zeros_like(expected)
        edges = []
        for outer in lowest, np.ones_like(expected) if self.kind is Kind.RATE else furthest:
            inner = np.where(size > 0, expected, np.nan)
            for _ in range(_BISECTIONS):
                middle = (inner + outer) / 2
                beyond = np.abs(self.surprise(middle, size)) >= threshold
                inner, outer = np.where(beyond, inner, middle), np.where(beyond, middle, outer)
            edges.append(inner)
        return edges[0], edges[1]

    def _of_amount(self, value: Floats, size: Floats) -> Floats:
        """Student's t, turned into normal deviations by Wallace's approximation."""
        variance = self.spread * (1 / size + 1 / self.weight) + (_WOBBLE * self.level / 3) ** 2
        t, freedom = (np.cbrt(value) - self.level) / np.sqrt(variance), self.freedom
        normal = np.sqrt(freedom * np.log1p(t**2 / freedom)) * (8 * freedom + 1) / (8 * freedom + 3)
        return np.asarray(np.sign(t) * normal)

    def _of_count(self, value: Floats, size: Floats) -> Floats:
        """A likelihood-ratio test of the window against the samples, with Yates's correction for few."""
        seen, before = value * size, self.level * self.weight
        pooled = (seen + before) / (size + self.weight)
        correction = np.clip(seen - pooled * size, -0.5, 0.5)
        deviance = np.zeros_like(pooled)
        for count, trials in (seen - correction, size), (before + correction, self.weight):
            deviance += _deviance(count, pooled * trials)
            if self.kind is Kind.RATE:
                deviance += _deviance(trials - count, (1 - pooled) * trials)
        natural = size * self.level * (1 - self.level if self.kind is Kind.RATE else 1)
        excess = np.nan_to_num(self.spread - 1 - np.sqrt(2 / self.freedom)).clip(0)
        inflation = 1 + np.maximum(excess * (1 + _DOUBT / self.freedom.clip(1)), _WOBBLE**2 * natural)
        return np.asarray(np.sign(value - self.level) * np.sqrt(deviance.clip(0) / inflation))


class _Fit(NamedTuple):
    levels: Floats  # By case and weekday.
    weights: Floats
    overall: Floats  # By case, as the rest are.
    natural: Floats  # By case and weekday: the variance that chance alone gives one unit of weight.
    squares: Floats  # By sample: its squared distance from its weekday's level, in natural variances.
    freedom: Floats

    @classmethod
    def of(cls, kind: Kind, values: Floats, sizes: Floats) -> "_Fit":
        weights, sums = sizes.sum(axis=2), (values * sizes).sum(axis=2)
        levels, overall = _ratio(sums, weights), _ratio(sums.sum(axis=1), weights.sum(axis=1))
        rate = (overall * (1 - overall))[:, None]
        natural = np.broadcast_to({Kind.COUNT: levels, Kind.RATE: rate}.get(kind, 1.0), levels.shape)
        squares = _ratio(sizes * (values - levels[..., None]) ** 2, natural[..., None])
        freedom = (((sizes > 0).sum(axis=2) - 1).clip(0) * (natural > 0)).sum(axis=1, dtype=np.float64)
        return cls(levels, weights, overall, natural, squares, freedom)

    @property
    def spread(self) -> Floats:
        return _ratio(self.squares.sum(axis=(1, 2)), self.freedom)


def usual(kind: Kind, samples: Measured, usable: Bools) -> Usual:
    sizes = samples.denominator * usable
    values = np.nan_to_num(np.cbrt(samples.value) if kind.is_amount else samples.value)
    _leave_out_outliers(kind, values, sizes)
    fit = _Fit.of(kind, values, sizes)
    level, weight = (
        _blended(kind, fit) if kind in (Kind.RATE, Kind.MEAN) else (fit.levels[:, 0], fit.weights[:, 0])
    )
    known = weight > 0
    if kind.is_amount:
        known &= (fit.freedom > 0) & (np.count_nonzero(values * sizes, axis=(1, 2)) >= _FEWEST_AMOUNTS)
    return Usual(kind, np.where(known, level, np.nan), weight, fit.spread, fit.freedom)


def _leave_out_outliers(kind: Kind, values: Floats, sizes: Floats) -> None:
    """Sets their sizes to 0."""
    cases = np.arange(len(values))
    for _ in range(_OUTLIERS):
        own_values, own_sizes = values[cases], sizes[cases]
        fit = _Fit.of(kind, own_values, own_sizes)
        # What the sum of squares would lose without each sample. Of only two, neither is the odd one.
        gains = _ratio(fit.squares, 1 - _ratio(own_sizes, fit.weights[..., None]))
        gains *= (own_sizes > 0).sum(axis=2, keepdims=True) > 2
        if not kind.is_amount:
            gains *= own_sizes * np.abs(own_values - fit.levels[..., None]) >= _OUTLYING_TRANSACTIONS
        gains = gains.reshape(len(cases), values.shape[1] * values.shape[2])
        gain = gains.max(axis=1)
        rest = _ratio(fit.spread * fit.freedom - gain, fit.freedom - 1).clip(0 if kind.is_amount else 1)
        outlying = gain > _OUTLYING_DEVIATIONS**2 * rest
        cases = cases[outlying]
        sizes[cases, *np.divmod(gains[outlying].argmax(axis=1), values.shape[2])] = 0


def _blended(kind: Kind, fit: _Fit) -> tuple[Floats, Floats]:
    """The level of a rate or a mean, and its weight.

    One weekday has few transactions to go by. So its level is trusted only as far as the weekdays differ by
    more than chance, and the level of all days makes up the rest.
    """
    own, everything = fit.weights[:, 0], fit.weights.sum(axis=1)
    squares = _ratio(fit.weights * (fit.levels - fit.overall[:, None]) ** 2, fit.natural).sum(axis=1)
    between = _ratio(squares, (fit.weights > 0).sum(axis=1) - 1.0)
    within = fit.spread.clip(0 if kind.is_amount else 1)
    trust = _ratio(between - within, between).clip(0) * (own > 0)
    level = trust * fit.levels[:, 0] + (1 - trust) * fit.overall
    return level, _ratio(np.ones_like(own), _ratio(trust, own) + _ratio(1 - trust, everything))


def _ratio(above: Floats, below: Floats) -> Floats:
    """0 where `below` is not positive."""
    return np.divide(above, below, out=np.zeros(np.broadcast(above, below).shape), where=below > 0)


def _deviance(seen: Floats, expected: Floats) -> Floats:
    return np.where((seen > 0) & (expected > 0), 2 * seen * np.log(seen / expected), 0)
