"""Conditions without windows, as SQL over `transactions AS t`. `detect.evaluate` must agree with it."""

from swipewatch.db.lists import UNEXPIRED
from swipewatch.db.sql import Parameters
from swipewatch.domain import conditions as c
from swipewatch.domain.conditions import Expression, Kind, kind_of
from swipewatch.domain.lists import DIGITS, LETTERS, LONG_NUMBER, SPACES

_FIELDS = {
    "occurred_at": "(extract(epoch FROM t.occurred_at) * 1000000)",
    "hour": "extract(hour FROM t.occurred_at AT TIME ZONE 'UTC')",
    "weekday": "extract(isodow FROM t.occurred_at AT TIME ZONE 'UTC')",
    "bin": "left(t.bin, 6)",
    "bin8": "(CASE WHEN length(t.bin) = 8 THEN t.bin END)",
    "status": "t.status::text",
    "label": "t.label::text",
    "items": "ARRAY(SELECT item ->> 'name' FROM jsonb_array_elements(t.items) AS item)",
}
_ENUMS: dict[Expression, str] = {c.Field(name): name for name in ("status", "label")}


def condition_sql(node: Expression, p: Parameters) -> str:
    """True or false, and never NULL."""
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
            return f"coalesce(jsonb_typeof({_attribute(path, p)}) <> 'null', false)"
        case c.Comparison():
            return _comparison(node, p)
        case c.Among(value) | c.InList(value) if kind_of(value) is Kind.TEXTS:
            return (
                f"EXISTS (SELECT FROM unnest({value_sql(value, p)}) AS one WHERE {_member(node, 'one', p)})"
            )
        case c.Among(value) | c.InList(value):
            return f"coalesce({_member(node, value_sql(value, p), p)}, false)"
        case c.Contains(value, part, place):
            pattern = part.replace("\\", "\\\\").replace("%", r"\%").replace("_", r"\_")
            pattern = "%" * (place != "startswith") + pattern + "%" * (place != "endswith")
            return f"coalesce({_lower(value_sql(value, p))} LIKE {p(pattern, 'text')}, false)"
    raise TypeError(f"{type(node).__name__} is not a condition")


def value_sql(node: Expression, p: Parameters) -> str:
    """A number, a text or an array of texts. NULL where it is missing."""
    match node:
        case c.Number(value):
            return p(value, "numeric")
        case c.Text(value):
            return p(value, "text")
        case c.Field(name):
            return _FIELDS.get(name, f"t.{name}")
        case c.Attribute(path, kind):
            found = _attribute(path, p)
            if kind is Kind.TEXTS:
                strings = f"jsonb_path_query({found}, 'strict $[*] ? (@.type() == \"string\")', '{{}}', true)"
                return f"ARRAY(SELECT string #>> '{{}}' FROM {strings} AS string)"
            text = f"(CASE WHEN jsonb_typeof({found}) NOT IN ('object', 'array') THEN {found} #>> '{{}}' END)"
            return (
                text
                if kind is Kind.TEXT
                else f"(CASE WHEN {text} ~ '^{c.NUMERIC}$' THEN {text}::numeric END)"
            )
        case c.Absolute(value):
            return f"abs({value_sql(value, p)})"
        case c.Length(value) if kind_of(value) is Kind.TEXTS:
            return f"coalesce(cardinality({value_sql(value, p)}), 0)"
        case c.Length(c.Attribute(path) as value):
            found = _attribute(path, p)
            size = f"CASE WHEN jsonb_typeof({found}) = 'array' THEN jsonb_array_length({found}) END"
            return f"coalesce(length({value_sql(value, p)}), {size})"
        case c.Length(value):
            return f"length({value_sql(value, p)})"
        case c.Arithmetic("/", left, right):
            return f"({_exact(left, p)} / nullif({_exact(right, p)}, 0))"
        case c.Arithmetic("%", left, right):
            return f"mod(round({_exact(left, p)}, 4), nullif(round({_exact(right, p)}, 4), 0))"
        case c.Arithmetic(operator, left, right):
            return f"({_exact(left, p)} {operator} {_exact(right, p)})"
    raise TypeError(f"{type(node).__name__} is not a value")


def _attribute(path: tuple[str, ...], p: Parameters) -> str:
    return "t.attributes" + "".join(f" -> {p(step, 'text')}" for step in path)


def _exact(node: Expression, p: Parameters) -> str:
    """Arithmetic is done in numeric, which unlike double precision can't fail by overflow or underflow."""
    return f"{value_sql(node, p)}::numeric"


def _comparison(node: c.Comparison, p: Parameters) -> str:
    operator = "=" if node.operator == "==" else node.operator
    if node.computed:
        left, right = _exact(node.left, p), _exact(node.right, p)
        side = f"CASE WHEN abs(a - b) <= greatest({c.NEAR}, {c.NEAR_SHARE} * abs(a)) THEN 0 ELSE a - b END"
        sides = f"(SELECT {left}, {right} OFFSET 0) AS sides (a, b)"
        return f"coalesce((SELECT {side} {operator} 0 FROM {sides}), false)"
    if node.left in _ENUMS and isinstance(node.right, c.Text):  # Much quicker than as text.
        left, right = f"t.{_ENUMS[node.left]}", p(node.right.value, _ENUMS[node.left])
    else:
        left, right = value_sql(node.left, p), value_sql(node.right, p)
    # Spelled with AND rather than coalesce, so that an index can serve it.
    return f"({left} {operator} {right} AND {left} IS NOT NULL AND {right} IS NOT NULL)"


def _lower(text: str) -> str:
    return f"replace(lower({text} COLLATE pg_c_utf8), '\u03c2', '\u03c3') COLLATE \"C\""


def _member(node: c.Among | c.InList, text: str, p: Parameters) -> str:
    folded = _lower(f"btrim({text}, '{SPACES}')")
    if isinstance(node, c.Among):
        return f"{folded} = ANY({p(sorted(node.options), 'text[]')})"
    packed = f"convert_to(translate({folded}, ' -', ''), 'UTF8')"
    digest = f"left(encode(sha256({p(node.salt, 'bytea')} || {packed}), 'hex'), 32)"
    key = f"""CASE WHEN length({text}) > 10 AND {folded} ~ '{LONG_NUMBER}'
        THEN translate({digest}, '{DIGITS}', '{LETTERS}') ELSE {folded} END"""
    name = p(node.name, "text")
    item = f"SELECT FROM list_items WHERE list = {name} AND {UNEXPIRED}"
    return f"""((SELECT require_list({name}))
        AND (EXISTS ({item} AND key = {key}) OR EXISTS ({item} AND number_key = {key})))"""
