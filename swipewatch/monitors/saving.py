"""Checking, saving and deleting monitors."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from swipewatch.db.connection.database import Connection, Database
from swipewatch.db.reports.dimensions import DIMENSION_SQL
from swipewatch.db.tables import monitors
from swipewatch.db.tables.audit import audit
from swipewatch.db.write import monitoring
from swipewatch.db.write.lock import Write, locked
from swipewatch.domain.calendar import zone_named
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.monitors import BOUNDS, MINUTE, Definition, Monitor
from swipewatch.domain.names import read_name
from swipewatch.domain.problems import Refusal
from swipewatch.domain.saved_filters import parts_of
from swipewatch.domain.time import format_duration
from swipewatch.limits import Limits

MAX_DIMENSIONS = 4
LONGEST_WINDOW, LONGEST_UNUSUAL_WINDOW = timedelta(days=366), timedelta(days=7)

_OF_TIME = ("from", "to", "last", "labelled", "asOf")

# By name, each monitor's new definition, or None to delete it.
Edits = Mapping[str, Definition | None]


def check_definition(definition: Definition) -> None:
    """Refuses one that could never fire, or that would mislead. Its filter's values are not read here."""
    _check_trigger(definition)
    _check_grouping(definition)
    zone_named(definition.time_zone)
    longest = LONGEST_UNUSUAL_WINDOW if definition.unusual else LONGEST_WINDOW
    if definition.over % MINUTE or not MINUTE <= definition.over <= longest:
        kind = " for `unusual`" if definition.unusual else ""
        message = f"`over` is a whole number of minutes, from 1m to {format_duration(longest)}{kind}"
        raise Refusal(message, field="over")
    if definition.min_count is not None and definition.min_count < 1:
        raise Refusal("`minCount` is 1 or more", field="minCount")
    if timed := [name for part in parts_of(definition.where) for name in _OF_TIME if name in part]:
        message = f"a monitor's filter can't have `{timed[0]}`: each check looks back by `over`"
        raise Refusal(message, field="where")
    one_currency = Dimension.CURRENCY in definition.by or len(definition.where.get("currency", ())) == 1
    if definition.formula.money and not one_currency:
        message = "amounts of several currencies can't be added: give `where.currency`, or group by CURRENCY"
        raise Refusal(message, code="MIXED_CURRENCIES", field="measure")


def _check_trigger(definition: Definition) -> None:
    bounds = definition.range
    if (bounds is None) == (definition.unusual is None):
        raise Refusal("give `range` or `unusual`, and not both", field="range")
    if bounds is None:
        return
    if not bounds:
        raise Refusal("`range` needs a bound, as in {lt: 0.8}", field="range")
    if definition.formula.is_rate and max(bounds.values()) > 1:
        raise Refusal(f"{definition.measure} is from 0 to 1: for 80%, give 0.8", field="range")
    inside = [min(bounds.values()) - 1, max(bounds.values()) + 1]
    inside += [(one + other) / 2 for one in bounds.values() for other in bounds.values()]
    if not any(all(BOUNDS[name](value, bound) for name, bound in bounds.items()) for value in inside):
        message = (
            "no value is in this `range`. It holds the values that fire, so save a monitor for each side"
        )
        raise Refusal(message, field="range")


def _check_grouping(definition: Definition) -> None:
    if len(set(definition.by)) != len(definition.by) or len(definition.by) > MAX_DIMENSIONS:
        raise Refusal(f"`by` takes up to {MAX_DIMENSIONS} different dimensions", field="by")
    for dimension in definition.by:
        check_dimension(dimension)


def check_dimension(dimension: Dimension) -> None:
    if DIMENSION_SQL[dimension].grain:
        raise Refusal(f"a monitor follows the clock by itself, so it can't be by {dimension}", field="by")
    # An incident keeps its key, and erasure can't tell whose last four digits or attribute that was.
    if dimension is Dimension.LAST4:
        raise Refusal("a monitor can't be by LAST4: use CARD", field="by")
    if dimension is Dimension.ATTRIBUTE:
        raise Refusal("a monitor can't be by ATTRIBUTE: test it in `where.condition`", field="by")


async def save_monitor(
    db: Database,
    author: str,
    name: str,
    definition: Definition,
    since: datetime | None = None,
    version: int | None = None,
) -> Monitor:
    """It is checked from `since`, which is now unless it is given. Saving it unchanged does nothing."""
    name = read_name(name)
    async with monitoring.monitoring(db) as connection:
        await _unless_replaced(connection, name, version)
        if edits := await stage(connection, {name: definition}, author, db.settings.limits, since):
            async with locked(connection) as write:
                await log_edits(write, edits, author)
        return next(each for each in await monitors.current_monitors(connection) if each.name == name)


async def delete_monitor(db: Database, author: str, name: str, version: int | None = None) -> Monitor:
    async with monitoring.monitoring(db) as connection:
        if (found := await _unless_replaced(connection, name, version)) is None:
            raise Refusal("there is no monitor of this name", code="NOT_FOUND", field="name")
        edits = await stage(connection, {name: None}, author, db.settings.limits)
        async with locked(connection) as write:
            await log_edits(write, edits, author)
    return found


async def _unless_replaced(connection: Connection, name: str, seen: int | None) -> Monitor | None:
    """The monitor of this name. An edit is refused if it began from another version, where 0 is none."""
    found = next((each for each in await monitors.current_monitors(connection) if each.name == name), None)
    if seen not in (None, found.version if found else 0):
        if not found:
            message = "this monitor has been deleted since you opened it"
        elif seen:
            message = f"{found.saved_by} has changed this monitor since you opened it"
        else:
            message = f"{found.saved_by} has saved another monitor of this name"
        raise Refusal(message, code="CONFLICT", field="version")
    return found


async def stage(
    connection: Connection, edits: Edits, author: str, limits: Limits, since: datetime | None = None
) -> Edits:
    """Makes the edits under the monitor lock, and returns those that changed anything."""
    current = {each.name: each for each in await monitors.current_monitors(connection)}
    before: Edits = {name: each.definition for name, each in current.items()}
    check_room(sum(each is not None for each in {**before, **edits}.values()), limits)
    changed = {name: definition for name, definition in edits.items() if definition != before.get(name)}
    since = since or datetime.now(UTC) - timedelta(seconds=limits.monitor_grace_seconds)
    for name, definition in changed.items():
        if name in current:
            await monitoring.retire(connection, current[name])
        if definition:
            await monitoring.add(connection, name, definition, author, definition.last_check(since))
    return changed


def check_room(count: int, limits: Limits) -> None:
    if count > limits.monitors:
        raise Refusal(f"there is a limit of {limits.monitors} monitors", code="LIMIT", field="name")


async def log_edits(write: Write, edits: Edits, author: str) -> None:
    """The filter is left out, since it may name a person and the audit log is never erased."""
    for name, definition in edits.items():
        if definition is None:
            await audit(write, author, "deleteMonitor", name)
        else:
            detail = {"measure": definition.measure, "by": definition.by, "paused": definition.paused}
            await audit(write, author, "saveMonitor", name, detail)
