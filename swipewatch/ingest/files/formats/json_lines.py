"""JSON Lines, and a JSON array of the same objects."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TextIO

import msgspec

from swipewatch.domain.problems import Refusal
from swipewatch.ingest.files.formats.delimited import lines_of
from swipewatch.ingest.files.formats.raw_files import (
    MalformedRow,
    RawBatch,
    RawFile,
    batches_of,
    column_names,
)

_LARGEST_ARRAY = 100_000_000  # An array is read whole; lines are not.
_MOST_KEYS = 2_000
_DEEPEST = 3

Records = Iterator[tuple[int, dict[str, Any] | MalformedRow]]


def read_json(open_text: Callable[[], TextIO], encoding: str, *, array: bool) -> RawFile:
    def records() -> Records:
        with open_text() as text:
            yield from _elements(text) if array else _lines(text)

    keys: dict[str, Any] = {}
    for _, record in records():
        if isinstance(record, dict):
            keys.update(record)
            if len(keys) > _MOST_KEYS:
                raise Refusal(f'has over {_MOST_KEYS:,} different keys: put the free ones under "attributes"')
    if not keys:
        raise Refusal("holds no JSON object: write one on each line")
    columns = column_names(keys)

    def batches(wanted: Sequence[str]) -> Iterator[RawBatch]:
        rows = (
            (line, record if isinstance(record, MalformedRow) else list(map(record.get, keys)))
            for line, record in records()
        )
        return batches_of(rows, columns, wanted, typed=True)

    return RawFile(f"{'a JSON array' if array else 'JSON Lines'} in {encoding}", columns, batches)


def _lines(text: TextIO) -> Records:
    for number, line in enumerate(lines_of(text), 1):
        content = line.strip().removesuffix(",")
        if content and not content.startswith(("//", "#", "```")):
            yield number, _record(content)


def _elements(text: TextIO) -> Records:
    content = text.read(_LARGEST_ARRAY)
    if text.read(1):
        raise Refusal(f"is a JSON array of over {_LARGEST_ARRAY:,} characters: write it as JSON Lines")
    try:
        elements = msgspec.json.decode(content, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refusal(f"is not a JSON array: {error}") from None
    return ((number, _record(bytes(element).decode())) for number, element in enumerate(elements, 1))


def _record(content: str) -> dict[str, Any] | MalformedRow:
    try:
        return _flat(msgspec.json.decode(content, type=dict))
    except (msgspec.DecodeError, RecursionError) as error:
        return MalformedRow(f"is not a JSON object: {error}", content)


def _flat(record: dict[str, Any], depth: int = 1) -> dict[str, Any]:
    """Makes {"card": {"number": 1}} the column "card.number"."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict) and key != "attributes" and depth < _DEEPEST:
            flat.update((f"{key}.{inner}", cell) for inner, cell in _flat(value, depth + 1).items())
        else:
            flat[key] = value
    return flat
