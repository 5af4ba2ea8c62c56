"""Reads the cursor of a list that is in order of one id or one number."""

from typing import Annotated

from msgspec import Meta

from swipewatch.resolvers.paging import read_cursor

_Id = Annotated[str, Meta(pattern=r"^[^\x00]*$")]
_Number = Annotated[int, Meta(ge=0, le=2**62)]


def id_after(cursor: str | None) -> str | None:
    return None if cursor is None else read_cursor(cursor, tuple[_Id])[0]


def number_after(cursor: str | None) -> int | None:
    return None if cursor is None else read_cursor(cursor, tuple[_Number])[0]
