"""The SQL of each dimension. Filters, groups and the choice of a rollup all read this table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from swipewatch.db.sql import SQL_TYPES, Parameters, attribute_sql, hidden_order, is_among, is_key
from swipewatch.domain.calendar import Grain
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.fields import Privacy, ValueType
from swipewatch.domain.filter import Facet, Filter, In
from swipewatch.domain.transaction import FIELDS


@dataclass(frozen=True)
class DimensionSql:
    """How a dimension's key is read from a row `t`."""

    column: str
    template: str | None = None  # The key, where it is not the column itself.
    sql_type: str = "text"
    many: bool = False  # The column is an array, and a row counts under each of its values.
    numeric: bool = False  # Keys sort as numbers.
    grain: Grain | None = None  # For calendar keys: the key is constant within a local bucket of this size.
    day_of: str | None = None  # SQL for the first day of the key `{}`, so that the time index can be used.


def _calendar(
    pattern: str, grain: Grain, *, numeric: bool = False, day_of: str | None = None
) -> DimensionSql:
    template = f"to_char(t.occurred_at AT TIME ZONE {{zone}}, '{pattern}')"
    return DimensionSql("occurred_at", template, numeric=numeric, grain=grain, day_of=day_of)


BANDS = [0, *(step * 10**power for power in range(14) for step in (1, 2, 5))]
_BOUNDS = f"(ARRAY[{','.join(map(str, BANDS))}]::numeric[])"
AMOUNT_BAND = f"{_BOUNDS}[width_bucket(abs(t.amount), {_BOUNDS})]"

DIMENSION_SQL = {
    **{
        field.dimension: DimensionSql(name, sql_type=SQL_TYPES[name], many=field.value_type is ValueType.LIST)
        for name, field in FIELDS.items()
        if field.dimension
    },
    Dimension.BIN: DimensionSql("bin", "left(t.bin, {digits})"),
    Dimension.BIN8: DimensionSql("bin", "CASE WHEN length(t.bin) = 8 THEN t.bin END"),
    Dimension.AMOUNT_BAND: DimensionSql("amount", f"({AMOUNT_BAND})::text", numeric=True),
    Dimension.ATTRIBUTE: DimensionSql("attributes", "({attribute} #>> '{{}}')"),
    Dimension.HOUR_OF_DAY: _calendar("FMHH24", Grain.HOUR, numeric=True),
    Dimension.DAY_OF_WEEK: _calendar("ID", Grain.DAY),
    Dimension.DAY: _calendar("YYYY-MM-DD", Grain.DAY, day_of="{}"),
    Dimension.MONTH: _calendar("YYYY-MM", Grain.MONTH, day_of="{} || '-01'"),
    Dimension.YEAR: _calendar("YYYY", Grain.YEAR, day_of="{} || '-01-01'"),
}

# Facets with an index on (key, time), which is the best plan however common the key is.
TIMELINES = frozenset(map(Facet, (Dimension.MERCHANT, Dimension.CARD, Dimension.ACCOUNT)))
BY_KEY = TIMELINES | {Facet(Dimension.BIN)}  # The same, in a rollup or in `transactions`.
_HASHED = (Dimension.MERCHANT, Dimension.CARD)  # Their index is on a hash of the key.

_INDEXED_DIGITS = 6
_MOST_STEPS = 16  # No attribute is nested deeper.


def facet(dimension: Dimension, attribute: str | None, zone: str) -> Facet:
    """Builds a facet without the arguments that its dimension ignores, so equivalent facets are equal."""
    return Facet(
        dimension,
        attribute if dimension is Dimension.ATTRIBUTE else None,
        zone if DIMENSION_SQL[dimension].grain else "UTC",
    )


def indexed_tests(filter: Filter, facets: Collection[Facet] = TIMELINES) -> tuple[In, ...]:
    """The tests for which an index has each key's rows in time order."""
    tests = (test for test in filter.tests if isinstance(test, In))
    return tuple(test for test in tests if test.facet in facets and None not in test.keys)


