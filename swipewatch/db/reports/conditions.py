"""Compiles rule conditions that have no windows into SQL over `transactions AS t`.

`detect.evaluation.evaluate` must give the same results.
"""

from swipewatch.db.amounts import field_sql
from swipewatch.db.sql import Parameters, attribute_sql
from swipewatch.db.tables.lists import UNEXPIRED, has_address
from swipewatch.db.tables.risk_tables import risk_sql
from swipewatch.domain import conditions as c
from swipewatch.domain.conditions import Expression, Kind, kind_of
from swipewatch.domain.fields import ValueType
from swipewatch.domain.lists import COUNTRY_PREFIX, LONG_NUMBER, MASKED_FORM
from swipewatch.domain.masking import FINGERPRINT_LETTERS, FINGERPRINTED
from swipewatch.domain.secret import DIGITS, LETTERS
from swipewatch.domain.text import INVISIBLE, UNUSUAL_SPACES, WHITESPACE
from swipewatch.domain.transaction import FIELDS

_FIELDS = {
    "occurred_at": "(extract(epoch FROM t.occurred_at) * 1000000)",
    "hour": "extract(hour FROM t.occurred_at AT TIME ZONE 'UTC')",
    "weekday": "extract(isodow FROM t.occurred_at AT TIME ZONE 'UTC')",
    "bin": "left(t.bin, 6)",
    "bin8": "(CASE WHEN length(t.bin) = 8 THEN t.bin END)",
    "status": "t.status::text",
    "label": "t.label::text",
    "outcome": "t.outcome::text",
    "items": "strings_at(t.items, '$[*].name')",
}
_ENUMS: dict[Expression, str] = {c.Field(name): name for name in ("status", "label", "outcome")}
_LOCAL_PARTS = {"hour": "hour", "weekday": "isodow"}
_FLOATS = {c.Field(name) for name, field in FIELDS.items() if field.value_type is ValueType.NUMBER}
# These keep their inner spaces, as attributes do. Every other text was normalised as it came in.
_AS_SENT = (c.Field("id"), *(c.Field(name) for name, field in FIELDS.items() if field.free_text))
_CONTAINS = {
    "anywhere": "strpos({0}, {1}) > 0",
    "startswith": "starts_with({0}, {1})",
    "endswith": "right({0}, length({1})) = {1}",
}
# Comparisons of computed numbers: `gap` is left minus right, and within `near` of zero they are equal.
_WITH_TOLERANCE = {
    "<": "{gap} < -{near}",
    "<=": "{gap} <= {near}",
    "==": "abs({gap}) <= {near}",
    "!=": "abs({gap}) > {near}",
    ">=": "{gap} >= -{near}",
    ">": "{gap} > {near}",
}


def condition_sql(node: Expression, p: Parameters) -> str:
    """SQL that is true or false, and never NULL."""
    if own := p.own_sql(node):
        return own
    match node:
        case c.Truth(value):
            return str(value)
        case c.And(parts) | c.Or(parts):
            word = " AND " if isinstance(node, c.And) else " OR "
            return f"({word.join(condition_sql(part, p) for part in parts)})"
        case c.Not(value):
            return f"(NOT {condition_sql(value, p)})"
        case c.Present(value):
            return f"({value_sql(value, p)} IS NOT NULL)"
        case c.Sent(path):
            return f"coalesce(jsonb_typeof({attribute_sql(path, p)}) <> 'null', false)"
        case c.Comparison():
            return _comparison(node, p)
        case c.InRanges(value, ranges):
            listed = p(sorted(ranges), "text[]")
            return f"coalesce({value_sql(value, p)}::inet <<= ANY({listed}::inet[]), false)"
        case c.InList():
            return _in_list(node, p)
        case c.Among(value) | c.Contains(value):
            if kind_of(value) is not Kind.TEXTS:
                return f"coalesce({_test(node, value_sql(value, p), p)}, false)"
            return f"EXISTS (SELECT 1 FROM {p.each_of(value_sql(value, p))} WHERE {_test(node, 'one', p)})"
    raise TypeError(f"{type(node).__name__} is not a condition")


