"""Scores a backtest's rows with a model, except where the model was trained on their labels."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables.models import read_trial
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.model.active import Scorer, TrialScorer, active_scorer
from swipewatch.domain import conditions as c
from swipewatch.domain.problems import Refusal
from swipewatch.domain.tallies import OCCURRED, Column
from swipewatch.domain.time import to_micros

_SCORES = (c.SCORE, c.RISK_SCORE)


class Rescorer:
    """A model has learned the labels of its training days, so its scores for those would flatter any rule."""

    def __init__(self, condition: c.Expression, scorer: Scorer, trial: TrialScorer | None) -> None:
        self._condition, self._scorer, self._trial = condition, scorer, trial
        self.model = scorer.model

    @property
    def fair_from(self) -> datetime:
        """The first time that can be scored by trees trained only on earlier days."""
        return self.model.report.held_out_from if self._trial else self.model.end

    @property
    def inputs(self) -> list[c.Expression]:
        """The columns to read. The condition itself is evaluated only after rescoring."""
        return [*_SCORES, *self._scorer.inputs, *_before_scoring(self._condition, in_decimals=False)]

    def rescore(self, table: ColumnTable, *, every_row: bool = False) -> Column:
        """Replaces the stored scores, except a sender's risk score. Returns which rows can be judged fairly.

        The others get no score, unless `every_row` is set.
        """
        senders = ~np.isnan(table[c.RISK_SCORE]) & (table[c.RISK_SCORE] != table[c.SCORE])
        fair, later = (table[OCCURRED] >= to_micros(time) for time in (self.fair_from, self.model.end))
        held_out, scores = fair & ~later, np.full(table.size, np.nan)
        by_model = ~held_out if every_row else later
        scores[by_model] = self._scorer.score(self._scorer.matrix(table)[by_model])
        if self._trial and held_out.any():
            scores[held_out] = self._trial.score(self._trial.matrix(table)[held_out])
        table[c.SCORE], table[c.RISK_SCORE] = scores, np.where(senders, table[c.RISK_SCORE], scores)
        return fair if c.SCORE in c.walk(self._condition) else fair | senders


async def rescorer_for(
    connection: Connection, condition: c.Expression, model: int | None = None
) -> Rescorer | None:
    """None if the stored scores are what a live decision would read. The default model is the active one."""
    if not _reads_score(condition):
        if model is not None:
            raise Refusal(
                "the condition doesn't read `score`, so `model` would change nothing", field="model"
            )
        return None
    if scorer := await active_scorer(connection, model):
        trial = await read_trial(connection, scorer.model.id)
        return Rescorer(condition, scorer, trial and TrialScorer(trial, scorer))
    if model is not None:
        raise Refusal("no model has this id", code="NOT_FOUND", field="model")
    if c.SCORE in c.walk(condition):
        raise Refusal("no model is active, so there is no score to test: train one", field="condition")
    return None


def _reads_score(node: c.Expression) -> bool:
    """Whether the node reads a score outside a window. Windows use the stored scores."""
    return not isinstance(node, c.Window) and (node in _SCORES or any(map(_reads_score, c.children(node))))


def _before_scoring(node: c.Expression, *, in_decimals: bool) -> Iterator[c.Expression]:
    """The largest subexpressions that don't depend on the new scores."""
    if not _reads_score(node):
        yield c.InDecimals(node) if in_decimals else node
        return
    for child in c.children(node):
        yield from _before_scoring(child, in_decimals=in_decimals or c.needs_decimals(node))
