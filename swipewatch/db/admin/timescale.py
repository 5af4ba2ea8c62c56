"""Decides whether a store uses TimescaleDB.

The choice is made when a store is created or restored. Adding the extension later changes nothing.
"""

import logging
from typing import Any

import psycopg

from swipewatch.db.admin.backends import Timescale
from swipewatch.domain.problems import Refusal

Connection = psycopg.Connection[Any]

OLDEST_VERSION = "2.29"
# The extension refuses to be created unless its library is loaded, and then it has this setting.
LOADED = "SELECT current_setting('timescaledb.max_background_workers', true) IS NOT NULL"
VERSION = "SELECT (SELECT extversion FROM pg_extension WHERE extname = 'timescaledb')"

_LICENCE = "SELECT current_setting('timescaledb.license', true)"
_HYPERTABLE = """
    SELECT EXISTS (
        SELECT FROM timescaledb_information.hypertables
        WHERE hypertable_schema = current_schema() AND hypertable_name = 'transactions'
    )
"""

log = logging.getLogger(__name__)


def is_loaded(connection: Connection) -> bool:
    return bool(_value(connection, LOADED))


def is_in_use(connection: Connection) -> bool:
    """Whether the store's transactions are in a hypertable."""
    return bool(_value(connection, VERSION) and _value(connection, _HYPERTABLE))


def check_usable(connection: Connection, oldest: str = OLDEST_VERSION) -> None:
    """Refuses a store that was built on TimescaleDB if the extension can no longer serve it."""
    if is_in_use(connection) and (obstacle := _shortcoming(connection, oldest)):
        raise Refusal(f"this store was made on TimescaleDB, but {obstacle}")


def create_extension(connection: Connection, oldest: str = OLDEST_VERSION) -> str | None:
    """Creates the extension if it can serve a store. Otherwise changes nothing, and returns the reason."""
    if not is_loaded(connection):
        return "this server has not loaded it"
    try:
        # Its licence and version can be read only once it exists.
        with connection.transaction():
            connection.execute("CREATE EXTENSION IF NOT EXISTS timescaledb")
            if obstacle := _shortcoming(connection, oldest):
                raise psycopg.Rollback
    except psycopg.Error as error:
        if connection.broken:
            raise
        return f"the extension can't be created: {error.diag.message_primary}"
    return obstacle


def adopt(connection: Connection, oldest: str = OLDEST_VERSION) -> bool:
    """Makes the transactions a hypertable if TimescaleDB can serve, and returns whether it did."""
    if not is_loaded(connection):
        return False
    if obstacle := create_extension(connection, oldest):
        log.warning("This store uses stock tables, not TimescaleDB, because %s", obstacle)
        return False
    for statement in Timescale.SET_UP:
        connection.execute(statement.encode())
    return True


def _shortcoming(connection: Connection, oldest: str) -> str | None:
    if _value(connection, _LICENCE) == "apache":
        return (
            "the extension runs under the Apache licence here, which has no continuous aggregates "
            "(they need timescaledb.license = 'timescale')"
        )
    if _release(version := _value(connection, VERSION)) < _release(oldest):
        return (
            f"the extension's version here is {version}, and Swipewatch needs {oldest} or later "
            "(install it, and run ALTER EXTENSION timescaledb UPDATE)"
        )
    return None


def _release(version: str) -> list[int]:
    return [int(number) for number in version.split(".")[:2]]


def _value(connection: Connection, sql: str) -> Any:
    return connection.execute(sql.encode()).fetchall()[0][0]
