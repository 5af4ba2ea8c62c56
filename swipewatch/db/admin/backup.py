"""A backup is a plain pg_dump archive. This is the little that a restore needs around pg_restore."""

import asyncio
import logging
import os
import re
import subprocess
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from tempfile import NamedTemporaryFile
from zipfile import is_zipfile

from psycopg.conninfo import make_conninfo
from psycopg.sql import SQL, Identifier

from swipewatch.db.admin import citus, sharded_backup, timescale
from swipewatch.db.admin.migrate import HAS_STORE, RESTORE_MARK, Connection, connect, value
from swipewatch.db.connection.urls import libpq_options
from swipewatch.domain.problems import Refusal
from swipewatch.settings import Settings

# Gives the folder of PostgreSQL's programs of a major version.
Tools = Callable[[int], Path]

_EXTENSION_ENTRY = re.compile(r" EXTENSION (- )?(timescaledb|citus)| _timescaledb_\w+ ")
_MARK_ENTRY = re.compile(f" (to_be_distributed|{RESTORE_MARK}) ")

log = logging.getLogger(__name__)


def dump(settings: Settings, tools: Tools, file: Path) -> None:
    """One moment of the store. Writes go on meanwhile."""
    with connect(settings) as connection:
        if not value(connection, HAS_STORE):
            raise Refusal("this database holds no Swipewatch data: is the right data folder or URL set?")
        program, has_shards = _folder(connection, tools) / "pg_dump", citus.is_in_use(connection)

    def pg_dump(archive: Path, *more: str) -> None:
        options = "--format=custom", "--exclude-table-data=leases"
        _run_on(settings, program, *options, *more, f"--file={archive}")

    if has_shards:
        asyncio.run(sharded_backup.dump(settings, file, pg_dump))
    else:
        pg_dump(file)


def load(settings: Settings, tools: Tools, file: Path) -> None:
    """Fills an empty database. A migration must follow, which builds any rollups that are missing."""
    with connect(settings) as connection:
        connection.autocommit = True
        if value(connection, HAS_STORE):
            raise Refusal("this database holds a store: restore into a new data folder, or a new database")
        from_citus, onto_citus = is_zipfile(file), citus.can_serve(connection)
        with sharded_backup.unpacked(file) if from_citus else nullcontext(file) as archive:
            pg_restore = _folder(connection, tools) / "pg_restore"
            contents = _list_contents(pg_restore, archive)
            if from_citus:
                sharded_backup.check_tables(file, contents)
            # The marks come first, so that a restore that is cut short can't leave a whole store unmarked.
            connection.execute(f"CREATE TABLE IF NOT EXISTS {RESTORE_MARK} ()")
            if onto_citus:
                citus.mark(connection)
            from_timescale = _load_archive(settings, connection, pg_restore, archive, contents)
        if from_citus:
            sharded_backup.load_rows(connection, file)
        if not onto_citus and timescale.is_loaded(connection) and not from_timescale:
            _move_to_timescale(connection)
        connection.execute("VACUUM (ANALYZE)")


def _list_contents(pg_restore: Path, file: Path) -> str:
    """The archive's entries, without the marks, which are the target's to set."""
    contents = _run(pg_restore, "--list", str(file))
    if " migrations " not in contents or " ledger " not in contents:
        raise Refusal(f"{file} is not a backup of Swipewatch")
    return "\n".join(entry for entry in contents.splitlines() if not _MARK_ENTRY.search(entry))


def _load_archive(
    settings: Settings, connection: Connection, pg_restore: Path, file: Path, contents: str
) -> bool:
    """Returns whether it was made on TimescaleDB."""
    if " TABLE _timescaledb_internal " not in contents:
        _restore(settings, pg_restore, file, _without_extensions(contents))
        return False
    if obstacle := timescale.create_extension(connection):
        raise Refusal(f"this backup was made on TimescaleDB, and needs it, but {obstacle}")
    _check_version(connection, pg_restore, file)
    connection.execute("SELECT timescaledb_pre_restore()")
    try:
        _restore(settings, pg_restore, file, contents)
    finally:
        connection.execute("SELECT timescaledb_post_restore()")
    return True


def _restore(settings: Settings, pg_restore: Path, file: Path, contents: str) -> None:
    """Loads the entries of the archive that `contents` lists."""
    options = ["--single-transaction", "--no-owner", "--no-privileges", "--no-comments"]
    with NamedTemporaryFile("w") as listing:
        listing.write(contents)
        listing.flush()
        _run_on(settings, pg_restore, *options, f"--use-list={listing.name}", str(file))


def _without_extensions(contents: str) -> str:
    """A stock store's database may have had an extension, unused, and the target may lack it."""
    return "\n".join(entry for entry in contents.splitlines() if not _EXTENSION_ENTRY.search(entry))


def _check_version(connection: Connection, pg_restore: Path, file: Path) -> None:
    """TimescaleDB itself checks only after the restore, and then leaves the database unusable."""
    table = "--schema=_timescaledb_catalog", "--table=metadata"
    metadata = _run(pg_restore, "--data-only", *table, "--file=-", str(file))
    here = value(connection, timescale.VERSION)
    for version in re.findall(r"^timescaledb_version\t(\S+)", metadata, re.MULTILINE):
        if version != here:
            raise Refusal(
                f"this backup was made on TimescaleDB {version}, and this database has {here}: "
                f"restore into one that has had CREATE EXTENSION timescaledb VERSION '{version}'"
            )


def _move_to_timescale(connection: Connection) -> None:
    if value(connection, "SELECT kept_from > 'epoch' FROM store"):
        log.warning(
            "This store uses stock tables, not TimescaleDB, because its rollups can't be rebuilt: "
            "retention has dropped some of their rows"
        )
        return
    with connection.transaction():
        if timescale.adopt(connection):
            for (name,) in connection.execute("DELETE FROM rollups RETURNING name").fetchall():
                connection.execute(SQL("DROP TABLE {}").format(Identifier(str(name))))


def _folder(connection: Connection, tools: Tools) -> Path:
    return tools(connection.info.server_version // 10_000)


def _run_on(settings: Settings, program: Path, *options: str) -> None:
    parts = libpq_options(settings.database_url)
    # Any user of the machine can read a command's arguments.
    password = {"PGPASSWORD": parts.pop("password")} if "password" in parts else {}
    _run(program, "--no-password", f"--dbname={make_conninfo(**parts)}", *options, **password)


def _run(program: Path, *options: str, **variables: str) -> str:
    done = subprocess.run(
        [program, *options], env=os.environ | variables, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "error:" in line]
        raise Refusal(errors[0] if errors else f"{program.name} ended with status {done.returncode}")
    return done.stdout
