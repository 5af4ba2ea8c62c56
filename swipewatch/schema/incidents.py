"""Incidents: those of saved monitors, and those that a backtest finds."""

from datetime import datetime
from typing import Annotated

import strawberry

from swipewatch.domain import monitors as domain
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.monitors import Deviation, Ending
from swipewatch.resolvers import activity, monitors
from swipewatch.resolvers.subscriptions import EventSource
from swipewatch.schema.activity import Activity
from swipewatch.schema.fields import Info, described, serves
from swipewatch.schema.monitors import Monitor, MonitorDefinition, MonitorInput
from swipewatch.schema.paging import Edge, PageInfo
from swipewatch.schema.saved_filters import read_watch
from swipewatch.schema.scalars import Count

strawberry.enum(
    Ending,
    name="IncidentEnding",
    description="RECOVERED: the measure came back. FADED: it has long had too few transactions to tell, or "
    "what it shows has become usual. MONITOR_CHANGED: the monitor was changed, paused or deleted.",
)

Found = strawberry.Parent[domain.Incident]


@strawberry.type(description="The measure over the window that ends at one time.")
class IncidentPoint:
    at: datetime
    value: float | None = described("Null for a rate or a mean of no transactions.")
    expected: float | None = described("Null for a monitor with a `range`, as the next two are.")
    low: float | None = described("From this to `high`, a value is not unusual.")
    high: float | None


@strawberry.type(description="One key's part in the change, at the incident's worst check.")
class IncidentCause:
    key: str | None
    share: float = described("Of the whole change. It passes 1 where other keys moved the other way.")
    count: Count = described("Its transactions in the window.")
    value: float | None = described("Its own measure.")
    expected: float | None = described("Its own measure in the same window of earlier weeks.")


@strawberry.type(description="One key of one monitor, from the check that fired until it recovered.")
class Incident:
    id: strawberry.ID | None = described("Null in a backtest, as `monitor` and `cursor` are.")
    monitor: Monitor | None = described("As it was when this opened.")
    definition: MonitorDefinition
    key: list[str | None] = described("One value for each dimension of `definition.by`.")
    deviation: Deviation = described("LOW or HIGH.")
    started_at: datetime = described("The time of the first check that fired.")
    ended_at: datetime | None = described("The first check of its recovery. Null while it is open.")
    ending: Ending | None
    worst_at: datetime = described("The check at which it was furthest off.")
    value: float = described("The measure at `worstAt`.")
    expected: float | None = described("What was usual at `worstAt`. Null for a monitor with a `range`.")

    @serves(str | None, "For the subscription's `after`.")
    @staticmethod
    def cursor(incident: Found) -> str | None:
        return incident.cursor if incident.id else None

    @serves(list[IncidentPoint] | None, "From a while before it until a while after, from today's rows.")
    @staticmethod
    async def chart(incident: Found, info: Info) -> list[domain.ChartPoint]:
        return await monitors.chart(
            info.context, await read_watch(info.context, incident.definition), incident
        )

    @serves(
        list[IncidentCause] | None,
        "The merchants, BINs, countries or other keys that explain the change, the largest part first.",
    )
    @staticmethod
    async def causes(incident: Found, info: Info, by: Dimension, first: int = 5) -> list[domain.Cause]:
        watch = await read_watch(info.context, incident.definition)
        return await monitors.causes(info.context, watch, incident, by, first)

    @serves(Activity | None, "The key's transactions, from the first window that fired until the end.")
    @staticmethod
    async def activity(incident: Found, info: Info) -> activity.Activity:
        return monitors.activity(info.context, await read_watch(info.context, incident.definition), incident)


@strawberry.type
class IncidentConnection:
    nodes: list[Incident]
    edges: list[Edge[Incident]]
    page_info: PageInfo
    live_cursor: str = described("Subscribe to `incidents` after this, and no change to the list is missed.")

    @serves(Count)
    @staticmethod
    async def total_count(page: strawberry.Parent[monitors.IncidentPage], info: Info) -> int:
        return await monitors.total_count(info.context, page)


@strawberry.type
class Query:
    @serves(Incident | None)
    async def incident(self, info: Info, id: strawberry.ID) -> domain.Incident | None:
        return await monitors.incident(info.context, id)

    @serves(IncidentConnection, "The last to start first. `monitor` is a monitor's name.")
    async def incidents(
        self,
        info: Info,
        monitor: str | None = None,
        open: bool | None = None,
        first: int = 50,
        after: str | None = None,
    ) -> monitors.IncidentPage:
        return await monitors.incidents(info.context, monitor, open, first, after)

    @serves(
        list[Incident],
        "The incidents that the monitor would have opened had it been saved at `from`, the oldest first. It "
        "reads today's rows, statuses and labels. `skip` and `first` pick some of them, as for a chart.",
    )
    async def backtest_monitor(
        self,
        info: Info,
        monitor: MonitorInput,
        from_: Annotated[datetime, strawberry.argument(name="from")],
        to: datetime,
        skip: int = 0,
        first: int | None = None,
    ) -> list[domain.Incident]:
        watch = await monitor.read(info.context)
        return await monitors.backtest(info.context, watch, from_, to, skip, first)


@strawberry.type
class Subscription:
    @serves(
        Incident,
        "Each incident once as it opens, and once more, with `endedAt`, as it closes. With `after` (an "
        "`Incident.cursor` or a `liveCursor`), first all that came after it; without, from now.",
    )
    def incidents(self, monitor: str | None = None, after: str | None = None) -> EventSource:
        return monitors.follow(monitor, after)
