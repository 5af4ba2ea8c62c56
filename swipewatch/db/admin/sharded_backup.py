"""The backup of a store on Citus: a zip file of a pg_dump archive, and of the rows that this leaves out.

pg_dump would read each node at another moment. So it dumps only the coordinator's own tables, in a snapshot
in which we copy the others.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from psycopg.sql import SQL, Identifier

from swipewatch.db.admin.backends import Citus
from swipewatch.db.admin.migrate import Connection
from swipewatch.db.connection.database import Database
from swipewatch.db.connection.shards import despite_moves
from swipewatch.domain.problems import Refusal
from swipewatch.settings import Settings

_ARCHIVE = "coordinator.dump"
# With `store` among them, a restore that was cut short before these can't pass for a whole one.
_TABLES = ("store", *Citus.REPLICATED, *Citus.DISTRIBUTED)
_LEFT_OUT = (
    *(f"--exclude-table-data={table}" for table in _TABLES),
    *("--exclude-table=last_commit", "--exclude-table=shards"),
    "--no-publications",  # Citus has some while it moves a shard.
)
_UNHURRIED = "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0"


@despite_moves
async def dump(settings: Settings, file: Path, pg_dump: Callable[..., None]) -> None:
    """`pg_dump` takes the file to write, and further options."""
    async with (
        Database.open(settings) as db,
        db.connection() as connection,
        db.reading(connection, _UNHURRIED),
    ):
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as backup, TemporaryDirectory() as scratch:
            snapshot = await connection.fetchval("SELECT pg_export_snapshot()")
            pg_dump(archive := Path(scratch, _ARCHIVE), f"--snapshot={snapshot}", *_LEFT_OUT)
            backup.write(archive, _ARCHIVE)
            for table in _TABLES:
                # Given a replicated table's name, Citus may read it over a connection with another snapshot.
                is_streamed = table in Citus.DISTRIBUTED
                copy = connection.copy_from_table if is_streamed else connection.copy_from_query
                with backup.open(table, "w", force_zip64=True) as rows:
                    await copy(table if is_streamed else f"TABLE {table}", output=partial(_write, rows))


async def _write(rows: IO[bytes], data: bytes) -> None:
    rows.write(data)


@contextmanager
def unpacked(file: Path) -> Iterator[Path]:
    """The pg_dump archive, once all that the zip file holds has been found undamaged."""
    with TemporaryDirectory() as scratch:
        try:
            with ZipFile(file) as backup:
                if backup.testzip() or _ARCHIVE not in backup.namelist():
                    raise BadZipFile
                archive = backup.extract(_ARCHIVE, scratch)
        except BadZipFile:
            raise _damaged(file) from None
        yield Path(archive)


def check_tables(file: Path, contents: str) -> None:
    """The backup must hold just the rows that its own archive, whose `contents` these are, leaves out."""
    tables = re.findall(r"^[0-9; ]+ TABLE (?!DATA |ATTACH )\S+ (\S+)", contents, re.MULTILINE)
    filled = re.findall(r"^[0-9; ]+ TABLE DATA \S+ (\S+)", contents, re.MULTILINE)
    with ZipFile(file) as backup:
        if {*_tables_in(backup)} != {*tables} - {*filled, "leases"}:  # No backup has the leases.
            raise _damaged(file)


def load_rows(connection: Connection, file: Path) -> None:
    with ZipFile(file) as backup, connection.transaction():
        for table in _tables_in(backup):
            with (
                backup.open(table) as rows,
                connection.cursor().copy(SQL("COPY {} FROM STDIN").format(Identifier(table))) as copy,
            ):
                while data := rows.read(2**20):
                    copy.write(data)


def _tables_in(backup: ZipFile) -> list[str]:
    return [name for name in backup.namelist() if name != _ARCHIVE]


def _damaged(file: Path) -> Refusal:
    return Refusal(f"{file} is damaged, or is not a backup of Swipewatch")
