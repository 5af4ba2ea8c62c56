"""The lines of the reply to `POST /import`. Any number of `Progress` come first, and then one other."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from swipewatch.ingest.files.doubts import Answer


class Event(Struct, tag=str.lower, rename="camel"):
    def as_line(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


class Progress(Event):
    rows: int
    total: int


class Refused(Event):
    code: str
    message: str


class Question(Struct):
    """A doubt or an assumption, and the answers that settle or replace it."""

    text: str
    answers: list[dict[str, Any]]

    @classmethod
    def of(cls, text: str, answers: Sequence[Answer]) -> "Question":
        return cls(
            text,
            [
                {"when": answer.when, "arguments": [each._asdict() for each in answer.arguments]}
                for answer in answers
            ],
        )


class Doubts(Event):
    doubts: list[Question]


class Source(Struct):
    field: str
    columns: str
    style: str | None


class Rejection(Struct):
    line: int
    message: str


class Preview(Event):
    format: str
    columns: list[str]  # Those that a field can be read from.
    mapping: list[Source]
    id_sources: list[str]
    attributes: Sequence[str]
    dropped: dict[str, str]
    assumptions: list[Question]
    first_rows: list[dict[str, Any]]
    first_rejected: list[Rejection]
    readable: int
    rejected: int
    skipped: int


class Imported(Event):
    id: str
    recorded: int
    duplicates: int
    rejected: int
    skipped: int
    notes: list[str]
