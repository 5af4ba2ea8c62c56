"""Runs the trainings that the API asks for, each in a process of its own, so that no decision waits."""

import asyncio
import sys

import msgspec

from swipewatch.db.database import Database
from swipewatch.db.trainings import finish, unfinished
from swipewatch.db.writing import writing

_POLL_SECONDS = 0.5


async def run_trainings(db: Database) -> None:
    """For one instance at a time. A training that was cut short by a shutdown starts again."""
    while True:
        if training := await unfinished(db):
            status = await _run_apart(db)
            async with writing(db) as write:
                failure = f"the training process ended with status {status}: see the server's log"
                await finish(write, training.id, failure, None)
        await asyncio.sleep(_POLL_SECONDS)


async def _run_apart(db: Database) -> int:
    # In a session of its own, Ctrl-C reaches it only through us, and is not taken for a failure.
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-Pm", f"{__package__}.trainer", stdin=asyncio.subprocess.PIPE, start_new_session=True
    )
    assert process.stdin
    try:
        process.stdin.write(msgspec.json.encode(db.settings.model_dump(mode="json")) + b"\n")
        return await process.wait()
    finally:
        process.stdin.close()