def value_sql(node: Expression, p: Parameters) -> str:
    """SQL for a number, a text or an array of texts. It is NULL where the value is missing."""
    if own := p.own_sql(node):
        return own
    match node:
        case c.Number(value):
            return p(value, "numeric")
        case c.Text(value):
            return p(value, "text")
        case c.MCC:
            return f"(CASE WHEN {p.matches('t.category', f'^{c.MCC_PATTERN}$')} THEN t.category::integer END)"
        case c.LocalTime("day", zone):
            return f"((t.occurred_at AT TIME ZONE {p(zone, 'text')})::date - date '1970-01-01')"
        case c.LocalTime(part, zone):
            return f"extract({_LOCAL_PARTS[part]} FROM t.occurred_at AT TIME ZONE {p(zone, 'text')})"
        case c.Field(name):
            return _FIELDS.get(name) or field_sql(name)
        case c.Attribute(path, kind):
            found = attribute_sql(path, p)
            if kind is Kind.TEXTS:
                return f"strings_at({found}, 'strict $[*]')"
            text = f"(CASE WHEN jsonb_typeof({found}) NOT IN ('object', 'array') THEN {found} #>> '{{}}' END)"
            return text if kind is Kind.TEXT else number_in(text, p)
        case c.SavedRisk(name, Expression() as key):
            return risk_sql(p(name, "text"), value_sql(key, p))
        case c.Absolute(value):
            return f"abs({_exact(value, p)})"
        case c.Length(value) if kind_of(value) is Kind.TEXTS:
            return f"coalesce(cardinality({value_sql(value, p)}), 0)"
        case c.Length(c.Attribute(path) as value):
            found = attribute_sql(path, p)
            size = f"CASE WHEN jsonb_typeof({found}) = 'array' THEN jsonb_array_length({found}) END"
            return f"coalesce(length({_without_fingerprint(value_sql(value, p))}), {size})"
        case c.Length(value):
            return f"length({_without_fingerprint(value_sql(value, p))})"
        case c.Arithmetic("/", left, right):
            scaled = f"{_exact(left, p)} * 1e{c.QUOTIENT_PLACES}"
            return f"(div({scaled}, nullif({_exact(right, p)}, 0)) * 1e-{c.QUOTIENT_PLACES})"
        case c.Arithmetic("%", left, right):
            return f"mod(round({_exact(left, p)}, 4), nullif(round({_exact(right, p)}, 4), 0))"
        case c.Arithmetic(operator, left, right):
            return f"({_exact(left, p)} {operator} {_exact(right, p)})"
    raise TypeError(f"{type(node).__name__} is not a value")


def _exact(node: Expression, p: Parameters) -> str:
    """The value as numeric. A float goes through text, since a direct cast keeps only 15 digits."""
    value = value_sql(node, p)
    return p.exact(f"{value}::text") if node in _FLOATS else p.cast(value, "numeric")


def _comparison(node: c.Comparison, p: Parameters) -> str:
    if node.computed:
        gap = f"({_exact(node.left, p)} - {_exact(node.right, p)})"
        return f"coalesce({_WITH_TOLERANCE[node.operator].format(gap=gap, near=p(c.NEAR, 'numeric'))}, false)"
    if node.left in _ENUMS and isinstance(node.right, c.Text):  # Much quicker than as text.
        left, right = f"t.{_ENUMS[node.left]}", p(node.right.value, _ENUMS[node.left])
    elif node.left in _FLOATS and isinstance(node.right, c.Number) and not c.needs_decimals(node):
        left, right = value_sql(node.left, p), p(float(node.right.value), "float8")
    else:
        read = _exact if c.needs_decimals(node) else value_sql
        left, right = read(node.left, p), read(node.right, p)
    # Spelled with AND rather than coalesce, so that an index can serve it.
    operator = "=" if node.operator == "==" else node.operator
    return f"({left} {operator} {right} AND {left} IS NOT NULL AND {right} IS NOT NULL)"


