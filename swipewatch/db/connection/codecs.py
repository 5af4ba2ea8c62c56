"""Binary asyncpg codecs for jsonb, tsvector and our enums."""

from enum import StrEnum
from typing import Any

import asyncpg
import msgspec

from swipewatch.domain.transaction import Label, Outcome, Status

_ENUMS: dict[str, type[StrEnum]] = {"status": Status, "label": Label, "outcome": Outcome}
# A tsvector is a count of words, then each word with a closing NUL and a two-byte count of positions.
_WORD_END = "\0\0\0"
# While Citus hides its shards from the catalog, asyncpg takes most of a second to look up each kind of array.
_SHOW_SHARDS = "set_config('citus.override_table_visibility', 'off', false)"


async def set_codecs(connection: "asyncpg.Connection[asyncpg.Record]") -> None:
    own = await connection.fetchval(f"SELECT current_schema(), {_SHOW_SHARDS}")
    codecs: list[tuple[str, str, Any, Any]] = [
        ("pg_catalog", "jsonb", _encode_json, _decode_json),
        ("pg_catalog", "tsvector", _encode_words, _decode_words),
    ]
    for name, enum in _ENUMS.items():
        codecs.append((own, name, str.encode, {member.encode(): member for member in enum}.__getitem__))
    for schema, name, encoder, decoder in codecs:
        await connection.set_type_codec(
            name, schema=schema, encoder=encoder, decoder=decoder, format="binary"
        )


def _encode_json(value: object) -> bytes:
    return b"\x01" + msgspec.json.encode(value)  # The first byte is jsonb's version.


def _decode_json(data: bytes) -> Any:
    return msgspec.json.decode(data[1:])


def _encode_words(text: str) -> bytes:
    words = set(text.split())
    return len(words).to_bytes(4) + _WORD_END.join([*words, ""]).encode()


def _decode_words(data: bytes) -> str:
    return data[4:].decode().replace(_WORD_END, " ")
