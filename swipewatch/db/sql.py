"""Values reach SQL as parameters, never as text."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

import msgspec

from swipewatch.db.connection.database import Connection
from swipewatch.domain.conditions import OF_ACCOUNT, Expression
from swipewatch.domain.fields import ValueType
from swipewatch.domain.filter import Facet, Test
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
SQL_TYPES |= {"seq": "bigint", "unconverted": "boolean"}
SQL_TYPES |= dict.fromkeys(["import_id", "model_id", "challenger_id"], "integer")


class Parameters:
    """Collects a statement's arguments while its text is put together.

    It also spells all that differs between PostgreSQL and the columnar copy: see `db.columnar.dialect`.
    """

    has_only_raw_rows = False  # Whether this engine lacks the rollups.

    def __init__(self) -> None:
        self.values: list[object] = []

    def __call__(self, value: object, sql_type: str) -> str:
        if len(self.values) == MAX_PARAMETERS:
            message = f"the query is over the limit of {MAX_PARAMETERS:,} tests: join values into lists"
            raise Refusal(message, code="LIMIT")
        self.values.append(value)
        return f"${len(self.values)}::{sql_type}"

    def cast(self, value: str, sql_type: str) -> str:
        return f"({value})::{sql_type}"

    def exact(self, text: str) -> str:
        """The number that a text spells, with all its digits."""
        return f"{text}::numeric"

    def mean(self, total: str, count: str) -> str:
        """Rounded to an amount's four places."""
        return f"round({total}::numeric(60, 24) / {count}, 4)"

    def same(self, a: str, b: str) -> str:
        """Two keys are equal or both missing. PostgreSQL can't make a hash join of IS NOT DISTINCT FROM."""
        return f"coalesce('=' || {a}, '') = coalesce('=' || {b}, '')"

    def comparable(self, currency: str) -> str:
        """A value that differs where currencies do, and whose least and greatest are quick to find."""
        return currency

    def count_few(self, facet: Facet, key: str, groups: int) -> str | None:
        """An aggregate that counts a facet's keys, if this engine has a quick one for so few groups."""
        return None

    def cell(self, time: str, cuts: Sequence[datetime]) -> str:
        """How many of the sorted cuts are at or before the time."""
        return f"width_bucket({time}, {self(cuts, 'timestamptz[]')})"

    def lower(self, text: str) -> str:
        return f'lower_case({text}) COLLATE "C"'

    def composed(self, text: str) -> str:
        return f"normalize({text})"

    def matches(self, text: str, pattern: str) -> str:
        """Whether the regular expression matches some part of the text."""
        return f"{text} ~ {self(pattern, 'text')}"

    def sha256(self, salt: bytes, text: str) -> str:
        """In hexadecimal."""
        return f"encode(sha256({self(salt, 'bytea')} || convert_to({text}, 'UTF8')), 'hex') COLLATE \"C\""

    def each_of(self, texts: str) -> str:
        """A FROM item with a row for each of an array's values, which is named `one`."""
        return f"LATERAL unnest({texts}) AS one"  # Without the word, Citus 14 can crash on a join with it.

    def unnested(self, rows: str, array: str, name: str) -> str:
        """The FROM item `rows`, with a row for each value of an array, or else with one for NULL."""
        return f"{rows} LEFT JOIN LATERAL unnest({array}) AS {name} ON true"

    def has_words(self, beginnings: Iterable[str]) -> str:
        return f"t.words @@ {words_query(beginnings, self)}"

    def own_sql(self, node: Expression | Facet | Test) -> str | None:
        """SQL for a value, a key or a test that this engine holds in its own way. None for the usual SQL."""
        return None

    def key_text(self, facet: Facet, key: str) -> str:
        """The text of a key, which an engine may group by in another form."""
        return key

    def key_of(self, column: str, text: str) -> str:
        """A query for the engine's own key for a card, an account, a device, an address or an email."""
        return f"SELECT {self(text, 'text')}"

    def texts_of(self, column: str, keys: Collection[object]) -> str:
        """A query for each of such keys, with its text."""
        return f"SELECT key, key FROM unnest({self(list(keys), 'text[]')}) AS key"

    def has_keys(self, column: str, keys: Collection[object]) -> str:
        """Whether the row has one of such keys. An index on the column or on its hash can serve it."""
        wanted = f'SELECT hashtext(key), key COLLATE "C" FROM unnest({self(list(keys), "text[]")}) AS key'
        return f"(hashtext(t.{column}), t.{column}) IN ({wanted})"


