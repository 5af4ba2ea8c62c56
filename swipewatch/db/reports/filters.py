"""A filter as SQL over a row `t`, of `transactions` or of a rollup."""

from collections.abc import Iterator

from swipewatch.db.amounts import field_sql
from swipewatch.db.reports.conditions import condition_sql
from swipewatch.db.reports.dimensions import has_any
from swipewatch.db.sql import SQL_TYPES, Parameters
from swipewatch.domain.filter import AnyOf, CardHas, Compare, Filter, Holds, In, Not, RaisedBy, Test, Words
from swipewatch.domain.time import EARLIEST, LATEST, Span

# With AND in place of CASE, PostgreSQL would look for an alert for every imported row, whose outcome is null.
IS_UNDER_REVIEW = """CASE WHEN t.outcome IN ('REVIEW', 'BLOCK')
    THEN EXISTS (SELECT FROM alerts WHERE seq = t.seq AND state = 'OPEN' OFFSET 0) ELSE false END"""
# The rules that raised the alert of a row `t`: those that hit it, were LIVE then, and raise alerts.
RAISED_BY = """ARRAY(
    SELECT r.name FROM jsonb_array_elements(t.explanation -> 'hits') WITH ORDINALITY AS hits (hit, place)
    JOIN rule_versions AS r ON r.name = (hit ->> 'name') COLLATE "C"
        AND r.version = (hit -> 'version')::integer
    WHERE r.mode = 'LIVE' AND r.action IN ('REVIEW', 'BLOCK') AND NOT r.silent AND hit -> 'exempt' IS NULL
    ORDER BY place
)"""


def where(filter: Filter, p: Parameters, *, nested: bool = False) -> str:
    """SQL that is true where the filter matches, and else false or NULL. Set `nested` under OR or NOT."""
    tests = (_test(test, p, nested) for test in filter.tests)
    return " AND ".join([*_bounds(filter.span, p), *tests]) or "true"


def _bounds(span: Span, p: Parameters) -> Iterator[str]:
    if span.start > EARLIEST:
        yield f"t.occurred_at >= {p(span.start, 'timestamptz')}"
    if span.end < LATEST:
        yield f"t.occurred_at < {p(span.end, 'timestamptz')}"


def _test(test: Test, p: Parameters, nested: bool) -> str:
    if own := p.own_sql(test):
        return own
    match test:
        case In(facet, keys):
            return has_any(facet, keys, p)
        case Compare(column, operator, value):
            return f"{field_sql(column)} {operator} {p(value, SQL_TYPES[column])}"
        case Words(beginnings):
            return p.has_words(beginnings)
        case Holds(condition):
            return f"({condition_sql(condition, p)})"
        case RaisedBy(names, only):
            named = p(names, "text[]")
            return f"(t.rules && {named} AND {RAISED_BY} && {named} AND {RAISED_BY} <@ {p(only, 'text[]')})"
        case CardHas(inner):
            # Under OR or NOT this can't become a join. DISTINCT helps the cards fit a hash table, without
            # which PostgreSQL scans them again for each row.
            # The hash lets either side use the index on cards.
            cards = f"SELECT {'DISTINCT' * nested} hashtext(t.card), t.card FROM transactions AS t"
            return f"(hashtext(t.card), t.card) IN ({cards} WHERE {where(inner, p)})"
        case AnyOf(options):
            return f"({' OR '.join(f'({where(option, p, nested=True)})' for option in options) or 'false'})"
        case Not(inner):
            return f"({where(inner, p, nested=True)}) IS NOT TRUE"
    raise TypeError(f"{type(test).__name__} must be resolved before it becomes SQL")
