"""The API's own scalars. A field typed `datetime`, `Decimal` or `timedelta` gets the matching one."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, NewType

import msgspec
import strawberry
from strawberry.scalars import JSON
from strawberry.types.scalar import ScalarDefinition

from swipewatch.domain.money import to_decimal
from swipewatch.domain.problems import Refusal
from swipewatch.domain.time import format_duration, parse_duration

Count = NewType("Count", int)

_WithOffset = Annotated[datetime, msgspec.Meta(tz=True)]


def _read_instant(value: object) -> datetime:
    try:
        instant: datetime = msgspec.convert(value, _WithOffset)
    except ValueError as error:
        raise Refusal('a DateTime is RFC 3339 with an offset, such as "2024-05-01T12:00:00Z"') from error
    return instant


def _write_instant(instant: datetime) -> str:
    return instant.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _read_decimal(value: object) -> Decimal:
    try:
        return to_decimal(value)
    except Refusal as refusal:
        raise Refusal(f"this value {refusal}") from refusal


def _read_count(value: object) -> int:
    number = int(value) if isinstance(value, float) and value.is_integer() else value
    if type(number) is not int or not -(2**63) <= number < 2**63:
        raise Refusal("a Count is a 64-bit whole number, with no quotes")
    return number


SCALARS: dict[object, ScalarDefinition] = {
    datetime: strawberry.scalar(
        name="DateTime",
        description="RFC 3339 with an offset, to the microsecond. Written in UTC.",
        parse_value=_read_instant,
        serialize=_write_instant,
    ),
    Decimal: strawberry.scalar(
        name="Decimal",
        description="An exact decimal, up to four places. Written as a string; "
        "read from a string or a JSON number.",
        parse_value=_read_decimal,
        serialize=str,
    ),
    timedelta: strawberry.scalar(
        name="Duration",
        description="A whole number and a unit: 30s, 10m, 24h, 7d. A day is 24 hours.",
        parse_value=lambda value: parse_duration(str(value)),
        serialize=format_duration,
    ),
    Count: strawberry.scalar(
        name="Count",
        description="A 64-bit whole number, as a JSON number: a year at 1,000 "
        "transactions a second overflows Int.",
        parse_value=_read_count,
        serialize=int,
    ),
    JSON: strawberry.scalar(name="JSON", description="Any JSON value."),
}
