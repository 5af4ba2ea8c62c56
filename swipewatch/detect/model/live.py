"""Scores live transactions with the active model, and in shadow with its challenger."""

from base64 import b64decode, b64encode
from collections.abc import Sequence

import numpy as np

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables.models import find_challenger
from swipewatch.detect.evaluation.column_table import ColumnTable
from swipewatch.detect.model.active import Matrix, Scorer, active_scorer, load_scorer
from swipewatch.detect.model.drift import Marker
from swipewatch.domain.rules import FLAGGED
from swipewatch.domain.transaction import Transaction

_STORED_NUMBER = "<f8"


class LiveModels:
    def __init__(self, active: Scorer | None = None, challenger: Scorer | None = None) -> None:
        self._active, self._challenger = active, challenger
        self._marker = Marker(active.model.reference) if active and active.model.reference else None
        self.inputs = [node for scorer in (active, challenger) if scorer for node in scorer.inputs]

    @classmethod
    async def load(cls, connection: Connection) -> "LiveModels":
        challenger = await find_challenger(connection)
        in_shadow = await load_scorer(connection, challenger) if challenger else None
        return cls(await active_scorer(connection), in_shadow)

    def score(self, table: ColumnTable, transactions: Sequence[Transaction]) -> Matrix | None:
        """Sets each transaction's scores. Returns the active model's features, for `keep_features`."""
        if self._challenger:
            id, scores = self._challenger.model.id, self._challenger.score(self._challenger.matrix(table))
            for t, score in zip(transactions, scores.tolist(), strict=True):
                t.challenger_id, t.challenger_score = id, score
        if not self._active:
            return None
        id, matrix = self._active.model.id, self._active.matrix(table)
        scores = self._active.score(matrix)
        all_marks = self._marker.marks(scores, matrix).tolist() if self._marker else [None] * len(scores)
        for t, score, marks in zip(transactions, scores.tolist(), all_marks, strict=True):
            t.model_id, t.score, t.drift_marks = id, score, marks
            if t.risk_score is None:
                t.risk_score = score
        return matrix


def copy_scores(source: Transaction, target: Transaction) -> None:
    """Copies all that `LiveModels.score` sets."""
    for name in ("score", "risk_score", "model_id", "drift_marks", "challenger_id", "challenger_score"):
        setattr(target, name, getattr(source, name))


def keep_features(matrix: Matrix | None, transactions: Sequence[Transaction]) -> None:
    """Stores the features of the flagged transactions, from which their reasons are worked out on demand.

    Reasons cost far more than a score, and most are never read.
    """
    if matrix is not None:
        for row, t in enumerate(transactions):
            if t.explanation and t.outcome in FLAGGED:
                t.explanation["features"] = b64encode(matrix[row].astype(_STORED_NUMBER).data).decode()


def kept_features(texts: Sequence[str]) -> Matrix:
    """The matrix of some `explanation["features"]`, which must all be of one model."""
    return np.stack([np.frombuffer(b64decode(text), _STORED_NUMBER) for text in texts])
