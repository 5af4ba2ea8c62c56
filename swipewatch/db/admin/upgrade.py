"""The SQL by which `ingest.upgrade` rewrites the text that release 0.1.0 stored."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import msgspec
from psycopg.rows import class_row, dict_row
from psycopg.types.json import Jsonb

from swipewatch.db.admin.backends import UNLIMITED_DECOMPRESSION
from swipewatch.db.admin.migrate import LOCK, Connection, connect, value
from swipewatch.db.rollups.declarations import ROLLUPS, Rollup
from swipewatch.db.tables.lists import MERGE_ITEMS
from swipewatch.domain.calendar import Grain, buckets, coarsen
from swipewatch.domain.transaction import Transaction
from swipewatch.settings import Settings

Row = dict[str, Any]

_NAMES = ("id", "card", "network", "account", "merchant", "category", "type", "location")
_REWRITTEN = (*_NAMES, "bin", "last4", "card_length", "tags", "notes", "items", "attributes")
_BATCH = 5_000
# Found in every ASCII text that could hold a card number, even an escaped one.
_LONG_NUMBER = r"[0-9]([^0-9A-Za-z]{0,6}[0-9]){10}|[0-9]{4}[%\\]"
# Only text that is not plain ASCII with single spaces, or that has a long or masked number, can change.
# So can the words of a text with an apostrophe.
_SUSPECTS = f"""
    SELECT seq, occurred_at, {", ".join(_REWRITTEN)}, array_to_string(tsvector_to_array(words), ' ') AS words
    FROM transactions
    WHERE concat_ws('x', {", ".join(_NAMES)}, tags, items) ~ '[^ -~]|  |[{{]|{_LONG_NUMBER}'
        OR concat_ws('x', notes, attributes) ~ '[^\t\n\r -~]|{_LONG_NUMBER}'
        OR items IS NOT NULL OR concat(merchant, location, notes) ~ '[''`]'
        OR (card_length IS NULL AND card ~* '([*x#.]|ending|ending in)[ -]?[0-9]+($|[^0-9a-z])')
"""
_REWRITE = f"""
    UPDATE transactions SET {", ".join(f"{column} = %({column})s" for column in _REWRITTEN)},
        words = array_to_tsvector(%(words)s::text[])
    WHERE occurred_at = %(occurred_at)s AND seq = %(seq)s
"""
_DROP_CACHED_ANSWERS = """
    UPDATE store SET version = version + 1, topics = topics || jsonb_build_object('history', version + 1)