def key_columns(facets: Sequence[Facet], p: Parameters) -> list[str]:
    """Each facet's key, for a row of `with_keys`. `p.key_text` turns one into the text that users see."""
    return [
        p.own_sql(each)
        or f'({f"each_{index}" if DIMENSION_SQL[each.dimension].many else _value(each, p)})::text COLLATE "C"'
        for index, each in enumerate(facets)
    ]


def with_keys(rows: str, facets: Sequence[Facet], p: Parameters) -> str:
    """The FROM item `rows`, with a row for each value of the facets that are arrays."""
    for index, each in enumerate(facets):
        if DIMENSION_SQL[each.dimension].many:
            rows = p.unnested(rows, _value(each, p), f"each_{index}")
    return rows


def key_order(facet: Facet, key: str, salt: str | None, p: Parameters) -> str:
    """What to sort a key by. With a salt, the order of cards and accounts says nothing of their ids."""
    dimension = DIMENSION_SQL[facet.dimension]
    if dimension.numeric or dimension.grain:
        return f"{key}::bigint" if dimension.numeric else key
    hidden = FIELDS[dimension.column].privacy is not Privacy.CLEAR
    return hidden_order(p.key_text(facet, key), salt if hidden else None, p)


def has_any(facet: Facet, keys: Sequence[str | None], p: Parameters, *, in_rollup: bool = False) -> str:
    sql = DIMENSION_SQL[facet.dimension]
    present = [key for key in keys if key is not None]
    options = [f"{_value(facet, p)} IS NULL"] if None in keys else []
    if len(present) == 1:
        options.append(has_key(facet, p(present[0], sql.sql_type), p, in_rollup=in_rollup))
    elif present and facet.dimension in _HASHED and not in_rollup:
        options.append(is_among(_value(facet, p), p(present, "text[]")))
    elif present:
        listed = p(present, f"{sql.sql_type}[]")
        options.append(f"{_value(facet, p)} {'&&' if sql.many else '= ANY'} ({listed})")
        if facet.dimension is Dimension.BIN and facet.digits > _INDEXED_DIGITS:
            heads = tuple({key[:_INDEXED_DIGITS] for key in present})
            options[-1] += f" AND {has_any(Facet(Dimension.BIN), heads, p)}"
    return f"({' OR '.join(options)})" if options else "false"


def has_key(facet: Facet, key: str, p: Parameters, *, in_rollup: bool = False) -> str:
    """A condition that the row's key equals the SQL expression `key`, written so as to use an index."""
    sql = DIMENSION_SQL[facet.dimension]
    if sql.many:
        return f"{_value(facet, p)} @> ARRAY[{key}]"
    if facet.dimension in _HASHED and not in_rollup:
        return is_key(_value(facet, p), key)
    indexed = f"left(t.bin, {_INDEXED_DIGITS})"
    if facet.dimension is Dimension.BIN and facet.digits < _INDEXED_DIGITS:
        return f"{indexed} >= {key} AND {indexed} < {key} || ':'"  # A colon sorts just after the digits.
    equal = f"{_value(facet, p)} = {key}"
    if facet.dimension is Dimension.BIN8 or facet.digits > _INDEXED_DIGITS:
        return f"{indexed} = left({key}, {_INDEXED_DIGITS}) AND {equal}"
    if sql.day_of:
        # Every time zone is within a day of UTC. A rollup bucket with this key also starts in these bounds.
        day = f"({sql.day_of.format(key)})::timestamp"
        start, end = f"{day} - interval '1 day'", f"{day} + interval '1 {sql.grain} 24 hours'"
        near = f"t.occurred_at >= timezone('UTC', {start}) AND t.occurred_at < timezone('UTC', {end})"
        return f"{near} AND {equal}"
    return equal


def _value(facet: Facet, p: Parameters) -> str:
    sql = DIMENSION_SQL[facet.dimension]
    if sql.template is None:
        return f"t.{sql.column}"
    return sql.template.format(
        digits=int(facet.digits),
        zone=p(facet.zone, "text") if sql.grain else None,
        attribute=None
        if facet.attribute is None
        else attribute_sql(facet.attribute.split(".", _MOST_STEPS), p),
    )
