"""Scores and reasons. A live decision, a backtest and `swipewatch score` all come through `Scorer`."""

import asyncio
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables.models import find_model, read_trees
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.evaluation.evaluate import risks_of
from swipewatch.detect.model.features import input_of, say
from swipewatch.domain.models import Model, Reason, Trial

Matrix = NDArray[np.float64]
RiskByText = Mapping[str | None, float]

_REASONS = 3
_LEAST_CONTRIBUTION = np.log(1.5)  # A feature is a reason if it raises the odds of fraud by half or more.


class Scorer:
    """A matrix has a row for each transaction and a column for each of `inputs`. NaN is a missing value."""

    def __init__(self, model: Model, trees: str) -> None:
        from lightgbm import Booster  # Slow to import and large, so only where there is a model.

        self.model = model
        self._features = model.features
        self.inputs = list(map(input_of, self._features))
        self._risks = {each.name: dict(each.risks) for each in self._features if each.risks is not None}
        self._booster = Booster(model_str=trees)

    def matrix(self, table: ColumnTable, risks: Mapping[str, RiskByText] | None = None) -> Matrix:
        """Texts are looked up in `risks`, by feature, or else in the model's own tables."""
        risks = self._risks if risks is None else risks
        columns = [
            risks_of(table[node], risks[feature.name]) if feature.name in risks else table[node]
            for feature, node in zip(self._features, self.inputs, strict=True)
        ]
        return np.stack(columns, axis=1, dtype=np.float64)

    def score(self, matrix: Matrix) -> Matrix:
        return as_score(self._booster.predict(matrix, num_threads=1)) if len(matrix) else np.empty(0)

    def reasons(self, matrix: Matrix) -> list[list[Reason]]:
        """For each row, the features that raised its score most."""
        if not len(matrix):
            return []
        contributions = np.asarray(self._booster.predict(matrix, pred_contrib=True, num_threads=1))[:, :-1]
        durations = np.array([feature.shown_as == "duration" for feature in self._features])
        # A missing value or a negative duration can't be put into words.
        contributions[np.isnan(matrix) | (durations & (matrix < 0))] = 0
        return [
            [
                Reason(
                    self._features[index].name,
                    say(self._features[index], values[index]),
                    round(float(contribution[index]), 3),
                )
                for index in np.argsort(-contribution)[:_REASONS]
                if contribution[index] >= _LEAST_CONTRIBUTION
            ]
            for values, contribution in zip(matrix, contributions, strict=True)
        ]


class TrialScorer:
    """Scores a model's held-out days as its report did."""

    def __init__(self, trial: Trial, scorer: Scorer) -> None:
        from lightgbm import Booster

        self._inputs, self._scorer = trial.inputs, scorer
        self._risks = {name: dict(risks) for name, risks in trial.risks.items()}
        self._booster = Booster(model_str=trial.trees)

    def matrix(self, table: ColumnTable) -> Matrix:
        return self._scorer.matrix(table, self._risks)

    def score(self, matrix: Matrix) -> Matrix:
        # The trees split on no feature that the model dropped, so those can be left missing.
        whole = np.full((len(matrix), self._booster.num_feature()), np.nan)
        whole[:, self._inputs] = matrix
        return as_score(self._booster.predict(whole, num_threads=1)) if len(matrix) else np.empty(0)


def as_score(chances: Any) -> Matrix:
    scores: Matrix = np.round(100 * np.asarray(chances, np.float64), 6)
    return scores


async def active_scorer(connection: Connection, id: int | None = None) -> Scorer | None:
    """Given an id, that model's, whether or not it is active."""
    model = await find_model(connection, id)
    return await load_scorer(connection, model) if model else None


async def load_scorer(connection: Connection, model: Model) -> Scorer:
    return await asyncio.to_thread(Scorer, model, await read_trees(connection, model.id))
