"""Searches for a few conjunctions of thresholds that together have the best F-score.

Each feature's values are cut into bins, so that one pass of counting scores every threshold of it. A beam
search grows each rule a term at a time. Each rule is then learned again with the others in place, since the
first was chosen as if it had to catch everything.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from swipewatch.domain.tallies import Column

MAX_TERMS = 3

_MISSING, _BINS = 0, 160
_QUANTILES = np.linspace(0, 1, 41)
_TAILS = (0.001, 0.003, 0.01, 0.99, 0.997, 0.999, 0.9997)
_SIZES = [float(f"{digit}e{power}") for power in range(-2, 13) for digit in (1, 2, 5)]
_ROUND_NUMBERS = np.union1d(_SIZES, np.negative(_SIZES))
_BEAM = 8
_ROUNDS = 2
# What each term must add to the F-score. With few positives it must gain more, about one of them.
_TERM_COST = 0.001


class Term(NamedTuple):
    feature: int
    at_least: bool  # If false, the feature is below the threshold. A missing value passes neither test.
    threshold: float


Rule = frozenset[Term]


class _Rows(NamedTuple):
    """The indexes of some positive and some negative rows."""

    positive: Column
    negative: Column


class _Scored(NamedTuple):
    score: float
    rule: Rule


@dataclass(frozen=True)
class Goal:
    """What a hit is worth."""

    negatives_per_row: float  # How many transactions a sampled negative stands for, if a positive is one.
    recall_weight: float = 1  # Beta squared: 1 gives the F1 score.
    coarse: bool = False  # Thresholds are 1, 2, 5, 10 and so on, which can't fit a few rows snugly.
    free_hits: float = 0  # This many negatives may be hit at no cost, and the broader rule then wins a tie.


def find_rules(positive: Column, negative: Column, goal: Goal, most: int) -> list[list[Term]]:
    """Each matrix has a column for each feature. Each rule adds the most to those before it."""
    if not len(positive):
        return []
    search = _Search(positive, negative, goal)
    rules: list[Rule] = []
    for _ in range(_ROUNDS):
        while len(rules) < most and (rule := search.best_beside(rules)):
            rules.append(rule)
        for old in rules.copy():
            others = [rule for rule in rules if rule != old]
            rules = [*others, *filter(None, [search.best_beside(others, old)])]
    ordered: list[Rule] = []
    while rest := [rule for rule in rules if rule not in ordered]:
        ordered.append(max(rest, key=lambda rule: search.score([*ordered, rule])))
    return [sorted(rule) for rule in ordered]


def hits(rule: Sequence[Term], matrix: Column) -> Column:
    """Which rows pass every term."""
    tests = [matrix[:, at] >= value if at_least else matrix[:, at] < value for at, at_least, value in rule]
    passing: Column = np.logical_and.reduce(tests)
    return passing


class _Search:
    def __init__(self, positive: Column, negative: Column, goal: Goal) -> None:
        self._goal, self._positives = goal, len(positive)
        self._term_cost = max(_TERM_COST, 0.5 / len(positive))
        # A rule that hits no sampled negative may well hit some that the sample left out.
        self._unseen = 1 - 1 / max(1, goal.negatives_per_row)
        self._thresholds = list(
            map(_coarse_thresholds, positive.T) if goal.coarse else map(_thresholds, positive.T, negative.T)
        )
        self._bins = [np.stack(list(map(_binned, m.T, self._thresholds))) for m in (positive, negative)]
        self._all = _Rows(np.arange(len(positive)), np.arange(len(negative)))

    def score(self, rules: Sequence[Rule]) -> float:
        return float(self._f_score(self._missed_by(rules), 0, 0))

    def best_beside(self, others: Sequence[Rule], start: Rule = frozenset()) -> Rule:
        """The rule that adds most to the others, which is no worse than `start`.

        Empty if none adds enough.
        """
        rest = self._missed_by(others)
        found = [self._scored(rest, start)] if start else []
        beam = [Rule()]
        for _ in range(MAX_TERMS):
            steps = [self._extensions(rest, rule) for rule in beam]
            found += [best for best, _ in steps]
            promising = sorted((each for _, more in steps for each in more), key=_by_score, reverse=True)
            beam = list(dict.fromkeys(each.rule for each in promising))[:_BEAM]
        found.sort(key=_by_score, reverse=True)
        best = max((self._refined(rest, each) for each in found[:3]), key=_by_score)
        return best.rule if best.score > self._f_score(rest, 0, 0) else Rule()

    def _refined(self, rest: _Rows, scored: _Scored) -> _Scored:
        """Drops or replaces one term at a time, for as long as that helps."""
        while True:
            shorter = [scored.rule - {term} for term in sorted(scored.rule)]
            options = [self._scored(rest, rule) for rule in shorter if rule]
            options += [self._extensions(rest, rule)[0] for rule in shorter]
            if len(scored.rule) < MAX_TERMS:
                options.append(self._extensions(rest, scored.rule)[0])
            if (best := max(options, key=_by_score)).score <= scored.score:
                return scored
            scored = best

    def _extensions(self, rest: _Rows, rule: Rule) -> tuple[_Scored, Iterator[_Scored]]:
        """The best rule with one more term, and those that are the most promising to extend again.

        A term that is of no use alone may be the start of a good rule, so promise is FOIL's information gain.
        """
        rows = self._hits(rest, rule)
        caught, stopped = (_passing(bins[:, part]) for bins, part in zip(self._bins, rows, strict=True))
        scores = self._worth(rest, caught, stopped, len(rule) + 1)
        before = self._log_precision(len(rows.positive), len(rows.negative))
        gains = caught * (self._log_precision(caught, stopped) - before)
        for feature, thresholds in enumerate(self._thresholds):
            scores[feature, :, len(thresholds) :] = gains[feature, :, len(thresholds) :] = -np.inf

        def extended(values: Column, feature: int) -> _Scored:
            side = int(values[feature].max(axis=1).argmax())
            # Of the thresholds that do equally well, the middle one leaves the most room on both sides.
            tied = np.flatnonzero(values[feature, side] == values[feature, side].max())
            place = tied[len(tied) // 2]
            term = Term(feature, side == 0, float(self._thresholds[feature][place]))
            return _Scored(float(values[feature, side, place]), rule | {term})

        ranked = np.argsort(-gains.max(axis=(1, 2)), kind="stable")[:_BEAM].tolist()
        best = extended(scores, int(scores.max(axis=(1, 2)).argmax()))
        promising = (extended(gains, feature) for feature in ranked)
        # The gain of the terms so far is added, so that rules with different beginnings can be compared.
        so_far = len(rows.positive) * (before - self._log_precision(*map(len, rest)))
        return best, (_Scored(each.score + so_far, each.rule) for each in promising if each.score > 0)

    def _scored(self, rest: _Rows, rule: Rule) -> _Scored:
        caught, stopped = map(len, self._hits(rest, rule))
        return _Scored(float(self._worth(rest, caught, stopped, len(rule))), rule)

    def _worth(self, rest: _Rows, caught: Column | int, stopped: Column | int, terms: int) -> Column:
        return self._f_score(rest, caught, stopped + self._unseen) - self._term_cost * terms

    def _f_score(self, rest: _Rows, caught: Column | int, stopped: Column | float) -> Column:
        """Of the rules that leave `rest`, together with one that hits this many of those rows."""
        caught = np.add(caught, self._positives - len(rest.positive))
        sampled = stopped + len(self._all.negative) - len(rest.negative)
        excess = sampled * self._goal.negatives_per_row - self._goal.free_hits
        false_alarms = np.where(excess < 0, -excess / (self._goal.free_hits + 1), excess)
        weight = self._goal.recall_weight
        score: Column = (1 + weight) * caught / (weight * self._positives + caught + false_alarms)
        return score

    def _log_precision(self, caught: Column | int, stopped: Column | int) -> Column:
        """One negative is added, since a sample that has none doesn't show that there are none."""
        hits = np.add(caught, (stopped + 1) * self._goal.negatives_per_row)
        logarithm: Column = np.log(np.maximum(caught, 0.5) / (hits + 0.5))
        return logarithm

    def _hits(self, rows: _Rows, rule: Rule) -> _Rows:
        for feature, at_least, threshold in rule:
            highest_below = int(self._thresholds[feature].searchsorted(threshold)) + 1
            found = (bins[feature][part] for bins, part in zip(self._bins, rows, strict=True))
            passes = (
                b > highest_below if at_least else (b <= highest_below) & (b != _MISSING) for b in found
            )
            rows = _Rows(*(part[kept] for part, kept in zip(rows, passes, strict=True)))
        return rows

    def _missed_by(self, rules: Sequence[Rule]) -> _Rows:
        rest = self._all
        for rule in rules:
            pairs = zip(rest, self._hits(rest, rule), strict=True)
            rest = _Rows(*(np.setdiff1d(part, hit, assume_unique=True) for part, hit in pairs))
        return rest


