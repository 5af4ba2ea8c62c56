"""The copy's columns, and how each gets there from PostgreSQL by way of CSV."""

from typing import NamedTuple

from swipewatch.domain.fields import Field, Privacy, ValueType
from swipewatch.domain.transaction import FIELDS, Label, Outcome, Status

ENUMS = {"status": Status, "label": Label, "outcome": Outcome}


class Column(NamedTuple):
    copy_type: str
    source: str = "t.{}"  # PostgreSQL's SQL for it.
    csv_type: str = ""  # What DuckDB reads it as, if not as `copy_type`.
    conversion: str = "{}"  # From `csv_type` to `copy_type`.


# Grouping and counting by a number is several times quicker than by a text. So a column with many different
# texts holds numbers, and a table `<column>_names` has the text of each.
_NUMBERED = Column("integer", csv_type="text")
_TEXTS = Column("text[]", "to_json(t.{})", "json", "{}::text[]")
_BY_TYPE = {
    ValueType.TIME: Column("bigint", "t.{} AT TIME ZONE 'UTC'", "timestamp", "epoch_us({})"),
    ValueType.AMOUNT: Column("decimal(18, 4)"),
    ValueType.NUMBER: Column("double"),
    ValueType.FLAG: Column("boolean"),
    ValueType.LIST: _TEXTS,
}
_BY_NAME = {
    **{name: Column(name) for name in ENUMS},
    "seq": Column("bigint"),
    **dict.fromkeys(["import_id", "model_id", "challenger_id"], Column("integer")),
    "challenger_score": Column("double"),
    "drift_marks": Column("bigint"),
    "merchant": _NUMBERED,
    "words": _NUMBERED._replace(source="' ' || array_to_string(tsvector_to_array(t.{}), ' ')"),
    "items": _TEXTS._replace(source="jsonb_path_query_array(t.{}, '$[*].name')"),
    # Only a text with nesting or a fraction needs Python, which keeps a number's digits as they were sent.
    "attributes": Column(
        "map(text, text)",
        csv_type="text",
        conversion="""CASE WHEN regexp_matches({0}, '": (?:[[{{]|-?[0-9]+[.])')
            THEN flattened({0}) ELSE {0} END::json::map(text, text)""",
    ),
}


def _column(name: str, field: Field) -> Column:
    if name not in _BY_NAME and field.dimension and field.privacy in (Privacy.IDENTITY, Privacy.PERSONAL):
        return _NUMBERED
    return _BY_NAME.get(name) or _BY_TYPE.get(field.value_type, Column("text"))


COLUMNS = {
    name: _column(name, field)
    for name, field in FIELDS.items()
    if name in _BY_NAME or (field.privacy is not Privacy.INTERNAL and name != "card_length")
}
COLUMNS["bin6"] = _NUMBERED._replace(source="left(t.bin, 6)")
COMPUTED_FROM = {"bin6": "bin"}
NUMBERED = [
    name for name, column in COLUMNS.items() if (column.copy_type, column.csv_type) == ("integer", "text")
]
# DuckDB would store a mostly null column, such as `device`, as runs, which take twice as long to scan.
DEFINITIONS = ", ".join(
    f"{name} {column.copy_type}{' USING COMPRESSION bitpacking' if name in NUMBERED else ''}"
    for name, column in COLUMNS.items()
)
SOURCES = ", ".join(column.source.format(name) for name, column in COLUMNS.items())
