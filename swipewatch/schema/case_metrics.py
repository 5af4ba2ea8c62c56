"""A lead's view of the cases."""

from datetime import datetime

import strawberry

from swipewatch.domain import cases as domain
from swipewatch.domain.cases import CaseDimension
from swipewatch.resolvers import cases
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.filters import TimeRange
from swipewatch.schema.scalars import Count

strawberry.enum(
    CaseDimension,
    description="ANALYST is whoever closed a case, or has it now. A case counts under each of its RULEs.",
)


@strawberry.type(description="The backlog as it stands, and the cases that were closed in the range.")
class CaseMetrics:
    open_count: Count
    snoozed_count: Count
    unassigned_count: Count = described("Of the open ones.")
    overdue_count: Count
    oldest_opened_at: datetime | None = described("Of the open ones.")
    closed_count: Count
    fraud_count: Count
    legitimate_count: Count
    dismissed_count: Count = described("Closed with no label.")
    late_count: Count = described("Closed after they were due.")
    median_seconds_to_close: float | None = described("From the first alert. Snoozes count.")
    p90_seconds_to_close: float | None = described("Nine in ten were closed sooner.")


@strawberry.type
class CaseGroup:
    key: str | None = described("By ANALYST, null is nobody.")
    metrics: CaseMetrics


@strawberry.type
class Query:
    @serves(CaseMetrics, "`closed` is all time if left out.")
    async def case_metrics(self, info: Info, closed: TimeRange | None = None) -> domain.CaseMetrics:
        return await cases.metrics(info.context, (closed or TimeRange()).span(info.context))

    @serves(list[CaseGroup], "Priorities in their order, and other keys with the most closed first.")
    async def case_groups(
        self, info: Info, by: CaseDimension, closed: TimeRange | None = None
    ) -> list[domain.CaseGroup]:
        return await cases.groups(info.context, by, (closed or TimeRange()).span(info.context))