def number_in(text: str, p: Parameters) -> str:
    """NULL unless the text is a number."""
    return f"(CASE WHEN {p.matches(text, f'^{c.NUMERIC}$')} THEN {p.exact(text)} END)"


def _lower(text: str, p: Parameters) -> str:
    return f"replace({p.lower(text)}, '\u03c2', '\u03c3')"


def _tidy(text: str, p: Parameters) -> str:
    """The SQL equivalent of `domain.text.tidy`."""
    tidied = p.composed(f"translate({text}, '{UNUSUAL_SPACES}{INVISIBLE}', '{' ' * len(UNUSUAL_SPACES)}')")
    return f"(CASE WHEN {p.matches(text, '[^ -~]')} THEN {tidied} ELSE {text} END)"


def _fold(value: Expression, text: str, p: Parameters) -> str:
    """The SQL equivalent of `domain.text.fold`, with a fast path for plain ASCII."""
    if isinstance(value, c.Attribute) or value in _AS_SENT:
        spaced = f"regexp_replace({_tidy(text, p)}, '[{WHITESPACE}]+', ' ', 'g')"
        text = f"trim(CASE WHEN {p.matches(text, '[^ -~]|  ')} THEN {spaced} ELSE {text} END, ' ')"
    return _lower(text, p)


def _without_fingerprint(text: str) -> str:
    """As `domain.masking.without_fingerprint`."""
    cut = f"regexp_replace({text}, '{FINGERPRINTED}', '', 'i')"
    return f"(CASE WHEN strpos({text}, '~') > 0 THEN {cut} ELSE {text} END)"


def _test(node: c.Among | c.Contains, text: str, p: Parameters) -> str:
    if isinstance(node, c.Contains):
        return _contains(node, text, p)
    return f"{_fold(node.value, text, p)} = ANY({p(sorted(node.options), 'text[]')})"


def _contains(node: c.Contains, text: str, p: Parameters) -> str:
    text = _without_fingerprint(text)
    text = _lower(_tidy(text, p) if isinstance(node.value, c.Attribute) else text, p)
    if c.ANY_DIGIT in node.part or node.place == "whole":
        return p.matches(text, node.pattern)
    return _CONTAINS[node.place].format(text, p(node.part, "text"))


def _in_list(node: c.InList, p: Parameters) -> str:
    name, text, sources = p(node.name, "text"), value_sql(node.value, p), "list_items"
    if node.value == c.IP:
        return f"((SELECT require_list({name})) AND {has_address(name, text)})"
    if kind_of(node.value) is Kind.TEXTS:
        text, sources = "one", f"{p.each_of(text)}, list_items"
    folded = _fold(node.value, text, p)
    packed = f"translate({folded}, ' -', '')"
    digest = f"left({p.sha256(node.salt, packed)}, {FINGERPRINT_LETTERS})"
    key = f"""CASE WHEN length({text}) <= 10 THEN {folded}
        WHEN strpos({text}, '~') > 0 AND {p.matches(folded, FINGERPRINTED)}
            THEN right({folded}, {FINGERPRINT_LETTERS})
        WHEN {p.matches(folded, LONG_NUMBER)}
            THEN translate({digest}, '{DIGITS}', '{LETTERS}') ELSE {folded} END"""
    item = f"SELECT 1 FROM {sources} WHERE list = {name} AND {UNEXPIRED}"
    other_key = f"'{COUNTRY_PREFIX}' || {text}" if node.value == c.COUNTRY else key
    masked = f"strpos({text}, '~') > 0 AND {p.matches(folded, FINGERPRINTED)}"
    shown = f"CASE WHEN {masked} THEN '{MASKED_FORM}' || left({folded}, -{FINGERPRINT_LETTERS + 2}) END"
    tests = f"key = {key}", f"number_key = {other_key}", f"number_key = {shown}"
    return f"((SELECT require_list({name})) AND ({' OR '.join(f'EXISTS ({item} AND {t})' for t in tests)}))"