def records(table: str, rows: Sequence[object], p: Parameters) -> str:
    """Structs or dicts as a set of the table's rows. Columns are matched by name, and the others are null.

    So a running server is not disturbed when a migration adds a column, as it is if it sends the row type.
    """
    return f"json_populate_recordset(NULL::{table}, {p(msgspec.json.encode(rows).decode(), 'text')}::json)"


def insert_sql(table: str, rows: Sequence[Mapping[str, object]], p: Parameters) -> str:
    """There is at least one row, and every row has the same columns."""
    columns = ", ".join(map('"{}"'.format, rows[0]))
    return f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {records(table, rows, p)}"


async def insert_rows(
    connection: Connection, table: str, rows: Sequence[Mapping[str, object]], suffix: str = ""
) -> None:
    if rows:
        p = Parameters()
        await connection.execute(f"{insert_sql(table, rows, p)} {suffix}", *p.values)


def lateral(select: str) -> str:
    """A FROM item that runs `select` once for each row before it, and so by an index.

    The volatile column `fence` keeps PostgreSQL from making a join of it, which with outdated statistics can
    read a whole table. Citus runs it in every shard, so a LIMIT in `select` holds for each shard alone.
    """
    return f"LATERAL (SELECT *, clock_timestamp() AS fence FROM ({select}) AS found)"


def in_each_shard(columns: str, source: str, cut: str) -> str:
    """A FROM item that selects `columns` in each shard alone, from the times in `source` that `cut` leaves.

    Given a plain LIMIT or OFFSET, Citus would bring that many rows of every shard to the coordinator. It
    leaves in the shards a sub-select that refers to an outer row, which is all that `once` is for.
    """
    own = lateral(f"SELECT {columns} FROM (SELECT occurred_at FROM {source} WHERE once {cut}) AS t")
    return f"unnest(ARRAY[true]) AS once, {own} AS t"


def is_key(value: str, key: str) -> str:
    """`value = key`, for an index on the value's hash.

    The second test tells apart two texts with one hash. It is wrapped, or PostgreSQL would take it for a
    second condition as selective as the first.
    """
    return f"(hashtext({value}) = hashtext({key}) AND coalesce({value} = {key}, false))"


def is_among(value: str, keys: str) -> str:
    """As `is_key`, for an array of texts."""
    hashes = f"ARRAY(SELECT hashtext(key) FROM unnest({keys}) AS key)"
    return f"(hashtext({value}) = ANY({hashes}) AND coalesce({value} = ANY({keys}), false))"


def hidden_order(key: str, salt: str | None, p: Parameters) -> str:
    """What to sort an id by. With a salt, the order says nothing of the id."""
    return key if salt is None else p.sha256(salt.encode(), key)


def words_query(beginnings: Iterable[str], p: Parameters) -> str:
    """Matches where each begins some word. Spellings are only letters, digits and marks: none is escaped."""

    def any_spelling(word: str) -> str:
        return " | ".join(" & ".join(f"'{part}':*" for part in parts) for parts in spellings(word))

    return p(" & ".join(f"({any_spelling(word)})" for word in beginnings), "tsquery")


def attribute_sql(path: Sequence[str], p: Parameters) -> str:
    """As jsonb. A file's nested columns are stored flat, so device.os may also be one name with a dot.

    An account's attributes are read from a row `holder`, which `db.history.accounts` provides.
    """
    attributes, path = ("holder.attributes", path[1:]) if path[0] == OF_ACCOUNT else ("t.attributes", path)
    nested = attributes + "".join(f" -> {p(step, 'text')}" for step in path)
    if len(path) == 1:
        return nested
    return f"coalesce(nullif({nested}, 'null'), {attributes} -> {p('.'.join(path), 'text')})"
