"""A `TransactionFilter` as JSON, which is how a monitor keeps one. `schema.saved_filters` reads it."""

from collections.abc import Iterator, Mapping
from typing import Any


def parts_of(where: Mapping[str, Any]) -> Iterator[Any]:
    """The filter, and each filter inside it."""
    yield where
    for inner in (*where.get("or", ()), where.get("not"), where.get("cardHas")):
        if inner:
            yield from parts_of(inner)


def conditions_in(where: Mapping[str, Any]) -> list[str]:
    return [part["condition"] for part in parts_of(where) if "condition" in part]
