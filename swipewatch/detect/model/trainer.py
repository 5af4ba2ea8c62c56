"""The process that `queue` starts. It reads the settings from its input, and ends when that is closed."""

import asyncio
import os
import sys
from functools import partial
from threading import Thread

from swipewatch.db.database import Database
from swipewatch.db.trainings import finish, note_progress, unfinished
from swipewatch.db.writing import writing
from swipewatch.detect.model.training import fit, store
from swipewatch.domain.problems import Refusal
from swipewatch.settings import Settings


async def _train(settings: Settings) -> None:
    async with Database.open(settings) as db:
        if (training := await unfinished(db)) is None:
            return
        try:
            await note_progress(db, training.id, 0, "counting labels")
            fitted = await fit(db, training.recipe, partial(note_progress, db, training.id))
            async with writing(db) as write:
                model = await store(write, fitted, training.recipe)
                if not await finish(write, training.id, model.verdict, model.id):
                    raise Refusal("another instance finished this training first")
        except Refusal as refusal:
            async with writing(db) as write:
                await finish(write, training.id, str(refusal), None)


def _end_with_server() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    os.nice(10)
    given = Settings.model_validate_json(sys.stdin.readline())
    Thread(target=_end_with_server, daemon=True).start()
    asyncio.run(_train(given))
