"""A filter as SQL over a row `t`, of `transactions` or of a rollup."""

from collections.abc import Iterator
from typing import assert_never

from swipewatch.db.conditions import condition_sql
from swipewatch.db.facets import has_any
from swipewatch.db.sql import Parameters, words_query
from swipewatch.domain.filter import AnyOf, CardHas, Compare, Filter, Holds, In, Not, Test, Words
from swipewatch.domain.time import EARLIEST, LATEST, Span

_TYPES = {
    "amount": "numeric",
    "risk_score": "float8",
    "labelled_at": "timestamptz",
    "seq": "bigint",
    "import_id": "integer",
}


def where(filter: Filter, p: Parameters, *, nested: bool = False) -> str:
    """True where the filter matches. Elsewhere it is false or NULL. `nested`: it stands under OR or NOT."""
    tests = (_test(test, p, nested) for test in filter.tests)
    return " AND ".join([*_bounds(filter.span, p), *tests]) or "true"


def _bounds(span: Span, p: Parameters) -> Iterator[str]:
    if span.start > EARLIEST:
        yield f"t.occurred_at >= {p(span.start, 'timestamptz')}"
    if span.end < LATEST:
        yield f"t.occurred_at < {p(span.end, 'timestamptz')}"


def _test(test: Test, p: Parameters, nested: bool) -> str:
    match test:
        case In(facet, keys):
            return has_any(facet, keys, p)
        case Compare(column, operator, value):
            return f"t.{column} {operator} {p(value, _TYPES[column])}"
        case Words(beginnings):
            return f"t.words @@ {words_query(beginnings, p)}"
        case Holds(condition):
            return f"({condition_sql(condition, p)})"
        case CardHas(inner):
            # Nested, it can't be a join. Unless its rows fit a hash table, they are searched for each row.
            cards = "DISTINCT t.card" if nested else "t.card"
            return f"t.card IN (SELECT {cards} FROM transactions AS t WHERE {where(inner, p)})"
        case AnyOf(options):
            return f"({' OR '.join(f'({where(option, p, nested=True)})' for option in options) or 'false'})"
        case Not(inner):
            return f"({where(inner, p, nested=True)}) IS NOT TRUE"
    raise TypeError(f"{type(test).__name__} must be resolved before it becomes SQL")
