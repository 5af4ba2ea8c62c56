"""Reads Avro messages, with their writers' schemas from a Confluent Schema Registry."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from io import BytesIO
from typing import Any
from urllib.parse import quote
from uuid import UUID

import fastavro
import httpx
import msgspec
from cachetools import LRUCache
from fastavro.types import Schema

from swipewatch.domain.problems import Refusal, Unavailable
from swipewatch.live.webhooks.calls import authorities

# These are the names in the configuration files that Confluent hands out.
URL_PROPERTY = "schema.registry.url"
_LOGIN_PROPERTIES = ("basic.auth.user.info", "schema.registry.basic.auth.user.info")
_PROPERTY_PREFIXES = ("schema.registry.", "basic.auth.")

_TIMEOUT_SECONDS = 10
_KEPT_SCHEMAS = 1_000

Decoder = Callable[[bytes], bytes]


class Unreadable(Exception):
    """This message can't be decoded, though others may be."""


class Registry:
    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client
        self._decoders: LRUCache[int | UUID, Decoder] = LRUCache(_KEPT_SCHEMAS)

    async def as_json(self, schema_id: int | UUID, payload: bytes) -> bytes:
        if schema_id not in self._decoders:
            self._decoders[schema_id] = await self._decoder(schema_id)
        return self._decoders[schema_id](payload)

    async def _decoder(self, schema_id: int | UUID) -> Decoder:
        entry = await self._get(f"schemas/{'guids' if isinstance(schema_id, UUID) else 'ids'}/{schema_id}")
        kind = entry.get("schemaType", "AVRO")
        if kind == "JSON":
            return bytes
        if kind != "AVRO":
            raise Unreadable(f"its schema is {kind}, and only JSON and Avro can be read")
        return partial(_from_avro, await self._parse(entry, {}))

    async def _parse(self, entry: dict[str, Any], named: dict[str, Any]) -> Schema:
        """`named` gathers the types that a schema takes from other subjects."""
        for reference in entry.get("references") or ():
            if reference["name"] not in named:
                path = f"subjects/{quote(reference['subject'], safe='')}/versions/{reference['version']}"
                await self._parse(await self._get(path), named)
        try:
            return fastavro.parse_schema(msgspec.json.decode(entry["schema"]), named)
        except Exception as error:  # fastavro's errors have no common base.
            raise Unreadable(f"its Avro schema can't be read: {error!r}") from None

    async def _get(self, path: str) -> dict[str, Any]:
        try:
            response = await self._client.get(path)
        except httpx.HTTPError as error:
            raise Unavailable(f"the schema registry can't be reached ({error!r})") from None
        answer = f"the schema registry answers HTTP {response.status_code} for {path}"
        if response.is_server_error or response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            raise Unavailable(answer)
        if response.status_code == httpx.codes.NOT_FOUND:
            raise Unreadable(answer)
        if not response.is_success:
            raise Refusal(f"{answer}: check {URL_PROPERTY} and {_LOGIN_PROPERTIES[0]}")
        try:
            return msgspec.json.decode(response.content, type=dict[str, Any])
        except msgspec.DecodeError:
            raise Refusal(
                f"{URL_PROPERTY} does not lead to a schema registry: its answer is not JSON"
            ) from None


@asynccontextmanager
async def open_registry(properties: Mapping[str, str]) -> AsyncIterator[Registry | None]:
    if not (url := properties.get(URL_PROPERTY)):
        yield None
        return
    login = next(
        (properties[name].partition(":")[::2] for name in _LOGIN_PROPERTIES if name in properties), None
    )
    async with httpx.AsyncClient(
        base_url=_read_url(url), auth=login, verify=authorities(), timeout=_TIMEOUT_SECONDS
    ) as client:
        yield Registry(client)


def without_registry(properties: Mapping[str, str]) -> dict[str, str]:
    """The properties that are librdkafka's."""
    return {name: value for name, value in properties.items() if not name.startswith(_PROPERTY_PREFIXES)}


def _read_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16 and "," not in text:
            return url
    raise Refusal(f"{URL_PROPERTY} must be one http or https address")


def _from_avro(schema: Schema, payload: bytes) -> bytes:
    try:
        return msgspec.json.encode(fastavro.schemaless_reader(BytesIO(payload), schema))
    except Exception as error:  # The error's text could quote the message, so only its kind is told.
        raise Unreadable(f"it does not match its Avro schema ({type(error).__name__})") from None
