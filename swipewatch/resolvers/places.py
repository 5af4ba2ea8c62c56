"""Reads a place in a list that is in order of one id or one number: a cursor, or the number itself."""

from typing import Annotated

from msgspec import Meta

from swipewatch.resolvers.paging import read_cursor

_Id = Annotated[str, Meta(pattern=r"^[^\x00]*$")]
_Number = Annotated[int, Meta(ge=0, le=2**62)]


def read_serial(id: str) -> int:
    """The id of something that is numbered, as imports and models are. 0, which none has, for any other."""
    return int(id) if id.isascii() and id.isdecimal() and len(id) < 10 else 0


def id_after(cursor: str | None) -> str | None:
    return None if cursor is None else read_cursor(cursor, tuple[_Id])[0]


def number_after(cursor: str | None) -> int | None:
    return None if cursor is None else read_cursor(cursor, tuple[_Number])[0]
