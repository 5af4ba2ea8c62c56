"""The SQL of the queue of trainings."""

import msgspec

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.write.lock import Write
from swipewatch.domain.models import Recipe, Training, TrainingState
from swipewatch.domain.topics import Topic

_TOPIC = Topic.TRAININGS
_UNFINISHED = "state IN ('QUEUED', 'RUNNING')"


async def enqueue(write: Write, recipe: Recipe) -> Training | None:
    """None if another is unfinished."""
    write.changed(_TOPIC)
    sql = "INSERT INTO trainings (recipe, requested_at) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING *"
    return next(iter(await _fetch(write.connection, sql, recipe, write.now)), None)


async def list_trainings(db: Database, limit: int, id: int | None = None) -> list[Training]:
    """The newest first."""
    async with db.connection() as connection:
        sql = "SELECT * FROM trainings WHERE $2::bigint IS NULL OR id = $2 ORDER BY id DESC LIMIT $1"
        return await _fetch(connection, sql, limit, id)


async def unfinished(db: Database) -> Training | None:
    async with db.connection() as connection:
        return next(iter(await _fetch(connection, f"SELECT * FROM trainings WHERE {_UNFINISHED}")), None)


async def note_progress(db: Database, id: int, progress: float, message: str) -> None:
    """Not a `Write`, which would empty the cache at every step. Readers of progress use the clock instead."""
    sql = (
        f"UPDATE trainings SET state = 'RUNNING', progress = $2, message = $3 WHERE id = $1 AND {_UNFINISHED}"
    )
    await db.fetch(sql, id, progress, message)


async def finish(write: Write, id: int, message: str, model_id: int | None) -> bool:
    """False if it had finished already."""
    write.changed(_TOPIC)
    return bool(
        await write.connection.fetchval(
            f"""UPDATE trainings SET state = $2, message = $3, model_id = $4, progress = 1
            WHERE id = $1 AND {_UNFINISHED} RETURNING true""",
            id,
            TrainingState.FAILED if model_id is None else TrainingState.DONE,
            message,
            model_id,
        )
    )


async def _fetch(connection: Connection, sql: str, *arguments: object) -> list[Training]:
    return [msgspec.convert(dict(row), Training) for row in await connection.fetch(sql, *arguments)]
