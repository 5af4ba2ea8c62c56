"""Values reach SQL as parameters, never as text."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from swipewatch.db.connection.database import Connection
from swipewatch.domain.fields import ValueType
from swipewatch.domain.problems import Refusal
from swipewatch.domain.transaction import FIELDS
from swipewatch.domain.words import spellings

MAX_PARAMETERS = 32_767  # The protocol's own limit.

_TYPES = {
    ValueType.TIME: "timestamptz",
    ValueType.AMOUNT: "numeric",
    ValueType.NUMBER: "float8",
    **{enum: enum.name.lower() for enum in (ValueType.STATUS, ValueType.LABEL, ValueType.OUTCOME)},
}
# What each field of a transaction, or each entry of a list, is compared with.
SQL_TYPES = {name: _TYPES.get(field.value_type, "text") for name, field in FIELDS.items()}
SQL_TYPES |= {"seq": "bigint", "import_id": "integer"}


class Parameters:
    """Collects a statement's arguments while its text is put together."""

    def __init__(self) -> None:
        self.values: list[object] = []

    def __call__(self, value: object, sql_type: str) -> str:
        if len(self.values) == MAX_PARAMETERS:
            message = f"the query is over the limit of {MAX_PARAMETERS:,} tests: join values into lists"
            raise Refusal(message, code="LIMIT")
        self.values.append(value)
        return f"${len(self.values)}::{sql_type}"


def records(table: str, rows: Sequence[object], p: Parameters) -> str:
    """Structs or dicts as a set of the table's rows. Columns are matched by name, and the others are null.

    So a running server is not disturbed when a migration adds a column, as it is if it sends the row type.
    """
    return f"json_populate_recordset(NULL::{table}, {p(msgspec.json.encode(rows).decode(), 'text')}::json)"


async def insert_rows(
    connection: Connection, table: str, rows: Sequence[Mapping[str, object]], suffix: str = ""
) -> None:
    """Every row has the same columns."""
    if rows:
        p, columns = Parameters(), ", ".join(map('"{}"'.format, rows[0]))
        sql = f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {records(table, rows, p)} {suffix}"
        await connection.execute(sql, *p.values)


def hidden_order(key: str, salt: str | None, p: Parameters) -> str:
    """What to sort an id by. With a salt, the order says nothing of the id."""
    return key if salt is None else f"sha256(convert_to({p(salt, 'text')} || {key}, 'UTF8'))"


def words_query(beginnings: Iterable[str], p: Parameters) -> str:
    """Matches where each begins some word. Spellings are only letters, digits and marks: none is escaped."""

    def any_spelling(word: str) -> str:
        return " | ".join(" & ".join(f"'{part}':*" for part in parts) for parts in spellings(word))

    return p(" & ".join(f"({any_spelling(word)})" for word in beginnings), "tsquery")


def attribute_sql(path: Sequence[str], p: Parameters) -> str:
    """As jsonb. A file's nested columns are stored flat, so device.os may also be one name with a dot."""
    nested = "t.attributes" + "".join(f" -> {p(step, 'text')}" for step in path)
    if len(path) == 1:
        return nested
    return f"coalesce(nullif({nested}, 'null'), t.attributes -> {p('.'.join(path), 'text')})"
