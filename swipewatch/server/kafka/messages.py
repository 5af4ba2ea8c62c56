"""Turns a Kafka message, as producers usually write one, into the JSON that `POST /ingest` takes."""

import re
from datetime import datetime, timedelta
from decimal import Decimal
from uuid import UUID

import msgspec
from confluent_kafka import Message
from msgspec import Raw

from swipewatch.domain.problems import Problem
from swipewatch.domain.time import EARLIEST
from swipewatch.ingest.validate import Rejection
from swipewatch.server.kafka.registry import URL_PROPERTY, Registry, Unreadable

# Schema Registry's frame is a byte 0 and a four-byte number, or a byte 1 and a GUID. It comes before the
# payload, or else in this header.
_FRAME = re.compile(rb"\x00.{4}|\x01.{16}", re.DOTALL)
_FRAME_HEADER = "__value_schema_id"
_TIMES = ("occurredAt", "labelledAt")
_NUMBER = re.compile(rb'"?([0-9]{1,19}(?:\.[0-9]{1,20})?(?:[eE]\+?[0-9]{1,2})?)"?')
# Since 2001, the count of seconds since 1970 has had 10 digits. Each finer unit adds three.
_MICROSECONDS_BY_DIGITS = {10: Decimal(10**6), 13: Decimal(10**3), 16: Decimal(1), 19: Decimal("0.001")}

_read_fields = msgspec.json.Decoder(dict[str, Raw]).decode


async def as_json(message: Message, registry: Registry | None) -> bytes | Rejection:
    try:
        return _with_iso_times(await _unframed(message, registry))
    except Unreadable as error:
        return Rejection(None, (Problem("UNREADABLE", str(error)),))


async def _unframed(message: Message, registry: Registry | None) -> bytes:
    payload = message.value() or b""
    header = dict(message.headers() or ()).get(_FRAME_HEADER)
    if not isinstance(header, bytes) or not (frame := _FRAME.match(header)):
        if not (frame := _FRAME.match(payload)):
            return payload
        payload = payload[frame.end() :]
    if registry:
        magic, name = frame[0][0], frame[0][1:]
        return await registry.as_json(UUID(bytes=name) if magic else int.from_bytes(name), payload)
    if not payload.lstrip().startswith(b"{"):
        raise Unreadable(f"it has Schema Registry's frame, and is not JSON: for Avro, set {URL_PROPERTY}")
    return payload


def _with_iso_times(text: bytes) -> bytes:
    """Rewrites times that count from 1970. What can't be read is left for validation to explain."""
    try:
        fields = _read_fields(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return text
    times = {name: time for name in _TIMES if name in fields and (time := _epoch_time(fields[name]))}
    return msgspec.json.encode(fields | times) if times else text


def _epoch_time(value: Raw) -> datetime | None:
    if match := _NUMBER.fullmatch(bytes(value)):
        count = Decimal(match[1].decode())
        if unit := _MICROSECONDS_BY_DIGITS.get(count.adjusted() + 1):
            return EARLIEST + timedelta(microseconds=int(count * unit))
    return None
