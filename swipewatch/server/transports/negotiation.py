"""Content negotiation for GraphQL over HTTP. Clients repeat their headers, so each reading is cached."""

from functools import lru_cache

from werkzeug.http import parse_accept_header, parse_options_header

from swipewatch.domain.problems import Refusal
from swipewatch.server.transports.exchange import JSON
from swipewatch.server.transports.sse import EVENT_STREAM

GRAPHQL_RESPONSE = b"application/graphql-response+json; charset=utf-8"

_MEDIA_TYPES = {
    "application/graphql-response+json": GRAPHQL_RESPONSE,
    "application/json": JSON,
    "application/*": JSON,
    "*/*": JSON,
    "text/event-stream": EVENT_STREAM,
}


@lru_cache(maxsize=64)
def media_types(accept: bytes) -> list[bytes]:
    """The media types that suit both sides, best first. A single result goes as an event only if it must."""
    # Java's HttpURLConnection writes a quality as `.2`, which the standard doesn't allow.
    wanted = parse_accept_header(_text(accept).replace("q=.", "q=0."))
    names = (parse_options_header(value)[0] for value, quality in wanted if quality)
    usable = [_MEDIA_TYPES[name] for name in names if name in _MEDIA_TYPES]
    if not usable:
        raise Refusal("accept application/json or application/graphql-response+json", code="NOT_ACCEPTABLE")
    return sorted(usable, key=lambda media_type: media_type is EVENT_STREAM)


@lru_cache(maxsize=64)
def takes_gzip(accept_encoding: bytes) -> bool:
    return parse_accept_header(_text(accept_encoding)).quality("gzip") > 0


@lru_cache(maxsize=64)
def check_content_type(content_type: bytes) -> None:
    name, parameters = parse_options_header(_text(content_type))
    if name != "application/json" or parameters.get("charset", "utf-8") not in ("utf-8", "utf8"):
        raise Refusal("send `Content-Type: application/json`, in UTF-8", code="UNSUPPORTED_MEDIA_TYPE")


def _text(header: bytes) -> str:
    return header.decode("latin-1").lower()
