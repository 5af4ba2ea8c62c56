"""Erases a person from monitors' filters and from incidents' keys. The caller holds the monitor lock."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any

from msgspec.structs import replace

from swipewatch.db.connection.database import Connection
from swipewatch.db.tables.monitors import all_monitors
from swipewatch.db.write import monitoring
from swipewatch.detect.language.renaming import new_name, renamed
from swipewatch.domain.dimensions import Dimension
from swipewatch.domain.saved_filters import parts_of
from swipewatch.domain.text import fold
from swipewatch.domain.transaction import TRACES


async def named_by_monitors(connection: Connection, field: str, values: Collection[str]) -> set[str]:
    """Those of these devices, addresses or emails that a monitor may name, or that an incident is about."""
    filters = [each.definition.where for each in await all_monitors(connection)]
    text = fold(" ".join(value for where in filters for value in _texts(where, field)))
    in_filters = {value for value in values if fold(value) in text}
    return in_filters | await monitoring.keys_among(connection, Dimension[field.upper()], values)


async def scrub_monitors(connection: Connection, names: Mapping[str, Mapping[str, str]]) -> tuple[str, ...]:
    """`names` has the new id of each old one, by field. Returns the monitors whose filters changed."""
    for field, new in names.items():
        await monitoring.rename_keys(connection, Dimension[field.upper()], new)
    # Even a device that others share would tell who an erased card beside it was.
    erased = [*names["account"].values(), *names["card"].values()]
    for field in TRACES:
        await monitoring.detach_keys(connection, Dimension[field.upper()], erased)
    changed = set()
    for monitor in await all_monitors(connection):
        where = deepcopy(monitor.definition.where)
        for part in parts_of(where):
            for field in names.keys() & part.keys():
                part[field] = [new_name(names, field, value) or value for value in part[field]]
            if "condition" in part:
                part["condition"] = renamed(part["condition"], names)
        if where != monitor.definition.where:
            await monitoring.redefine(connection, monitor, replace(monitor.definition, where=where))
            changed.add(monitor.name)
    return tuple(sorted(changed))


def _texts(where: Mapping[str, Any], field: str) -> list[str]:
    return [text for part in parts_of(where) for text in (*part.get(field, ()), part.get("condition", ""))]