def _by_score(scored: _Scored) -> float:
    return scored.score


def _thresholds(positive: Column, negative: Column) -> Column:
    """Round numbers at which to cut a feature.

    Most lie among the positives, and some in the others' tails.
    """
    cuts = [1.0]
    for values, quantiles in ((positive, _QUANTILES), (negative, (*_QUANTILES[::4], *_TAILS))):
        if len(present := values[~np.isnan(values)]):
            cuts += np.quantile(present, quantiles, method="inverted_cdf").tolist()
    rounded = np.unique([float(f"{cut:.2g}") for cut in cuts])
    if np.all(np.nan_to_num(positive) % 1 == 0):  # A count is cut just above each of its values too.
        return np.union1d(rounded, rounded[rounded < 10] + 1)
    # A positive may lie just below its own rounded value, so there is a cut between every two as well.
    return np.union1d(rounded, [float(f"{cut:.2g}") for cut in (rounded[1:] + rounded[:-1]) / 2])


def _coarse_thresholds(positive: Column) -> Column:
    """The round numbers on either side of each value."""
    places = _ROUND_NUMBERS.searchsorted(positive[~np.isnan(positive)], "right")
    return np.union1d([1.0], _ROUND_NUMBERS.take([places - 1, places], mode="clip"))


def _binned(values: Column, thresholds: Column) -> Column:
    return np.where(np.isnan(values), _MISSING, thresholds.searchsorted(values, "right") + 1).astype(np.uint8)


def _passing(bins: Column) -> Column:
    """By feature, side and threshold, how many rows are at or above it (side 0), and how many below."""
    counts = np.stack([np.bincount(feature, minlength=_BINS) for feature in bins])
    below = counts[:, _MISSING + 1 :].cumsum(axis=1)
    return np.stack([below[:, -1:] - below, below], axis=1)
