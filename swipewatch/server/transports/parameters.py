"""The parameters of a GraphQL request, however it travelled, and documents that are sent by hash."""

import re
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from cachetools import LRUCache
from msgspec import Raw, Struct

from swipewatch.domain.masking import mask_digits
from swipewatch.domain.problems import Refusal
from swipewatch.domain.secret import Secret
from swipewatch.live.cache.redis_store import RedisStore

MAX_VALUES = 2_000_000
MAX_BATCH = 50

_ROOM_BYTES = 8 * 2**20
_LONGEST = 2**18
_NULL = Raw(b"null")
_ARRAY = re.compile(rb"\s*\[")


class _Persisted(Struct, rename="camel", gc=False):
    sha256_hash: str
    version: int = 1


class _Extensions(Struct, rename="camel", gc=False):
    persisted_query: _Persisted | None = None


class RequestParameters(Struct, rename="camel", gc=False):
    query: str | None = None
    operation_name: str | None = None
    variables: Raw = _NULL  # A cached answer is found without reading them.
    extensions: _Extensions | None = None

    def read_variables(self) -> dict[str, Any]:
        return read_json(_VARIABLES, self.variables, "`variables`") or {}


_PARAMETERS = msgspec.json.Decoder(RequestParameters)
_BATCH = msgspec.json.Decoder(list[RequestParameters])
_EXTENSIONS: msgspec.json.Decoder[_Extensions | None] = msgspec.json.Decoder(_Extensions | None)
_VARIABLES: msgspec.json.Decoder[dict[str, Any] | None] = msgspec.json.Decoder(dict[str, Any] | None)


def read_json(decoder: "msgspec.json.Decoder[Any]", text: bytes | str | Raw, what: str) -> Any:
    try:
        return decoder.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        reason = (
            error if isinstance(error, msgspec.DecodeError) else "it is not UTF-8, or is nested too deeply"
        )
        raise Refusal(f"{what} can't be read: {reason}", code="BAD_REQUEST") from None


def from_json(body: bytes) -> RequestParameters:
    _check_size(body)
    parameters: RequestParameters = read_json(_PARAMETERS, body, "the request")
    return parameters


def from_body(body: bytes) -> RequestParameters | list[RequestParameters]:
    """The body of a POST holds one operation, or an array of them."""
    if not _ARRAY.match(body):
        return from_json(body)
    _check_size(body)
    batch: list[RequestParameters] = read_json(_BATCH, body, "the batch")
    if not batch:
        raise Refusal("the batch is empty", code="BAD_REQUEST")
    if len(batch) > MAX_BATCH:
        raise Refusal(f"the batch is over the limit of {MAX_BATCH} operations: split it", code="TOO_LARGE")
    return batch


def _check_size(body: bytes) -> None:
    # A tiny JSON value takes 25 times more memory once parsed. Counting commas and brackets estimates the
    # values.
    if len(body) > MAX_VALUES and sum(map(body.count, b",[{")) > MAX_VALUES:
        raise Refusal(
            f"the request is over the limit of {MAX_VALUES:,} JSON values: split it", code="TOO_LARGE"
        )


def from_address(query_string: bytes) -> RequestParameters:
    try:
        given = dict(parse_qsl(query_string.decode(), errors="strict"))
    except UnicodeError:
        raise Refusal("the address is not UTF-8", code="BAD_REQUEST") from None
    extensions = read_json(_EXTENSIONS, given.get("extensions", "null"), "`extensions`")
    variables = Raw(given.get("variables", "null").encode())
    return RequestParameters(given.get("query"), given.get("operationName"), variables, extensions)


class UnknownDocument(Refusal):
    """Clients know this refusal by its exact words, and then send the document with its hash."""

    def __init__(self) -> None:
        super().__init__("PersistedQueryNotFound", code="PERSISTED_QUERY_NOT_FOUND")


class Documents:
    """Automatic persisted queries."""

    def __init__(self, secret: Secret, redis_store: RedisStore) -> None:
        self._secret = secret
        self._redis_store = redis_store
        self._known: LRUCache[str, str] = LRUCache(_ROOM_BYTES, getsizeof=lambda text: len(text) + 300)

    async def text_of(self, parameters: RequestParameters) -> str:
        text, persisted = parameters.query, parameters.extensions and parameters.extensions.persisted_query
        if not persisted:
            if text is None:
                raise Refusal("the request has no `query`", code="BAD_REQUEST")
            return text
        if persisted.version != 1:
            raise Refusal("persisted queries have only a version 1", code="BAD_REQUEST")
        name = persisted.sha256_hash.lower()
        if text is None:
            return self._known.get(name) or await self._find(name)
        if sha256(text.encode()).hexdigest() != name:
            raise Refusal("`sha256Hash` is not the hash of `query`", code="BAD_REQUEST")
        # A document that may hold a card number is not kept, and an escape could hide a digit.
        if len(text) <= _LONGEST and "\\" not in text and mask_digits(text) == text:
            self._known[name] = text
            self._redis_store.put(self._key(name), text.encode())
        return text

    async def _find(self, name: str) -> str:
        stored = await self._redis_store.get(self._key(name))
        if not stored or sha256(stored).hexdigest() != name:
            raise UnknownDocument
        text = self._known[name] = stored.decode()
        return text

    def _key(self, name: str) -> bytes:
        return self._secret.digest("document", name.encode())
