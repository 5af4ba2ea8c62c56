"""What a request to `/import` asks for."""

from typing import NamedTuple, cast, get_args
from urllib.parse import parse_qsl

from swipewatch.domain.imports import ImportKind
from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.doubts import Argument
from swipewatch.ingest.files.options import EqualRows, Options, one_of

_LONGEST_NAME = 255


class Job(NamedTuple):
    author: str
    name: str
    kind: ImportKind
    options: Options
    equal_rows: EqualRows | None
    dry_run: bool


def read_job(header: bytes, author: str, currency: str) -> Job:
    """`header` has the file's name and the command's options, written as a query string is."""
    try:
        pairs = parse_qsl(header.decode(), keep_blank_values=True, errors="strict")
    except UnicodeError:
        raise Refusal("the options are not UTF-8 text") from None
    given = dict(pairs)

    def chosen(option: str, *choices: str) -> str | None:
        try:
            return one_of(*choices)(given[option]) if option in given else None
        except Refusal as refusal:
            raise Refusal(f"--{option}: {refusal}") from None

    name = "".join(char if char.isprintable() else " " for char in given.get("name", "")).strip()
    if len(name) > _LONGEST_NAME:
        raise Refusal(f"the file's name is over the limit of {_LONGEST_NAME} characters")
    kind = chosen("as", *map(str.lower, ImportKind)) or "transactions"
    reading = [Argument(*pair) for pair in pairs if pair[0] not in ("name", "as", "equal-rows", "dry-run")]
    return Job(
        author,
        name or "upload",
        ImportKind(kind.upper()),
        Options().with_arguments(reading, currency),
        cast(EqualRows | None, chosen("equal-rows", *get_args(EqualRows))),
        chosen("dry-run", "true", "false") == "true",
    )