"""
_ON_CONFLICT = {
    "list_items": MERGE_ITEMS,
    "replaced_rows": "ON CONFLICT DO NOTHING",
}


@contextmanager
def outdated_store(settings: Settings) -> Iterator[Connection | None]:
    """One transaction, in which to rewrite all of it. None if that has been done."""
    with connect(settings) as connection:
        connection.execute(LOCK)
        if not value(connection, "SELECT text_outdated FROM store"):
            yield None
            return
        connection.execute(UNLIMITED_DECOMPRESSION)
        yield connection
        connection.execute("UPDATE store SET text_outdated = false")
        if value(connection, "SELECT version > 0 FROM store"):
            connection.execute(_DROP_CACHED_ANSWERS)
            connection.execute("ANALYZE")  # The planner's statistics quote common values.


def suspect_transactions(connection: Connection) -> Iterator[list[Transaction]]:
    with connection.cursor("suspects", row_factory=class_row(Transaction)) as cursor:
        cursor.execute(_SUSPECTS.encode())
        while batch := cursor.fetchmany(_BATCH):
            yield batch


def id_is_taken(connection: Connection, table: str, id: str) -> bool:
    return bool(connection.execute(f"SELECT FROM {table} WHERE id = %s".encode(), [id]).fetchall())


def rename_id(connection: Connection, old: str, new: str) -> None:
    connection.execute("UPDATE ledger SET id = %s WHERE id = %s", [new, old])


def rewrite_transactions(connection: Connection, transactions: Sequence[Transaction]) -> None:
    def parameters(t: Transaction) -> Row:
        row = {column: getattr(t, column) for column in (*_REWRITTEN, "occurred_at", "seq")}
        documents = {column: row[column] and Jsonb(row[column]) for column in ("items", "attributes")}
        return row | documents | {"words": t.words and t.words.split()}

    connection.cursor().executemany(_REWRITE.encode(), map(parameters, transactions))
    _mark_stale(connection, [t.occurred_at for t in transactions])


def rewrite_table(
    connection: Connection, table: str, key: Sequence[str], change: Callable[[Row], Row], where: str = "true"
) -> None:
    """`change` gives the values of a row that are new."""
    delete = f"DELETE FROM {table} WHERE " + " AND ".join(f"{column} = %s" for column in key)
    insert = f"""INSERT INTO {table} AS t OVERRIDING SYSTEM VALUE
        SELECT * FROM jsonb_populate_record(NULL::{table}, %s) {_ON_CONFLICT.get(table, "")}"""
    with connection.cursor("rewritten", row_factory=dict_row) as cursor:
        cursor.execute(f"SELECT * FROM {table} WHERE {where}".encode())
        while rows := cursor.fetchmany(_BATCH):
            changed = [(row, new) for row in rows if (new := row | change(row)) != row]
            writer = connection.cursor()
            writer.executemany(delete.encode(), [[row[column] for column in key] for row, _ in changed])
            writer.executemany(insert.encode(), [[Jsonb(new, msgspec.json.encode)] for _, new in changed])


def rewrite_column(connection: Connection, table: str, column: str, change: Callable[[Any], Any]) -> None:
    """Changes, in place, each value that could hold a card number. `change` takes and gives JSON."""
    values = connection.execute(
        f"SELECT DISTINCT to_jsonb({column}) FROM {table} WHERE {column}::text ~ %s".encode(),
        [f"[^ -~]|{_LONG_NUMBER}"],
    )
    if changed := [{"old": old, "new": {column: new}} for (old,) in values if (new := change(old)) != old]:
        connection.execute(
            f"""UPDATE {table} SET {column} = (jsonb_populate_record(NULL::{table}, pair.new)).{column}
            FROM jsonb_to_recordset(%s) AS pair (old jsonb, new jsonb)
            WHERE to_jsonb({column}) = pair.old""".encode(),
            [Jsonb(changed)],
        )


def import_mappings(connection: Connection) -> dict[Any, Any]:
    """The columns of each import's fields, by the import's id."""
    return {row[0]: row[1] for row in connection.execute("SELECT id, mapping FROM imports")}


def rename_hits(connection: Connection, old: str, new: str) -> None:
    """In the transactions that a rule hit, gives the rule its new name."""
    _requote(connection, old, old, new)
    sql = "UPDATE transactions SET rules = array_replace(rules, %s, %s) WHERE rules @> ARRAY[%s::text]"
    connection.execute(sql, [old, new, old])


def rule_texts(connection: Connection) -> list[tuple[str, int, str]]:
    rows = connection.execute("SELECT name, version, condition FROM rule_versions")
    return [(str(name), int(str(version)), str(condition)) for name, version, condition in rows]


def reword_rule(
    connection: Connection, name: str, version: int, condition: str, windows: Mapping[str, str]
) -> None:
    """`windows` are the old and new texts of its windows, which the decisions that it hit quote."""
    sql = "UPDATE rule_versions SET condition = %s WHERE (name, version) = (%s, %s)"
    connection.execute(sql, [condition, name, version])
    for old, new in windows.items():
        _requote(connection, name, old, new)


def _requote(connection: Connection, rule: str, old: str, new: str) -> None:
    connection.execute(
        """UPDATE transactions
        SET explanation =
            replace(explanation::text, to_jsonb(%s::text)::text, to_jsonb(%s::text)::text)::jsonb
        WHERE rules @> ARRAY[%s::text]""",
        [old, new, rule],
    )


def rewrite_rollups(connection: Connection, changes: Mapping[str, Callable[[Any], Any]]) -> None:
    """Gives the keys of each column new values in place, since retention may have dropped their rows."""
    for rollup in ROLLUPS:
        for column in changes.keys() & rollup.family.columns:
            table = _table_of(connection, rollup)
            keys = connection.execute(
                f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL".encode()
            )
            if renamed := [
                {"old": key, "new": new} for (key,) in keys if (new := changes[column](key)) != key
            ]:
                connection.execute(_merging(rollup, table, column).encode(), [Jsonb(renamed)])


def _merging(rollup: Rollup, table: str, column: str) -> str:
    """Rows whose keys become equal are added together."""
    sql_type = "text[]" if column in ("tags", "rules") else "text"
    columns = ["occurred_at", *rollup.family.columns]
    keys = [f"CASE WHEN old IS NULL THEN {name} ELSE new END" if name == column else name for name in columns]
    totals = {name: total.over(name) for name, total in rollup.family.total_set.totals.items()}
    return f"""
        WITH renamed AS (SELECT * FROM jsonb_to_recordset(%s) AS pair (old {sql_type}, new {sql_type})),
        moved AS (
            DELETE FROM {table} WHERE {column} IN (SELECT old FROM renamed UNION SELECT new FROM renamed)
            RETURNING *
        )
        INSERT INTO {table} ({", ".join([*columns, *totals])})
        SELECT {", ".join([*keys, *totals.values()])} FROM moved LEFT JOIN renamed ON old = {column}
        GROUP BY {", ".join(keys)}"""


def _table_of(connection: Connection, rollup: Rollup) -> str:
    """A continuous aggregate is a view, and can be changed only through the table behind it."""
    if value(connection, f"SELECT relkind = 'r' FROM pg_class WHERE oid = '{rollup.name}'::regclass"):
        return rollup.name
    return str(
        value(
            connection,
            "SELECT format('%I.%I', materialization_hypertable_schema, materialization_hypertable_name) "
            f"FROM timescaledb_information.continuous_aggregates WHERE view_name = '{rollup.name}'",
        )
    )


def _mark_stale(connection: Connection, times: list[datetime]) -> None:
    if spans := coarsen(buckets((time.astimezone(UTC) for time in times), Grain.DAY)):
        connection.execute(
            """INSERT INTO stale (rollup, spans) SELECT unnest(%s::text[]), (
                SELECT range_agg(tstzrange(since, until))
                FROM unnest(%s::timestamptz[], %s::timestamptz[]) AS span (since, until)
            )""",
            [
                [rollup.name for rollup in ROLLUPS if rollup.source is None],
                *map(list, zip(*spans, strict=True)),
            ],
        )
