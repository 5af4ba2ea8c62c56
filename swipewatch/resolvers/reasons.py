"""The reasons for a flagged transaction's score, worked out from the features that its decision kept."""

import asyncio

from cachetools import LRUCache

from swipewatch.db.connection.database import Database
from swipewatch.detect.model import offline
from swipewatch.detect.model.active import Scorer
from swipewatch.detect.model.live import kept_features
from swipewatch.domain.models import Reason
from swipewatch.domain.transaction import Transaction
from swipewatch.resolvers.context import Context
from swipewatch.resolvers.runtime import Runtime


async def reasons(context: Context, decided: Transaction) -> list[Reason]:
    explanation = decided.explanation or {}
    if "features" not in explanation or decided.model_id is None:
        return [Reason(**reason) for reason in explanation.get("reasons", ())]  # As release 0.1.0 kept them.
    explainer = context.runtime.shared(_Explainer)
    return await context.runtime.batch_loader.load(
        explainer.explain, decided.model_id, explanation["features"]
    )


class _Explainer:
    def __init__(self, _: Runtime) -> None:
        self._scorers: LRUCache[int, Scorer] = LRUCache(maxsize=8)

    async def explain(self, db: Database, model_id: int, features: list[str]) -> list[list[Reason]]:
        if (scorer := self._scorers.get(model_id)) is None:
            scorer = self._scorers[model_id] = await offline.scorer(db, model_id)
        return await asyncio.to_thread(scorer.reasons, kept_features(features))
