"""Scores and features of stored transactions, as they stood when each occurred."""

from collections.abc import AsyncIterator, Sequence

import polars as pl

from swipewatch.db.connection.database import Database
from swipewatch.detect.model.active import Scorer, active_scorer
from swipewatch.detect.model.features import input_of
from swipewatch.detect.windows.offline.history import scan
from swipewatch.domain import conditions as c
from swipewatch.domain.filter import Filter
from swipewatch.domain.models import Feature
from swipewatch.domain.problems import Refusal
from swipewatch.domain.tallies import OCCURRED, Column
from swipewatch.domain.time import Span

SCORES = pl.Schema({"id": pl.String(), "score": pl.Float64()})

_ID = c.Field("id")
_TEXTS = [c.Field(name) for name in ("id", "card", "account", "merchant", "currency", "label")]


async def scorer(db: Database, id: int | None) -> Scorer:
    """With no id, the active model's."""
    async with db.connection() as connection:
        if found := await active_scorer(connection, id):
            return found
    raise Refusal("no model is active: run `swipewatch train`" if id is None else "no model has this id")


async def scores(db: Database, scorer: Scorer, span: Span) -> AsyncIterator[pl.DataFrame]:
    async for table in scan(db, [_ID, *scorer.inputs], Filter(span)):
        yield pl.DataFrame({"id": table[_ID].tolist(), "score": scorer.score(scorer.matrix(table))}, SCORES)


def feature_schema(features: Sequence[Feature]) -> pl.Schema:
    texts = {field.name: pl.String() for field in _TEXTS}
    return pl.Schema({"occurredAt": pl.Datetime("us", "UTC"), **texts} | dict(map(_column, features)))


async def feature_frames(
    db: Database, features: Sequence[Feature], span: Span
) -> AsyncIterator[pl.DataFrame]:
    inputs = list(map(input_of, features))
    async for table in scan(db, [*_TEXTS, *inputs], Filter(span)):
        columns = [table[OCCURRED], *(_exported(table[node]) for node in (*_TEXTS, *inputs))]
        yield pl.DataFrame(columns, feature_schema(features), orient="col", nan_to_null=True)


def _column(feature: Feature) -> tuple[str, pl.DataType]:
    """A text is written as it is, since only a model has its risks."""
    return (feature.name, pl.Float64()) if feature.risks is None else (feature.expression, pl.String())


def _exported(column: Column) -> Column | list[str | None]:
    return column.tolist() if column.dtype == object else column.astype(float)
