"""Monitors: their definitions, and saving them."""

from datetime import datetime, timedelta
from typing import Any

import strawberry
from strawberry.scalars import JSON

from swipewatch.domain import monitors as domain
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.metrics import Measure
from swipewatch.domain.monitors import BOUNDS, Definition, Deviation, Watch
from swipewatch.monitors.saving import check_definition
from swipewatch.monitors.starters import STARTER_MONITORS, Starter
from swipewatch.resolvers import monitors
from swipewatch.resolvers.context import Context
from swipewatch.schema.fields import Info, Problem, described, optional, serves
from swipewatch.schema.filters import FloatRange, TransactionFilter
from swipewatch.schema.saved_filters import read_watch, storable
from swipewatch.schema.scalars import Count

strawberry.enum(Deviation)


@strawberry.input(description="Give `range` or `unusual`.")
class MonitorInput:
    where: TransactionFilter | None = optional("With no range of time.")
    by: list[Dimension] | None = optional("Each key is watched by itself. Left out, all are taken together.")
    measure: Measure
    over: timedelta = described("The window that each check looks back over, in whole minutes.")
    range: FloatRange | None = optional("It fires while the measure is in this range.")
    unusual: Deviation | None = optional(
        "It fires while the measure is far from what that key usually shows at this time of the week."
    )
    min_count: int | None = optional(
        "A key fires only with this many transactions in the window, or if it is silent, with this many "
        "as a rule. By default 5 for `unusual`, and 1 for `range`."
    )
    time_zone: str | None = optional("Whose clock the week follows, for `unusual`. By default UTC.")
    paused: bool | None = optional("It is kept, but not checked.")

    async def read(self, context: Context) -> Watch:
        bounds = {name: at for name in BOUNDS if (at := getattr(self.range, name, None)) is not None}
        definition = Definition(
            where=storable(context.runtime.secret, self.where),
            by=tuple(self.by or ()),
            measure=self.measure,
            over=self.over,
            range=bounds if self.range else None,
            unusual=self.unusual,
            min_count=self.min_count,
            time_zone=self.time_zone or "UTC",
            paused=bool(self.paused),
        )
        check_definition(definition)
        return await read_watch(context, definition)


def _bound(name: str) -> Any:
    def resolve(bounds: strawberry.Parent[dict[str, float]]) -> float | None:
        return bounds.get(name)

    return strawberry.field(resolve)


@strawberry.type
class MonitorRange:
    gt = _bound("gt")
    gte = _bound("gte")
    lt = _bound("lt")
    lte = _bound("lte")


@strawberry.type(description="What a monitor watches, as `MonitorInput` gave it.")
class MonitorDefinition:
    where: JSON | None = described("A `TransactionFilter`, with ids in place of card numbers.")
    by: list[Dimension]
    measure: Measure
    over: timedelta
    range: MonitorRange | None
    unusual: Deviation | None
    min_count: int | None
    time_zone: str
    paused: bool
    step: timedelta = described("The time between two checks: a minute, or more for a long window.")


@strawberry.type
class Monitor:
    name: str
    version: Count = described("Goes up whenever it is changed.")
    definition: MonitorDefinition
    saved_at: datetime
    saved_by: str
    retired_at: datetime | None = described("When it was changed or deleted, if it is an old incident's.")
    checked_at: datetime | None = described("The time of its last check.")
    problem: str | None = described("Why it is not being checked, or not fully.")

    @serves(Count)
    @staticmethod
    async def open_incident_count(monitor: strawberry.Parent[domain.Monitor], info: Info) -> int:
        return await monitors.open_count(info.context, monitor)


@strawberry.type(description="A monitor that suits most stores, to be saved as it is or changed first.")
class StarterMonitor:
    name: str
    description: str
    definition: MonitorDefinition


@strawberry.type
class MonitorPayload:
    monitor: Monitor | None
    errors: list[Problem]


@strawberry.type
class Query:
    @serves(list[Monitor], "In order of name.")
    async def monitors(self, info: Info) -> list[domain.Monitor]:
        return await monitors.monitors(info.context)

    @serves(list[StarterMonitor])
    def starter_monitors(self) -> tuple[Starter, ...]:
        return STARTER_MONITORS


@strawberry.type
class Mutation:
    @serves(
        MonitorPayload,
        "Creates the monitor, which is checked from now, or replaces the one with this name. A change closes "
        "its open incidents. With `version`, it is refused unless that is still its own; 0 stands for none.",
    )
    async def save_monitor(
        self, info: Info, name: str, monitor: MonitorInput, version: Count | None = None
    ) -> monitors.MonitorPayload:
        return await monitors.save(info.context, name, lambda: monitor.read(info.context), version)

    @serves(
        MonitorPayload,
        "Its open incidents close, and all its incidents are kept. `version` is as for saving.",
    )
    async def delete_monitor(
        self, info: Info, name: str, version: Count | None = None
    ) -> monitors.MonitorPayload:
        return await monitors.delete(info.context, name, version)
