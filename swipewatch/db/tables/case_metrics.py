"""A lead's figures: the backlog, and how cases ended."""

from typing import Any

from swipewatch.db.connection.database import Connection
from swipewatch.domain.cases import CaseDimension, CaseGroup, CaseMetrics, CasePriority
from swipewatch.domain.time import Span

# What each dimension adds to FROM, and its key.
_KEYS = {
    None: ("", "NULL::text"),
    CaseDimension.ANALYST: ("", "CASE WHEN state = 'CLOSED' THEN closed_by ELSE assignee END"),
    CaseDimension.RULE: (", unnest(rules) AS rule", "rule"),
    CaseDimension.PRIORITY: ("", "priority"),
}
_BACKLOG = """
    count(*) FILTER (WHERE state = 'OPEN') AS open_count,
    count(*) FILTER (WHERE state = 'SNOOZED') AS snoozed_count,
    count(*) FILTER (WHERE state = 'OPEN' AND assignee IS NULL) AS unassigned_count,
    count(*) FILTER (WHERE state = 'OPEN' AND due_at < now()) AS overdue_count,
    min(opened_at) FILTER (WHERE state = 'OPEN') AS oldest_opened_at
"""
_SECONDS = "WITHIN GROUP (ORDER BY date_part('epoch', closed_at - opened_at))"
_OUTCOMES = f"""
    count(*) AS closed_count,
    count(*) FILTER (WHERE label = 'FRAUD') AS fraud_count,
    count(*) FILTER (WHERE label = 'LEGITIMATE') AS legitimate_count,
    count(*) FILTER (WHERE label IS NULL) AS dismissed_count,
    count(*) FILTER (WHERE closed_at > due_at) AS late_count,
    percentile_cont(0.5) {_SECONDS} AS median_seconds_to_close,
    percentile_cont(0.9) {_SECONDS} AS p90_seconds_to_close
"""
# A case whose alerts have all moved to another has no outcome of its own.
_CLOSED = "state = 'CLOSED' AND alert_count > 0 AND closed_at >= $1 AND closed_at < $2"


async def case_groups(connection: Connection, by: CaseDimension | None, closed: Span) -> list[CaseGroup]:
    """Priorities come in their own order, and other keys with the busiest first."""
    joined, key = _KEYS[by]

    def grouped(totals: str, where: str) -> str:
        return f"SELECT {key} AS key, {totals} FROM cases {joined} WHERE {where} GROUP BY 1"

    rows = await connection.fetch(grouped(_BACKLOG, "state IN ('OPEN', 'SNOOZED')"))
    rows += await connection.fetch(grouped(_OUTCOMES, _CLOSED), *closed)
    merged: dict[Any, dict[str, Any]] = {row["key"]: {} for row in rows}
    for row in rows:
        merged[row["key"]] |= {name: value for name, value in row.items() if name != "key"}
    metrics = {key: CaseMetrics(**totals) for key, totals in merged.items()}
    if by is CaseDimension.PRIORITY:
        return [CaseGroup(each.name, metrics[each]) for each in CasePriority if each in metrics]
    groups = [CaseGroup(*each) for each in metrics.items()]
    return sorted(groups, key=lambda g: (-g.metrics.closed_count, -g.metrics.open_count, g.key or ""))
