"""How the planner's SQL is spelt for DuckDB. Whatever DuckDB can't compute exactly is left to PostgreSQL."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime
from decimal import Context, Decimal
from enum import Enum
from zoneinfo import ZoneInfo

from swipewatch.db.columnar.columns import ENUMS, NUMBERED
from swipewatch.db.columnar.protocol import ANY_PATH, Contents, CopyUnavailable, path_hash
from swipewatch.db.columnar.steps import steps, zone_offset
from swipewatch.db.reports.conditions import condition_sql, number_in
from swipewatch.db.reports.dimensions import BANDS, DIMENSION_SQL
from swipewatch.db.reports.filters import where
from swipewatch.db.sql import Parameters
from swipewatch.domain import conditions as c
from swipewatch.domain.calendar import Grain, edges
from swipewatch.domain.conditions import Expression, Kind
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.filter import CardHas, Facet, In, RaisedBy, Test
from swipewatch.domain.masking import FINGERPRINTED
from swipewatch.domain.time import Span, to_micros
from swipewatch.domain.words import spellings

_HOUR, _DAY = 3_600_000_000, 86_400_000_000
_WHOLE_DIGITS, _PLACES = 20, 18  # DuckDB's decimals hold 38 digits.
_EXACTLY = Context(prec=1000)
_MOST_BITS = 400_000_000  # In the bitmaps of one statement, for each thread.
_REFUSE = "error('PostgreSQL must answer this')"
_FIELDS = {
    "occurred_at": "t.occurred_at",
    "hour": f"(t.occurred_at // {_HOUR} % 24)",
    "weekday": f"((t.occurred_at // {_DAY} + 3) % 7 + 1)",  # 1970 began on a Thursday.
    "items": "t.items",
}
_LOCAL_PARTS = {"day": Dimension.DAY, "hour": Dimension.HOUR_OF_DAY, "weekday": Dimension.DAY_OF_WEEK}
# Calendar keys are grouped by as numbers: days since 1970, and months since the year 0.
_TEXTS = {
    Dimension.DAY: "(date '1970-01-01' + {0}::integer)::text",
    Dimension.MONTH: "printf('%04d-%02d', {0} // 12, {0} % 12 + 1)",
}
_NUMBERS = {
    Dimension.DAY: lambda key: (date.fromisoformat(key) - date(1970, 1, 1)).days,
    Dimension.MONTH: lambda key: int(key[:4]) * 12 + int(key[5:]) - 1,
}


class CopyParameters(Parameters):
    """`Parameters` describes each public method. See `columns` for how the copy holds its values."""

    has_only_raw_rows = True

    def __init__(self, stored: Span, contents: Contents) -> None:
        super().__init__()
        self._stored, self._contents = stored, contents
        self.preamble: list[str] = []  # Statements to run first, with the same arguments.

    def __call__(self, value: object, sql_type: str) -> str:
        if isinstance(value, datetime):
            return str(to_micros(value))
        if isinstance(value, Decimal):
            places = max(0, -int(value.normalize(_EXACTLY).as_tuple().exponent))
            whole = max(1, value.adjusted() + 1)
            if places > _PLACES or whole > _WHOLE_DIGITS:
                raise CopyUnavailable("a number has too many digits")
            return f"'{value:f}'::decimal({whole + places}, {places})"
        if isinstance(value, list | tuple):
            value = [each.value if isinstance(each, Enum) else each for each in value]
        return super().__call__(value.value if isinstance(value, Enum) else value, sql_type)

    def cast(self, value: str, sql_type: str) -> str:
        return f"({value})" if sql_type == "numeric" else super().cast(value, sql_type)

    def exact(self, text: str) -> str:
        fits = self.matches(text, f"^-?[0-9]{{1,{_WHOLE_DIGITS}}}([.][0-9]{{1,{_PLACES}}})?$")
        return f"(CASE WHEN NOT {fits} THEN {_REFUSE} ELSE {text}::decimal(38, {_PLACES}) END)"

    def mean(self, total: str, count: str) -> str:
        """In whole numbers, since DuckDB divides decimals as binary floats."""
        units = f"((abs({total}) * 20000)::hugeint + {count}) // (2 * {count})"
        return f"(sign({total}) * ({units}))::decimal(34, 0) * 0.0001"

    def same(self, a: str, b: str) -> str:
        return f"{a} IS NOT DISTINCT FROM {b}"

    def comparable(self, currency: str) -> str:
        return f"hash({currency})"  # No two codes of three letters share one.

    def count_few(self, facet: Facet, key: str, groups: int) -> str | None:
        column = _numbered(facet)
        if column is None or groups * (greatest := self._greatest(column)) > _MOST_BITS:
            return None
        return f"bit_count(bitstring_agg({key}, 0, {greatest}))"

    def cell(self, time: str, cuts: Sequence[datetime]) -> str:
        return f"{steps(time, list(map(to_micros, cuts)), range(len(cuts) + 1))}::integer"

    def lower(self, text: str) -> str:
        return f"lower({text})"

    def composed(self, text: str) -> str:
        return f"nfc_normalize({text})"

    def matches(self, text: str, pattern: str) -> str:
        pattern = re.sub(r"(?<!\\)((?:\\\\)*)\\Z$", r"\1\\z", pattern)  # RE2's name for the end of the text.
        return f"regexp_matches({text}, {self(pattern, 'text')})"

    def sha256(self, salt: bytes, text: str) -> str:
        return f"sha256({self(salt, 'bytea')} || encode({text}))"

    def each_of(self, texts: str) -> str:
        return f"unnest({texts}) AS texts (one)"

    def unnested(self, rows: str, array: str, name: str) -> str:
        values = f"CASE WHEN len({array}) > 0 THEN {array} ELSE [NULL] END"
        return f"(SELECT *, unnest({values}) AS {name} FROM {rows}) AS t"

    def has_words(self, beginnings: Iterable[str]) -> str:
        def spelt(parts: list[str]) -> str:
            return " AND ".join(f"contains(t.text, {self(' ' + part, 'text')})" for part in parts)

        return self._passing(
            "words", " AND ".join(f"({' OR '.join(map(spelt, spellings(each)))})" for each in beginnings)
        )

    def key_text(self, facet: Facet, key: str) -> str:
        if column := _numbered(facet):
            return _text_of(column, key)
        return _TEXTS.get(facet.dimension, "({})::text").format(key)

    def key_of(self, column: str, text: str) -> str:
        return f"SELECT number FROM {column}_names WHERE text = {self(text, 'text')}"

    def texts_of(self, column: str, keys: Collection[object]) -> str:
        return f"SELECT number, text FROM {column}_names WHERE number IN {self._numbers(keys)}"

    def has_keys(self, column: str, keys: Collection[object]) -> str:
        # The test for null runs inside the scan, so that the rows without a value never reach the join.
        return f"(t.{column} IS NOT NULL AND t.{column} IN {self._numbers(keys)})"

    def _numbers(self, keys: Collection[object]) -> str:
        return f"(SELECT unnest({self(list(keys), 'integer[]')}))"

    def own_sql(self, node: Expression | Facet | Test) -> str | None:
        match node:
            case Facet():
                return self._key(node)
            case In(facet, keys) if key := self._key(facet):
                tests = [f"{key} IS NULL"] if None in keys else []
                if present := [each for each in keys if each is not None]:
                    tests.append(self._is_among(facet, key, present))
                return f"({' OR '.join(tests) or 'false'})"
            case CardHas(inner):
                return self._in_bitmap("card", "t.card", f"transactions AS t WHERE {where(inner, self)}")
            case RaisedBy() | c.Arithmetic("/" | "%") | c.InList(c.IP) | c.InRanges() | c.SavedRisk():
                raise CopyUnavailable("only PostgreSQL can test this")
            case Expression():
                return self._expression(node)
        return None

    def _key(self, facet: Facet) -> str | None:
        dimension = DIMENSION_SQL[facet.dimension]
        if column := _numbered(facet) or (dimension.column in ENUMS and dimension.column):
            return f"t.{column}"
        if facet.dimension is Dimension.AMOUNT_BAND:
            return f"{steps('abs(t.amount)', BANDS[1:], BANDS)}::bigint"
        if facet.attribute is not None:
            return self._attribute(facet.attribute.split("."))
        return self._calendar_key(facet) if dimension.grain else None

    def _calendar_key(self, facet: Facet) -> str:
        if facet.dimension in (Dimension.MONTH, Dimension.YEAR):
            start, *bounds = edges(self._stored, Grain[facet.dimension], facet.zone) or [self._stored.start]
            local = start.astimezone(ZoneInfo(facet.zone))
            first = local.year if facet.dimension is Dimension.YEAR else local.year * 12 + local.month - 1
            return steps("t.occurred_at", list(map(to_micros, bounds)), range(first, first + len(bounds) + 1))
        # A week is added, so that the last local hours of 1969 are not negative.
        time = f"(t.occurred_at + {7 * _DAY} + {zone_offset('t.occurred_at', facet.zone, self._stored)})"
        if facet.dimension is Dimension.HOUR_OF_DAY:
            return f"({time} // {_HOUR} % 24)"
        return (
            f"({time} // {_DAY} - 7)"
            if facet.dimension is Dimension.DAY
            else f"(({time} // {_DAY} + 3) % 7 + 1)"
        )

    def _is_among(self, facet: Facet, key: str, texts: list[str]) -> str:
        if column := _numbered(facet):
            return f"{key} IN (SELECT number FROM {column}_names WHERE text = ANY({self(texts, 'text[]')}))"
        if (enum := DIMENSION_SQL[facet.dimension].column) in ENUMS:
            return f"{key} IN ({', '.join(self(text, 'text') + f'::{enum}' for text in texts)})"
        if facet.attribute is not None:
            return f"{key} = ANY({self(texts, 'text[]')})"
        return f"{key} IN ({', '.join(str(_NUMBERS.get(facet.dimension, int)(text)) for text in texts)})"

    def _expression(self, node: Expression) -> str | None:
        match node:
            case c.LocalTime(part, zone):
                return self._calendar_key(Facet(_LOCAL_PARTS[part], zone=zone))
            case c.Field(name):
                return _text_of(name, f"t.{name}") if name in NUMBERED else _FIELDS.get(name)
            case c.Sent(path):
                return f"({self._attribute(path)} IS NOT NULL)"
            case c.Attribute(path, kind):
                text = self._attribute(path)
                return {Kind.TEXT: text, Kind.TEXTS: "[]::text[]"}.get(kind) or number_in(text, self)
            case c.Length(c.Attribute(path, kind)) if kind is not Kind.TEXTS:
                return f"length(regexp_replace({self._attribute(path)}, '{FINGERPRINTED}', '', 'i'))"
            # A test of one numbered column is made once for each of its texts, and not for each row.
            case (
                c.Among(c.Field(name))
                | c.InList(c.Field(name))
                | c.Contains(c.Field(name))
                | c.Comparison(_, c.Field(name), c.Text())
            ) if name in NUMBERED:
                test = condition_sql(c.rewritten(node, {c.Field(name): c.Field("text")}), self)
                return f"coalesce({self._passing(name, test)}, false)"
        return None

    def _attribute(self, path: Sequence[str]) -> str:
        """The copy has only the plain values of attributes, each under its dotted path."""
        dotted = ".".join(path)
        paths = [dotted]
        if any("." in step for step in path):
            # In the copy, `attributes["a.b"]` looks like `attributes.a.b`, which matters if `a` is an object.
            paths += [dotted[:at] for at, char in enumerate(dotted) if char == "."]
        if not self._contents.structures.isdisjoint([ANY_PATH, *map(path_hash, paths)]):
            raise CopyUnavailable("an attribute holds objects or arrays")
        return f"t.attributes[{self(dotted, 'text')}]"

    def _passing(self, column: str, test: str) -> str:
        """Whether a numbered column's `t.text` passes the test."""
        return self._in_bitmap(column, "t.number", f"{column}_names AS t WHERE {test}")

    def _in_bitmap(self, column: str, number: str, rows: str) -> str:
        """As `IN (SELECT number FROM rows)`. A bitmap is quicker than a join, and lets a page stop early."""
        bitmap = f"SELECT bitstring_agg({number}, 0, {self._greatest(column)}) FROM {rows}"
        self.preamble.append(f"SET VARIABLE bitmap{len(self.preamble)} = ({bitmap})")
        return f"get_bit(getvariable('bitmap{len(self.preamble) - 1}')::bit, t.{column}) = 1"

    def _greatest(self, column: str) -> int:
        return self._contents.numbers.get(column, 0)


def _numbered(facet: Facet) -> str | None:
    """The numbered column that holds a facet's keys, if there is one."""
    column = "bin6" if facet == Facet(Dimension.BIN) else DIMENSION_SQL[facet.dimension].column
    return column if column in NUMBERED else None


def _text_of(column: str, number: str) -> str:
    return f"(SELECT text FROM {column}_names WHERE number = {number})"
