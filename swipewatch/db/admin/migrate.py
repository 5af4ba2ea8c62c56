"""Brings a database up to date: migrations, then the declared rollups, then the check of the secret key."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files

import psycopg

from swipewatch.db.admin import citus, timescale
from swipewatch.db.admin.backends import BACKENDS, Backend, Citus, Timescale
from swipewatch.db.admin.currency import adopt_setting
from swipewatch.db.connection.urls import psycopg_options
from swipewatch.db.rollups.declarations import ROLLUPS
from swipewatch.domain.problems import Refusal
from swipewatch.domain.secret import Secret
from swipewatch.settings import Settings

Connection = psycopg.Connection[tuple[object, ...]]

LOCK = "SELECT pg_advisory_xact_lock(hashtext('swipewatch'), 0)"
HAS_STORE = "SELECT to_regclass('store') IS NOT NULL"
RESTORE_MARK = "just_restored"  # A table with no columns, which the next migration takes note of.
_LACKS_ROWS = "SELECT NOT EXISTS (SELECT FROM store)"
_OLDEST_SERVER = 170000
_HALF_RESTORED = "SELECT current_setting('timescaledb.restoring', true) = 'on'"

log = logging.getLogger(__name__)


def migrate(settings: Settings) -> None:
    """One transaction under one lock: of instances that start together, one does the work."""
    with connect(settings) as connection:
        _check_server(connection)
        connection.execute(LOCK)
        _apply_migrations(connection)
        _note_restore(connection)
        _build_rollups(connection, _record_backend(connection))
        _check_key(connection, Secret(settings.secret_key))
        adopt_setting(connection, settings)


def distribute(settings: Settings) -> None:
    """The last step for a new or restored store on Citus. For any other it does nothing."""
    with connect(settings) as connection:
        connection.execute(LOCK)
        if citus.distribute_if_marked(connection):
            _record_backend(connection)


@contextmanager
def connect(settings: Settings) -> Iterator[Connection]:
    """A connection for setting a store up. If PostgreSQL declines anything on it, the user is told why."""
    try:
        connection = psycopg.connect(**psycopg_options(settings.database_url))
    except psycopg.Error as error:
        raise Refusal(f"can't connect to PostgreSQL: {error}".strip(), code="UNAVAILABLE") from error
    try:
        with connection:
            yield connection
    except psycopg.DatabaseError as error:
        # These classes are for a read-only server, a missing schema, a lack of rights and a name in use.
        is_set_up_wrongly = (error.sqlstate or "").startswith(("25", "3F", "42"))
        advice = ". Swipewatch needs a database of its own, which its user owns" if is_set_up_wrongly else ""
        raise Refusal(f"PostgreSQL: {error.diag.message_primary or error}{advice}") from error


def _check_server(connection: Connection) -> None:
    if connection.info.server_version < _OLDEST_SERVER:
        raise Refusal(f"Swipewatch needs PostgreSQL {_OLDEST_SERVER // 10000} or later")
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise Refusal(f"the database's encoding is {encoding}: create it with ENCODING 'UTF8'")
    # In the first state a hypertable is an empty table to every query.
    if value(connection, _HALF_RESTORED) or (value(connection, HAS_STORE) and value(connection, _LACKS_ROWS)):
        raise Refusal("a restore into this database has not finished: wait, or restore into a new one")
    timescale.check_usable(connection)


def _apply_migrations(connection: Connection) -> None:
    scripts = {
        script.name.removesuffix(".sql"): script
        for script in files("swipewatch.db").joinpath("migrations").iterdir()
    }
    connection.execute(
        "CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY, applied_at timestamptz DEFAULT now())"
    )
    applied = {str(name) for (name,) in connection.execute("SELECT name FROM migrations")}
    if unknown := applied - scripts.keys():
        raise Refusal(
            f"the database was written by a newer Swipewatch (it has migration {max(unknown)}): upgrade"
        )
    for name in sorted(scripts.keys() - applied):
        connection.execute(scripts[name].read_bytes())
        connection.execute("INSERT INTO migrations (name) VALUES (%s)", [name])
    if not applied and citus.can_serve(connection):
        citus.mark(connection)
    elif not applied:
        timescale.adopt(connection)


def _note_restore(connection: Connection) -> None:
    """After a restore, `seq` gives out numbers that clients' cursors may have seen already."""
    if value(connection, f"SELECT to_regclass('{RESTORE_MARK}') IS NOT NULL"):
        connection.execute(
            f"INSERT INTO restores SELECT now(), arrivals FROM store; DROP TABLE {RESTORE_MARK}"
        )


def _record_backend(connection: Connection) -> Backend:
    """Writes into the store which back end it uses, for every process to read."""
    key = Citus.key if citus.is_in_use(connection) else Backend.key
    if timescale.is_in_use(connection):
        key = Timescale.key
    elif value(connection, timescale.VERSION):
        log.info("The timescaledb extension is not used: this store was made with stock tables")
    connection.execute("UPDATE store SET backend = %s WHERE backend <> %s", [key, key])
    return BACKENDS[key]


def _build_rollups(connection: Connection, backend: Backend) -> None:
    """Builds each rollup that is new or declared anew, and marks all of it stale.

    A new one holds nothing for the days that retention has dropped, so questions about those are refused.
    """
    built = {row[0]: row[1] for row in connection.execute("SELECT name, definition FROM rollups")}
    changed = {
        rollup.name for rollup in ROLLUPS if built.get(rollup.name) != ";".join(backend.create(rollup))
    }
    outdated = [rollup for rollup in ROLLUPS if not changed.isdisjoint(rollup.lineage)]
    replaced = [rollup for rollup in outdated if rollup.name in built]
    if replaced and value(connection, "SELECT kept_from > 'epoch' FROM store"):
        raise Refusal(f"{replaced[0].name} can't be rebuilt: retention has dropped rows that it counts")
    for rollup in reversed(replaced):
        connection.execute(backend.drop(rollup).encode())
    for rollup in outdated:
        for statement in backend.create(rollup):
            connection.execute(statement.encode())
        connection.execute(
            "INSERT INTO rollups SELECT %s, %s, kept_from FROM store ON CONFLICT (name) DO UPDATE "
            "SET definition = excluded.definition",
            [rollup.name, ";".join(backend.create(rollup))],
        )
        connection.execute(
            "INSERT INTO stale (rollup, spans) SELECT %s, "
            "tstzmultirange(tstzrange(earliest, latest + '1 second')) "
            "FROM store WHERE earliest IS NOT NULL",
            [rollup.name],
        )


def _check_key(connection: Connection, secret: Secret) -> None:
    check = secret.digest("key check", b"")
    connection.execute("UPDATE store SET key_check = %s WHERE key_check IS NULL", [check])
    if value(connection, "SELECT key_check FROM store") != check:
        raise Refusal(
            "SWIPEWATCH_SECRET_KEY, or else the data folder's secret.key, is not the key that this database "
            "was made with. Under another key every card would look new, so set the original one."
        )


def value(connection: Connection, sql: str) -> object:
    return connection.execute(sql.encode()).fetchall()[0][0]
