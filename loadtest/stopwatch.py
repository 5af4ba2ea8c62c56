"""Times one request at a time. A full HTTP client would add more to each than a look-up by id takes."""

import socket
import time
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

import httptools
import msgspec

from loadtest.servers import Server, WrongAnswer


class Timed(NamedTuple):
    milliseconds: float
    data: Any


class Stopwatch:
    def __init__(self, server: Server) -> None:
        self._socket = socket.create_connection(("127.0.0.1", server.port))
        self._head = (
            f"POST /graphql HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.key}\r\n"
            "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        ).encode()

    def miss(self, document: str, variables: Mapping[str, object] | None = None) -> Timed:
        """A variable that the document doesn't use makes the request new to the cache."""
        variables = {**(variables or {}), "nonce": uuid.uuid4().hex}
        body = msgspec.json.encode({"query": document, "variables": variables})
        reply = _Reply()
        parser = httptools.HttpResponseParser(reply)
        began = time.perf_counter()
        self._socket.sendall(self._head % len(body) + body)
        while not reply.complete:
            if not (part := self._socket.recv(2**18)):
                raise WrongAnswer("the server closed the connection")
            parser.feed_data(part)
        milliseconds = (time.perf_counter() - began) * 1000
        response = msgspec.json.decode(reply.body)
        if response.get("errors"):
            raise WrongAnswer(response["errors"][0]["message"])
        if reply.headers.get(b"x-cache") != b"miss":
            raise WrongAnswer("a request that was to miss the cache did not")
        return Timed(milliseconds, response["data"])

    def close(self) -> None:
        self._socket.close()


class _Reply:
    def __init__(self) -> None:
        self.headers: dict[bytes, bytes] = {}
        self.body = bytearray()
        self.complete = False

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value

    def on_body(self, part: bytes) -> None:
        self.body += part

    def on_message_complete(self) -> None:
        self.complete = True
