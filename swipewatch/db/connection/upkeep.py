"""Runs maintenance statements on a connection of their own, outside the pools."""

from collections.abc import Iterable

import psycopg

from swipewatch.db.connection.database import Database
from swipewatch.db.connection.urls import psycopg_options
from swipewatch.domain.problems import Unavailable


async def run_upkeep(db: Database, statements: Iterable[str]) -> None:
    """The statements may be slow, and may refuse to be in a transaction."""
    options = psycopg_options(db.settings.database_url)
    try:
        async with await psycopg.AsyncConnection.connect(autocommit=True, **options) as connection:
            for statement in statements:
                await connection.execute(statement.encode())
    except psycopg.OperationalError as error:
        raise Unavailable(f"the database is unavailable ({type(error).__name__})") from error
