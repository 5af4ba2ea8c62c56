"""The DuckDB file, and each change to it. Every change is one transaction that also saves the position."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from swipewatch.db.columnar.columns import COLUMNS, COMPUTED_FROM, DEFINITIONS, ENUMS, NUMBERED
from swipewatch.db.columnar.protocol import ANY_PATH, path_hash
from swipewatch.domain.time import EARLIEST, to_micros

_SET_UP = [
    *(f"CREATE TYPE {name} AS ENUM {tuple(map(str, enum))}" for name, enum in ENUMS.items()),
    f"CREATE TABLE transactions ({DEFINITIONS})",
    *(f"CREATE TABLE {name}_names (number integer, text text)" for name in NUMBERED),
    "CREATE VIEW list_items AS FROM lists.items",
    "CREATE MACRO require_list(name) AS true",  # The follower has checked that the list exists.
    "CREATE TABLE progress AS SELECT '{}' AS position",
]
# Lists stay in memory, so that an item which is removed or erased leaves nothing in the file.
_SET_UP_LISTS = """
    ATTACH ':memory:' AS lists;
    CREATE TABLE lists.items (list text, key text, number_key text, expires_at timestamptz)
"""
_CSV_COLUMNS = {name: column.csv_type or column.copy_type for name, column in COLUMNS.items()}
_CSV = "header = false, auto_detect = false, allow_quoted_nulls = false, quote = '\"', escape = '\"'"
_MOST_STRUCTURES = 1_000
_LONGEST_LINE = 8_000_000
# Nothing groups by `words`, so a text may have two numbers. Only its latest names are searched for a match,
# which bounds the cost of an append where every transaction has words of its own.
_SEARCHED_WORDS = 500_000

_decode = msgspec.json.Decoder(float_hook=str).decode


class Position(Struct):
    """How much of PostgreSQL the copy holds."""

    change: int = 0  # The id of the last entry of `row_changes` that it has applied.
    token: str = ""  # That entry's token.
    seq: int = 0  # It has the rows up to this arrival.
    # While it is being built, it still lacks the rows from this `occurred_at` and `seq` on. Afterwards None.
    unloaded: tuple[datetime, int] | None = (EARLIEST, 0)
    kept_from: datetime = EARLIEST
    numbers: dict[str, int] = {}  # These two are described in `protocol.Contents`.
    structures: set[int] = set()
    # How many changes have erased or deleted something since the file was last compacted.
    erasures: int = 0


class CopyFile:
    def __init__(self, path: Path, megabytes: int) -> None:
        self._path, self._megabytes = path, megabytes
        self._wal = path.with_name(f"{path.name}.wal")
        # A process that was killed may have left temporary files, which no erasure would reach.
        for leftover in set(path.parent.iterdir()) - {path, self._wal}:
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        self._open()

    def _open(self) -> None:
        settings: dict[str, Any] = {
            "memory_limit": f"{self._megabytes}MiB",
            "storage_compatibility_version": "latest",
            # For ORDER BY with LIMIT, it trusts a row group's least and greatest values to be those of live
            # rows. After a delete or an update they may not be, and it then leaves the right rows out.
            "disabled_optimizers": "row_group_pruner",
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        self._duck = duckdb.connect(self._path, config=settings)
        is_new = not self._duck.execute("FROM duckdb_tables()").fetchall()
        self._duck.execute(_SET_UP_LISTS)
        self.list_versions: dict[str, int] = {}
        self._duck.execute("SET allowed_directories = [$1]", [str(self._path.parent)])
        self._duck.execute("SET enable_external_access = false; SET lock_configuration = true")
        self._duck.create_function("flattened", self._flattened, side_effects=True)
        if is_new:
            self._duck.execute(f"BEGIN; {';'.join(_SET_UP)}; COMMIT")
        ((saved,),) = self._duck.execute("FROM progress").fetchall()
        self.position = self._next = msgspec.json.decode(saved, type=Position)

    def close(self) -> None:
        self._duck.close()

    def snapshot(self) -> duckdb.DuckDBPyConnection:
        """A connection that sees the copy as it is now, whatever is applied later."""
        reader = self._duck.cursor()
        reader.execute("BEGIN; FROM progress, list_items LIMIT 1").fetchall()
        return reader

    def last_row(self) -> tuple[int, int, int]:
        """The `seq`, `occurred_at` and `received_at` of the last arrival, or zeros."""
        sql = "SELECT seq, occurred_at, received_at FROM transactions ORDER BY seq DESC LIMIT 1"
        return self._duck.execute(sql).fetchone() or (0, 0, 0)

    def size_in_bytes(self) -> int:
        return self._path.stat().st_size

    def save_position(self, position: Position) -> None:
        with self._moving_to(position):
            pass

    def append(self, csv: Path, position: Position) -> None:
        with self._moving_to(position) as run:
            run(f"INSERT INTO transactions {self._staged(csv, COLUMNS)}")

    def revise(self, seqs: Sequence[int], columns: Collection[str], csv: Path, position: Position) -> None:
        """Updates some columns of these rows from the CSV file, and deletes the rows that it lacks."""
        changed = [name for name in COLUMNS if COMPUTED_FROM.get(name, name) in columns]
        with self._moving_to(position) as run:
            rows = self._staged(csv, ["seq", *changed])
            gone = run("SELECT unnest($1) EXCEPT SELECT seq FROM staged", [seqs]).fetchall()
            if gone:
                run("DELETE FROM transactions WHERE seq = ANY($1)", [[seq for (seq,) in gone]])
            if changed:
                updates = ", ".join(f"{name} = new.{name}" for name in changed)
                run(f"UPDATE transactions AS t SET {updates} FROM ({rows}) AS new WHERE t.seq = new.seq")

    def drop_before(self, position: Position) -> None:
        with self._moving_to(position) as run:
            run("DELETE FROM transactions WHERE occurred_at < $1", [to_micros(position.kept_from)])

    def replace_list(self, name: str, version: int, csv: Path) -> None:
        columns = {"key": "text", "number_key": "text", "expires_at": "timestamptz"}
        self.list_versions.pop(name, None)
        self._duck.execute("DELETE FROM lists.items WHERE list = $1", [name])
        self._duck.execute(f"INSERT INTO lists.items SELECT $1, * FROM {_read_csv(csv, columns)}", [name])
        self.list_versions[name] = version

    def write_compacted(self) -> None:
        """Writes the live data to a new file, while reports go on. DuckDB never wipes what is deleted."""
        self._fresh.unlink(missing_ok=True)
        with self._duck.cursor() as duck:
            duck.execute(f"ATTACH {_quoted(self._fresh)} AS fresh; USE fresh; BEGIN; {';'.join(_SET_UP)}")
            old = self._path.stem
            duck.execute(f"INSERT INTO transactions FROM {old}.transactions")
            for name in NUMBERED:
                used = f"number IN (SELECT {name} FROM {old}.transactions)"
                duck.execute(f"INSERT INTO {name}_names FROM {old}.{name}_names WHERE {used} ORDER BY number")
            ((saved,),) = duck.execute(f"FROM {old}.progress").fetchall()
            _save(duck, replace(msgspec.json.decode(saved, type=Position), erasures=0))
            duck.execute(f"COMMIT; USE {old}; DETACH fresh")

    def use_compacted(self) -> None:
        """No snapshot may be open. The position goes back to when the new file was begun."""
        self._duck.close()
        self._wal.unlink(missing_ok=True)
        self._fresh.replace(self._path)
        self._open()

    @property
    def _fresh(self) -> Path:
        return self._path.with_stem("fresh")

    @contextmanager
    def _moving_to(self, position: Position) -> Iterator[Any]:
        """One transaction, which ends by saving this position. It yields the function that runs SQL."""
        self._next = position = replace(
            position, numbers={**position.numbers}, structures={*position.structures}
        )
        self._duck.begin()
        try:
            yield self._duck.execute
            _save(self._duck, position)
        except BaseException:
            self._duck.rollback()
            raise
        self._duck.commit()
        self.position = position

    def _staged(self, csv: Path, columns: Collection[str]) -> str:
        """Reads the file and numbers its new texts. Returns a query for these columns of its rows."""
        run = self._duck.execute
        source = _read_csv(csv, _CSV_COLUMNS)
        run(f"CREATE OR REPLACE TEMP TABLE staged AS SELECT {', '.join(columns)} FROM {source}")
        counts = ", ".join(f"count({name})" for name in columns)
        filled = dict(zip(columns, run(f"SELECT {counts} FROM staged").fetchall()[0], strict=True))
        values, joins = [], []
        for name in columns:
            if name not in NUMBERED or not filled[name]:
                values.append(f"{COLUMNS[name].conversion.format(name)} AS {name}")
                continue
            last = self._next.numbers.get(name, 0)
            first = last - _SEARCHED_WORDS if name == "words" else 0
            ((added,),) = run(f"""
                CREATE OR REPLACE TEMP TABLE staged_{name} AS
                WITH sent AS (SELECT DISTINCT {name} AS text FROM staged WHERE {name} IS NOT NULL),
                known AS (
                    SELECT max(number) AS number, text FROM {name}_names SEMI JOIN sent USING (text)
                    WHERE number > {first} GROUP BY text
                )
                FROM known UNION ALL
                SELECT {last} + row_number() OVER (), text FROM sent ANTI JOIN known USING (text);
                INSERT INTO {name}_names FROM staged_{name} WHERE number > {last}
            """).fetchall()
            self._next.numbers[name] = last + added
            values.append(f"staged_{name}.number AS {name}")
            joins.append(f"LEFT JOIN staged_{name} ON staged_{name}.text = {name}")
        return f"SELECT {', '.join(values)} FROM staged {' '.join(joins)} ORDER BY staged.rowid"

    def _flattened(self, attributes: str) -> str:
        """JSON with each nested value under its dotted path, and with no objects or arrays.

        As in `db.sql.attribute_sql`, `{"a": {"b": 1}}` wins over `{"a.b": 2}`, so dotted names go first.
        """
        structures = self._next.structures

        def entries(value: dict[str, Any], prefix: str) -> Iterator[tuple[str, object]]:
            for name, inner in sorted(value.items(), key=lambda entry: "." not in entry[0]):
                if inner is None or (prefix and "." in name):
                    continue
                if not isinstance(inner, dict | list):
                    yield prefix + name, inner
                    continue
                structures.add(path_hash(prefix + name) if len(structures) < _MOST_STRUCTURES else ANY_PATH)
                if isinstance(inner, dict) and "." not in name:
                    yield from entries(inner, f"{prefix}{name}.")

        return msgspec.json.encode(dict(entries(_decode(attributes), ""))).decode()


def _save(duck: duckdb.DuckDBPyConnection, position: Position) -> None:
    duck.execute("UPDATE progress SET position = $1", [msgspec.json.encode(position).decode()])


def _read_csv(path: Path, columns: dict[str, str]) -> str:
    longest = min(_LONGEST_LINE, path.stat().st_size + 1024)
    return f"read_csv({_quoted(path)}, columns = {columns}, {_CSV}, max_line_size = {longest})"


def _quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"
