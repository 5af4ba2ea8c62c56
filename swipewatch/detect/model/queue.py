"""Runs the trainings that the API asks for, each in a subprocess, so that no decision waits."""

import asyncio
import logging
from functools import partial

from swipewatch.db.connection.database import Database
from swipewatch.db.tables.trainings import finish, note_progress, unfinished
from swipewatch.db.write.lock import writing
from swipewatch.detect.subprocess import in_subprocess
from swipewatch.domain.models import Training
from swipewatch.domain.problems import Refusal

_POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


async def run_trainings(db: Database) -> None:
    """Runs on one instance at a time. A training that a shutdown interrupted starts again."""
    while True:
        if training := await unfinished(db):
            try:
                await in_subprocess(db.settings, partial(_train, training=training))
            except Refusal as refusal:
                await _fail(db, training, str(refusal))
            except Exception:
                log.exception("training %d failed", training.id)
                await _fail(db, training, "the training process failed: see the server's log")
        await asyncio.sleep(_POLL_SECONDS)


async def _train(db: Database, training: Training) -> None:
    from swipewatch.detect.model.training import fit, store  # Keeps LightGBM out of the server.

    await note_progress(db, training.id, 0, "counting labels")
    fitted = await fit(db, training.recipe, partial(note_progress, db, training.id))
    async with writing(db) as write:
        model = await store(write, fitted, training.recipe)
        if not await finish(write, training.id, model.verdict, model.id):
            raise Refusal("another instance finished this training first")


async def _fail(db: Database, training: Training, reason: str) -> None:
    async with writing(db) as write:
        await finish(write, training.id, reason, None)
