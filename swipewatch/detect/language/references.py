"""Fills in what a condition refers to in the store: the names of categories, and saved risk tables."""

from collections.abc import Iterable
from decimal import Decimal

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables import risk_tables
from swipewatch.detect.language.categories import widened_tests
from swipewatch.detect.language.source import Fault, unknown
from swipewatch.domain import conditions as c
from swipewatch.domain.risk import BASE_RISK


async def references(
    connection: Connection, conditions: Iterable[c.Expression], *, in_memory: bool = False
) -> dict[c.Expression, c.Expression]:
    """Replacements for `c.rewritten`.

    PostgreSQL looks up the risks of stored rows, so a table's entries are read only for `in_memory` rows.
    """
    conditions = list(conditions)
    changes = await widened_tests(connection, conditions)
    reads = {read for condition in conditions for read in c.risks_in(condition)}
    saved = await risk_tables.all_tables(connection) if reads else {}
    for read in reads:
        if table := saved.get(read.name):
            entries = await risk_tables.entries(connection, read.name) if in_memory else []
            risks = c.Risks(table.saved_at, table.learned_until, dict(entries))
            changes[read] = c.SavedRisk(read.name, table.key, risks)
        else:  # It was deleted after the condition was checked, and no decision may fail for that.
            changes[read] = c.Number(Decimal(BASE_RISK))
    return changes


async def require_risk_tables(connection: Connection, condition: c.Expression, text: str = "") -> None:
    """Raises a `Fault` at the first name of a risk table that is not saved."""
    reads = c.risks_in(condition)
    saved = await risk_tables.all_tables(connection) if reads else {}
    for name in (read.name for read in reads if read.name not in saved):
        start = max(0, text.find(written := f"risk.{name}"))
        raise Fault(unknown("risk table", name, saved), text, start, min(len(text), start + len(written)))
